// Package terraform is the CAPI method that applies or destroys a template.
package terraform

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"cmpd/internal/capi"
	"cmpd/internal/defs"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/templates"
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

// work is a call that is ready for its engine.
type work struct {
	job        engine.Job
	deployment capi.Deployment
	// held is the plan of a preview, or one that was approved.
	held *capi.Plan
}

func (e Executor) run(ctx context.Context, call capi.Call) (any, error) {
	request, err := readRequest(call.Parameters)
	if err != nil {
		return nil, err
	}
	intent := call.Intent
	if request.destroy && intent.Protected && !intent.PlanOnly {
		return nil, errors.New("the stack is protected from deletion")
	}
	if request.node != "" && !slices.Contains(intent.Nodes, request.node) {
		return nil, capi.Suspension{Node: request.node, Reason: "it runs on the node " + request.node}
	}
	w, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (*work, error) { return e.setUp(ctx, call, request) })
	if err != nil {
		return nil, err
	} else if w == nil {
		call.Log("The state has no resources, so there is nothing to destroy.")
		return respond(ctx, call)
	}
	if intent.Gate != nil {
		if w.job.Plan, err = e.passGate(ctx, call, w); err != nil {
			return nil, err
		}
	}
	if intent.PlanOnly {
		return respond(ctx, call)
	}
	if err := call.Ledger.Begin(ctx, w.deployment, w.job.Recipe()); err != nil {
		return nil, err
	}
	var failure error
	if intent.Adopt != nil {
		failure = postgres.RetryWhileDown(ctx, func(ctx context.Context) error { return call.Ledger.State(ctx, intent.Adopt) })
	} else {
		failure = e.Runner.Run(ctx, w.job, call.Ledger)
	}
	response, err := respond(context.WithoutCancel(ctx), call)
	return response, errors.Join(failure, err)
}

// setUp gives nil for a destroy that has nothing to do.
func (e Executor) setUp(ctx context.Context, call capi.Call, r request) (w *work, err error) {
	w = &work{job: engine.Job{
		Claim: call.Ledger.Claim(), Options: call.Intent.Options, Destroy: r.destroy, Env: r.Env, Providers: r.Providers, State: call.Intent.Adopt,
	}}
	if w.job.State == nil {
		if w.job.State, err = call.Ledger.LoadState(ctx, false); err != nil {
			return nil, err
		}
	}
	state, err := tfstate.ParseOrEmpty(w.job.State)
	if err != nil {
		return nil, err
	}
	state.AddSecrets(call.Redactor)
	// A template that never got as far as making anything may well be one that can't be destroyed either.
	if r.destroy && state.Managed() == 0 {
		return nil, nil
	}
	version, err := e.Templates.Read(ctx, e.DB, r.TemplateVersion, r.Engine == engine.Tofu)
	if err != nil {
		return nil, err
	}
	if w.job.Variables, err = r.variables(version, call.Redactor); err != nil {
		return nil, err
	}
	for name := range w.job.Variables {
		if version.Variable(name).Ephemeral {
			w.job.Ephemeral = append(w.job.Ephemeral, name)
		}
	}
	if call.Intent.Gate != nil {
		if w.held, err = call.Intent.Gate.Held(ctx, call.Step); err != nil {
			return nil, err
		}
	}
	if w.job.Prepared, err = e.prepare(ctx, call, r, version, w.held); err != nil {
		return nil, err
	}
	w.deployment = capi.Deployment{
		TemplateVersion: version.ID, LockFile: w.job.Prepared.LockFile, Engine: r.Engine, EngineVersion: w.job.Prepared.Engine.Version.String(),
	}
	return w, nil
}

// passGate gives the archive of the plan that the gate lets through. A plan holds its variables, so one
// whose credential has been rotated is made again, and the gate says whether it still does the same.
func (e Executor) passGate(ctx context.Context, call capi.Call, w *work) ([]byte, error) {
	plan, basis := w.held, w.basis()
	if plan != nil && plan.Basis == basis {
		call.Log("Taking the saved plan.")
	} else {
		if plan != nil {
			call.Log("A credential, a value, the state or the engine is not what the saved plan was made from, so this plans again.")
		}
		made, err := e.Runner.Plan(ctx, w.job, call.Ledger)
		if err != nil {
			return nil, err
		}
		plan = &capi.Plan{Deployment: w.deployment, Basis: basis, Archive: made.Archive}
		if plan.Review, err = tfplan.Parse(made.JSON, call.Redactor); err == nil {
			plan.Bare, err = tfplan.Parse(made.JSON, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return plan.Archive, call.Intent.Gate.Pass(ctx, call.Step, plan)
}

func (w *work) basis() string {
	values := maps.Clone(w.job.Variables)
	maps.DeleteFunc(values, func(name string, _ any) bool { return slices.Contains(w.job.Ephemeral, name) })
	all := []any{w.deployment, w.job.Options, w.job.Destroy, string(w.job.State), values}
	for _, name := range defs.Keys(w.job.Providers) {
		all = append(all, name, w.job.Providers[name])
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(jsonval.Text(seal.Reveal(all)))))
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

// respond makes the response from the state as saved.
func respond(ctx context.Context, call capi.Call) (any, error) {
	destroy, err := isDestroy(call.Parameters)
	if err != nil {
		return nil, err
	}
	return postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (any, error) {
		var before *tfstate.State
		after, err := capi.RedactedState(ctx, call.Ledger, false, call.Redactor)
		if err == nil && destroy {
			before, err = capi.RedactedState(ctx, call.Ledger, true, call.Redactor)
		}
		if err != nil {
			return nil, err
		}
		return Response(before, after), nil
	})
}

// Response has the shape that ServiceNow's processors read. Only that of a destroy has a state from before.
func Response(before, after *tfstate.State) any {
	states := map[string]any{"state": jsonval.Text(after)}
	if before != nil {
		states = map[string]any{"state.before": jsonval.Text(before), "state.after": states["state"]}
	}
	return map[string]any{"terraform": states}
}
