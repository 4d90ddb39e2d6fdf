package enterprise

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/format/jsonval"
)

// objections gives, as lines, what the service's policies and run tasks have against a run. They only explain its
// status, so what can't be read is said in their place.
func (r *run) objections(ctx context.Context) (lines []string) {
	collect := func(activity string, read func() ([]string, error)) {
		found, err := fetch(ctx, r.client, activity, read)
		if lines = append(lines, found...); err != nil {
			lines = append(lines, "Warning: "+err.Error())
		}
	}
	for _, check := range r.latest.PolicyChecks {
		collect("reading a policy check", func() ([]string, error) { return r.ofPolicyCheck(ctx, check.ID) })
	}
	for _, stage := range r.latest.TaskStages {
		collect("reading the run tasks", func() ([]string, error) { return r.ofTaskStage(ctx, stage.ID) })
	}
	return lines
}

func (r *run) ofPolicyCheck(ctx context.Context, id string) ([]string, error) {
	check, err := r.PolicyChecks.Read(ctx, id)
	if err != nil {
		return nil, err
	}
	if s := check.Status; s != tfe.PolicyHardFailed && s != tfe.PolicySoftFailed && s != tfe.PolicyErrored {
		return nil, nil
	}
	output, err := r.PolicyChecks.Logs(ctx, id)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(output)
	lines := []string{"The service's policy check is " + string(check.Status) + ":"}
	for line := range strings.Lines(jsonval.Shorten(string(text), 64<<10)) {
		if line = clean(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, err
}

func (r *run) ofTaskStage(ctx context.Context, id string) (lines []string, err error) {
	stage, err := r.TaskStages.Read(ctx, id,
		&tfe.TaskStageReadOptions{Include: []tfe.TaskStageIncludeOpt{tfe.TaskStageTaskResults}})
	if err != nil {
		return nil, err
	}
	for _, result := range stage.TaskResults {
		if result.Status == tfe.TaskFailed || result.Status == tfe.TaskErrored {
			lines = append(lines, fmt.Sprintf("The service's %s run task %s has failed: %s",
				result.WorkspaceTaskEnforcementLevel, result.TaskName, result.Message))
		}
	}
	for _, evaluation := range stage.PolicyEvaluations {
		for set, err := range pages(func(page tfe.ListOptions) ([]*tfe.PolicySetOutcome, *tfe.Pagination, error) {
			options := &tfe.PolicySetOutcomeListOptions{ListOptions: &page}
			list, err := r.PolicySetOutcomes.List(ctx, evaluation.ID, options)
			if err != nil {
				return nil, nil, err
			}
			return list.Items, list.Pagination, nil
		}) {
			if err != nil {
				return nil, err
			}
			for _, outcome := range set.Outcomes {
				if outcome.Status != "passed" {
					lines = append(lines, fmt.Sprintf("The service's %s policy %s of %s has failed: %s",
						outcome.EnforcementLevel, outcome.PolicyName, set.PolicySetName, outcome.Description))
				}
			}
		}
	}
	return lines, nil
}
