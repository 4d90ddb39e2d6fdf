package enterprise

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/hashicorp/go-tfe"
	"github.com/hashicorp/go-version"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
)

// noChanges is the plan of a destroy that has nothing to do.
const noChanges = `{"format_version":"1.2"}`

// Plan leaves its run waiting for Apply or Release, unless the request only plans.
func (j *job) Plan(order context.Context, observer driver.Observer) (plan *driver.Plan, err error) {
	if j.plan != nil {
		return j.plan, nil // CanApply has made it
	}
	j.order = order
	data := []byte(noChanges)
	if !j.hasNothingToDestroy() {
		if data, err = j.planInService(observer); err != nil {
			return nil, err
		}
	}
	plan = &driver.Plan{Deployment: j.deployment(), Basis: j.basis(), JSON: data}
	if plan.Deployment.EngineVersion, err = engineOf(data); err != nil {
		return nil, err
	}
	if plan.Shown, err = tfplan.Parse(data, j.request.Redactor); err != nil {
		return nil, err
	}
	if plan.Judged, err = tfplan.Parse(data, nil); err != nil {
		return nil, err
	}
	if j.before != nil {
		plan.Shown.Drift = append(plan.Shown.Drift, j.changedInService(plan.Shown)...)
	}
	j.plan = plan
	return plan, nil
}

func (j *job) planInService(observer driver.Observer) ([]byte, error) {
	configurationID, ofRun, err := j.setUp(j.order)
	if err != nil {
		return nil, err
	}
	// No other worker takes up a plan, so it is stopped even if this one only has to leave.
	ctx := context.WithoutCancel(j.order)
	if err := j.start(ctx, observer, configurationID, ofRun); err != nil {
		return nil, err
	}
	r := j.run
	if err := r.follow(ctx, func(context.Context) (bool, error) {
		run := r.latest
		return awaitsConfirmation(run) || isConfirmed(run) || run.PlanOnly && awaitsOverride(run), nil
	}); err != nil {
		return nil, err
	}
	if err := r.checkPlanned(ctx); err != nil {
		return nil, err
	}
	return r.planJSON(j.order)
}

// checkPlanned is an error unless the run has a plan that is of use. One that only plans is, even if the service would
// stop its apply until somebody overrides that. For drift, its policies don't matter at all.
func (r *run) checkPlanned(ctx context.Context) error {
	if r.latest.Status == tfe.RunPolicySoftFailed || awaitsOverride(r.latest) {
		lines := []string{"To apply this, somebody has to override the service's policies."}
		if r.at.Status != r.latest.Status {
			lines = append(r.objections(ctx), lines...)
		}
		return r.tell(ctx, asEvents(lines)...)
	}
	if r.request.DriftOnly && r.latest.Status == tfe.RunErrored {
		if plan, err := r.readPlan(ctx); err != nil || plan.Status == tfe.PlanFinished {
			return err
		}
	}
	if !isOver(r.latest) {
		return nil
	}
	return r.outcome(ctx)
}

func (r *run) planJSON(ctx context.Context) ([]byte, error) {
	if r.latest.Plan == nil {
		return nil, fmt.Errorf("the run %s has no plan", r.at.Run)
	}
	return fetch(ctx, r.client, "downloading the plan", func() ([]byte, error) {
		data, err := r.Plans.ReadJSONOutput(ctx, r.latest.Plan.ID)
		if err == nil && len(data) == 0 {
			err = passingError{reason: "it is not ready"}
		}
		return data, err
	})
}

// engineOf gives the version that has made a plan, or an error if that is too old.
func engineOf(planJSON []byte) (string, error) {
	var plan struct {
		Version string `json:"terraform_version"`
	}
	if err := json.Unmarshal(planJSON, &plan); err != nil {
		return "", fmt.Errorf("reading the plan: %w", err)
	}
	if tfstate.LacksSchemaMarks(plan.Version) {
		return "", fmt.Errorf("the run has %w", tooOld(plan.Version))
	}
	return plan.Version, nil
}

// exactly gives a version as it is, and nothing for a constraint.
func exactly(versionOrConstraint string) string {
	if _, err := version.NewVersion(versionOrConstraint); err != nil {
		return ""
	}
	return versionOrConstraint
}

// changedInService gives what others' runs have done that a plan would undo. The engine sees no drift in that, since
// it is in the state.
func (j *job) changedInService(planned driver.Changes) []driver.Change {
	has := func(changes []driver.Change, address string) bool {
		return slices.ContainsFunc(changes, func(change driver.Change) bool { return change.Address == address })
	}
	return slices.DeleteFunc(driver.Between(j.before, j.snapshot, j.request.Redactor).Resources,
		func(change driver.Change) bool {
			return !has(planned.Resources, change.Address) || has(planned.Drift, change.Address)
		})
}

func (j *job) basis() string {
	request := j.request
	all := []any{request.Template.Version, request.Settings, request.Options, request.Destroy, j.copied.StateVersion}
	for _, variable := range j.variables() {
		if variable.Category == tfe.CategoryTerraform {
			all = append(all, variable.Key, variable.Value)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(jsonval.Text(all))))
}

// CanApply plans again, since a run that waited for as long as a preview or an approval does would block its workspace.
func (j *job) CanApply(ctx context.Context, saved *driver.Plan) (bool, error) {
	if isSame := saved.Basis == j.basis(); !isSame || j.request.PlanOnly {
		return isSame, nil
	}
	j.log("The service applies only the plan of a run that is waiting, so this plans again and compares.")
	plan, err := j.Plan(ctx, driver.LogObserver(j.log))
	return err == nil && plan.Shown.Fingerprint == saved.Shown.Fingerprint, err
}
