package drivertest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
)

// FakeService is a driver whose runs happen in the Cloud itself, and so go on without their worker. Its templates are
// written as the Fake's are.
type FakeService struct{ Cloud *Cloud }

// Engines names FakeServiceEngine.
func (FakeService) Engines() []string { return []string{FakeServiceEngine} }

// Features lists none.
func (FakeService) Features() []driver.Feature { return nil }

// Discover finds each folder with a fake-service.yaml.
func (FakeService) Discover(source *filetree.Tree) []driver.Found {
	return discoverFakes(FakeServiceEngine, source)
}

// Describe is the Fake's.
func (FakeService) Describe(engine, dir string, config driver.Config) (*driver.Schema, error) {
	return Fake{}.Describe(engine, dir, config)
}

// CheckSettings is the Fake's.
func (FakeService) CheckSettings(problems *fault.Problems, settings driver.Settings) {
	Fake{}.CheckSettings(problems, settings)
}

// CheckEngine finds nothing wrong, since there is nothing to install.
func (FakeService) CheckEngine(context.Context, driver.Settings, *driver.Schema, string) error {
	return nil
}

// Inspect is the Fake's.
func (FakeService) Inspect(data []byte) (*driver.Snapshot, error) { return Fake{}.Inspect(data) }

// Prepare gives a job that applies in the service. That keeps every run for good, so each gets a name of its own.
func (f FakeService) Prepare(_ context.Context, request driver.Request) (driver.Job, error) {
	return &fakeJob{
		cloud: f.Cloud, request: request, run: f.run, home: driver.InService,
		handle: executor.Handle{StackID: rand.Text(), OrderID: request.OrderID},
	}, nil
}

func (f FakeService) run(ctx context.Context, spec executor.Spec, observer driver.Observer) error {
	if err := f.Cloud.pass(ctx, Starting); err != nil {
		return err
	}
	if err := f.Cloud.service.Start(ctx, spec); err != nil {
		return err
	}
	return f.follow(ctx, spec.Handle, 0, spec.State, observer)
}

// Recover leaves every run to Resume, as a driver must that needs credentials to ask its service.
func (FakeService) Recover(context.Context, driver.Run, driver.Observer) (driver.Ending, error) {
	return driver.GoesOn, nil
}

// Resume follows a run from the last event that was stored.
func (f FakeService) Resume(
	ctx context.Context, request driver.Request, run driver.Run, observer driver.Observer,
) error {
	var handle executor.Handle
	if err := json.Unmarshal(run.Handle, &handle); err != nil {
		return fmt.Errorf("reading the run's handle: %w", err)
	}
	position, _ := strconv.Atoi(run.Position) // with none, it is the start
	f.Cloud.note("resume " + request.StackName)
	return f.follow(ctx, handle, executor.Position(position), request.State, observer)
}

func (f FakeService) follow(
	ctx context.Context, handle executor.Handle, position executor.Position, state []byte, observer driver.Observer,
) error {
	stream, err := f.Cloud.service.Attach(ctx, handle)
	if errors.Is(err, executor.ErrUnknownRun) {
		return driver.ErrNeverStarted
	} else if err != nil {
		return err
	}
	reader := serviceReader{stream: stream, observer: observer, position: position, state: state}
	for ; ; time.Sleep(5 * time.Millisecond) {
		if cause := context.Cause(ctx); errors.Is(cause, driver.ErrWorkerLeaving) {
			return driver.RunError{Ending: driver.GoesOn, Err: cause}
		} else if cause != nil {
			if err := f.Cloud.service.Cancel(ctx, handle); err != nil {
				return err
			}
		}
		result, err := reader.passOn(context.WithoutCancel(ctx))
		switch {
		case err != nil: // the next round offers the same again
		case result != nil && result.Failure != nil:
			return result.Failure
		case result != nil:
			return nil
		}
	}
}

// serviceReader is a place in the stream of one of the service's runs.
type serviceReader struct {
	stream   executor.Stream
	observer driver.Observer
	position executor.Position
	state    []byte
}

// passOn gives the observer what is new. It gives the run's result once there is nothing more.
func (r *serviceReader) passOn(ctx context.Context) (*executor.Result, error) {
	chunk, err := r.stream.Read(ctx, r.position)
	if err != nil {
		return nil, err
	}
	state, err := r.stream.State(ctx)
	if err != nil {
		return nil, err
	}
	if state != nil && !bytes.Equal(state, r.state) {
		if err := r.observer.State(ctx, state); err != nil {
			return nil, err
		}
		r.state = state
	}
	if len(chunk.Lines) == 0 {
		return chunk.Result, nil
	}
	events := make([]driver.Event, len(chunk.Lines))
	for i, line := range chunk.Lines {
		events[i] = parseFakeEvent(line)
		events[i].Position = strconv.Itoa(int(r.position) + i + 1)
	}
	if err := r.observer.Events(ctx, events); err != nil {
		return nil, err
	}
	r.position = chunk.Next
	return nil, nil
}
