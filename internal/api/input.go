package api

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"cmpd/internal/api/gate"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/textfile"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// The limits of requests.
const (
	maxSignInBody     = 1 << 20
	maxOrderBody      = 4 << 20
	maxDefinitionBody = 32 << 20
	maxImportBody     = orders.MaxImportedState * 3 / 2 // as text in JSON, a state is longer
	maxNesting        = 100
	maxWait           = time.Hour
	bodyTimeout       = 10 * time.Minute
)

// Payload is a request's body. Handlers read it themselves, because huma would round large numbers.
type Payload struct {
	reader io.Reader
	length int64
}

// Resolve takes hold of the body.
func (p *Payload) Resolve(ctx huma.Context) []error {
	p.reader = ctx.BodyReader()
	p.length, _ = strconv.ParseInt(ctx.Header("Content-Length"), 10, 64)
	// One who has not signed in keeps the gate's shorter time.
	if gate.Caller(ctx.Context()).Name != "" {
		_ = ctx.SetReadDeadline(time.Now().Add(bodyTimeout))
	}
	return nil
}

func (p *Payload) bytes(limit int64) ([]byte, error) {
	tooLarge := fault.New(fault.TooLarge, "the request is larger than %d MB", limit>>20)
	if p.length > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(p.reader), limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge
	} else if err != nil {
		return nil, newProblem(http.StatusBadRequest, "the request was cut short")
	}
	return data, nil
}

// decode reads a JSON object into what into points to.
func (p *Payload) decode(limit int64, into any) error {
	data, err := p.bytes(limit)
	if err != nil || len(data) == 0 {
		return err
	}
	value, err := jsonval.Decode(textfile.Clean(data))
	if err != nil {
		return newProblem(http.StatusBadRequest, "the request is not JSON: "+err.Error())
	}
	var problems fault.Problems
	if jsonval.Depth(value) > maxNesting {
		problems.Add("body", "it is nested more than %d deep", maxNesting)
	} else {
		defs.Decode(&problems, "", value, into)
	}
	return problems.Err("the request is not valid")
}

// Paging asks for a part of a list.
type Paging struct {
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	Cursor string `query:"cursor" doc:"The next of the reply before."`
}

func (p Paging) page() postgres.Page { return postgres.Page{Limit: p.Limit, Cursor: p.Cursor} }

// Waiting asks for the reply to be held back until the work has ended.
type Waiting struct {
	Wait string `query:"wait" doc:"How long to wait at most, such as 30s."`
}

func (w Waiting) duration() (time.Duration, error) {
	if w.Wait == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(w.Wait)
	if err != nil || wait < 0 || wait > maxWait {
		return 0, fault.At("wait", "this must be a time of up to an hour, such as 30s or 5m")
	}
	return wait, nil
}

// Named is the name in a route.
type Named struct {
	Name string `path:"name"`
}
