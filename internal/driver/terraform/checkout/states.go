package checkout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/backends"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// State is one state of a root module, or the reason why it has none to bring in.
type State struct {
	Root *Root
	// Label names the environment that its backend file is for, if any. Workspace is empty for the default one.
	Label, Workspace string
	// Backend has no credential, but for what the address of the backend http may hold.
	Backend driver.Backend
	Address driver.StateAddress
	// Data and Snapshot are nil where the root module has no state, or an empty one.
	Data     []byte
	Snapshot *driver.Snapshot
	Values   Values
	// Reads has the states that it reads with terraform_remote_state.
	Reads []driver.StateAddress
	Notes []string
	Err   error
}

// States pulls those of each root module, some at a time. Each root has one entry at least.
func (c *Checkout) States(ctx context.Context, parallel int) ([]*State, error) {
	if err := c.checkNamedFiles(); err != nil {
		return nil, err
	}
	byRoot := make([][]*State, len(c.Roots))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, r := range c.Roots {
		group.Go(func() error {
			byRoot[i] = c.statesOf(ctx, r)
			return ctx.Err()
		})
	}
	err := group.Wait()
	return slices.Concat(byRoot...), err
}

func (c *Checkout) statesOf(ctx context.Context, r *Root) (all []*State) {
	if r.Err != nil {
		return []*State{{Root: r, Err: r.Err}}
	}
	setups, err := c.setups(r)
	if err != nil {
		return []*State{{Root: r, Err: err}}
	}
	unused := r.otherValueFiles()
	for _, one := range setups {
		states, err := c.statesIn(ctx, r, one)
		if err != nil && one.file != "" {
			err = fmt.Errorf("with %s: %w", r.within(one.file), err)
		}
		// An unused default workspace beside others is not worth a word.
		states = slices.DeleteFunc(states, func(s *State) bool { return s.Data == nil && s.Err == nil })
		if len(states) == 0 {
			states = []*State{{Root: r, Label: one.label, Err: err}}
		}
		for _, state := range states {
			unused = slices.DeleteFunc(unused,
				func(file string) bool { return slices.Contains(state.Values.files, file) })
		}
		all = append(all, states...)
	}
	if len(unused) > 0 && c.options.Workspaces == nil && all[0].Data != nil {
		for i, file := range unused {
			unused[i] = r.within(file)
		}
		all[0].Notes = append(all[0].Notes,
			"no workspace is named after "+fault.Some(unused, 5)+": give --var-file if it is used")
	}
	return all
}

// statesIn gives one for each workspace of a setup.
func (c *Checkout) statesIn(ctx context.Context, r *Root, one setup) (all []*State, err error) {
	values, err := c.valuesOf(r, one.label, defaultWorkspace)
	if err != nil {
		return nil, err
	}
	backend, err := r.module.OwnBackend(values.All, r.isTofu())
	if err != nil {
		return nil, err
	}
	maps.Copy(backend.Config, one.settings)
	source, err := c.openBackend(ctx, r, backend, values.All)
	if err != nil {
		return nil, err
	}
	defer source.close()
	for _, workspace := range source.workspaces {
		if c.options.Workspaces != nil && !slices.Contains(c.options.Workspaces, workspace) {
			continue
		}
		state := &State{Root: r, Label: one.label}
		if workspace != defaultWorkspace {
			state.Workspace = workspace
		}
		if state.Data, state.Err = source.pull(workspace); state.Err == nil {
			state.Err = c.describe(state, backend, workspace)
		}
		all = append(all, state)
	}
	return all, nil
}

// openedBackend is a backend whose workspaces are known.
type openedBackend struct {
	workspaces []string
	pull       func(workspace string) ([]byte, error)
	close      func()
}

func (c *Checkout) openBackend(
	ctx context.Context, r *Root, backend driver.Backend, values map[string]any,
) (opened openedBackend, err error) {
	if backend.Type == "local" {
		files := c.localStates(r, backend)
		pull := func(workspace string) ([]byte, error) { return c.readLocal(ctx, r, files[workspace], values) }
		return openedBackend{slices.Sorted(maps.Keys(files)), pull, func() {}}, nil
	}
	// A service whose workspaces are chosen by a prefix or by tags has no default one to start in.
	first := ""
	isService := backend.Type == "cloud" || backend.Type == "remote"
	if isService && jsonval.At(backend.Config, "workspaces.name") == nil {
		if c.options.Workspaces == nil {
			return opened, errors.New(
				"its backend has several workspaces, and no default one: name them with --workspace")
		}
		first = c.options.Workspaces[0]
	}
	placed := backends.WithEnv(backend, c.options.getenv)
	placed.Workspace = first
	if _, _, err := backends.Locate(placed, r.Path); err != nil {
		return opened, fmt.Errorf("%w: give --backend-config as you do to init", err)
	}
	s, err := c.newSession(r, backend, values)
	if err != nil {
		return opened, err
	}
	opened.close = s.close
	opened.pull = func(workspace string) ([]byte, error) {
		data, err := s.pull(ctx, workspace)
		return ofUnknownEngine(data), err
	}
	if err = s.connect(ctx, first); err == nil {
		opened.workspaces, err = s.workspaces(ctx, first)
	}
	if err != nil {
		s.close()
	}
	return opened, err
}

var engineVersion = regexp.MustCompile(`^(\{\s*"version":\s*4,\s*"terraform_version":\s*")[^"]*`)

// ofUnknownEngine undoes the claim of a pulled state that the engine which pulled it has written it. One before 1.8
// may have, which did not mark its providers' secrets, so cmpd has to ask the providers for those.
func ofUnknownEngine(data []byte) []byte {
	if summary, err := tfstate.Summarize(data); err != nil || len(summary.Providers()) == 0 {
		return data
	}
	return engineVersion.ReplaceAll(data, []byte("${1}1.5.7"))
}

// describe fills in all that follows from a state's data and its backend.
func (c *Checkout) describe(state *State, backend driver.Backend, workspace string) error {
	r := state.Root
	parsed, err := tfstate.ParseOrEmpty(state.Data)
	if err != nil {
		return err
	}
	if len(parsed.Objects())+len(parsed.Outputs) == 0 {
		state.Data = nil
		return nil
	}
	state.Snapshot = parsed.Snapshot()
	backend.Workspace = state.Workspace
	state.Backend = backends.WithEnv(backend, c.options.getenv)
	var kept driver.Backend
	if state.Address, kept, err = backends.Locate(state.Backend, r.Path); err != nil {
		return err
	} else if backend.Type != "http" { // its query may name the state, and the server keeps only a digest of that
		state.Backend = kept
	}
	if state.Values, err = c.valuesOf(r, state.Label, workspace); err != nil {
		return err
	}
	// The state knows what only a run could work out, and the files know what has not been applied yet.
	for _, read := range append(statesRead(parsed), r.module.StatesNamed(state.Values.All, r.isTofu())...) {
		if address, _, err := backends.Locate(backends.WithEnv(read, c.options.getenv), r.Path); err == nil {
			state.Reads = append(state.Reads, address)
		}
	}
	return nil
}

// statesRead gives the backend of each terraform_remote_state in a state.
func statesRead(state *tfstate.State) (all []driver.Backend) {
	for _, object := range state.Objects() {
		if object.Type == "terraform_remote_state" {
			config, _ := jsonval.At(object.Attributes, "config.value").(map[string]any)
			all = append(all, driver.Backend{
				Type: jsonval.Text(object.Attributes["backend"]), Config: config,
				Workspace: jsonval.Text(object.Attributes["workspace"]),
			})
		}
	}
	return all
}

// MayBeFrom reports whether a stack's former backend may be this state's. IsSure is false where the backend alone
// can't tell: a local path depends on the module, and cmpd keeps no query of a URL.
func (s *State) MayBeFrom(former driver.Backend) (may, isSure bool) {
	address, _, err := backends.Locate(former, s.Root.Path)
	if err != nil || address.Path != s.Address.Path {
		return false, false
	} else if address.InSource || former.Type == "http" {
		return true, address.Fits(s.Address) && !address.InSource
	}
	return address.Fits(s.Address), true
}
