package runs

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/rollouts"
	"cmpd/web/ui"
)

func (p pages) rollouts(ctx context.Context, r *ui.Request) (templ.Component, error) {
	query := rollouts.Query{Item: r.Query("item"), Status: rollouts.Status(r.Query("status"))}
	list, err := p.Rollouts.Rollouts(ctx, r.Caller, query, r.Page(pageSize))
	return rolloutsPage(list), err
}

func (p pages) rollout(ctx context.Context, r *ui.Request) (templ.Component, error) {
	rollout, err := p.Rollouts.Rollout(ctx, r.Caller, r.Param("id"), 0)
	return rolloutPage(rollout), err
}

func rolloutTitle(r *rollouts.Rollout) string {
	title := r.Item + " to " + r.Describe(r.TemplateVersion)
	if r.Preview {
		return "Preview: " + title
	}
	return title
}

// mostMembers bounds the stacks that a page shows of one wave. REST and the CLI have them all.
const mostMembers = 200

// shownMembers gives all of a small wave. Of a large one it gives first those that need a look or are under way.
func shownMembers(all []rollouts.Member) []rollouts.Member {
	if len(all) <= mostMembers {
		return all
	}
	var notable, others []rollouts.Member
	for _, member := range all {
		if member.Status == "pending" || member.Status == "succeeded" {
			others = append(others, member)
		} else {
			notable = append(notable, member)
		}
	}
	return append(notable, others...)[:mostMembers]
}
