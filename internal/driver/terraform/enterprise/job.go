package enterprise

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/format/jsonval"
)

// Template is what the driver has read of a request's template.
type Template struct {
	Module Module
	// Recipe is that of the run's record.
	Recipe []byte
}

// job is a request for the service. It queues one run at most.
type job struct {
	*session
	Template
	// message is that of its run, and of no other.
	message string
	// before is the stack's own snapshot, if the service has another state than that by now.
	before *driver.Snapshot

	// run and plan are set once Plan has made them.
	run  *run
	plan *driver.Plan
	// lent are the variables that an import has added. isTidy is set while there is nothing for Release to do.
	lent   []variableKey
	isTidy bool
}

// Prepare reads what the service has of the stack.
func (s Service) Prepare(ctx context.Context, request driver.Request, template Template) (driver.Job, error) {
	session, err := s.newSession(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := session.open(ctx); err != nil {
		return nil, err
	}
	j := &job{session: session, Template: template, isTidy: true}
	j.message = fmt.Sprintf("%sorder %s, %s", j.ownMessage(), request.OrderID, rand.Text()[:12])
	if j.workspace == nil {
		return j, nil
	}
	own := j.snapshot
	isNew, err := j.readState(ctx)
	if isNew && j.copied.MayBeBehind {
		j.log("The workspace has a newer state than the stack's last run has brought, and this order starts from that.")
	} else if isNew {
		j.before = own
		j.log("The workspace's state was changed outside cmpd, and this order starts from what it is now.")
	}
	return j, err
}

func (j *job) deployment() driver.Deployment {
	lock, _, _ := j.Module.Source.File(path.Join(j.Module.Path, lockfile.Name))
	deployment := driver.Deployment{
		TemplateVersion: j.request.Template.Version, Engine: j.request.Settings.Engine, LockFile: string(lock),
	}
	if version := j.engineVersion(); version != nil {
		deployment.EngineVersion = exactly(*version)
	} else if j.workspace != nil {
		deployment.EngineVersion = exactly(j.workspace.TerraformVersion)
	}
	return deployment
}

func (j *job) Record(plan *driver.Plan) (driver.Record, error) {
	record := driver.Record{Deployment: j.deployment(), Home: driver.InService, Recipe: j.Recipe}
	h := handle{Message: j.message, IsGated: plan != nil}
	if plan != nil {
		record.Deployment = plan.Deployment
	}
	if j.run != nil {
		h.From = j.run.at
	}
	record.Handle = []byte(jsonval.Text(h))
	var err error
	record.Providers, err = lockfile.Versions(record.Deployment.LockFile)
	return record, err
}

// hasNothingToDestroy is true where no run is needed, which a broken template might fail.
func (j *job) hasNothingToDestroy() bool {
	return j.request.Destroy && j.isEmpty() && !j.copied.MayBeBehind || j.request.Destroy && j.workspace == nil
}

// setUp makes the workspace ready, and gives what is to be queued in it.
func (j *job) setUp(ctx context.Context) (configurationID string, ofRun []*tfe.RunVariable, err error) {
	j.isTidy = false
	switch {
	case j.request.Adopts:
		ofRun, err = j.setUpImport(ctx)
	case j.request.Speculative:
		ofRun, err = j.setUpSpeculative(ctx)
	default:
		err = j.setUpOwn(ctx)
	}
	if err != nil {
		return "", nil, err
	}
	configurationID, err = j.upload(ctx, j.Module)
	return configurationID, ofRun, err
}

func (j *job) setUpOwn(ctx context.Context) (err error) {
	dir := j.Module.workingDirectory()
	if j.workspace == nil {
		err = j.createWorkspace(ctx, dir)
	} else if !j.request.PlanOnly {
		err = j.dropWaiting(ctx, "")
	}
	if err != nil {
		return err
	}
	if err := checkWorkspace(j.workspace); err != nil {
		return err
	}
	if j.Module.canRunIn(j.workspace.WorkingDirectory) {
		dir = j.workspace.WorkingDirectory
	}
	if err := j.updateWorkspace(ctx, dir); err != nil {
		return err
	}
	return j.setVariables(ctx)
}

func (j *job) setUpImport(ctx context.Context) ([]*tfe.RunVariable, error) {
	if err := checkWorkspace(j.workspace); err != nil {
		return nil, err
	}
	if !j.Module.canRunIn(j.workspace.WorkingDirectory) {
		return nil, fmt.Errorf("the template reads files outside its folder: "+
			"set the working directory of the workspace %s to %q", j.workspace.Name, j.Module.workingDirectory())
	}
	return j.lendVariables(ctx)
}

// start queues the job's run. Calls is the context for what must not be given up when the order is to stop.
func (j *job) start(
	calls context.Context, observer driver.Observer, configurationID string, ofRun []*tfe.RunVariable,
) error {
	if j.order.Err() != nil {
		return context.Cause(j.order)
	}
	queued, err := j.queue(calls, j.message, configurationID, ofRun)
	if err != nil {
		return err
	}
	j.run = j.newRun(queued.ID, observer)
	return j.run.tell(calls, driver.Event{Text: "Queued the run " + j.run.link()})
}

// Discard is Release, whichever job has made the plan.
func (j *job) Discard(ctx context.Context, _ *driver.Plan) error {
	j.isTidy = j.isTidy && j.plan != nil
	return j.Release(ctx)
}

// Release discards the job's run, and removes a workspace that was made only to plan in.
func (j *job) Release(ctx context.Context) error {
	if j.isTidy || j.Client == nil {
		return nil
	}
	j.isTidy = true
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the service has taken more than a minute"))
	defer cancel()
	j.order = ctx // an order that was stopped has to wait for its run's end too
	// The call that made it may have been given up.
	if j.workspace == nil {
		if err := j.findWorkspace(ctx); err != nil || j.workspace == nil {
			return err
		}
	}
	if j.request.Adopts {
		return j.takeBackVariables(ctx)
	}
	if err := j.dropWaiting(ctx, ""); err != nil {
		return err
	}
	if j.run != nil && !isOver(j.run.latest) {
		if err := j.run.refresh(ctx); err != nil {
			return err
		} else if isConfirmed(j.run.latest) || j.run.latest.Status == tfe.RunApplied {
			return errors.New("somebody has confirmed the run in the service: " + j.run.link())
		}
	}
	if j.isStored || j.request.Speculative {
		return nil
	}
	return j.removeWorkspace(ctx)
}
