package terraform

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// job is a request with its prepared folder.
type job struct {
	engine.Job
	runner     *engine.Runner
	redactor   *seal.Redactor
	deployment driver.Deployment
}

func (j *job) Plan(ctx context.Context, observer driver.Observer) (*driver.Plan, error) {
	made, err := j.runner.Plan(ctx, j.Job, eventsFor{observer})
	if err != nil {
		return nil, err
	}
	plan := &driver.Plan{Deployment: j.deployment, Basis: j.basis(), Archive: made.Archive, JSON: made.JSON}
	if plan.Shown, err = tfplan.Parse(made.JSON, j.redactor); err != nil {
		return nil, err
	}
	plan.Judged, err = tfplan.Parse(made.JSON, nil)
	return plan, err
}

// CanApply is false after a credential was rotated, too, since a plan holds its variables.
func (j *job) CanApply(_ context.Context, saved *driver.Plan) (bool, error) {
	return saved.Basis == j.basis(), nil
}

// basis is stored with saved plans, so a change to what it covers makes each of them plan again.
func (j *job) basis() string {
	values := maps.Clone(j.Variables)
	maps.DeleteFunc(values, func(name string, _ any) bool { return slices.Contains(j.Ephemeral, name) })
	all := []any{j.deployment, j.Options, j.Destroy, string(j.State), values}
	for _, name := range slices.Sorted(maps.Keys(j.Providers)) {
		all = append(all, name, j.Providers[name])
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(jsonval.Text(seal.Reveal(all)))))
}

// Discard has nothing to do: a plan leaves nothing behind.
func (*job) Discard(context.Context, *driver.Plan) error { return nil }

func (j *job) Record(*driver.Plan) (driver.Record, error) {
	locked, err := engine.ParseLockFile(j.deployment.LockFile)
	if err != nil {
		return driver.Record{}, fmt.Errorf("reading the lock file: %w", err)
	}
	record := driver.Record{
		Deployment: j.deployment, Providers: map[string]string{},
		Recipe: []byte(jsonval.Text(j.Recipe())), Handle: []byte(jsonval.Text(j.Claim)),
	}
	for _, provider := range locked {
		record.Providers[provider.Address] = provider.Version
	}
	return record, nil
}

// cutShort matches the words for an engine or a provider that was stopped, by whomever, in the middle of a call.
var cutShort = regexp.MustCompile(`Plugin did not respond|Request cancelled|execution halted|context canceled|signal: `)

func (j *job) Apply(ctx context.Context, plan *driver.Plan, observer driver.Observer) error {
	run := j.Job
	if plan != nil {
		run.Plan = plan.Archive
	}
	switch err := j.runner.Run(ctx, run, eventsFor{observer}); {
	case errors.Is(err, engine.ErrUnsaved), errors.Is(err, engine.ErrNoRoom):
		return driver.RunError{Ending: driver.Unread, Err: err}
	case err != nil && cutShort.MatchString(err.Error()):
		return driver.RunError{Ending: driver.CutShort, Err: err}
	default:
		return err
	}
}

// Recover reads what this machine's disk holds of the run.
func (d Driver) Recover(ctx context.Context, run driver.Run, observer driver.Observer) (driver.Ending, error) {
	var claim engine.Claim
	if err := json.Unmarshal(run.Handle, &claim); err != nil {
		return driver.Unread, fmt.Errorf("reading the run's handle: %w", err)
	}
	if left, ok := d.Runner.Leftover(claim.StackID); !ok || left != claim {
		return driver.Unread, nil
	}
	whole, err := d.Runner.Collect(ctx, claim, eventsFor{observer})
	if err != nil || !whole {
		return driver.Unread, err
	}
	return driver.CutShort, nil
}

// eventsFor passes the engine's events on to an observer.
type eventsFor struct{ driver.Observer }

func (o eventsFor) Events(ctx context.Context, events []engine.Event) error {
	passed := make([]driver.Event, len(events))
	for i, event := range events {
		passed[i] = driver.Event{
			Text: event.Text, Phase: driver.Phase(event.Phase), Action: driver.Action(event.Action),
			Address: event.Address, ID: event.ID,
		}
	}
	return o.Observer.Events(ctx, passed)
}
