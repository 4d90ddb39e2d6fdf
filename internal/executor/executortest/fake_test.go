package executortest

import (
	"testing"

	"cmpd/internal/executor"
)

func waitingFake(t *testing.T, spec executor.Spec) *Fake {
	fake := NewFake(map[string]Program{Engine: ActScript})
	succeed(t, RunUntilWaiting(t.Context(), fake, spec))
	return fake
}

func TestTheFakeConforms(t *testing.T) {
	Conformance(t, Subject{
		New:   func(*testing.T) executor.Executor { return NewFake(map[string]Program{Engine: ActScript}) },
		Crash: func(t *testing.T, spec executor.Spec) executor.Executor { return waitingFake(t, spec).Crash() },
	})
}

func TestACrashedWorkerReleasesNothing(t *testing.T) {
	spec := Script{SaveWhenStopped: `{}`}.Spec()
	dead := waitingFake(t, spec)
	stream := attach(t, dead, spec.Handle)
	next := dead.Crash()
	_, err := stream.Read(t.Context(), 0)
	failWith(t, err, ErrCrashed)
	succeed(t, dead.Release(spec.Handle))
	hasLeftovers(t, next, spec.Handle)
}

func TestAPowerCutLosesOutputAndALostDiskAll(t *testing.T) {
	spec := Script{SaveWhenStopped: `{}`}.Spec()
	attachment := attach(t, waitingFake(t, spec).CutPower(), spec.Handle)
	equal(t, "whole", attachment.Whole, false)
	equal(t, "the output", readToEnd(t, attachment, 0).lines, []string{Waiting})
	hasLeftovers(t, waitingFake(t, spec).LoseDisk())
}
