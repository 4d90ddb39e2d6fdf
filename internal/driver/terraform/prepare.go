package terraform

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// Prepare is a run that chooses the engine, and runs init if the executor has had none for this version.
func (d Driver) Prepare(ctx context.Context, request driver.Request) (driver.Job, error) {
	if request.Place.IsService() {
		return d.prepareInService(ctx, request)
	}
	state, err := tfstate.Summarize(request.State)
	if err != nil {
		return nil, err
	}
	if request.Place.IsHost() {
		request.Log("The engine runs on " + request.Place.Address + ".")
	}
	settings := prepareSettings(request)
	settings.HasOldState = tfstate.LacksSchemaMarks(state.EngineVersion)
	prepared, err := d.prepare(ctx, request, settings)
	if err != nil {
		return nil, err
	}
	// A folder is prepared without a state, and so without the providers that the template no longer has.
	if added, err := addProviders(&settings.Module, prepared.LockFile, request.Last.LockFile, state); err != nil {
		return nil, err
	} else if added {
		if prepared, err = d.prepare(ctx, request, settings); err != nil {
			return nil, err
		}
	}
	if len(prepared.Sensitive) > 0 && request.State != nil {
		marked, err := d.Inspect(prepared.Sensitive.Mark(request.State))
		if err != nil {
			return nil, err
		}
		request.Redactor.Add(marked.Secrets)
	}
	j := &job{
		driver: d, request: request, module: settings.Module, sensitive: prepared.Sensitive,
		deployment: driver.Deployment{
			TemplateVersion: request.Template.Version, LockFile: prepared.LockFile,
			Engine: request.Settings.Engine, EngineVersion: prepared.EngineVersion,
		},
	}
	j.module.LockFile = prepared.LockFile
	if j.redirects, err = d.redirect(ctx, request); err != nil {
		return nil, err
	}
	return j, nil
}

func (d Driver) prepare(
	ctx context.Context, request driver.Request, settings tfspec.Settings,
) (prepared tfspec.Prepared, err error) {
	spec, err := d.newSpec(request, tfspec.Prepare, settings, tfspec.Secrets{})
	if err != nil {
		return prepared, err
	}
	result, err := d.runPrepare(ctx, request, spec, settings.Module)
	if err != nil {
		return prepared, err
	}
	err = json.Unmarshal(result.Value, &prepared)
	return prepared, fault.Wrap(err, "reading what the template was prepared with")
}

// addProviders has a module ask for those that only the state names, in the versions that the stack last had.
func addProviders(module *tfspec.Module, lockFile, lastLockFile string, state tfstate.Summary) (added bool, err error) {
	needed := state.Providers()
	if len(needed) == 0 {
		return false, nil
	}
	locked, err := lockfile.Parse(lockFile)
	if err != nil {
		return false, fmt.Errorf("reading the lock file: %w", err)
	}
	for _, address := range needed {
		source := providers.Source(address)
		isIt := func(p lockfile.Provider) bool { return providers.Source(p.Address) == source }
		if slices.ContainsFunc(locked, isIt) {
			continue
		}
		last, _ := lockfile.Parse(lastLockFile) // one that is broken pins nothing
		module.ProviderVersions[source], added = ">= 0.0.0", true
		if i := slices.IndexFunc(last, isIt); i >= 0 {
			module.ProviderVersions[source], locked = last[i].Version, append(locked, last[i])
		}
	}
	if added {
		module.LockFile = lockfile.Format(locked)
	}
	return added, nil
}

// initVariables gives those of the values that decide what init installs, as an object; nil if there are none.
func initVariables(template *driver.Template, values map[string]any) json.RawMessage {
	needed := map[string]any{}
	for _, name := range moduleOf(template.Schema).InitVariables {
		if value, given := values[name]; given {
			needed[name] = seal.Reveal(value)
		}
	}
	if len(needed) == 0 {
		return nil
	}
	return []byte(jsonval.Text(needed))
}

// runPrepare lets one order at a time bring a module's files. So when many come at once for a new version, only the
// first loads its source.
func (d Driver) runPrepare(
	ctx context.Context, request driver.Request, spec executor.Spec, module tfspec.Module,
) (executor.Result, error) {
	follower := d.follower(request, driver.LogObserver(request.Log))
	follower.Parse, follower.SecretFiles = nil, nil // these lines are cmpd's own, and init reaches no cloud
	result, err := follower.Run(ctx, spec)
	if result.Cause() != executor.NeedsFiles {
		return result, err
	}
	unlock, err := d.bringingFiles.Lock(ctx, jsonval.Text([]any{
		spec.Files.Version, spec.Engine, module.Workspace, module.LockFile, module.ProviderVersions,
		module.InitVariables, networkOf(request.Place),
	}))
	if err != nil {
		return executor.Result{}, err
	}
	defer unlock()
	return run(ctx, follower, spec, request)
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
			ProviderVersions: providerVersions(request), InitVariables: initVariables(template, request.Variables),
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

// providerVersions gives the item's constraints, by source address.
func providerVersions(request driver.Request) map[string]string {
	wanted := map[string]string{}
	for provider, constraint := range request.Settings.ProviderVersions {
		wanted[cmp.Or(request.Template.Providers[provider], strings.ToLower(provider))] = constraint
	}
	return wanted
}
