package agent

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"
)

// CallTimeout is the longest that a relayed call may take.
const CallTimeout = 15 * time.Minute

// relay makes a call for a worker, at most once. If its reply is lost, the worker's own retries take over.
func (a *agent) relay(id string) {
	ctx, cancel := context.WithTimeout(a.stopping, CallTimeout)
	defer cancel()
	var call Call
	if a.server.post(ctx, "/calls/"+id+"/take", struct{}{}, &call) != nil {
		return
	}
	reply, err := call.make(ctx)
	if err != nil {
		reply = Reply{Error: err.Error()}
	}
	for failures := 0; ctx.Err() == nil; failures++ {
		if err := a.server.post(ctx, "/calls/"+id+"/reply", reply, &struct{}{}); err == nil || statusOf(err) != 0 {
			return
		}
		pause(ctx, failures)
	}
}

func (c Call) make(ctx context.Context) (Reply, error) {
	transport, err := c.Way.Transport()
	if err != nil {
		return Reply{}, err
	}
	request, err := http.NewRequestWithContext(ctx, c.Method, c.URL, bytes.NewReader(c.Body))
	if err != nil {
		return Reply{}, err
	}
	maps.Copy(request.Header, c.Header)
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxCallBody+1))
	if len(body) > MaxCallBody {
		err = fmt.Errorf("the reply is larger than %d MB", MaxCallBody>>20)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: body}, err
}
