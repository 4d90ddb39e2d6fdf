package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

const (
	callTime  = 30 * time.Second
	mostReply = 32 << 20
)

var errOtherReply = fault.New(fault.Unavailable,
	"the forge's reply is not what its API describes: check the webhook's plans.forge and plans.api_url")

// call sends content, unless that is nil, to a path below the repository.
func (c *Client) call(ctx context.Context, method, path string, content any) ([]byte, http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	var sent []byte
	if content != nil {
		sent = []byte(jsonval.Text(content))
	}
	request, err := http.NewRequestWithContext(ctx, method, c.root+path, bytes.NewReader(sent))
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(request.Header, c.headers)
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("User-Agent", "cmpd")
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return nil, nil, fault.New(fault.Unavailable, "the forge can't be reached: %s", err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, mostReply))
	switch {
	case err != nil:
		return nil, nil, fault.New(fault.Unavailable, "the forge's reply broke off: %s", err)
	case reply.StatusCode/100 != 2:
		return nil, nil, c.refusal(reply, body)
	}
	return body, reply.Header, nil
}

func (c *Client) refusal(reply *http.Response, body []byte) error {
	var said struct{ Message, Error any }
	_ = json.Unmarshal(body, &said) // a proxy's page says no more than its status
	reason := strings.ReplaceAll(jsonval.Text(said.Message)+jsonval.Text(said.Error), c.token, seal.Mask)
	message := strings.TrimSuffix(fmt.Sprintf("the forge answered %d to %s %s: %s",
		reply.StatusCode, reply.Request.Method, reply.Request.URL.EscapedPath(), jsonval.Shorten(reason, 300)), ": ")
	if pause, isAsked := pauseAskedBy(reply, reason); isAsked {
		return fault.Wait(min(pause, time.Hour), message)
	} else if reply.StatusCode == http.StatusNotFound {
		return fault.New(fault.NotFound, "%s", message)
	}
	return fault.New(fault.Unavailable, "%s", message)
}

// pauseAskedBy reads a rate limit. GitHub also tells of one with a 403, and asks for a minute where it names no time.
func pauseAskedBy(reply *http.Response, reason string) (time.Duration, bool) {
	if seconds, err := strconv.ParseInt(reply.Header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	reset, err := strconv.ParseInt(reply.Header.Get("X-RateLimit-Reset"), 10, 64)
	if err == nil && reply.Header.Get("X-RateLimit-Remaining") == "0" {
		return time.Until(time.Unix(reset, 0)), true
	}
	return time.Minute, reply.StatusCode == http.StatusTooManyRequests ||
		reply.StatusCode == http.StatusForbidden && strings.Contains(reason, "rate limit")
}
