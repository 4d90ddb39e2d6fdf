package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/orders"
)

// several is the work of a command that was given more than one stack or order. A failure of one stops no other.
type several struct {
	follower
	started []orders.Order
	// failed names the arguments for which something went wrong.
	failed []string
}

func (s *several) fail(name string, err error) {
	s.failed = append(s.failed, name)
	fmt.Fprintln(s.console.Err, printable(name+": "+err.Error()))
}

// finish waits for each order, unless the command is detached, and shows how it went. It gives the command's error.
func (s *several) finish(ctx context.Context, c client, show func(orders.Order)) error {
	var awaiting error
	for i := range s.started {
		order := &s.started[i]
		name := fmt.Sprintf("Order %d (%s)", order.Number, order.Stack)
		if s.detach {
			show(*order)
			continue
		}
		switch err := c.await(ctx, order); {
		case err != nil:
			s.fail(name, err)
		case order.Status == orders.AwaitingApproval:
			awaiting = outcome(*order)
			fmt.Fprintln(s.progress(), name, "awaits approval.")
		case order.Status != orders.Succeeded:
			s.fail(name, fmt.Errorf("%s: %s", order.Status, order.Error))
		default:
			show(*order)
		}
	}
	if s.output != "" && !s.dryRun {
		started := listOf(append([]orders.Order{}, s.started...))
		if err := s.output.print(s.console.Out, started, addedToOrders...); err != nil {
			return err
		}
	}
	switch {
	case len(s.failed) == 0:
		return awaiting
	case ctx.Err() != nil:
		// An order that is no longer followed has not failed.
		return errInterrupted
	}
	return fmt.Errorf("this did not work for: %s", strings.Join(s.failed, ", "))
}

// distinct drops each argument that an earlier one repeats.
func distinct(args []string) (kept []string) {
	for _, arg := range args {
		if !slices.Contains(kept, arg) {
			kept = append(kept, arg)
		}
	}
	return kept
}
