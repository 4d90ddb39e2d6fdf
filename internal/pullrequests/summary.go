package pullrequests

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/forge"
	"cmpd/internal/orders"
)

// sumUp stores how the request stands.
func (p *pass) sumUp(ctx context.Context) error {
	r, cause := p.r, describe(p.failure)
	status, summary := p.standing()
	if ctx.Err() != nil || status == r.Status && summary == r.Summary && cause == r.Error {
		return ctx.Err()
	}
	return p.change(ctx, func(pgx.Tx) error {
		r.Status, r.Summary, r.Error = status, summary, cause
		return nil
	})
}

// sumUpPlans is sumUp for a pass that could do no work, since the forge is away. Plans go on ending meanwhile.
func (p *pass) sumUpPlans(ctx context.Context) error {
	if len(p.members) == 0 || p.r.Error != "" {
		return nil
	}
	return p.sumUp(ctx)
}

// standing has only cmpd's own words in its summary, and few enough for a commit status.
func (p *pass) standing() (Status, string) {
	r, members := p.r, p.membersOf(p.r.phase())
	has := func(status Status) bool {
		return slices.ContainsFunc(members, func(m *Member) bool { return m.Status == status })
	}
	switch {
	case p.failure != nil:
		return Failed, "cmpd could not go on, and will try again"
	case len(p.sources) == 0 && len(members) == 0:
		return Skipped, "No item follows the branch that this request is into"
	case r.Changed == nil:
		return Cancelled, "The request has ended before its last commit was planned"
	case len(members) == 0 && r.OtherStacks > 0:
		return Succeeded, "No stack within reach is changed"
	case len(members) == 0:
		return Succeeded, "No stack is changed"
	case has(Running):
		return Running, count(members)
	case has(AwaitingApproval):
		return AwaitingApproval, count(members)
	case has(Waiting):
		return Running, count(members)
	case has(Cancelled) && r.State != forge.Open && !r.Applies:
		return Cancelled, count(members)
	case slices.ContainsFunc(members, func(m *Member) bool { return m.Status.hasFailed() }):
		return Failed, count(members)
	}
	return Succeeded, count(members)
}

// count gives such as "3 stacks: 2 planned, 1 failed".
func count(members []*Member) string {
	var results, parts []string
	counts := map[string]int{}
	for _, m := range members {
		if counts[m.result()]++; counts[m.result()] == 1 {
			results = append(results, m.result())
		}
	}
	for _, result := range slices.Sorted(slices.Values(results)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[result], result))
	}
	if len(members) == 1 {
		return "1 stack: " + results[0]
	}
	return fmt.Sprintf("%d stacks: %s", len(members), strings.Join(parts, ", "))
}

// result is a member's status in the words of the comment.
func (m *Member) result() string {
	switch {
	case m.Status == Succeeded && m.Phase == planning:
		return "planned"
	case m.Status == Succeeded:
		return "updated"
	case m.Status == Running, m.Status == Waiting:
		return "under way"
	case m.Status == Status(orders.Interrupted):
		return string(Failed)
	}
	return strings.ReplaceAll(string(m.Status), "_", " ")
}
