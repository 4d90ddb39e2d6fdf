package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
)

var errAway = errors.New("the database is away")

// store is an observer that lists the states and lines that it took, in their order.
type store struct {
	// refusals is how many calls are still to fail.
	refusals int
	took     []string
	onLine   func(line string)
}

func (s *store) State(_ context.Context, state []byte) error {
	if s.refusals--; s.refusals >= 0 {
		return errAway
	}
	s.took = append(s.took, string(state))
	return nil
}

func (s *store) Events(_ context.Context, events []driver.Event) error {
	if s.refusals--; s.refusals >= 0 {
		return errAway
	}
	for _, event := range events {
		s.took = append(s.took, event.Text)
		if s.onLine != nil {
			s.onLine(event.Text)
		}
	}
	return nil
}

func (s *store) hasTaken(t *testing.T, want ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(s.took)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the observer took %q, want %q", s.took, want)
	}
}

func newFake() *executortest.Fake {
	return executortest.NewFake(map[string]executortest.Program{executortest.Engine: executortest.ActScript})
}

func recorded(t *testing.T, spec executor.Spec) driver.Run {
	handle, err := json.Marshal(spec.Handle)
	if err != nil {
		t.Fatal(err)
	}
	return driver.Run{Handle: handle}
}

func parseErrors(line []byte) (driver.Event, executor.LineKind) {
	if strings.HasPrefix(string(line), "Error") {
		return driver.Event{Text: string(line)}, executor.ErrorLine
	}
	return driver.Event{Text: string(line)}, executor.PlainLine
}

func TestWhatAnObserverRefusedIsOfferedAgainAndTakenOnce(t *testing.T) {
	fake, got := newFake(), &store{refusals: 1}
	spec := executortest.Script{Print: []string{"a", "Error: b"}, Save: `{}`, Fail: true}.Spec()
	_, err := executor.Follower{Executor: fake, Observer: got, Parse: parseErrors}.Run(t.Context(), spec)
	failed, _ := errors.AsType[executor.FailedRun](err)
	if !slices.Equal(failed.Errors, []string{"Error: b"}) ||
		!slices.Equal(failed.LastLines, []string{"a", "Error: b"}) {
		t.Errorf("got %v, with %q and %q", err, failed.Errors, failed.LastLines)
	}
	got.hasTaken(t, `{}`, "a", "Error: b")
	if _, left := fake.Leftover(spec.Handle.StackID); left {
		t.Error("the run was not released")
	}
}

func TestTheStateThatARunWasGivenIsNotStoredAgain(t *testing.T) {
	got, spec := &store{}, executortest.Script{Save: `{}`}.Spec()
	spec.State = []byte(`{}`)
	if _, err := (executor.Follower{Executor: newFake(), Observer: got}).Run(t.Context(), spec); err != nil {
		t.Fatal(err)
	}
	got.hasTaken(t)
}

func TestARunThatCouldNotBeStoredIsLeftForRecover(t *testing.T) {
	fake, got := newFake(), &store{refusals: 1 << 30}
	spec := executortest.Script{Print: []string{"a"}, Save: `{}`}.Spec()
	follower := executor.Follower{Executor: fake, Observer: got, Patience: time.Millisecond}
	_, err := follower.Run(t.Context(), spec)
	if !errors.Is(err, executor.ErrUnsaved) || !errors.Is(err, errAway) || driver.EndingOf(err) != driver.Unread {
		t.Fatalf("got %v", err)
	}
	got.refusals = 0
	if ending, err := follower.Recover(t.Context(), recorded(t, spec)); err != nil || ending != driver.CutShort {
		t.Errorf("got the ending %d: %v", ending, err)
	}
	got.hasTaken(t, `{}`, "a")
}

func TestTheEndOfTheContextStopsARunGently(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	got, spec := &store{onLine: func(string) { cancel() }}, executortest.Script{SaveWhenStopped: `{}`}.Spec()
	follower := executor.Follower{Executor: newFake(), Observer: got}
	if _, err := follower.Run(ctx, spec); executor.CauseOf(err) != executor.EngineFailed {
		t.Errorf("got %v", err)
	}
	if _, err := follower.Run(ctx, spec); !errors.Is(err, context.Canceled) {
		t.Errorf("a run that was cancelled before its start gave %v", err)
	}
	got.hasTaken(t, executortest.Waiting, "stopping", `{}`)
}

func TestTheStateIsStoredBeforeAnErrorThatMayQuoteItsSecrets(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	fake := executortest.NewFake(map[string]executortest.Program{
		executortest.Engine: func(
			ctx context.Context, _ executor.Spec, run *executortest.Run,
		) (executor.Result, error) {
			run.SaveState([]byte(`"hush"`))
			run.Print("Error: hush")
			<-ctx.Done()
			return executor.Result{}, nil
		},
	})
	got := &store{onLine: func(string) { cancel() }}
	follower := executor.Follower{Executor: fake, Observer: got, Parse: parseErrors}
	_, err := follower.Run(ctx, executortest.Script{}.Spec())
	if err != nil || !slices.Equal(got.took, []string{`"hush"`, "Error: hush"}) {
		t.Errorf("the observer took %q: %v", got.took, err)
	}
}

func TestRecoverSaysHowMuchIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		fault  func(*executortest.Fake) *executortest.Fake
		ending driver.Ending
		took   []string
	}{
		"a crash":     {(*executortest.Fake).Crash, driver.CutShort, []string{`{}`, "stopping"}},
		"a power cut": {(*executortest.Fake).CutPower, driver.Unread, []string{`{}`}},
		"a lost disk": {(*executortest.Fake).LoseDisk, driver.Unread, nil},
	} {
		fake, got, spec := newFake(), &store{}, executortest.Script{SaveWhenStopped: `{}`}.Spec()
		if err := executortest.RunUntilWaiting(t.Context(), fake, spec); err != nil {
			t.Fatal(err)
		}
		ending, err := executor.Follower{Executor: c.fault(fake), Observer: got}.Recover(t.Context(), recorded(t, spec))
		if err != nil || ending != c.ending {
			t.Errorf("after %s, the ending is %d: %v", name, ending, err)
		}
		got.hasTaken(t, c.took...)
	}
}
