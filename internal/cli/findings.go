package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/policy"
)

// printJudged prints an order's changes, each with its findings.
func printJudged(out io.Writer, heading string, order orders.Order) {
	if len(order.Changes) > 0 {
		fmt.Fprintln(out, "\n"+heading)
	}
	for _, change := range order.Changes {
		printChanges(out, "", []driver.Change{change})
		for _, finding := range order.FindingsAt(change.Address) {
			printFinding(out, "      ", finding, finding.Message)
		}
	}
}

// printFindings prints those of an order that are about none of the changes which have been printed.
func printFindings(out io.Writer, order orders.Order, printed []driver.Change) {
	rest := order.FindingsBesides(printed)
	if len(rest) > 0 || order.LeftOut > 0 {
		fmt.Fprintln(out, "\nFindings:")
	}
	for _, finding := range rest {
		printFinding(out, "  ", finding, finding.Text())
	}
	if order.LeftOut > 0 {
		fmt.Fprintf(out, "  %d more were not kept.\n", order.LeftOut)
	}
}

// printFinding indents further lines, so that none can pass for a part of the plan.
func printFinding(out io.Writer, indent string, finding policy.Finding, text string) {
	line := strings.TrimSuffix("! "+finding.Label()+": "+text, ": ")
	fmt.Fprintln(out, printable(indent+strings.ReplaceAll(line, "\n", "\n"+indent+"  | ")))
}

// printFindingsOf is cmpd get findings.
func (g getter) printFindingsOf(ctx context.Context, number string) error {
	var order orders.Order
	if _, err := g.filters("findings"); err != nil {
		return err
	} else if err := g.get(ctx, route("orders", number), &order); err != nil {
		return err
	}
	if order.LeftOut > 0 {
		defer fmt.Fprintf(g.console.Err, "%d more were not kept.\n", order.LeftOut)
	}
	if g.output != "" {
		return g.output.print(g.console.Out, listOf(append([]policy.Finding{}, order.Findings...)))
	}
	rows := make([][]string, len(order.Findings))
	for i, finding := range order.Findings {
		address := "-"
		if finding.Address != "" {
			address = oneLine(finding.Address)
		}
		rows[i] = []string{address, string(finding.Action), finding.Source, oneLine(finding.Message)}
	}
	return g.printRows("findings", []string{"address", "action", "source", "message"}, rows)
}

// oneLine is a cell that is not cut short.
func oneLine(text string) string { return printable(strings.Join(strings.Fields(text), " ")) }
