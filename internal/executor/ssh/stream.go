package ssh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

const (
	// watchFor is how long the host holds back its answer about a run that goes on.
	watchFor = time.Second
	// maxOutput is how much of a run's output is kept, in bytes. From there, the stream jumps to pastOutput.
	maxOutput                    = 256 << 20
	pastOutput executor.Position = 1 << 40
)

var errNotConnected = errors.New("the connection is being made again")

// stream reads a run from the host's disk, through whichever connection there is.
type stream struct {
	*hostExecutor
	handle executor.Handle
	// trouble is why it has ended without a result. It is set before ended is closed.
	ended   chan struct{}
	trouble error
	state   host.StateCopy
}

// Attach does not wait for a host that is away. The stream does, and ends with ErrOutOfReach after the timeout.
func (e *hostExecutor) Attach(ctx context.Context, handle executor.Handle) (executor.Attachment, error) {
	st := &stream{hostExecutor: e, handle: handle, ended: make(chan struct{})}
	first, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	since, hasEnded := time.Now(), false
	err := e.retry(first, time.Time{}, func(err error) bool { return isAnswer(err) || isSetupError(err) },
		func() (err error) {
			hasEnded, err = st.ask(first, 0)
			return err
		})
	if isUnknown(err) {
		return executor.Attachment{}, fault.Wrap(err, e.name)
	} else if err != nil && ctx.Err() == nil {
		e.hosts.Log.Warn("the host of a run is out of reach", "host", e.place.Address, "error", err)
	}
	if hasEnded {
		close(st.ended)
	} else {
		go st.watch(ctx, since)
	}
	return executor.Attachment{Stream: st, Whole: true}, nil
}

// ask reports whether the run has ended.
func (st *stream) ask(ctx context.Context, wait time.Duration) (bool, error) {
	var status host.Status
	request := st.about(st.handle)
	request.Wait = wait
	if err := st.call(ctx, host.Watch, request, &status); err != nil {
		return false, err
	}
	if request.Ticket == "" {
		st.keep(st.handle, ticket{id: status.Ticket})
	}
	return status.HasEnded, nil
}

func (st *stream) watch(ctx context.Context, heard time.Time) {
	defer close(st.ended)
	for hasEnded := false; !hasEnded && st.trouble == nil; heard = time.Now() {
		asked := time.Now()
		st.trouble = st.patiently(ctx, heard, func() (err error) {
			ctx, cancel := context.WithTimeout(ctx, watchFor+min(st.hosts.Timeout, maxSilence))
			defer cancel()
			hasEnded, err = st.ask(ctx, watchFor)
			return err
		})
		if !hasEnded {
			time.Sleep(watchFor/10 - time.Since(asked)) // a host that answers at once must not keep a core busy
		}
	}
}

// patiently is ErrOutOfReach after the timeout, whatever has kept the host from answering.
func (st *stream) patiently(ctx context.Context, since time.Time, try func() error) error {
	err := st.retry(ctx, since, isUnknown, try)
	if err == nil || isUnknown(err) || ctx.Err() != nil {
		return fault.Wrap(err, st.name)
	}
	return st.outOfReach(err)
}

// fetch fails at once while the run goes on, since its reader has other things to look after, and asks again.
func (st *stream) fetch(ctx context.Context, hasEnded bool, try func() error) error {
	switch {
	case hasEnded && st.trouble != nil:
		return st.trouble
	case hasEnded:
		return st.patiently(ctx, time.Now(), try)
	case !st.link.isUp():
		return errNotConnected
	}
	return try()
}

func (st *stream) Ended() <-chan struct{} { return st.ended }

// Acknowledge has nothing to keep: the observer has the position.
func (*stream) Acknowledge(executor.Position) {}

func (st *stream) Read(ctx context.Context, after executor.Position) (executor.Chunk, error) {
	chunk, request := executor.Chunk{Next: after}, st.about(st.handle)
	request.After, request.HasEnded = after, isClosed(st.ended)
	err := st.fetch(ctx, request.HasEnded, func() (err error) {
		if after < pastOutput {
			chunk, err = st.readLines(ctx, request)
		}
		if err == nil && request.HasEnded && len(chunk.Lines) == 0 {
			chunk.Result, err = st.readResult(ctx, request)
		}
		return err
	})
	return chunk, err
}

func (st *stream) readLines(ctx context.Context, request host.Request) (executor.Chunk, error) {
	var sent executor.Chunk
	if err := st.call(ctx, host.Read, request, &sent); err != nil {
		return executor.Chunk{}, err
	}
	return checkLines(sent, request.After)
}

// checkLines gives what is taken of a chunk. Positions count bytes, so they also bound what a host can send.
func checkLines(sent executor.Chunk, after executor.Position) (executor.Chunk, error) {
	if len(sent.Lines) == 0 {
		return executor.Chunk{Next: after}, nil
	}
	size := len(sent.Lines) - 1 // the last may have no line break
	for _, line := range sent.Lines {
		size += len(line)
	}
	if sent.Next < after+executor.Position(max(size, 1)) {
		return executor.Chunk{}, errors.New("it has sent more output than its position allows")
	} else if sent.Next > maxOutput {
		notice := fmt.Appendf(nil, "The output is longer than %d MB. The rest is left out.", maxOutput>>20)
		return executor.Chunk{Lines: [][]byte{notice}, Next: pastOutput}, nil
	}
	return executor.Chunk{Lines: sent.Lines, Next: sent.Next}, nil
}

func (st *stream) readResult(ctx context.Context, request host.Request) (*executor.Result, error) {
	var result executor.Result
	if err := st.call(ctx, host.Result, request, &result); err != nil {
		return nil, err
	}
	result.HasGaps = result.HasGaps || request.After >= pastOutput
	if failure := result.Failure; failure != nil {
		if !slices.Contains(executor.Causes, failure.Cause) {
			return nil, fmt.Errorf("a failure can't have the cause %.40q", failure.Cause)
		}
		if failure.Message = jsonval.Shorten(failure.Message, maxMessage); failure.Cause != executor.EngineFailed {
			failure.Message = "on " + st.name + ": " + failure.Message
		}
	}
	return &result, nil
}

// State asks the host each time, since lines that were just read may quote a secret that only the newest copy has.
func (st *stream) State(ctx context.Context) ([]byte, error) {
	request := st.about(st.handle)
	request.StateDigest = st.state.Digest
	err := st.fetch(ctx, isClosed(st.ended), func() error {
		var sent host.StateCopy
		err := st.call(ctx, host.State, request, &sent)
		if err == nil && sent.State != nil {
			st.state = sent
		}
		return err
	})
	return st.state.State, err
}
