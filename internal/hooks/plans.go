package hooks

import (
	"context"
	"fmt"
	"math"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/pullrequests"
)

// takeChange gives a pull request's event to the webhook's plans, and to its stacks for pull requests.
func (c call) takeChange(ctx context.Context, source string, e event) (outcome Outcome, subjects []string, err error) {
	if c.hook.Plans == nil {
		return c.takeForStack(ctx, source, e)
	}
	planned, err := c.takeForPlans(ctx, source, e)
	if err != nil || c.hook.PullRequests == nil {
		return planned, nil, err
	}
	if outcome, subjects, err = c.takeForStack(ctx, source, e); !outcome.Accepted && planned.Accepted {
		outcome = planned
	}
	return outcome, subjects, err
}

func (c call) takeForPlans(ctx context.Context, source string, e event) (outcome Outcome, err error) {
	change := *e.change
	switch {
	case change.step == otherStep && !change.isEdit:
		return noAction("this step of a pull request calls for nothing"), nil
	case !change.isOwn:
		return noAction("a pull request from a fork gets no plans"), nil
	case change.number <= 0 || change.number > math.MaxInt32 || change.target == "":
		return outcome, fault.New(fault.Invalid, "the event lacks the request's number, or the branch that it is into")
	}
	hook := pullrequests.Webhook{Plans: c.hook.Plans, Caller: c.caller}
	outcome.Message, outcome.Accepted, err = c.PullRequests.Hear(ctx, hook, pullrequests.Event{
		Hook: c.hook.Name, Source: source, IsAt: e.repository.isAt, DefaultBranch: e.repository.DefaultBranch,
		Number: change.number, Commit: fmt.Sprintf("%.64s", postgres.Text(change.commit)), Branch: change.target,
		IsOpen: change.isOpen, Ends: change.ends,
	})
	return outcome, err
}

// webhookForPlans reads a webhook, and its user as they are now.
func (s *Service) webhookForPlans(ctx context.Context, name, source string) (pullrequests.Webhook, error) {
	hook, err := s.Webhooks.Get(ctx, s.Pool, name)
	if err != nil || hook.Plans == nil {
		return pullrequests.Webhook{}, err
	}
	c, err := s.begin(ctx, hook, source)
	return pullrequests.Webhook{Plans: hook.Plans, Caller: c.caller}, err
}
