package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

var errNothingToDestroy = errors.New("there is nothing to destroy")

// request gathers what the driver needs. It is safe to repeat.
func (s *step) request(ctx context.Context) (request driver.Request, err error) {
	subject, given := s.Ledger.Subject(), s.given
	if driver.IsUnpublished(given.TemplateVersion) && !s.Intent.Speculative {
		return request, fmt.Errorf("parameter %s: its template_version is not published", ConfigurationParameters)
	}
	request = driver.Request{
		StackID: subject.StackID, StackName: subject.StackName, OrderID: subject.OrderID, Step: s.Step,
		Settings: given.Settings, Destroy: given.destroy, DriftOnly: s.Intent.DriftOnly, Options: s.Intent.Options,
		PlanOnly: s.Intent.PlanOnly || s.adopts(), Adopts: s.adopts(), Speculative: s.Intent.Speculative,
		Env: given.Env, Providers: given.Providers,
		State: s.Intent.Adopt, Redactor: s.Redactor, Log: s.Log, KeepFiles: s.Ledger.KeepFiles,
		Place: s.place, Relay: s.Intent.Relay, SecretFiles: s.Intent.SecretFiles, CheckLock: s.checkLock,
		TakeOutputs: s.takeOutputs,
	}
	ofAccount, _ := s.OrderParameters[ProviderParameters].(map[string]any)
	request.AccountEnv, _ = ofAccount["env"].(map[string]any)
	request.Bucket = cmp.Or(given.Bucket, jsonval.Text(ofAccount["bucket"]))
	if request.SourceAuth, err = s.sourceAuth(ctx); err != nil {
		return request, err
	} else if auth := request.SourceAuth; auth.Token != "" {
		s.Redactor.Add([]any{auth.Token, auth.Header()})
	}
	if request.State == nil {
		if request.State, err = s.Ledger.State(ctx); err != nil {
			return request, err
		}
	}
	snapshot, err := s.driver.Inspect(request.State)
	if err != nil {
		return request, err
	}
	s.Redactor.Add(snapshot.Secrets)
	// A template that never got as far as making anything may well be one that can't be destroyed either.
	if given.destroy && snapshot.IsEmpty() {
		return request, errNothingToDestroy
	}
	if request.Template, err = s.Templates.Read(ctx, s.DB, given.TemplateVersion, given.Engine); err != nil {
		return request, err
	}
	if request.Variables, err = given.variables(request.Template.Schema, s.Redactor); err != nil {
		return request, err
	}
	if request.Last, err = s.Ledger.LastDeployment(ctx); err != nil {
		return request, err
	}
	if request.Last.Engine != "" {
		if request.Files, err = s.Ledger.Files(ctx); err != nil {
			return request, err
		}
	}
	if s.Intent.Gate != nil {
		if request.Saved, err = s.Intent.Gate.Saved(ctx, s.Step); err != nil {
			return request, err
		}
	}
	if finder, ok := s.driver.(driver.Finder); ok && s.Intent.AdoptNamed != "" {
		request.State, err = finder.Find(ctx, request, s.Intent.AdoptNamed)
	}
	return request, err
}

// credentials gives a redactor that knows the secrets which the account gives a run. An engine writes some of them into
// its plan, as variables.
func (s *step) credentials(request driver.Request) *seal.Redactor {
	given := []any{request.Env, request.AccountEnv, s.given.Variables}
	for _, arguments := range request.Providers {
		given = append(given, arguments)
	}
	redactor := &seal.Redactor{}
	redactor.AddHandles(given)
	return redactor
}

func (s *step) takeOutputs(ctx context.Context, reads []driver.StateRead) ([]driver.TakenOutputs, error) {
	return s.Ledger.TakeOutputs(ctx, s.Step, s.given.destroy, reads)
}

func (s *step) checkLock(ctx context.Context) error {
	return postgres.RetryWhileDown(ctx, func(ctx context.Context) error { return s.Ledger.Fence(ctx, s.DB) })
}

// sourceAuth gives what signs in to fetch private modules. A credential that signs in at the place is for that alone.
func (s *step) sourceAuth(ctx context.Context) (git.Auth, error) {
	given := s.given
	switch {
	case given.SourceCredential != "":
		return s.Templates.SourceAuth(ctx, given.SourceCredential, given.SourceOrigin, s.Redactor)
	case given.nodeCredential == nil || s.place.Address != "":
		return git.Auth{}, nil
	}
	auth := git.AuthOf(func(name string) string { return given.nodeCredential[name] }, given.SourceOrigin)
	return auth, fault.Wrap(auth.Check(), "parameter ConfigMgmtProviderInfo")
}

// variables checks each value against its type, since the engine's own error would quote it.
func (p parameters) variables(schema *driver.Schema, redactor *seal.Redactor) (map[string]any, error) {
	all := map[string]any{}
	maps.Copy(all, p.values)
	maps.Copy(all, p.Variables)
	var problems fault.Problems
	for _, name := range defs.Keys(all) {
		location := TemplateParameters + "." + name
		if _, supplied := p.Variables[name]; supplied {
			location = ProviderParameters + ".variables." + name
		}
		variable := schema.Variable(name)
		if variable == nil {
			problems.Add(location, "the template has no such variable")
			continue
		}
		value := variable.Check(&problems, location, seal.Reveal(all[name]))
		if variable.Sensitive {
			redactor.AddAs(name, value)
		}
		if variable.Sensitive || seal.HasSecret(all[name]) {
			value = seal.Hide(value)
		}
		all[name] = value
	}
	return all, asParameterError(problems)
}
