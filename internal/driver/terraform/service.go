package terraform

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/enterprise"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/outbound"
)

// ServiceFeatures leaves out all that edits a state, which only the service has.
func (Driver) ServiceFeatures() []driver.Feature {
	return []driver.Feature{
		driver.Target, driver.ForceReplace, driver.SkipRefresh, driver.CheckDrift, driver.ImportByName, driver.Export,
	}
}

// CheckService refuses the settings that a workspace of HCP Terraform has nothing for.
func (Driver) CheckService(settings driver.Settings) error {
	switch version := strings.TrimLeft(settings.EngineVersion, "= "); {
	case settings.Engine != binaries.Terraform:
		return fault.New(fault.Invalid, "the service runs only terraform, and the item's engine is %s", settings.Engine)
	case !overrides.IsDefaultWorkspace(settings.Workspace):
		return fault.New(fault.Invalid, "each stack has a workspace of its own there, so the item can't name one")
	case tfstate.LacksSchemaMarks(version):
		return fault.New(fault.Invalid, "it takes terraform 1.8 or later there, and the item's is %s", version)
	}
	return nil
}

// SignIn tries the token of a service.
func (d Driver) SignIn(ctx context.Context, place driver.Place, relay outbound.Relay) (string, error) {
	return d.service().SignIn(ctx, place, relay)
}

// Find reads the state of a workspace.
func (d Driver) Find(ctx context.Context, request driver.Request, name string) ([]byte, error) {
	if !request.Place.IsService() {
		return nil, errors.New("only a config provider of the type enterprise has workspaces to take over")
	}
	return d.service().Find(ctx, request, name)
}

func (d Driver) service() enterprise.Service {
	return enterprise.Service{Poll: d.ServicePoll, CancelGrace: d.limits.CancelGrace, ParseEvent: parseEvent}
}

func (d Driver) prepareInService(ctx context.Context, request driver.Request) (driver.Job, error) {
	if err := d.CheckService(request.Settings); err != nil {
		return nil, err
	}
	if o := request.Options; o.Import != nil || o.Forget != "" || o.Move != nil {
		return nil, errors.New("only the service edits the state of a workspace")
	}
	if request.SecretFiles != nil {
		return nil, errors.New("the account gives its runs files with their credentials, and a service takes none")
	}
	template := request.Template
	source, err := template.Source.Files(ctx)
	if err != nil {
		return nil, fmt.Errorf("unpacking the template: %w", err)
	}
	read, err := (&tfconfig.Reader{Source: source.Config}).Read(template.Path)
	if err != nil {
		return nil, err
	}
	// No outputs can be given to a run there, so this only has the order warn.
	if _, err := d.redirect(ctx, request); err != nil {
		return nil, err
	}
	job, err := d.service().Prepare(ctx, request, enterprise.Template{
		Recipe: []byte(jsonval.Text(recipeOf(request))),
		Module: enterprise.Module{
			Source: source, Path: template.Path, Files: newCoverage(source).filesOf([]*tfconfig.Module{read}),
			Repairs: read.Repairs, ProviderVersions: providerVersions(request),
		},
	})
	if err != nil {
		return nil, err
	}
	return serviceJob{job.(releasingJob), request}, nil
}

type releasingJob interface {
	driver.Job
	driver.Releaser
}

// serviceJob holds back what provisioners print, since a service gives the state only at a run's end.
type serviceJob struct {
	releasingJob
	request driver.Request
}

func (j serviceJob) Apply(ctx context.Context, plan *driver.Plan, observer driver.Observer) error {
	h := handle{SavesSeldom: true}
	return h.apply(ctx, j.request, observer, func(observer driver.Observer) (executor.Result, error) {
		return executor.Result{}, j.releasingJob.Apply(ctx, plan, observer)
	})
}

func (d Driver) resumeInService(
	ctx context.Context, request driver.Request, run driver.Run, observer driver.Observer,
) error {
	h := handle{SavesSeldom: true, wasResumed: true}
	return h.apply(ctx, request, observer, func(observer driver.Observer) (executor.Result, error) {
		return executor.Result{}, d.service().Resume(ctx, request, run, observer)
	})
}
