package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"cmpd/internal/platform/child"
)

// Host answers a script's request. Its error is thrown in the script.
type Host func(ctx context.Context, request string, args []string) (string, error)

// Sandbox runs calls one after another, in a child that it takes when it first needs one. The zero value is ready.
type Sandbox struct {
	child *child.Process
}

// Each call has a JavaScript runtime of its own, so it sees nothing of an earlier one in the same child.
var children = child.NewPool(Role)

// Close gives the child up.
func (s *Sandbox) Close() {
	if s.child != nil {
		s.child.Release()
	}
	s.child = nil
}

// Run makes a call, and gives its result as JSON; nil for undefined. A script's own failure is an *Error.
func (s *Sandbox) Run(ctx context.Context, call Call, host Host) (result json.RawMessage, err error) {
	if s.child == nil {
		if s.child, err = children.Take(); err != nil {
			return nil, err
		}
	}
	// The child stops itself at the limit, and names the line. This is for when it can't.
	limits := call.limits()
	limited, cancel := context.WithTimeoutCause(ctx, limits.time+time.Second, errors.New(limits.tooLong()))
	defer cancel()
	var end message
	err = s.child.Converse(limited, func() (err error) {
		end, err = s.converse(limited, call, host)
		return err
	})
	switch {
	case err == nil && end.Error != nil:
		return nil, end.Error
	case err == nil:
		return end.Result, nil
	}
	s.child = nil
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, &Error{Place: Place{Script: call.Name}, Message: limits.explain(err)}
}

func (s *Sandbox) converse(ctx context.Context, call Call, host Host) (message, error) {
	limit := call.limits().output
	for next := any(call); ; {
		if err := s.child.Send(next); err != nil {
			return message{}, err
		}
		var m message
		if err := s.child.Receive(&m, limit); err != nil || m.Request == "" {
			return m, err
		}
		text, err := host(ctx, m.Request, m.Args)
		next = reply{Text: text}
		if err != nil {
			next = reply{Error: err.Error()}
		}
	}
}
