package host

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// Protocols gives the one that a relay and its server speak. HTTP/2 lets many runs share one SSH session.
func Protocols() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}

// Pings lets each side notice a connection that has died without a word.
func Pings() *http.HTTP2Config {
	return &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 20 * time.Second}
}

// Join makes a connection of two streams. The channel is closed when nothing more comes from the reader.
func Join(reader io.Reader, writer io.Writer) (net.Conn, <-chan struct{}) {
	near, far := net.Pipe()
	closed := make(chan struct{})
	end := sync.OnceFunc(func() {
		far.Close()
		close(closed)
	})
	pass := func(to io.Writer, from io.Reader) {
		defer end()
		_, _ = io.Copy(to, from) // whoever uses the connection finds it closed
	}
	go pass(far, reader)
	go pass(writer, far)
	return near, closed
}

// oneConnection is a listener that has no other.
type oneConnection struct {
	net.Conn
	closed  <-chan struct{}
	isTaken bool
}

func (l *oneConnection) Accept() (net.Conn, error) {
	if !l.isTaken {
		l.isTaken = true
		return l.Conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *oneConnection) Addr() net.Addr { return l.LocalAddr() }

// serveRelay answers on standard input and output, until those are closed.
func (h *host) serveRelay() error {
	routes := http.NewServeMux()
	for path, answer := range map[string]func(context.Context, Request) (any, error){
		Reserve: h.reserve, Watch: h.watch, Tidy: h.tidy, Describe: h.describe,
		Start: func(_ context.Context, request Request) (any, error) { return nil, startRunner(request) },
		Read:  h.ofRun(readOutput), State: h.ofRun(readState), Renew: h.ofRun(renew),
		Result:  h.ofRun(func(_ context.Context, s *slot, _ Request) (any, error) { return s.result() }),
		Cancel:  h.ofRun(func(_ context.Context, s *slot, _ Request) (any, error) { return nil, s.cancel() }),
		Release: h.ofRun(func(_ context.Context, s *slot, _ Request) (any, error) { return nil, s.release() }),
	} {
		routes.HandleFunc("POST "+path, handler(answer))
	}
	if _, err := fmt.Printf("\n%s%s\n", Marker, h.Version); err != nil {
		return err
	}
	conn, closed := Join(os.Stdin, os.Stdout)
	server := &http.Server{Handler: routes, Protocols: Protocols(), HTTP2: Pings(), ReadHeaderTimeout: time.Minute}
	_ = server.Serve(&oneConnection{Conn: conn, closed: closed}) // it ends only with the connection
	return nil
}

func handler(answer func(context.Context, Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			panic(http.ErrAbortHandler) // it was cut off, and is sent again
		}
		reply, err := answer(r.Context(), request)
		if err != nil {
			w.WriteHeader(http.StatusConflict)
			reply = faultOf(err)
		}
		_ = json.NewEncoder(w).Encode(reply) // the server asks again
	}
}

func (h *host) ofRun(
	answer func(context.Context, *slot, Request) (any, error),
) func(context.Context, Request) (any, error) {
	return func(ctx context.Context, request Request) (reply any, err error) {
		err = h.withRun(request, func(s *slot) (err error) {
			reply, err = answer(ctx, s, request)
			return err
		})
		return reply, err
	}
}

func (h *host) reserve(_ context.Context, request Request) (any, error) {
	var status Status
	err := h.withSlot(request.Handle.StackID, func(s *slot) error {
		err := s.reserve(request.Handle)
		status.Ticket = s.Ticket
		return err
	})
	return status, err
}

func (h *host) watch(ctx context.Context, request Request) (any, error) {
	var status Status
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		err := h.withRun(request, func(s *slot) error {
			err := s.withdraw()
			status = Status{Ticket: s.Ticket, HasEnded: s.hasEnded()}
			return err
		})
		if err != nil || status.HasEnded || time.Since(start) >= request.Wait || ctx.Err() != nil {
			return status, err
		}
		request.Ticket = status.Ticket
	}
}

func (h *host) describe(ctx context.Context, request Request) (any, error) {
	machine, err := h.Open(ctx, h.dir, request.Settings)
	if err != nil {
		return nil, err
	}
	return machine.Describe(ctx), nil
}

func readOutput(_ context.Context, s *slot, request Request) (any, error) {
	chunk, err := s.work.Read(request.After, request.HasEnded)
	for i, line := range chunk.Lines {
		chunk.Lines[i] = line[:min(len(line), MaxLine)]
	}
	return chunk, err
}

func readState(ctx context.Context, s *slot, request Request) (any, error) {
	state, err := s.work.State(ctx)
	digest := fmt.Sprintf("%x", sha256.Sum256(state))
	if digest == request.StateDigest {
		state = nil
	}
	return StateCopy{State: state, Digest: digest}, err
}

func renew(_ context.Context, s *slot, request Request) (any, error) {
	if s.hasEnded() {
		return nil, nil
	}
	return nil, s.work.Renew(request.SecretFiles)
}
