package terraform

import (
	"context"
	"fmt"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/tfquery"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// CheckQuery refuses OpenTofu. A Terraform that is too old is refused on the machine of the run.
func (d Driver) CheckQuery(problems *fault.Problems, settings driver.Settings) {
	if settings.Engine == binaries.Tofu {
		problems.Add("engine", "OpenTofu has no query command: listing takes Terraform %s or later", tfquery.Oldest)
	}
	checkConstraint(problems, "engine_version", settings.EngineVersion)
	for _, constraint := range settings.ProviderVersions {
		checkConstraint(problems, "version", constraint)
	}
}

// Query runs `terraform query` in a module that has only the provider. So one prepared folder serves every account,
// location and list of that provider.
func (d Driver) Query(ctx context.Context, query driver.Query) (outcomes map[string]driver.Listed, err error) {
	module, source := tfquery.Module(query.Provider), filetree.New()
	if err := source.AddFile("main.tf.json", int64(len(module)), false, strings.NewReader(module)); err != nil {
		return nil, err
	}
	if err := source.Finish(); err != nil {
		return nil, err
	}
	request := driver.Request{
		StackID: query.ID, OrderID: query.ID, Settings: query.Settings, Place: query.Place,
		Template: &driver.Template{Version: source.Digest()}, SecretFiles: query.SecretFiles,
	}
	spec, err := d.newSpec(request, tfspec.Query, tfspec.Settings{
		Engine: binaries.Need{
			Name: query.Settings.Engine, Constraints: []string{">= " + tfquery.Oldest, query.Settings.EngineVersion},
		},
		Module: tfspec.Module{Path: "."},
		Query:  tfspec.QuerySettings{Provider: tfquery.LocalName(query.Provider.Source), Lists: query.Lists},
	}, tfspec.Secrets{})
	if err != nil {
		return nil, err
	}
	spec.Files, spec.Env = executor.Files{Version: source.Digest(), Source: source}, map[string]string{}
	for name, value := range query.Env {
		spec.Env[name] = jsonval.Text(seal.Reveal(value))
	}
	result, err := d.follower(request, driver.LogObserver(func(string) {})).Run(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := jsonval.Unmarshal(result.Artifacts[tfspec.Lists], &outcomes); err != nil {
		return nil, fmt.Errorf("reading the lists: %w", err)
	}
	return outcomes, nil
}
