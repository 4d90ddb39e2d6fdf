package enterprise

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/platform/fault"
)

// ownMessage starts the message of each run that cmpd has queued for the stack.
// That of a speculative plan is its own, so that it and the stack's other orders leave each other's runs alone.
func (s *session) ownMessage() string {
	if s.request.Speculative {
		return "cmpd: speculative plan " + s.request.OrderID + ", "
	}
	return "cmpd: stack " + s.request.StackID + ", "
}

// OTF keeps no run's message. So each run has it as a variable too, which a file in the upload declares.
const (
	messageVariable    = "cmpd_run"
	messageDeclaration = `{"variable": {"` + messageVariable + `": {"default": ""}}}`
)

func messageOf(run *tfe.Run) string {
	for _, variable := range run.Variables {
		if variable.Key == messageVariable && run.Message == "" {
			return strings.Trim(variable.Value, `"`)
		}
	}
	return run.Message
}

// runs goes through those of the workspace, newest first. The service lists those that only plan apart.
func (s *session) runs(ctx context.Context) iter.Seq2[*tfe.Run, error] {
	var operation tfe.RunOperation
	if s.request.PlanOnly {
		operation = tfe.RunOperationPlanOnly
	}
	return pages(func(page tfe.ListOptions) ([]*tfe.Run, *tfe.Pagination, error) {
		list, err := fetch(ctx, s.client, "listing the runs", func() (*tfe.RunList, error) {
			options := &tfe.RunListOptions{ListOptions: page, Operation: string(operation)}
			return s.Runs.List(ctx, s.workspace.ID, options)
		})
		if err != nil {
			return nil, nil, err
		}
		return list.Items, list.Pagination, nil
	})
}

// openRuns goes through those that are not over.
func (s *session) openRuns(ctx context.Context) iter.Seq2[*tfe.Run, error] {
	return func(yield func(*tfe.Run, error) bool) {
		for found, err := range s.runs(ctx) {
			// All before one that was applied have had their turn.
			if err == nil && found.Status == tfe.RunApplied {
				return
			}
			if (err != nil || !isOver(found)) && !yield(found, err) {
				return
			}
		}
	}
}

// findRun gives nil if there is none with this message.
func (s *session) findRun(ctx context.Context, message string) (*tfe.Run, error) {
	for found, err := range s.runs(ctx) {
		if err != nil || messageOf(found) == message {
			return found, err
		}
	}
	return nil, nil
}

// queue makes a run that waits to be confirmed, whatever the workspace says. So even if a slow call and its repetition
// made two, only one would be applied.
func (s *session) queue(
	ctx context.Context, message, configurationID string, variables []*tfe.RunVariable,
) (*tfe.Run, error) {
	request := s.request
	variables = append(variables, &tfe.RunVariable{Key: messageVariable, Value: literal(message)})
	options := tfe.RunCreateOptions{
		Workspace:            &tfe.Workspace{ID: s.workspace.ID},
		ConfigurationVersion: &tfe.ConfigurationVersion{ID: configurationID},
		Message:              &message, AutoApply: new(false), PlanOnly: &request.PlanOnly, Variables: variables,
		IsDestroy: &request.Destroy, Refresh: new(!request.Options.NoRefresh),
		TargetAddrs: request.Options.Target, ReplaceAddrs: request.Options.Replace,
	}
	mayExist := false
	return fetch(ctx, s.client, "queuing the run", func() (*tfe.Run, error) {
		if mayExist {
			if found, err := s.findRun(ctx, message); found != nil || err != nil {
				return found, err
			}
		}
		made, err := s.Runs.Create(ctx, options)
		passing, _ := errors.AsType[passingError](err)
		mayExist = mayExist || !passing.isBusy
		return made, err
	})
}

// dropWaiting ends the stack's own runs that were never confirmed, but for one. They would keep all later ones waiting.
// A run that somebody else has queued is theirs to end.
func (s *session) dropWaiting(ctx context.Context, exceptID string) error {
	for found, err := range s.openRuns(ctx) {
		switch {
		case err != nil:
			return err
		case found.ID == exceptID || isConfirmed(found):
		case strings.HasPrefix(messageOf(found), s.ownMessage()):
			if err := s.drop(ctx, found.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// drop ends a run, unless somebody has confirmed it meanwhile.
func (s *session) drop(ctx context.Context, id string) error {
	return s.call(ctx, "discarding the run "+id, func() error {
		found, err := s.Runs.Read(ctx, id)
		if err != nil || isOver(found) || isConfirmed(found) {
			return err
		}
		if err := s.end(ctx, found); err != nil {
			return passingError{reason: s.explain("ending it", err).Error()} // it may have moved on since it was read
		}
		return nil
	})
}

const endedByCmpd = "cmpd will not apply this."

// end discards a run that waits, and cancels one that works. For a moment between two stages, neither can be done.
func (s *session) end(ctx context.Context, run *tfe.Run) error {
	switch {
	case run.Actions != nil && run.Actions.IsDiscardable:
		return s.Runs.Discard(ctx, run.ID, tfe.RunDiscardOptions{Comment: new(endedByCmpd)})
	case run.Actions != nil && run.Actions.IsCancelable:
		return s.Runs.Cancel(ctx, run.ID, tfe.RunCancelOptions{Comment: new(endedByCmpd)})
	}
	return nil
}

// checkIdle is a passingError while the workspace has runs that are not over.
func (s *session) checkIdle(ctx context.Context) error {
	var ids []string
	for found, err := range s.openRuns(ctx) {
		if err != nil {
			return err
		}
		ids = append(ids, found.ID)
	}
	if ids == nil {
		return nil
	}
	return passingError{reason: "it has runs that are not over: " + fault.Some(ids, 3), isBusy: true}
}
