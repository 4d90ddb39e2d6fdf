package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
)

// pullRequest is what the events so far say of one. It outlives the stack, so that a late event is known to be late.
type pullRequest struct {
	Number int    `json:"number"`
	Stack  string `json:"stack"`
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	Open   bool   `json:"open"`
	// OpenAt and CommitAt are the times of the newest events that told Open and Commit.
	OpenAt   time.Time `json:"open_at"`
	CommitAt time.Time `json:"commit_at"`
}

// after gives the request once a change is known, in whichever order the changes come.
// Times are in whole seconds: in a tie, closed wins.
func (p pullRequest) after(c change) pullRequest {
	if c.commit != "" && !c.at.Before(p.CommitAt) {
		p.Branch, p.Commit, p.CommitAt = postgres.Text(c.branch), c.commit, c.at
	}
	switch isFirst := p.OpenAt.IsZero(); {
	case c.step == closed && !c.at.Before(p.OpenAt):
		p.Open, p.OpenAt = false, c.at
	case c.step != closed && c.at.After(p.OpenAt) && (isFirst || p.Open || c.step == reopened):
		p.Open, p.OpenAt = true, c.at
	}
	return p
}

// facts are what a variable can be filled with.
func (p pullRequest) facts() map[string]string {
	return map[string]string{"number": strconv.Itoa(p.Number), "branch": p.Branch, "commit": p.Commit, "stack": p.Stack}
}

func (c call) takeForStack(
	ctx context.Context, source string, e event,
) (outcome Outcome, subjects []string, err error) {
	change := *e.change
	switch {
	case c.hook.PullRequests == nil:
		return noAction("this webhook has no pull_requests, and no plans"), nil, nil
	case change.step == otherStep:
		return noAction("this step of a pull request calls for nothing"), nil, nil
	case !change.isOwn:
		return noAction("a pull request from a fork gets no stack"), nil, nil
	case change.number <= 0 || change.at.IsZero() || change.step != closed && !git.IsWholeHash(change.commit):
		return outcome, nil, fault.New(fault.Invalid,
			"the event lacks the request's number, its updated_at or its commit")
	}
	item, provider, err := c.source(ctx, c.Pool, c.hook.itemOr(c.hook.PullRequests.Item))
	if err != nil {
		return outcome, nil, err
	} else if !e.repository.isAt(provider.Source) {
		return noAction("this repository is not the source of %s", item.Name), nil, nil
	}
	// Its slash keeps it apart from the name of a config provider.
	subject := fmt.Sprintf("%s#%d", git.Key(provider.Source), change.number)
	outcome = noAction("the event is late, or brings no new commit")
	err = pgx.BeginFunc(ctx, c.Pool, func(tx pgx.Tx) error {
		before, err := lockPullRequest(ctx, tx, c.hook.Name, subject)
		if err != nil {
			return err
		}
		now := before.after(change)
		now.Number, now.Stack = change.number, cmp.Or(before.Stack, c.hook.stackPrefix()+strconv.Itoa(change.number))
		if err := updatePullRequest(ctx, tx, c.hook.Name, subject, now); err != nil {
			return err
		}
		if before.Stack != "" && now.Open == before.Open && (!now.Open || now.Commit == before.Commit) {
			return nil // the stack has nothing new to follow
		}
		outcome = Outcome{Message: "the stack " + now.Stack + " will follow the request", Accepted: true}
		subjects = []string{subject}
		return queueTask(ctx, tx, c.hook.Name, subject, source)
	})
	return outcome, subjects, err
}

var errNotYet = errors.New("the task must wait")

// follow orders what makes a request's stack agree with it. The order is nil if nothing is needed.
func (c call) follow(ctx context.Context, t task) (*orders.Order, error) {
	request, settings := t.PullRequest, c.hook.PullRequests
	if settings == nil {
		return nil, nil
	}
	item, provider, err := c.source(ctx, c.Pool, c.hook.itemOr(settings.Item))
	if err != nil {
		return nil, err
	}
	unfinished, err := c.unfinished(ctx, request.Stack)
	if err != nil {
		return nil, err
	}
	if !request.Open {
		// The destroy would wait behind an order that nobody will approve any more.
		for _, order := range unfinished {
			if order.Status == orders.Running || destroys(order) || order.Requester != c.caller.Name ||
				order.Item != item.Name {
				continue
			}
			if _, err := c.Orders.Cancel(ctx, c.caller, order.ID); err != nil && fault.CodeOf(err) != fault.Conflict {
				return nil, err
			}
		}
		outcome, err := c.destroy(ctx, t.Ticket, Request{
			Stack: request.Stack, Request: catalog.Request{Item: item.Name},
		})
		return outcome.Order, err
	}
	// An update behind a destroy would be dropped with the stack.
	if slices.ContainsFunc(unfinished, destroys) {
		return nil, errNotYet
	}
	version, err := c.Templates.VersionAt(ctx, *provider, item.Template, request.Commit)
	if err != nil {
		return nil, err
	}
	if current, err := taskIsCurrent(ctx, c.Pool, t); err != nil || !current {
		return nil, err
	}
	parameters := map[string]any{}
	maps.Copy(parameters, settings.Parameters)
	for variable, fact := range settings.Variables {
		parameters[variable] = request.facts()[fact]
	}
	return c.Orders.Ensure(ctx, c.submission(t.Ticket), orders.CreateRequest{
		Request: catalog.Request{
			Item: item.Name, Placement: settings.Placement, Parameters: parameters, TemplateVersion: version,
		},
		Stack: request.Stack, Group: settings.Group,
	})
}
