package cli

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

// cascade updates each stack that is out of date and takes outputs from this one, directly or not. It stops at the
// first that does not succeed. What is out of date is stored, so running it again goes on from there.
func (f follower) cascade(ctx context.Context, c client, sourceID string, reason orders.Reason) error {
	live, err := listAs[stacks.Stack](ctx, c, "/stacks", url.Values{"live": {"true"}}, 0)
	if err != nil {
		return err
	}
	// With -o, standard output has the first order alone.
	quiet := follower{console: f.console}
	quiet.console.Out = f.progress()
	updated := 0
	for _, id := range downstream(live, sourceID) {
		var stack stacks.Stack
		if err := c.get(ctx, route("stacks", id), &stack); err != nil {
			return err
		} else if !stack.OutOfDate {
			continue
		}
		fmt.Fprintln(f.progress())
		request := orders.OperateRequest{Operation: blocks.UpdateStack, Reason: reason}
		if err := quiet.place(ctx, c, route("stacks", id, "orders"), request); err != nil {
			return fmt.Errorf("the cascade has stopped at %s: %w", stack.Name, err)
		}
		updated++
	}
	if updated == 0 {
		fmt.Fprintln(f.progress(), "\nNo stack that you can see has become out of date.")
	}
	return nil
}

// downstream gives the ids of the stacks that take outputs from one, directly or not, each after all its sources.
func downstream(all []stacks.Stack, sourceID string) (ids []string) {
	takers, seen := map[string][]string{}, map[string]bool{}
	for _, stack := range all {
		for _, source := range stack.DependsOn {
			takers[source.StackID] = append(takers[source.StackID], stack.ID)
		}
	}
	var visit func(id string)
	visit = func(id string) {
		for _, taker := range takers[id] {
			if !seen[taker] {
				seen[taker] = true
				visit(taker)
				ids = append(ids, taker)
			}
		}
	}
	visit(sourceID)
	slices.Reverse(ids)
	return ids
}
