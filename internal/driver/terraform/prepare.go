package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/format/filetree"
)

// Prepare chooses the engine, and runs init if this version of the template has had none.
func (d Driver) Prepare(ctx context.Context, request driver.Request) (driver.Job, error) {
	prepared, err := d.prepareFolder(ctx, request)
	if err != nil {
		return nil, err
	}
	j := &job{runner: d.Runner, redactor: request.Redactor, Job: engine.Job{
		Claim: engine.Claim{StackID: request.StackID, OrderID: request.OrderID}, Options: request.Options,
		Prepared: prepared, Destroy: request.Destroy, State: request.State,
		Variables: request.Variables, Env: request.Env, Providers: request.Providers,
	}}
	j.deployment = driver.Deployment{
		TemplateVersion: request.Template.Version, LockFile: prepared.LockFile,
		Engine: request.Settings.Engine, EngineVersion: prepared.Engine.Version.String(),
	}
	for name := range request.Variables {
		if moduleOf(request.Template.Schema).Variable(name).Ephemeral {
			j.Ephemeral = append(j.Ephemeral, name)
		}
	}
	return j, nil
}

// prepareFolder keeps to the providers of the saved plan, or else to the stack's own, and to that plan's engine if it
// is at hand.
func (d Driver) prepareFolder(ctx context.Context, request driver.Request) (engine.Prepared, error) {
	template, name, last := request.Template, request.Settings.Engine, request.Last
	need := NeedOf(request.Settings, template.Schema, "")
	if last.Engine == name {
		need.Last = last.EngineVersion
	}
	if request.Saved != nil {
		last = request.Saved.Deployment
		same := need
		same.Constraints = append([]string{last.EngineVersion}, need.Constraints...)
		if d.Runner.Check(ctx, same) == nil {
			need = same
		}
	}
	chosen, err := d.Runner.Choose(ctx, need, request.Log)
	if err != nil {
		return engine.Prepared{}, err
	}
	auth := request.SourceAuth
	module := engine.Module{
		Version: template.Version, Path: template.Path, FromRegistry: moduleOf(template.Schema).FromRegistry(),
		Workspace: request.Settings.Workspace,
		GitEnv:    auth.Env, RegistryTokens: map[string]string{}, ProviderVersions: map[string]string{},
		Extract: func(ctx context.Context, dir string) error { return extract(ctx, template, dir) },
	}
	if template.Downloads {
		module.Modules = moduleStore{template.Source, name}
	}
	if auth.Token != "" {
		for _, host := range auth.Hosts {
			module.RegistryTokens[strings.TrimPrefix(strings.TrimPrefix(host, "https://"), "http://")] = auth.Token
		}
	}
	for provider, constraint := range request.Settings.ProviderVersions {
		module.ProviderVersions[cmp.Or(template.Providers[provider], strings.ToLower(provider))] = constraint
	}
	if last.TemplateVersion == template.Version && last.Engine == name && !engine.Overrules(module.ProviderVersions, last.LockFile) {
		module.LockFile = last.LockFile
	}
	return d.Runner.Prepare(ctx, chosen, module, request.Log)
}

// extract writes a template's source into a folder.
func extract(ctx context.Context, template *driver.Template, dir string) error {
	files, err := template.Source.Files(ctx)
	if err != nil {
		return err
	}
	return files.Extract(dir, moduleOf(template.Schema).Repairs)
}

// moduleStore keeps the remote modules of one template version, as one engine downloaded them.
type moduleStore struct {
	source driver.Source
	engine string
}

func (m moduleStore) Restore(ctx context.Context, dir string) (bool, error) {
	files, err := m.source.Downloads(ctx, m.engine)
	if err != nil || files == nil {
		return false, err
	}
	return true, files.Extract(dir, nil)
}

func (m moduleStore) Keep(ctx context.Context, dir string) error {
	files, err := filetree.FromFolder(dir)
	// A module's repository is not ours to mend, and the link may be in a part that is not used.
	if _, ok := errors.AsType[filetree.LinkError](err); ok {
		files.DropBadLinks()
	} else if err != nil {
		return fmt.Errorf("keeping the template's modules: %w", err)
	}
	return m.source.KeepDownloads(ctx, m.engine, files)
}
