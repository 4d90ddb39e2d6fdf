package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cmpd/internal/orders"
	"cmpd/internal/rollouts"
)

// bulkUpdate moves an item's stacks to its version, by a rollout of one wave.
type bulkUpdate struct {
	follower
	item     string
	parallel int
}

func (b bulkUpdate) run(ctx context.Context, c client, request orders.OperateRequest) error {
	switch {
	case b.parallel < 1:
		return errors.New("--parallel must be 1 or more")
	case b.detach || b.idempotencyKey != "" || request.Revision != 0 ||
		request.FromPreview+request.TemplateVersion+request.BasedOn != "":
		return errors.New(
			"--all takes no --detach, --idempotency-key, --revision, --based-on, --from-preview or --template-version")
	}
	rollout, err := b.startOrJoin(ctx, c, request)
	if err != nil {
		return err
	} else if b.dryRun {
		return b.checkEach(ctx, c, rollout, request)
	}
	placed := []orders.Order{}
	rollout, err = c.followRollout(ctx, rollout, func(member rollouts.Member) error {
		said := outcomeOf(member)
		if member.Order != "" {
			var order orders.Order
			if err := c.get(ctx, route("orders", member.Order), &order); err != nil {
				return err
			}
			placed = append(slices.DeleteFunc(placed, func(o orders.Order) bool { return o.ID == order.ID }), order)
			if order.Status == orders.Succeeded || order.Status == orders.AwaitingApproval {
				said = fmt.Sprintf("order %d %s: %s", order.Number, order.Status, tally(order.Changes))
			}
		}
		fmt.Fprintln(b.progress(), printable(member.Stack+": "+said))
		return nil
	})
	if err != nil {
		return err
	}
	printGroups(b.progress(), rollout.Groups)
	return b.report(rollout, placed)
}

// startOrJoin takes the item's rollout that is under way for its own, if the caller may see it.
func (b bulkUpdate) startOrJoin(
	ctx context.Context, c client, given orders.OperateRequest,
) (r rollouts.Rollout, err error) {
	err = b.send(ctx, c, "/rollouts", rollouts.Request{
		Item: b.item, Parallel: min(b.parallel, 1000), Preview: given.Preview || b.dryRun, Reason: given.Reason,
		Parameters: given.Parameters, Unset: given.Unset, Replace: given.Replace, Target: given.Target,
	}, &r)
	if refused, ok := errors.AsType[*refusal](err); !ok || refused.Status != http.StatusConflict {
		return r, err
	}
	underWay, errFind := c.findRollout(ctx, b.item)
	if errFind != nil {
		return r, err
	}
	fmt.Fprintln(b.progress(),
		printable(fmt.Sprintf("Joining the rollout %s to %s, which keeps its own values and limits.",
			underWay.ID, underWay.Describe(underWay.TemplateVersion))))
	return underWay, nil
}

// checkEach is a dry run of each stack's update.
func (b bulkUpdate) checkEach(ctx context.Context, c client, r rollouts.Rollout, request orders.OperateRequest) error {
	request.TemplateVersion = r.TemplateVersion
	for i := range r.Waves[0].Stacks {
		member, said := &r.Waves[0].Stacks[i], "the order is valid"
		member.Status = string(orders.Succeeded)
		if err := b.send(ctx, c, route("stacks", member.StackID, "orders"), request, &struct{}{}); err != nil {
			member.Status, said = string(orders.Failed), err.Error()
		}
		fmt.Fprintln(b.progress(), printable(member.Stack+": "+said))
	}
	r.Status = rollouts.Succeeded
	return b.report(r, []orders.Order{})
}

func (b bulkUpdate) report(r rollouts.Rollout, placed []orders.Order) (err error) {
	if b.output != "" {
		err = b.output.print(b.console.Out, listOf(placed), addedToOrders...)
	}
	var failures, left []string
	for _, wave := range r.Waves {
		for _, member := range wave.Stacks {
			switch orders.Status(member.Status) {
			case orders.Failed, orders.Rejected, orders.Interrupted:
				failures = append(failures, member.Stack)
			case "pending", orders.Cancelled:
				left = append(left, member.Stack)
			default:
			}
		}
	}
	waiting := slices.IndexFunc(placed,
		func(order orders.Order) bool { return order.Status == orders.AwaitingApproval })
	switch {
	case r.AwaitsApproval && waiting >= 0:
		return awaitsApproval{placed[waiting]}
	case len(failures) > 0 && len(left) > 0 && r.FinishedAt != nil:
		return fmt.Errorf("stopped at %s; not started: %s", strings.Join(failures, ", "), strings.Join(left, ", "))
	case len(failures) > 0:
		return fmt.Errorf("stopped at %s", strings.Join(failures, ", "))
	case r.Stacks == 0:
		fmt.Fprintf(b.progress(), "No stack of %s is behind.\n", printable(b.item))
	}
	return errors.Join(err, outcomeOfRollout(r))
}
