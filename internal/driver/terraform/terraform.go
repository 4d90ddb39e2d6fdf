// Package terraform is the driver of Terraform and OpenTofu. The packages below it read their modules, states and
// plans, and are for this driver alone.
package terraform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// ScriptFormat is the form in which scripts read the state of every engine.
var ScriptFormat driver.ScriptFormat = tfstate.ScriptFormat{}

// Driver runs Terraform and OpenTofu.
type Driver struct{ Runner *engine.Runner }

// Engines names both.
func (Driver) Engines() []string { return []string{engine.Terraform, engine.Tofu} }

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
		Source: func(dir string) map[string][]byte { return config[dir] }, Tofu: engineName == engine.Tofu,
	}
	module, err := reader.Read(dir)
	if err != nil {
		return nil, err
	}
	return module.Schema(), nil
}

// moduleOf gives the module that Describe made a schema of.
func moduleOf(schema *driver.Schema) *tfconfig.Module { return schema.Rules.(*tfconfig.Module) }

// CheckSettings checks the constraints and the workspace's name.
func (Driver) CheckSettings(problems *fault.Problems, settings driver.Settings) {
	checkConstraint(problems, "engine_version", settings.EngineVersion)
	if err := engine.CheckWorkspace(settings.Workspace); err != nil {
		problems.Add("workspace", "%s", err)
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
	return d.Runner.Check(ctx, NeedOf(settings, schema, last))
}

// NeedOf says which engines will do for a template. Last is the version that last ran the stack, if any.
func NeedOf(settings driver.Settings, schema *driver.Schema, last string) engine.Need {
	constraints := append([]string{settings.EngineVersion}, moduleOf(schema).RequiredVersions...)
	return engine.Need{Name: settings.Engine, Constraints: constraints, Last: last}
}

// Inspect reads a state file.
func (Driver) Inspect(data []byte) (*driver.Snapshot, error) {
	state, err := tfstate.ParseOrEmpty(data)
	if err != nil {
		return nil, err
	}
	return state.Snapshot(), nil
}

// InspectImport knows the files that people take for a state.
func (Driver) InspectImport(data []byte) (*driver.Snapshot, error) {
	const how = "give what `terraform state pull` prints"
	state, err := tfstate.Parse(data)
	if err == nil {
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

// CheckAddress takes the address of a resource or a module.
func (Driver) CheckAddress(address string) error { return engine.CheckAddress(address) }

// CheckMove refuses to move a resource to another type.
func (Driver) CheckMove(from, to string) error {
	if typeAt(from) != typeAt(to) {
		return fmt.Errorf("a %s can only move to the address of another", typeAt(from))
	}
	return nil
}

var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// typeAt gives the type of the resource at an address, or module.
func typeAt(address string) string {
	parts := strings.Split(instanceKey.ReplaceAllString(address, ""), ".")
	return parts[len(parts)-2]
}
