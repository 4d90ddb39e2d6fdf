// Package terraform is the driver of Terraform and OpenTofu. This package is its half beside the database: it reads
// templates, states and plans, and describes runs to an executor. Its Machine is the half that runs the engines. The
// packages below it are for this driver alone.
package terraform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-version"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/keylock"
)

// ScriptFormat is the form in which scripts read the state of every engine.
var ScriptFormat driver.ScriptFormat = tfstate.ScriptFormat{}

// Driver runs Terraform and OpenTofu. The zero value can read templates and states, and run nothing.
type Driver struct {
	// ServicePoll is the longest wait between two looks at a run in a service. Zero is the default.
	ServicePoll time.Duration

	places        executor.Places
	limits        executor.Limits
	machine       *Machine
	bringingFiles *keylock.Locks
	// readingNoState holds the versions whose downloaded modules have no terraform_remote_state.
	readingNoState *sync.Map
}

// New makes a driver whose runs happen on executors. The machine is only asked whether an order can get its engine.
func New(places executor.Places, limits executor.Limits, machine *Machine) Driver {
	return Driver{
		places: places, limits: limits, machine: machine, bringingFiles: &keylock.Locks{}, readingNoState: &sync.Map{},
	}
}

// Engines names both.
func (Driver) Engines() []string { return binaries.Names() }

// Features lists all but the import by a name.
func (Driver) Features() []driver.Feature {
	return []driver.Feature{
		driver.Target, driver.ForceReplace, driver.MoveResource, driver.ForgetResource, driver.ImportResource,
		driver.SkipRefresh, driver.CheckDrift, driver.ImportState, driver.Export,
	}
}

// Describe reads the root module in a folder.
func (Driver) Describe(engineName, dir string, config driver.Config) (*driver.Schema, error) {
	reader := &tfconfig.Reader{
		Source: func(dir string) map[string][]byte { return config[dir] }, Tofu: engineName == binaries.Tofu,
	}
	module, err := reader.Read(dir)
	if err != nil {
		return nil, err
	}
	if err := checkLockFile(dir, config[dir]); err != nil {
		return nil, err
	}
	schema := module.Schema()
	schema.MayHave = func(address string) bool { return module.MayHave(instanceKey.ReplaceAllString(address, "")) }
	return schema, nil
}

// moduleOf gives the module that Describe made a schema of.
func moduleOf(schema *driver.Schema) *tfconfig.Module { return schema.Rules.(*tfconfig.Module) }

var workspaceName = regexp.MustCompile(`^([\w-][\w.-]*)?$`)

// CheckSettings checks the constraints and the workspace's name.
func (Driver) CheckSettings(problems *fault.Problems, settings driver.Settings) {
	checkConstraint(problems, "engine_version", settings.EngineVersion)
	if len(settings.Workspace) > 90 || !workspaceName.MatchString(settings.Workspace) {
		problems.Add("workspace",
			"a workspace's name has up to 90 letters, digits, _, - and ., and does not start with a dot")
	}
	for _, name := range slices.Sorted(maps.Keys(settings.ProviderVersions)) {
		checkConstraint(problems, "provider_versions."+name, settings.ProviderVersions[name])
	}
}

func checkConstraint(problems *fault.Problems, location, constraint string) {
	if _, err := version.NewConstraint(constraint); constraint != "" && err != nil {
		problems.Add(location, "%q is not a version constraint, such as ~> 1.5", constraint)
	}
}

// CheckEngine looks on this machine, and among the releases that can be downloaded.
func (d Driver) CheckEngine(ctx context.Context, settings driver.Settings, schema *driver.Schema, last string) error {
	return d.machine.Binaries.Check(ctx, needOf(settings, schema, last))
}

// Inspect reads a state file.
func (Driver) Inspect(data []byte) (*driver.Snapshot, error) {
	state, err := tfstate.ParseOrEmpty(data)
	if err != nil {
		return nil, err
	}
	return state.Snapshot(), nil
}

// RebuildPlan gives the resource changes and the planned values that lie between two states.
func (Driver) RebuildPlan(before, after *driver.Snapshot) ([]byte, error) {
	return jsonval.Marshal(tfstate.PlanBetween(before.Origin.(*tfstate.State), after.Origin.(*tfstate.State)))
}

// Taint does what the engine does when a provisioner fails.
func (Driver) Taint(state []byte, isHalfMade func(address string) bool) ([]byte, error) {
	return tfstate.Taint(state, isHalfMade)
}

// InspectImport knows the files that people take for a state.
func (Driver) InspectImport(data []byte) (*driver.Snapshot, error) {
	const how = "give what `terraform state pull` prints"
	state, err := tfstate.Parse(data)
	if err == nil && state.Workspace != nil {
		return nil, fmt.Errorf("this is a copy of the state of the workspace %s, which may have changed since: %s",
			state.Workspace.Name, how)
	} else if err == nil {
		return state.Snapshot(), nil
	}
	value, _ := jsonval.Decode(data) // what is no JSON is none of the kinds below
	switch {
	case strings.TrimSpace(string(data)) == "":
		return nil, errors.New("this is empty: " + how)
	case jsonval.At(value, "format_version") != nil:
		return nil, errors.New("this is the output of `show -json`: " + how)
	case jsonval.At(value, "backend") != nil:
		return nil, errors.New("this only names a backend: " + how)
	case jsonval.At(value, "encrypted_data") != nil:
		return nil, errors.New("this state is encrypted: " + how)
	}
	return nil, fmt.Errorf("%w; %s", err, how)
}
