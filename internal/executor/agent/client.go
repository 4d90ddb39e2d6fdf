package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"
)

// client calls the server. It finds its proxy in HTTPS_PROXY, and further certificates in SSL_CERT_FILE.
type client struct {
	url    string
	header http.Header
	web    *http.Client
}

func newClient(settings Settings, process string) client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout, transport.MaxIdleConnsPerHost = time.Minute, settings.Slots+2
	// A network that drops packets closes no connection.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second}
	return client{
		url: settings.URL + Prefix,
		header: http.Header{
			"Authorization": {"Bearer " + settings.Token}, "Content-Type": {"application/json"},
			KeyHeader: {settings.Key}, ProcessHeader: {process}, VersionHeader: {settings.Version},
		},
		web: &http.Client{
			Transport: transport, Timeout: 30 * time.Minute,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// refusal is cmpd's own answer to a request that it would never take. Anything else is worth trying again.
type refusal struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (r refusal) Error() string { return "the server says: " + r.Detail }

func statusOf(err error) int {
	refused, _ := errors.AsType[refusal](err)
	return refused.Status
}

// post reads the answer into what into points to.
func (c client) post(ctx context.Context, path string, body, into any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	} else if len(data) > MaxReport {
		return refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("it takes %d MB at most", MaxReport>>20)}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	response, err := c.web.Do(request)
	if err != nil {
		c.web.CloseIdleConnections() // they are likely to be just as dead
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return json.NewDecoder(response.Body).Decode(into)
	}
	var refused refusal
	isOurs := json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&refused) == nil && refused.Detail != ""
	if isOurs && refused.Status < http.StatusInternalServerError && refused.Status != http.StatusTooManyRequests &&
		refused.Status != http.StatusBadRequest {
		return refused
	}
	return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
}

// pause waits before another try, for a time that differs, so that agents don't all come back at once.
func pause(ctx context.Context, failures int) {
	longest := min(100*time.Millisecond<<min(failures, 5), 3*time.Second)
	select {
	case <-ctx.Done():
	case <-time.After(longest/2 + rand.N(longest/2)):
	}
}
