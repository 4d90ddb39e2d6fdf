package drivertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
)

// The engines of the fakes. A template is a folder with a file that is named for its engine, such as fake.yaml.
const (
	FakeEngine        = "fake"
	FakeServiceEngine = "fake-service"
)

// Fake is a driver whose runs happen on an executor. It makes things in a Cloud.
type Fake struct {
	Cloud *Cloud
	// Executor is one that the Cloud's NewExecutor has made.
	Executor executor.Executor
	// Pool gives the executor of a pool of agents. It may be nil.
	Pool func(name string) executor.Executor
}

// NewExecutor makes an executor with an empty disk, whose runs change this cloud.
func (c *Cloud) NewExecutor() *executortest.Fake {
	return executortest.NewFake(map[string]executortest.Program{FakeEngine: c.apply, FakeServiceEngine: c.apply})
}

// Engines names FakeEngine.
func (Fake) Engines() []string { return []string{FakeEngine} }

// Features lists only some, so that there are others to refuse.
func (Fake) Features() []driver.Feature {
	return []driver.Feature{driver.Target, driver.CheckDrift, driver.ImportState, driver.Export}
}

// CheckAddress takes any type and name.
func (Fake) CheckAddress(address string) error {
	if !strings.Contains(address, ".") {
		return errors.New("this must be an address, such as thing.disk")
	}
	return nil
}

// CheckMove refuses each, since the fake can't move.
func (Fake) CheckMove(string, string) error {
	return errors.New(driver.MoveResource.Refusal(FakeEngine))
}

// Discover finds each folder with a fake.yaml.
func (Fake) Discover(source *filetree.Tree) []driver.Found { return discoverFakes(FakeEngine, source) }

func discoverFakes(engine string, source *filetree.Tree) []driver.Found {
	var all []driver.Found
	for _, name := range source.Paths() {
		if path.Base(name) != engine+".yaml" {
			continue
		}
		dir := path.Dir(name)
		text, _, _ := source.File(name)
		found := driver.Found{
			Path: dir, RunsAt: dir, Engine: engine, Version: source.DigestOf(dir, []string{name}), IsRoot: true,
			Config: driver.Config{dir: {path.Base(name): text}}, Readme: source.Readme(dir),
		}
		if _, err := (Fake{}).Describe(engine, dir, found.Config); err != nil {
			found.Error = err.Error()
		}
		all = append(all, found)
	}
	return all
}

// Describe reads a template's variables. Each template uses the one provider fake.
func (Fake) Describe(engine, dir string, config driver.Config) (*driver.Schema, error) {
	name := engine + ".yaml"
	text, ok := config[dir][name]
	if !ok {
		return nil, fmt.Errorf("%s has no %s", dir, name)
	}
	template, err := parseFakeTemplate(path.Join(dir, name), string(text))
	if err != nil {
		return nil, err
	}
	schema := driver.NewSchema(template.variables, map[string]string{"fake": "fake"}, template)
	schema.Outputs = template.outputs
	return schema, nil
}

// CheckSettings refuses each, since the fakes have none.
func (Fake) CheckSettings(problems *fault.Problems, settings driver.Settings) {
	const message = "the fake engines do not take this"
	if settings.EngineVersion != "" {
		problems.Add("engine_version", message)
	}
	if settings.Workspace != "" {
		problems.Add("workspace", message)
	}
	if len(settings.ProviderVersions) > 0 {
		problems.Add("provider_versions", message)
	}
}

// CheckEngine finds nothing wrong, since there is nothing to install.
func (Fake) CheckEngine(context.Context, driver.Settings, *driver.Schema, string) error { return nil }

// Inspect reads a state.
func (Fake) Inspect(data []byte) (*driver.Snapshot, error) {
	state, err := parseFakeState(data)
	if err != nil {
		return nil, err
	}
	return state.snapshot(), nil
}

// InspectImport is Inspect.
func (f Fake) InspectImport(data []byte) (*driver.Snapshot, error) { return f.Inspect(data) }

// Export writes the state, and a note.
func (Fake) Export(_ context.Context, stack driver.ExportedStack, dir string) error {
	if err := os.WriteFile(filepath.Join(dir, "state.json"), stack.State, 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "EXPORTED.md"), []byte("cmpd import takes state.json back.\n"), 0o600)
}

// Prepare gives a job that applies on the executor.
func (f Fake) Prepare(ctx context.Context, request driver.Request) (_ driver.Job, err error) {
	if request.Variables, err = withReads(ctx, request); err != nil {
		return nil, err
	}
	return &fakeJob{
		cloud: f.Cloud, request: request, home: executor.HomeOf(request.Place),
		run: func(ctx context.Context, spec executor.Spec, observer driver.Observer) error {
			_, err := f.follower(request, observer).Run(ctx, spec)
			return cutShortBy(ctx, err)
		},
		handle: executor.Handle{StackID: request.WorkID(), OrderID: request.OrderID},
	}, nil
}

// Resume follows a run on an agent.
func (f Fake) Resume(ctx context.Context, request driver.Request, run driver.Run, observer driver.Observer) error {
	request.Place = run.Place
	_, err := f.follower(request, observer).Resume(ctx, run, request.State)
	return cutShortBy(ctx, err)
}

func cutShortBy(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil && driver.EndingOf(err) == driver.RanToEnd {
		return driver.RunError{Ending: driver.CutShort, Err: err}
	}
	return err
}

// Recover asks the executor.
func (f Fake) Recover(ctx context.Context, run driver.Run, observer driver.Observer) (driver.Ending, error) {
	return f.follower(driver.Request{Place: run.Place}, observer).Recover(ctx, run)
}

func (f Fake) follower(request driver.Request, observer driver.Observer) executor.Follower {
	follower := executor.Places{Worker: f.Executor, Pool: f.Pool}.Follower(request.Place, observer)
	follower.SecretFiles = request.SecretFiles
	follower.Parse = func(line []byte) (driver.Event, executor.LineKind) {
		return parseFakeEvent(line), executor.PlainLine
	}
	return follower
}
