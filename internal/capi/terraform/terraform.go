// Package terraform is the CAPI method that applies or destroys a template.
package terraform

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/defs"
	"cmpd/internal/engine"
	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/seal"
	"cmpd/internal/templates"
	"cmpd/internal/tfstate"
)

// Executor runs templates.
type Executor struct {
	DB        postgres.DB
	Templates *templates.Service
	Runner    *engine.Runner
}

// Method gives ExecuteCommand 1.0.
func (e Executor) Method() capi.Method {
	return capi.Method{
		Key: capi.Key{
			Provider: "Terraform OpenSource", Interface: "Configuration Orchestration Interface", Method: "ExecuteCommand", Version: "1.0",
		},
		Parameters: parameters, Stateful: true, Run: e.run, Salvage: respond,
	}
}

func (e Executor) run(ctx context.Context, call capi.Call) (any, error) {
	request, err := readRequest(call.Parameters)
	if err != nil {
		return nil, err
	}
	job := engine.Job{Claim: call.Ledger.Claim(), Destroy: request.destroy, Env: request.Env, Providers: request.Providers}
	if job.State, err = call.Ledger.LoadState(ctx, false); err != nil {
		return nil, err
	}
	state, err := tfstate.ParseOrEmpty(job.State)
	if err != nil {
		return nil, err
	}
	state.AddSecrets(call.Redactor)
	// A template that never got as far as making anything may well be one that can't be destroyed either.
	if request.destroy && state.Managed() == 0 {
		call.Log("The state has no resources, so there is nothing to destroy.")
		return respond(ctx, call)
	}
	version, err := e.Templates.Read(ctx, e.DB, request.TemplateVersion, request.Engine == engine.Tofu)
	if err != nil {
		return nil, err
	}
	if job.Variables, err = request.variables(version, call.Redactor); err != nil {
		return nil, err
	}
	if job.Prepared, err = e.prepare(ctx, call, request, version); err != nil {
		return nil, err
	}
	if err := call.Ledger.Begin(ctx, capi.Deployment{
		TemplateVersion: version.ID, LockFile: job.Prepared.LockFile,
		Engine: request.Engine, EngineVersion: job.Prepared.Engine.Version.String(),
	}); err != nil {
		return nil, err
	}
	failure := e.Runner.Run(ctx, job, call.Ledger)
	response, err := respond(context.WithoutCancel(ctx), call)
	return response, errors.Join(failure, err)
}

// variables checks each value against its type, since the engine's own error would quote it.
func (r request) variables(version *templates.Version, redactor *seal.Redactor) (map[string]any, error) {
	all := map[string]any{}
	maps.Copy(all, r.values)
	maps.Copy(all, r.Variables)
	var problems fault.Problems
	for _, name := range defs.Keys(all) {
		location := TemplateParameters + "." + name
		if _, supplied := r.Variables[name]; supplied {
			location = ProviderParameters + ".variables." + name
		}
		variable := version.Variable(name)
		if variable == nil {
			problems.Add(location, "the template has no such variable")
			continue
		}
		value := variable.Check(&problems, location, seal.Reveal(all[name]))
		if variable.Sensitive {
			redactor.Add(value)
		}
		if variable.Sensitive || seal.HasSecret(all[name]) {
			value = seal.Hide(value)
		}
		all[name] = value
	}
	return all, asParameterError(problems)
}

func (e Executor) prepare(ctx context.Context, call capi.Call, r request, version *templates.Version) (engine.Prepared, error) {
	last, err := call.Ledger.LastDeployment(ctx)
	if err != nil {
		return engine.Prepared{}, err
	}
	need := engine.Need{Name: r.Engine, Constraints: append([]string{r.EngineVersion}, version.RequiredVersions...)}
	if last.Engine == r.Engine {
		need.Last = last.EngineVersion
	}
	chosen, err := e.Runner.Choose(ctx, need, call.Log)
	if err != nil {
		return engine.Prepared{}, err
	}
	module := engine.Module{
		Version: version.ID, Path: version.Path, FromRegistry: version.FromRegistry(), Workspace: r.Workspace,
		GitEnv: r.auth.Env, RegistryTokens: map[string]string{}, ProviderVersions: map[string]string{},
		Extract: func(ctx context.Context, dir string) error { return e.Templates.Extract(ctx, version, dir) },
	}
	if len(version.Remote) > 0 {
		module.Modules = e.Templates.Modules(version, r.Engine)
	}
	if r.auth.Token != "" {
		call.Redactor.Add([]any{r.auth.Token, r.auth.Header()})
		for _, host := range r.auth.Hosts {
			module.RegistryTokens[strings.TrimPrefix(strings.TrimPrefix(host, "https://"), "http://")] = r.auth.Token
		}
	}
	for name, constraint := range r.ProviderVersions {
		module.ProviderVersions[cmp.Or(version.ProviderSources()[name], strings.ToLower(name))] = constraint
	}
	if last.TemplateVersion == version.ID && last.Engine == r.Engine && !engine.Overrules(module.ProviderVersions, last.LockFile) {
		module.LockFile = last.LockFile
	}
	return e.Runner.Prepare(ctx, chosen, module, call.Log)
}

// respond makes the response from the state as saved, in the shape that ServiceNow's processors read.
func respond(ctx context.Context, call capi.Call) (any, error) {
	destroy, err := isDestroy(call.Parameters)
	if err != nil {
		return nil, err
	}
	earlier := map[string]bool{"state": false}
	if destroy {
		earlier = map[string]bool{"state.before": true, "state.after": false}
	}
	states := map[string]any{}
	for key := range earlier {
		state, err := capi.RedactedState(ctx, call.Ledger, earlier[key], call.Redactor)
		if err != nil {
			return nil, err
		}
		states[key] = jsonval.Text(state)
	}
	return map[string]any{"terraform": states}, nil
}
