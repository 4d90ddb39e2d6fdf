package terraform

import (
	"cmp"
	"context"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/templates"
)

// prepare keeps to the providers of the held plan, or else to the stack's own, and to that plan's engine if it is at hand.
func (e Executor) prepare(ctx context.Context, call capi.Call, r request, version *templates.Version, held *capi.Plan) (engine.Prepared, error) {
	last, err := call.Ledger.LastDeployment(ctx)
	if err != nil {
		return engine.Prepared{}, err
	}
	need := engine.Need{Name: r.Engine, Constraints: append([]string{r.EngineVersion}, version.RequiredVersions...)}
	if last.Engine == r.Engine {
		need.Last = last.EngineVersion
	}
	if held != nil {
		last = held.Deployment
		same := need
		if same.Constraints = append([]string{last.EngineVersion}, need.Constraints...); e.Runner.Check(ctx, same) == nil {
			need = same
		}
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
