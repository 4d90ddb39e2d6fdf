package rollouts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// summarize says why a stack's order has failed or, in a preview, what its plan does.
func (s *Service) summarize(ctx context.Context, db postgres.DB, r *Rollout, member *Member) error {
	if member.Progress == failed {
		order, err := orders.Get(ctx, db, member.Order)
		if err != nil {
			return err
		}
		cause, _, _ := strings.Cut(order.Error, "\n")
		member.Summary = jsonval.Shorten(cause, 300)
		return nil
	} else if !r.Preview {
		return nil
	}
	plans, err := s.Orders.Plans.List(ctx, db, member.Order)
	var changes []string
	for _, plan := range plans {
		for _, change := range plan.Shown.Resources {
			changes = append(changes, describeChange(change))
		}
	}
	slices.Sort(changes)
	member.Summary, member.Digest = "no resource changes", s.Stacks.States.Digest(changes)
	if len(changes) > 0 {
		member.Summary = jsonval.Shorten(fault.Some(changes, 5), 1000)
	}
	return err
}

// describeChange leaves out the values, which differ from stack to stack, and what only follows from the change.
func describeChange(change driver.Change) string {
	var paths []string
	for _, attribute := range change.Attributes {
		if change.Action == driver.Update && attribute.After != driver.KnownAfterApply || attribute.ForcesReplacement {
			paths = append(paths, attribute.Path)
		}
	}
	if paths == nil {
		return fmt.Sprintf("%s %s", change.Action, change.Address)
	}
	return fmt.Sprintf("%s %s (%s)", change.Action, change.Address, strings.Join(paths, ", "))
}

func describeRefusal(err error) string {
	var causes []string
	for _, problem := range fault.ProblemsOf(err) {
		if name := strings.TrimPrefix(problem.Location, "parameters."); problem.Message == "this is required" {
			causes = append(causes, "needs "+name)
		} else {
			causes = append(causes, name+": "+problem.Message)
		}
	}
	if causes == nil {
		return jsonval.Shorten(err.Error(), 300)
	}
	return jsonval.Shorten(strings.Join(causes, "; "), 300)
}

// groupsOf gives the stacks that have been planned or refused, by their outcome.
func groupsOf(members []Member) (groups []Group) {
	places := map[string]int{}
	for _, m := range members {
		if m.Progress != succeeded && m.Progress != failed {
			continue
		}
		key := jsonval.Text([]any{m.Digest, m.Summary, m.Dropped})
		if _, isKnown := places[key]; !isKnown {
			places[key] = len(groups)
			groups = append(groups,
				Group{Summary: m.Summary, Failed: m.Progress == failed, Dropped: m.Dropped, Order: m.Order})
		}
		groups[places[key]].Stacks = append(groups[places[key]].Stacks, m.Stack)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return len(b.Stacks) - len(a.Stacks) })
	return groups
}

// String gives a group as one sentence, without the names of its stacks.
func (g Group) String() string {
	text := fmt.Sprintf("%d stacks", len(g.Stacks))
	if len(g.Stacks) == 1 {
		text = "1 stack"
	}
	if g.Failed {
		text += " can't"
	}
	if text += ": " + g.Summary; len(g.Dropped) > 0 {
		text += "; drops the value of " + strings.Join(g.Dropped, ", ")
	}
	return text
}
