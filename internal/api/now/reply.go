package now

import (
	"context"
	"errors"
	"net/http"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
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

// failure maps an error to HTTP.
func (r *routes) failure(ctx context.Context, err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	status, known := r.Gate.Explain(ctx, err)
	detail := known.Error()
	if errors.Is(err, known) {
		detail = err.Error()
	}
	switch known.Code {
	case fault.Invalid:
		return refusal(http.StatusBadRequest, detail)
	case fault.NotFound:
		return noRecord(detail)
	case fault.Unauthenticated:
		return &failure{status, "User Not Authenticated", detail}
	default:
		return refusal(status, detail)
	}
}
