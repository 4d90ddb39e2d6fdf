package now

import (
	"context"
	"errors"
	"net/http"

	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
)

// result is what the Table API and identify-and-reconcile wrap a reply in.
type result[T any] struct {
	Result T `json:"result"`
}

func writeJSON(w http.ResponseWriter, status int, body any) error {
	data, err := jsonval.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json;charset=UTF-8")
	w.WriteHeader(status)
	_, _ = w.Write(data) // the client is gone, and can be told nothing
	return nil
}

// failure is an error as ServiceNow writes it.
type failure struct {
	status  int
	Message string `json:"message"`
	Detail  string `json:"detail"`
}

func (f *failure) Error() string { return f.Detail }

func refusal(status int, detail string) *failure { return &failure{status, detail, detail} }

// noRecord has ServiceNow's own message, by which clients tell a missing record from a wrong address.
func noRecord(detail string) *failure {
	return &failure{http.StatusNotFound, "No Record found", detail}
}

func (f *failure) write(w http.ResponseWriter) {
	if f.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="cmpd", Bearer`)
	}
	_ = writeJSON(w, f.status, struct {
		Error  *failure `json:"error"`
		Status string   `json:"status"`
	}{f, "failure"})
}

var statuses = map[fault.Code]int{
	fault.Invalid: http.StatusBadRequest, fault.Conflict: http.StatusConflict, fault.Forbidden: http.StatusForbidden,
	fault.Stale: http.StatusPreconditionFailed, fault.TooLarge: http.StatusRequestEntityTooLarge,
}

// failure maps an error to HTTP. The cause of one of our own goes to the log only.
func (r *routes) failure(ctx context.Context, err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	switch code := fault.CodeOf(err); code {
	case fault.Internal:
		if ctx.Err() == nil {
			r.Log.Error("request failed", "error", err)
		}
		return refusal(http.StatusInternalServerError, "cmpd failed; its log has the cause")
	case fault.NotFound:
		return noRecord(err.Error())
	case fault.Unauthenticated:
		return &failure{http.StatusUnauthorized, "User Not Authenticated", err.Error()}
	default:
		return refusal(statuses[code], err.Error())
	}
}
