package now

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
)

// Once a batch has reached one of these limits, its other requests are left for the client to send again.
const (
	maxBatchTime  = 30 * time.Second
	maxBatchReply = 10 << 20
)

type batchRequest struct {
	// ID is text in ServiceNow's documentation, and a number from its Python client.
	ID       any `json:"batch_request_id"`
	Requests []struct {
		ID             any           `json:"id"`
		Method         string        `json:"method"`
		URL            string        `json:"url"`
		Headers        []batchHeader `json:"headers"`
		Body           string        `json:"body"`
		ExcludeHeaders bool          `json:"exclude_response_headers"`
	} `json:"rest_requests"`
}

type batchHeader struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type batchReply struct {
	ID         string          `json:"batch_request_id"`
	Serviced   []servicedReply `json:"serviced_requests"`
	Unserviced []string        `json:"unserviced_requests"`
}

type servicedReply struct {
	ID           string        `json:"id"`
	Status       int           `json:"status_code"`
	StatusText   string        `json:"status_text"`
	Headers      []batchHeader `json:"headers"`
	Body         []byte        `json:"body"`
	Milliseconds int64         `json:"execution_time"`
}

// recorder holds the reply to one request of a batch.
type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }

// batch runs requests one after the other, as the caller. Each stands alone: one that fails undoes no other.
func (r *routes) batch(ctx context.Context, w http.ResponseWriter, c *call) error {
	in, requests, err := readBatch(ctx, c)
	if err != nil {
		return err
	}
	out := batchReply{jsonval.Text(in.ID), []servicedReply{}, []string{}}
	start, size := time.Now(), 0
	for i, request := range requests {
		id := jsonval.Text(in.Requests[i].ID)
		if time.Since(start) > maxBatchTime || size > maxBatchReply {
			out.Unserviced = append(out.Unserviced, id)
			continue
		}
		reply, began := &recorder{header: http.Header{}}, time.Now()
		r.batched.ServeHTTP(reply, request)
		size += reply.Len()
		serviced := servicedReply{
			ID: id, Status: reply.status, StatusText: http.StatusText(reply.status), Headers: []batchHeader{},
			Body: append([]byte{}, reply.Bytes()...), Milliseconds: time.Since(began).Milliseconds(),
		}
		for _, name := range defs.Keys(reply.header) {
			if !in.Requests[i].ExcludeHeaders {
				serviced.Headers = append(serviced.Headers, batchHeader{name, reply.header.Get(name)})
			}
		}
		out.Serviced = append(out.Serviced, serviced)
	}
	return writeJSON(w, http.StatusOK, out)
}

// readBatch checks all of a batch before any of it is run.
func readBatch(ctx context.Context, c *call) (in batchRequest, requests []*http.Request, err error) {
	body, err := c.object()
	if err != nil {
		return in, nil, err
	}
	delete(body, "enforce_order") // it always is
	problems := &c.params.Problems
	defs.Decode(problems, "", body, &in)
	// Without the batch's own route in it, the context lets the router start afresh.
	ctx = context.WithValue(ctx, chi.RouteCtxKey, nil)
	for i, part := range in.Requests {
		at := fmt.Sprintf("rest_requests[%d]", i)
		data, err := base64.StdEncoding.DecodeString(part.Body)
		if err != nil {
			problems.Add(at+".body", "this must be in base64")
		}
		path := "/" + strings.TrimLeft(part.URL, "/")
		request, err := http.NewRequestWithContext(ctx, strings.ToUpper(part.Method), path, bytes.NewReader(data))
		if err != nil || part.Method == "" || !Serves(request.URL.Path) {
			problems.Add(at, "this needs a method, and a url that starts with %s or %s", Prefix, shopPrefix)
			continue
		}
		// Who calls, and from where, is for the batch to say.
		request.Host, request.RemoteAddr, request.TLS, request.Header = c.Host, c.RemoteAddr, c.TLS, http.Header{}
		request.Header["X-Forwarded-Proto"] = c.Header["X-Forwarded-Proto"]
		for _, header := range part.Headers {
			if name := http.CanonicalHeaderKey(header.Name); name == "Accept" || name == idempotencyHeader {
				request.Header.Set(name, header.Value)
			}
		}
		requests = append(requests, request)
	}
	return in, requests, c.params.done()
}
