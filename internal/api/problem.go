package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"cmpd/internal/platform/fault"
)

const problemType = "application/problem+json"

// Problem is an error as RFC 9457 has it.
type Problem struct {
	Title   string          `json:"title"`
	Status  int             `json:"status"`
	Detail  string          `json:"detail"`
	Errors  []fault.Problem `json:"errors,omitempty" doc:"One for each bad field."`
	Command string          `json:"command,omitempty" doc:"The CLI's way to do what the detail advises."`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus gives the HTTP status.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType gives the media type of a problem.
func (*Problem) ContentType(string) string { return problemType }

func newProblem(status int, detail string) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

// huma's own errors repeat the value that they refuse, which may be a secret.
func init() {
	huma.NewError = func(status int, detail string, errs ...error) huma.StatusError {
		problem := newProblem(status, detail)
		for _, err := range errs {
			if field, ok := errors.AsType[*huma.ErrorDetail](err); ok {
				_, name, _ := strings.Cut(field.Location, ".")
				problem.Errors = append(problem.Errors, fault.Problem{Location: name, Message: field.Message})
			}
		}
		return problem
	}
}

// problem maps an error to HTTP.
func (r *routes) problem(ctx context.Context, err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	status, known := r.Gate.Explain(ctx, err)
	problem := newProblem(status, known.Message)
	problem.Command = known.Command
	for _, field := range known.Problems {
		if field.Line > 0 {
			field.Message = fmt.Sprintf("line %d: %s", field.Line, field.Message)
		}
		problem.Errors = append(problem.Errors, field)
	}
	if known.Code == fault.Invalid && len(problem.Errors) == 0 {
		problem.Errors = []fault.Problem{{Location: "body", Message: known.Message}}
	}
	return problem
}

// refuse answers with an error, where there is no huma to do it.
func (r *routes) refuse(w http.ResponseWriter, request *http.Request, err error) {
	r.problem(request.Context(), err).write(w)
}

func (p *Problem) write(w http.ResponseWriter) {
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p)
}

// WriteProblem answers a request with an error.
func WriteProblem(w http.ResponseWriter, status int, detail string) {
	newProblem(status, detail).write(w)
}
