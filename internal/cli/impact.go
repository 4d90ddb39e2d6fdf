package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"cmpd/internal/impact"
	"cmpd/internal/orders"
)

// printImpact lists the nearest of what is affected, below what each would lose. The command gives the rest.
func printImpact(out io.Writer, seen impact.Seen, command string) {
	const most = 30
	if seen.ImpactCount() == 0 {
		return
	}
	fmt.Fprintln(out, "\nImpact: "+seen.ImpactSummary())
	listed := seen.Impact[:min(len(seen.Impact), most)]
	var losses []string
	for _, affected := range listed {
		if !slices.Contains(losses, affected.Lost()) {
			losses = append(losses, affected.Lost())
		}
	}
	for _, lost := range losses {
		fmt.Fprintln(out, "  "+oneLine(lost))
		for _, affected := range listed {
			if affected.Lost() == lost {
				fmt.Fprintln(out, "      "+oneLine(affected.String()))
			}
		}
	}
	if more := len(seen.Impact) - len(listed); more > 0 {
		fmt.Fprintf(out, "  To see %d more: %s\n", more, command)
	}
	if seen.ImpactHidden > 0 {
		fmt.Fprintf(out, "  You may not see %d of them.\n", seen.ImpactHidden)
	}
}

func printImpactOfOrder(out io.Writer, order orders.Order) {
	printImpact(out, order.Seen, fmt.Sprint("cmpd get impact ", order.Number))
}

// warnOfDestroy shows what a destroy would affect, to one who is about to be asked whether they mean it.
func (f follower) warnOfDestroy(ctx context.Context, c client, stack string) error {
	if _, attended := f.console.terminal(); !attended || f.dryRun {
		return nil
	}
	var seen impact.Seen
	if err := c.get(ctx, route("stacks", stack, "impact"), &seen); err != nil {
		return err
	}
	printImpact(f.console.Err, seen, "cmpd destroy --preview "+shellWord(stack))
	return nil
}

// printImpactOf is cmpd get impact.
func (g getter) printImpactOf(ctx context.Context, number string) error {
	var order orders.Order
	if _, err := g.filters("impact"); err != nil {
		return err
	} else if err := g.get(ctx, route("orders", number), &order); err != nil {
		return err
	}
	if order.Impact == nil {
		return fmt.Errorf("order %d has no plan, so its impact is not known", order.Number)
	}
	if order.ImpactTruncated {
		defer fmt.Fprintln(g.console.Err, "Still more are affected than cmpd lists.")
	}
	if order.ImpactHidden > 0 {
		defer fmt.Fprintf(g.console.Err, "Affected too, and not yours to see: %d.\n", order.ImpactHidden)
	}
	if g.output != "" {
		return g.output.print(g.console.Out, listOf(order.Impact))
	} else if len(order.Impact) == 0 && order.ImpactHidden > 0 {
		return nil
	}
	rows := make([][]string, len(order.Impact))
	for i, a := range order.Impact {
		for _, cell := range []string{a.Lost(), strconv.Itoa(a.Depth), a.Name, a.Stack, a.Owner, a.Group, a.How()} {
			if cell == "" {
				cell = "-"
			}
			rows[i] = append(rows[i], oneLine(cell))
		}
	}
	return g.printRows("affected resources", []string{"address", "depth", "ci", "stack", "owner", "group", "how"}, rows)
}
