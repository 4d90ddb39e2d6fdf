package agents

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/executor/agent"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/outbound"
	"cmpd/internal/platform/postgres"
)

const (
	// offerAgainAfter is how long one agent is given to take a call, and giveUpAfter how long its whole pool is.
	offerAgainAfter = time.Second
	giveUpAfter     = 10 * time.Second
)

func callTopic(id string) string { return "agent call " + id }

// Relay has HTTP calls made by any agent of a pool. The keys that sign them stay here. It is nil for no pool.
func (s *Service) Relay(pool string) outbound.Relay {
	if pool == "" {
		return nil
	}
	return func(way outbound.Way) http.RoundTripper { return relay{s, pool, way} }
}

type relay struct {
	*Service
	pool string
	way  outbound.Way
}

func (r relay) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	call := agent.Call{Way: r.way, Method: request.Method, URL: request.URL.String(), Header: request.Header}
	if request.Body != nil {
		defer request.Body.Close()
		if call.Body, err = io.ReadAll(io.LimitReader(request.Body, agent.MaxCallBody+1)); err != nil {
			return nil, err
		} else if len(call.Body) > agent.MaxCallBody {
			return nil, fmt.Errorf("a request through an agent has %d MB at most", agent.MaxCallBody>>20)
		}
	}
	ctx, cancel := context.WithTimeout(request.Context(), agent.CallTimeout)
	defer cancel()
	reply, err := r.send(ctx, call)
	if err != nil {
		return nil, err
	} else if reply.Error != "" {
		return nil, fmt.Errorf("from an agent of the pool %s: %s", r.pool, jsonval.Shorten(reply.Error, 1000))
	}
	return &http.Response{
		Request: request, StatusCode: reply.Status,
		Status: fmt.Sprint(reply.Status, " ", http.StatusText(reply.Status)),
		Proto:  "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: reply.Header,
		Body: io.NopCloser(bytes.NewReader(reply.Body)), ContentLength: int64(len(reply.Body)),
	}, nil
}

func (r relay) send(ctx context.Context, call agent.Call) (reply agent.Reply, err error) {
	id := postgres.NewID()
	sealed, err := r.Key.SealJSON(label("call", id), call)
	if err != nil {
		return reply, err
	}
	answered, unwatch := r.Hub.Watch(callTopic(id))
	defer unwatch()
	if err := insertCall(ctx, r.DB, id, sealed); err != nil {
		return reply, fmt.Errorf("storing a call for an agent: %w", err)
	}
	defer deleteCall(context.WithoutCancel(ctx), r.DB, id) //nolint:errcheck // Prune removes what stays
	for start, due := time.Now(), time.Tick(offerAgainAfter); ; {
		status, err := offerCall(ctx, r.DB, id, r.pool)
		switch {
		case err != nil:
			return reply, fmt.Errorf("offering a call to an agent: %w", err)
		case status.SealedReply != nil:
			reply.Header = http.Header{}
			err = r.Key.OpenJSON(label("reply", id), status.SealedReply, &reply)
			return reply, err
		case !status.Taken && time.Since(start) > giveUpAfter:
			return reply, fmt.Errorf("no agent of the pool %s is connected", r.pool)
		}
		select {
		case <-answered:
		case <-due:
		case <-ctx.Done():
			return reply, fmt.Errorf("waiting for an agent of the pool %s: %w", r.pool, ctx.Err())
		}
	}
}

var errNoSuchCall = fault.New(fault.NotFound, "this agent has no such call")

// TakeCall gives a call as JSON, once.
func (s *Service) TakeCall(ctx context.Context, caller Caller, id string) (json.RawMessage, error) {
	sealed, err := takeCall(ctx, s.DB, caller.id, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, errNoSuchCall
	} else if err != nil {
		return nil, fmt.Errorf("taking a call: %w", err)
	}
	return s.Key.Open(label("call", id), sealed)
}

// Reply stores the answer to a call that the agent has taken.
func (s *Service) Reply(ctx context.Context, caller Caller, id string, reply agent.Reply) error {
	if reply.Error == "" && (reply.Status < 200 || reply.Status > 599) || len(reply.Body) > agent.MaxCallBody {
		return fault.New(fault.Invalid, "a reply has an error, or an HTTP status and up to %d MB",
			agent.MaxCallBody>>20)
	}
	sealed, err := s.Key.SealJSON(label("reply", id), reply)
	if err != nil {
		return err
	}
	if stored, err := updateReply(ctx, s.DB, caller.id, id, sealed); err != nil || stored {
		return fault.Wrap(err, "storing a reply")
	}
	return errNoSuchCall
}
