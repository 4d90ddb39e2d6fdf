// Package cloudformation is the driver of AWS CloudFormation. AWS keeps the stack and runs its operations, so the state
// is only cmpd's copy of what AWS last said, and a run goes on whatever becomes of its worker.
package cloudformation

import (
	"cmp"
	"context"
	"path"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/platform/fault"
)

// Engine is its name in a catalog item.
const Engine = "cloudformation"

// Driver runs CloudFormation templates. Its zero value is ready.
type Driver struct {
	// Poll is the longest wait between two questions to AWS about an operation. The default is 4 seconds.
	Poll time.Duration
}

func (d Driver) poll() time.Duration { return cmp.Or(d.Poll, 4*time.Second) }

// Engines names the one.
func (Driver) Engines() []string { return []string{Engine} }

// Features leaves out all that names single resources, since CloudFormation only acts on a whole stack.
func (Driver) Features() []driver.Feature {
	return []driver.Feature{driver.CheckDrift, driver.ImportByName, driver.Export}
}

// Describe reads the template in a file.
func (Driver) Describe(_, file string, config driver.Config) (*driver.Schema, error) {
	template, err := cfntemplate.Read(file, config[path.Dir(file)][path.Base(file)])
	if err != nil {
		return nil, err
	}
	return template.Schema(), nil
}

// CheckSettings refuses those of other engines, which would have no effect.
func (Driver) CheckSettings(problems *fault.Problems, settings driver.Settings) {
	if settings.EngineVersion != "" {
		problems.Add("engine_version", "CloudFormation has no versions to choose from: leave out engine_version")
	}
	if settings.Workspace != "" {
		problems.Add("workspace", "CloudFormation has no workspaces: leave out workspace")
	}
	if len(settings.ProviderVersions) > 0 {
		problems.Add("provider_versions", "CloudFormation has no providers: leave out provider_versions")
	}
}

// CheckEngine has nothing to check, since nothing runs on this machine.
func (Driver) CheckEngine(context.Context, driver.Settings, *driver.Schema, string) error { return nil }

// Recover leaves the run to Resume, which has the credentials to ask AWS.
func (Driver) Recover(context.Context, driver.Run, driver.Observer) (driver.Ending, error) {
	return driver.GoesOn, nil
}
