package cli

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"cmpd/internal/blocks"
	"cmpd/internal/orders"
)

func driftCommand(console Console) *cobra.Command {
	request := orders.OperateRequest{Operation: blocks.CheckDrift}
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "drift STACK...",
		Short: "Check whether stacks were changed outside cmpd",
		Long: `Show what was changed outside cmpd, and mark the stack and its CIs. It changes nothing in the cloud;
cmpd update STACK puts it right. Several stacks are checked side by side, and with -o they give a list.`,
		Example: `  cmpd drift web1
  cmpd drift web1 web2 db`,
		Args: arguments(1, math.MaxInt),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if len(args) == 1 {
				return f.place(cmd.Context(), c, route("stacks", args[0], "orders"), request)
			}
			return checkDrift(cmd.Context(), c, f, distinct(args), request)
		}),
	}
	addCommentFlag(cmd, &request.Reason)
	f.addFlags(cmd)
	return cmd
}

func checkDrift(ctx context.Context, c client, f follower, stacks []string, request orders.OperateRequest) error {
	all := several{follower: f}
	for _, stack := range stacks {
		one := f
		if f.idempotencyKey != "" {
			one.idempotencyKey += " " + stack
		}
		var order orders.Order
		switch err := one.send(ctx, c, route("stacks", stack, "orders"), request, &order); {
		case err != nil:
			all.fail(stack, err)
		case f.dryRun:
			fmt.Fprintln(f.progress(), printable(stack)+": the order is valid. It was not placed.")
		default:
			all.started = append(all.started, order)
		}
	}
	return all.finish(ctx, c, func(order orders.Order) {
		switch {
		case f.detach:
			fmt.Fprintf(f.progress(), "Order %d: %s of %s\n", order.Number, order.Operation, order.Stack)
		case len(order.Drift) == 0:
			fmt.Fprintf(f.progress(), "%s has not drifted.\n", order.Stack)
		default:
			fmt.Fprintf(f.progress(), "%s has drifted. To put it right (%s): cmpd update %[1]s\n",
				order.Stack, tally(order.Changes))
			printChanges(f.progress(), "", order.Drift)
		}
	})
}
