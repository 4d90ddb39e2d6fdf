package ssh

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/format/jsonval"
)

const (
	// maxSetup bounds the way to a relay, which may include copying cmpd.
	maxSetup = 15 * time.Minute
	// A connection is closed after idleAfter without a call. One that stays has its host tidied every tidyEvery.
	idleAfter = time.Minute
	tidyEvery = time.Hour
	// maxMessage is how much of a host's own words is kept.
	maxMessage = 64 << 10
)

// maxReply gives the most that a host may send for a route, in bytes.
func maxReply(route string) int64 {
	switch route {
	case host.State, host.Result:
		return 512 << 20
	case host.Read:
		return 2 * host.MaxLine
	}
	return 1 << 20
}

// connection is one to a host's relay, which all of a worker's runs there share.
type connection struct {
	// ready is closed once it works, or has its err. Closed is closed when it is of no more use.
	ready, closed chan struct{}
	err           error
	relay         relay
	web           *http.ClientConn
	// wasUsed is set by each call.
	wasUsed atomic.Bool
}

// connect opens one in the background. It lasts until it breaks, is idle, or ctx ends.
func (h *Hosts) connect(ctx context.Context, place driver.Place) *connection {
	c := &connection{ready: make(chan struct{}), closed: make(chan struct{})}
	go func() {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		tooSlow := time.AfterFunc(maxSetup, hangUp)
		broken, err := c.open(ctx, place, h.Version)
		if tooSlow.Stop(); err != nil {
			c.err = err
			close(c.closed)
			close(c.ready)
			return
		}
		defer close(c.closed)
		// This comes before the first run, since caches are pruned only while nothing runs.
		h.tidy(ctx, c, place)
		close(c.ready)
		for idle, untidy := time.Tick(idleAfter), time.Tick(tidyEvery); ; {
			select {
			case <-broken:
				return
			case <-untidy:
				go h.tidy(ctx, c, place)
			case <-idle:
				if !c.wasUsed.Swap(false) && c.web.InFlight() == 0 {
					return
				}
			}
		}
	}()
	return c
}

// open gives a channel that is closed when the connection breaks, as it does when ctx ends.
func (c *connection) open(ctx context.Context, place driver.Place, version string) (<-chan struct{}, error) {
	address, err := ParseAddress(place.Address)
	if err != nil {
		return nil, setupError{err}
	}
	client, err := signIn(ctx, place, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { client.Close() })
	if c.relay, err = (installer{client, address, version}).startRelay(); err != nil {
		return nil, err
	}
	conn, broken := host.Join(c.relay.stdout, c.relay.stdin)
	context.AfterFunc(ctx, func() { conn.Close() })
	transport := &http.Transport{
		Protocols: host.Protocols(), HTTP2: host.Pings(), DisableCompression: true, MaxResponseHeaderBytes: 1 << 16,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	c.web, err = transport.NewClientConn(ctx, "http", "host:80")
	return broken, err
}

func (h *Hosts) tidy(ctx context.Context, c *connection, place driver.Place) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := c.call(ctx, host.Tidy, host.Request{Settings: h.Machine}, new(struct{}))
	if isAnswer(err) {
		h.Log.Warn("removing what is old from a host", "host", place.Address, "error", err)
	}
}

// await returns once it can take calls.
func (c *connection) await(ctx context.Context) error {
	select {
	case <-c.ready:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// isBroken also knows of a break that a call has just met.
func (c *connection) isBroken() bool {
	return isClosed(c.closed) || isClosed(c.ready) && c.web.Err() != nil
}

// call sends a request once. Only after a *host.Fault, or no error, is it known what the host has done.
func (c *connection) call(ctx context.Context, route string, request host.Request, reply any) error {
	c.wasUsed.Store(true)
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://host"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := c.web.RoundTrip(post)
	if err != nil {
		return fmt.Errorf("the connection was lost: %w", err)
	}
	defer response.Body.Close()
	return readReply(response, maxReply(route), reply)
}

func readReply(response *http.Response, limit int64, reply any) error {
	fault := &host.Fault{}
	if response.StatusCode == http.StatusConflict {
		reply = fault
	} else if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answers with the status %d", response.StatusCode)
	}
	body := &io.LimitedReader{R: response.Body, N: limit}
	if err := json.NewDecoder(body).Decode(reply); err != nil && body.N == 0 {
		return fmt.Errorf("its answer is longer than %d MB", limit>>20)
	} else if err != nil {
		return fmt.Errorf("reading its answer: %w", err)
	}
	if response.StatusCode == http.StatusConflict {
		fault.Message = jsonval.Shorten(fault.Message, maxMessage)
		return fault
	}
	return nil
}

// isAnswer reports whether an error is the host's last word on a request.
func isAnswer(err error) bool {
	_, ok := errors.AsType[*host.Fault](err)
	return ok && !errors.Is(err, host.ErrNoAnswer)
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
