package agents

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/executor"
	"cmpd/internal/platform/postgres"
)

// connectedFor is how long an agent counts as connected after its last poll. The view live_agents has it too.
const connectedFor = 25 * time.Second

// stream reads a run's reports from the database. It asks only for what its watch has seen to be there, so a quiet run
// costs one query in a few seconds.
type stream struct {
	*Service
	id    string
	ended chan struct{}

	mu     sync.Mutex
	status runStatus
	// trouble is why it has ended without a result.
	trouble error
	// state is the copy that has stateNumber.
	state       []byte
	stateNumber int
}

func (s *Service) openStream(ctx context.Context, id string) (*stream, error) {
	st := &stream{Service: s, id: id, ended: make(chan struct{})}
	reported, unwatch := s.Hub.Watch(runTopic(id))
	if err := postgres.RetryWhileDown(ctx, st.refresh); err != nil {
		unwatch()
		return nil, fmt.Errorf("reading the run: %w", err)
	}
	if st.status.HasResult {
		unwatch()
		close(st.ended)
		return st, nil
	}
	go func() {
		defer unwatch()
		trouble := st.watch(ctx, reported)
		st.mu.Lock()
		defer st.mu.Unlock()
		st.trouble = trouble
		close(st.ended)
	}()
	return st, nil
}

func (st *stream) refresh(ctx context.Context) error {
	status, err := selectRunStatus(ctx, st.DB, st.id)
	if errors.Is(err, pgx.ErrNoRows) {
		return executor.ErrUnknownRun
	} else if err != nil {
		return err
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	st.status = status
	return nil
}

func (st *stream) current() (runStatus, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.status, st.trouble
}

// watch returns once the run has its result, or will have none in time. It counts the agent's silence by its own clock,
// from its own start: while the server or the database was down, no agent could be heard.
func (st *stream) watch(ctx context.Context, reported <-chan struct{}) error {
	var before runStatus
	for heard, due := time.Now(), time.Tick(min(2*time.Second, st.Timeout/4)); ; {
		select {
		case <-reported:
		case <-due:
		case <-ctx.Done():
			return ctx.Err()
		}
		err := st.refresh(ctx)
		status, _ := st.current()
		switch {
		case errors.Is(err, executor.ErrUnknownRun):
			return err
		case status.HasResult:
			return nil
		case err != nil || !status.LastSeen.Equal(before.LastSeen) || status.Position != before.Position:
			heard, before = time.Now(), status
		}
		silence := time.Since(heard)
		if !status.MayHaveEffect && (status.Gone || silence > min(connectedFor, st.Timeout)) {
			why := "the agent " + status.AgentName + " does not answer"
			_ = st.withdraw(ctx, st.id, true, executor.Withdrawn, why) // the next round tries again
		} else if status.Gone || silence > st.Timeout {
			return fmt.Errorf("%w: the agent %s has stopped, or has been silent for %s. "+
				"It hands in the run's state when it is back", executor.ErrOutOfReach, status.AgentName, st.Timeout)
		}
	}
}

func (st *stream) Ended() <-chan struct{} { return st.ended }

// Acknowledge has nothing to keep: the observer has the position.
func (*stream) Acknowledge(executor.Position) {}

func (st *stream) Read(ctx context.Context, after executor.Position) (executor.Chunk, error) {
	chunk := executor.Chunk{Next: after}
	status, trouble := st.current()
	if after < status.Position {
		switch row, err := selectOutput(ctx, st.DB, st.id, after, status.Position); {
		case err == nil:
			chunk.Next = row.Position
			err := st.Key.OpenJSON(label("output", st.id), row.SealedLines, &chunk.Lines)
			return chunk, err
		case !errors.Is(err, pgx.ErrNoRows):
			return chunk, fmt.Errorf("reading the run's output: %w", err)
		}
	}
	if !status.HasResult {
		return chunk, trouble
	}
	sealed, err := selectResult(ctx, st.DB, st.id)
	if err != nil {
		return chunk, st.explain(err, "result")
	}
	err = st.Key.OpenJSON(label("result", st.id), sealed, &chunk.Result)
	return chunk, err
}

func (st *stream) State(ctx context.Context) ([]byte, error) {
	if status, _ := st.current(); status.StateNumber <= st.stateNumber {
		return st.state, nil
	}
	row, err := selectState(ctx, st.DB, st.id)
	if err != nil {
		return nil, st.explain(err, "state")
	}
	state, err := st.Key.Open(label("state", st.id), row.SealedState)
	if err == nil {
		st.state, st.stateNumber = state, row.StateNumber
	}
	return state, err
}

func (*stream) explain(err error, part string) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return executor.ErrUnknownRun
	}
	return fmt.Errorf("reading the run's %s: %w", part, err)
}
