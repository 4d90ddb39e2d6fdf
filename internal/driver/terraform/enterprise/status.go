package enterprise

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"
)

// go-tfe has no name for this status.
const forceCanceled tfe.RunStatus = "force_canceled"

func hasStatus(run *tfe.Run, statuses ...tfe.RunStatus) bool {
	return slices.Contains(statuses, run.Status)
}

// isOver is false for a status that cmpd doesn't know, so such a run is waited for.
func isOver(run *tfe.Run) bool {
	return hasStatus(run, tfe.RunApplied, tfe.RunPlannedAndFinished, tfe.RunErrored, tfe.RunDiscarded,
		tfe.RunCanceled, forceCanceled, tfe.RunPolicySoftFailed)
}

// isConfirmed reports whether a run is between its confirmation and its end.
func isConfirmed(run *tfe.Run) bool {
	return hasStatus(run, tfe.RunConfirmed, tfe.RunQueuingApply, tfe.RunApplyQueued, tfe.RunApplying) ||
		strings.HasPrefix(string(run.Status), "pre_apply_") || strings.HasPrefix(string(run.Status), "post_apply_")
}

// awaitsConfirmation is true once a run has passed all that the service holds a plan to. OTF does not say so of one
// whose cost it has estimated.
func awaitsConfirmation(run *tfe.Run) bool {
	hasNoChecks := len(run.PolicyChecks)+len(run.TaskStages) == 0
	return run.Actions != nil &&
		(run.Actions.IsConfirmable || run.Status == tfe.RunCostEstimated && run.Actions.IsDiscardable && hasNoChecks)
}

// awaitsOverride reports whether only a person in the service can let a run go on.
func awaitsOverride(run *tfe.Run) bool {
	return run.Status == tfe.RunPolicyOverride || strings.HasSuffix(string(run.Status), "_awaiting_decision")
}

// describeStatus says why a run's log is silent. It is empty for a status that needs no words.
func describeStatus(run *tfe.Run) string {
	switch {
	case awaitsOverride(run):
		return "The run waits until somebody overrides or discards it in the service."
	case hasStatus(run, tfe.RunPending):
		return "The run waits for its turn: the workspace has an earlier run, or is locked."
	case hasStatus(run, tfe.RunPlanQueued, tfe.RunApplyQueued, tfe.RunQueuing, tfe.RunQueuingApply):
		return "The run waits for a free machine of the service."
	case hasStatus(run, tfe.RunPolicyChecking):
		return "The service checks its policies."
	case strings.HasSuffix(string(run.Status), "_running"):
		return "The run waits for the service's run tasks and policies."
	case isOver(run) || awaitsConfirmation(run) || strings.HasSuffix(string(run.Status), "_completed") ||
		hasStatus(run, tfe.RunPlanning, tfe.RunPlanned, tfe.RunConfirmed, tfe.RunApplying, tfe.RunPolicyChecked):
		return ""
	}
	return "The run's status is " + string(run.Status) + "."
}
