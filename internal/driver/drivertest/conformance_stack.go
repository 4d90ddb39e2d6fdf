package drivertest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

const secretValue = "secret-of-the-suite"

// stack stands in for all that is above the seam: it makes the requests for one stack, and observes its runs.
type stack struct {
	*testing.T
	Subject
	id       string
	template *driver.Template

	mu       sync.Mutex
	state    []byte
	events   []driver.Event
	position string
	last     driver.Deployment
	home     driver.Home
	// refuseStates and refuseEvents count the calls that are yet to fail.
	refuseStates, refuseEvents int
	// onBegun, if set, is called for each event that begins a change.
	onBegun func()
}

func newStack(t *testing.T, subject Subject) *stack {
	s := &stack{T: t, Subject: subject, id: postgres.NewID()}
	found := s.discover(s.Files, s.Path)
	// The config is stored as JSON.
	var config driver.Config
	s.must(json.Unmarshal([]byte(jsonval.Text(found.Config)), &config))
	schema, err := s.Driver.Describe(s.Engine, found.RunsAt, config)
	s.must(err)
	s.template = &driver.Template{
		Version: found.Version, Path: found.RunsAt, Schema: schema, Source: source{s.tree(s.Files)},
	}
	return s
}

func (s *stack) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *stack) check(holds bool, format string, args ...any) {
	s.Helper()
	if !holds {
		s.Errorf(format, args...)
	}
}

func (s *stack) tree(files map[string]string) *filetree.Tree {
	tree := filetree.New()
	for name, text := range files {
		s.must(tree.AddFile(name, int64(len(text)), false, strings.NewReader(text)))
	}
	s.must(tree.Finish())
	return tree
}

func (s *stack) discover(files map[string]string, path string) driver.Found {
	s.Helper()
	all := s.Driver.Discover(s.tree(files))
	i := slices.IndexFunc(all, func(found driver.Found) bool { return found.Path == path })
	if i < 0 {
		s.Fatalf("no template is found at %s", path)
	}
	return all[i]
}

// source is a template's files. The suite's template downloads nothing.
type source struct{ files *filetree.Tree }

func (s source) Files(context.Context) (*filetree.Tree, error) { return s.files, nil }

func (source) Downloads(context.Context, string) (*filetree.Tree, error) { return nil, nil }

func (source) KeepDownloads(context.Context, string, *filetree.Tree, []byte) error {
	return errors.New("the suite's template has nothing to download")
}

// request is that of a new order. It takes names and values in turn.
func (s *stack) request(values ...string) driver.Request {
	variables := map[string]any{"secret": secretValue}
	for i := 0; i < len(values); i += 2 {
		variables[values[i]] = values[i+1]
	}
	redactor := &seal.Redactor{}
	redactor.Add(variables["secret"])
	variables["secret"] = seal.Hide(variables["secret"])
	return driver.Request{
		StackID: s.id, StackName: "a_stack.of-the-suite", OrderID: postgres.NewID(), Step: "deploy",
		Template: s.template, Settings: driver.Settings{Engine: s.Engine}, State: s.state, Last: s.last,
		Variables: variables, Env: s.Env, Place: s.Place, Redactor: redactor, Log: func(string) {},
	}
}

func (s *stack) prepare(request driver.Request) driver.Job {
	s.Helper()
	job, err := s.Driver.Prepare(s.Context(), request)
	s.must(err)
	return job
}

// plan gives a plan as it comes back from being stored.
func (s *stack) plan(request driver.Request) *driver.Plan {
	s.Helper()
	made, err := s.prepare(request).Plan(s.Context(), s)
	s.must(err)
	stored := &driver.Plan{Archive: made.Archive, JSON: made.JSON}
	s.must(jsonval.Unmarshal([]byte(jsonval.Text(made)), stored))
	return stored
}

func (s *stack) canApply(request driver.Request, plan *driver.Plan) bool {
	s.Helper()
	request.Saved = plan
	can, err := s.prepare(request).CanApply(s.Context(), plan)
	s.must(err)
	return can
}

func (s *stack) record(job driver.Job, plan *driver.Plan) driver.Run {
	s.Helper()
	record, err := job.Record(plan)
	s.must(err)
	s.check(json.Valid(record.Handle) && !bytes.Contains(record.Handle, []byte(secretValue)), "the handle is %q",
		record.Handle)
	s.last, s.home = record.Deployment, record.Home
	return driver.Run{Handle: record.Handle, Place: s.Place}
}

// apply applies the request's saved plan, if it has one.
func (s *stack) apply(ctx context.Context, request driver.Request) error {
	s.Helper()
	job := s.prepare(request)
	s.record(job, request.Saved)
	return job.Apply(ctx, request.Saved, s)
}

func (s *stack) destroy() {
	s.Helper()
	if request := s.request(); !s.snapshot().IsEmpty() {
		request.Destroy = true
		s.must(s.apply(s.Context(), request))
	}
	s.check(s.snapshot().IsEmpty(), "the destroy has left %+v", s.snapshot())
}

// stoppedOnceBegun gives a context that ends when the next run has begun to change something.
func (s *stack) stoppedOnceBegun(cause error) context.Context {
	ctx, stop := context.WithCancelCause(s.Context())
	s.onBegun = func() { stop(cause) }
	return ctx
}

func (s *stack) snapshot() *driver.Snapshot {
	s.Helper()
	snapshot, err := s.Driver.Inspect(s.state)
	s.must(err)
	return snapshot
}

// saw reports whether an event had the phase, at the address unless that is empty.
func (s *stack) saw(phase driver.Phase, address string) bool {
	return slices.ContainsFunc(s.events, func(event driver.Event) bool {
		return event.Phase == phase && (address == "" || event.Address == address)
	})
}

var errAway = errors.New("the database is away")

func (s *stack) State(ctx context.Context, state []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	} else if s.refuseStates > 0 {
		s.refuseStates--
		return errAway
	}
	s.state = bytes.Clone(state)
	return nil
}

func (s *stack) Events(ctx context.Context, events []driver.Event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	} else if s.refuseEvents > 0 {
		s.refuseEvents--
		return errAway
	}
	for _, event := range events {
		s.events, s.position = append(s.events, event), cmp.Or(event.Position, s.position)
		if event.Phase == driver.Begun && s.onBegun != nil {
			s.onBegun()
		}
	}
	return nil
}
