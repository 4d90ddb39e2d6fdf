package terraform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
)

// Prepare is a run that chooses the engine, and runs init if the executor has had none for this version.
func (d Driver) Prepare(ctx context.Context, request driver.Request) (driver.Job, error) {
	settings := prepareSettings(request)
	spec, err := d.newSpec(request, tfspec.Prepare, settings, tfspec.Secrets{})
	if err != nil {
		return nil, err
	}
	result, err := d.runPrepare(ctx, request, spec, settings.Module)
	if err != nil {
		return nil, err
	}
	var prepared tfspec.Prepared
	if err := json.Unmarshal(result.Value, &prepared); err != nil {
		return nil, fmt.Errorf("reading what the template was prepared with: %w", err)
	}
	j := &job{
		driver: d, request: request, module: settings.Module,
		deployment: driver.Deployment{
			TemplateVersion: request.Template.Version, LockFile: prepared.LockFile,
			Engine: request.Settings.Engine, EngineVersion: prepared.EngineVersion,
		},
	}
	j.module.LockFile = prepared.LockFile
	return j, nil
}

// runPrepare lets one order at a time bring a module's files. So when many come at once for a new version, only the
// first loads its source.
func (d Driver) runPrepare(
	ctx context.Context, request driver.Request, spec executor.Spec, module tfspec.Module,
) (executor.Result, error) {
	follower := d.follower(logObserver(request.Log))
	follower.Parse = nil // these lines are cmpd's own
	result, err := follower.Run(ctx, spec)
	if result.Cause() != executor.NeedsFiles {
		return result, err
	}
	unlock, err := d.bringingFiles.Lock(ctx, jsonval.Text([]any{
		spec.Files.Version, spec.Engine, module.Workspace, module.LockFile, module.ProviderVersions,
	}))
	if err != nil {
		return executor.Result{}, err
	}
	defer unlock()
	return run(ctx, follower, spec, request.Template)
}

// prepareSettings keeps to the providers of the saved plan, or else to the stack's own, and to that plan's engine if
// it is at hand.
func prepareSettings(request driver.Request) tfspec.Settings {
	template, engine, last := request.Template, request.Settings.Engine, request.Last
	config := moduleOf(template.Schema)
	settings := tfspec.Settings{
		Engine: needOf(request.Settings, template.Schema, ""),
		Module: tfspec.Module{
			Path: template.Path, Repairs: config.Repairs, CallsRemote: template.Downloads,
			FromRegistry: config.FromRegistry(), Workspace: request.Settings.Workspace,
			ProviderVersions: map[string]string{},
		},
	}
	if last.Engine == engine {
		settings.Engine.Last = last.EngineVersion
	}
	if request.Saved != nil {
		last = request.Saved.Deployment
		settings.PreferredVersion = last.EngineVersion
	}
	wanted := settings.Module.ProviderVersions
	for provider, constraint := range request.Settings.ProviderVersions {
		wanted[cmp.Or(template.Providers[provider], strings.ToLower(provider))] = constraint
	}
	if last.TemplateVersion == template.Version && last.Engine == engine && !lockfile.Overrules(wanted, last.LockFile) {
		settings.Module.LockFile = last.LockFile
	}
	return settings
}

// needOf says which engines will do for a template. Last is the version that last ran the stack, if any.
func needOf(settings driver.Settings, schema *driver.Schema, last string) binaries.Need {
	constraints := append([]string{settings.EngineVersion}, moduleOf(schema).RequiredVersions...)
	return binaries.Need{Name: settings.Engine, Constraints: constraints, Last: last}
}

// logObserver adds what a run prints to the order's log.
type logObserver func(line string)

func (logObserver) State(context.Context, []byte) error { return nil }

func (log logObserver) Events(_ context.Context, events []driver.Event) error {
	for _, event := range events {
		log(event.Text)
	}
	return nil
}
