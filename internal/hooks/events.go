package hooks

import (
	"cmp"
	"context"
	"strings"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/git"
)

// eventWait is well within the 10 seconds for which GitHub and GitLab wait.
const eventWait = 4 * time.Second

// takeEvent stores the work that an event calls for.
// It then waits a little, so that the sender's log mostly shows how that went.
func (c call) takeEvent(ctx context.Context, d Delivery) (Outcome, error) {
	e, err := parseEvent(d)
	if err != nil {
		return Outcome{}, err
	}
	deadline := time.Now().Add(d.Wait)
	var subjects []string
	outcome, err := c.once(ctx, d.ID, nil, func() (outcome Outcome, err error) {
		switch {
		case e.change != nil:
			outcome, subjects, err = c.takeChange(ctx, d.Source, e)
		case e.ref != "":
			outcome, subjects, err = c.takePush(ctx, d.Source, e)
		default:
			outcome = noAction("the secret is right; the event %s calls for nothing",
				jsonval.Shorten(cmp.Or(d.GitHubEvent, d.GitLabEvent), 100))
		}
		return outcome, err
	})
	if err != nil || subjects == nil || e.change == nil && d.Wait == 0 {
		return outcome, err
	}
	orderID, err := c.awaitTasks(ctx, subjects, cmp.Or(d.Wait, eventWait))
	if err == nil && orderID != "" {
		outcome.Order, err = c.Orders.Order(ctx, c.caller, orderID, time.Until(deadline))
	}
	return outcome, err
}

func (c call) takePush(ctx context.Context, source string, e event) (outcome Outcome, subjects []string, err error) {
	providers, err := c.providers(ctx, c.hook.Items)
	if err != nil {
		return outcome, nil, err
	}
	for _, name := range defs.Keys(providers) {
		if p := providers[name]; git.IsURL(p.Source) && e.repository.isAt(p.Source) && e.moves(p.Ref) {
			subjects = append(subjects, name)
			if err := queueTask(ctx, c.Pool, c.hook.Name, name, source); err != nil {
				return outcome, nil, err
			}
		}
	}
	if subjects == nil {
		return noAction("none of this webhook's items follows %s of this repository",
			jsonval.Shorten(e.ref, 200)), nil, nil
	}
	return Outcome{Message: "discovering " + strings.Join(subjects, ", "), Accepted: true}, subjects, nil
}
