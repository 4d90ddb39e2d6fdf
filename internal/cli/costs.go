package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/costs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
)

const noPriceList = "There is no price list, so nothing has a cost yet: see cmpd prices import --help."

// costViewer prints costs.
type costViewer struct {
	console Console
	output  format
	groupBy string
	days    int
}

func costsCommand(console Console) *cobra.Command {
	v := costViewer{console: console}
	cmd := &cobra.Command{
		Use: "costs [STACK]", Short: "Show what your share of the estate, or one stack, costs by the month",
		Long: `Show what your share of the estate costs by the month, or with STACK what each of its resources does.
These are estimates from the price lists, and no bill. What has no price is counted apart, and never as 0.`,
		Example: `  cmpd costs
  cmpd costs --group-by label:team
  cmpd costs --group-by account --days 90 -o csv
  cmpd costs web1`,
		Args: arguments(0, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			hasDays := cmd.Flags().Changed("days")
			switch {
			case len(args) == 1 && (hasDays || cmd.Flags().Changed("group-by")):
				return errors.New("--group-by and --days are for the whole estate, and take no stack")
			case len(args) == 1:
				return v.printStack(cmd.Context(), c, args[0])
			case hasDays:
				return v.printHistory(cmd.Context(), c)
			}
			return v.printToday(cmd.Context(), c)
		}),
	}
	cmd.Flags().StringVar(&v.groupBy, "group-by", "group", "group, owner, item, account or label:KEY")
	cmd.Flags().IntVar(&v.days, "days", 0, "show the monthly cost at the end of each of so many days, up to today")
	v.output.addFlag(cmd)
	return cmd
}

func (v costViewer) printToday(ctx context.Context, c client) error {
	var report costs.Report
	if err := c.get(ctx, "/costs?"+url.Values{"group_by": {v.groupBy}}.Encode(), &report); err != nil {
		return err
	}
	if report.Updating {
		defer fmt.Fprintln(v.console.Err, "Some of these are being priced again: ask again shortly.")
	}
	if v.output != "" {
		return v.output.print(v.console.Out, report)
	} else if report.Total.Currency == "" {
		fmt.Fprintln(v.console.Err, noPriceList)
		return nil
	}
	var rows [][]string
	for _, item := range report.Items {
		rows = append(rows, costCells(cell(item.Key), item))
	}
	return printRows(v.console.Out, v.columns(), append(rows, costCells("(total)", report.Total)))
}

func (v costViewer) columns() []string {
	return []string{cell(v.groupBy), "monthly", "unowned", "unpriced", "stopped", "if_started"}
}

func costCells(key string, row costs.Row) []string {
	return []string{
		key, row.Monthly.In(row.Currency), row.Unowned.Rounded(),
		strconv.Itoa(row.Unpriced), strconv.Itoa(row.Stopped), row.IfStarted.Signed(),
	}
}

func (v costViewer) printHistory(ctx context.Context, c client) error {
	var points postgres.List[costs.Point]
	query := url.Values{"group_by": {v.groupBy}, "days": {strconv.Itoa(v.days)}}
	if err := c.get(ctx, "/costs/history?"+query.Encode(), &points); err != nil {
		return err
	} else if v.output != "" {
		return v.output.print(v.console.Out, points)
	}
	var rows [][]string
	for _, point := range points.Items {
		rows = append(rows, append([]string{point.Day}, costCells(cell(point.Key), point.Row)...))
	}
	return v.getter().printRows("costs", append([]string{"day"}, v.columns()...), rows)
}

func (v costViewer) getter() getter { return getter{console: v.console, output: v.output} }

func (v costViewer) printStack(ctx context.Context, c client, stack string) error {
	var lines postgres.List[costs.Line]
	if err := c.get(ctx, route("stacks", stack, "cost"), &lines); err != nil {
		return err
	} else if v.output != "" {
		return v.output.print(v.console.Out, lines)
	}
	var rows [][]string
	for _, line := range lines.Items {
		monthly := "no price"
		if line.Monthly != nil {
			monthly = line.Monthly.In(line.Currency)
		}
		if line.Without != "" {
			monthly += ", without " + cell(line.Without)
		}
		if line.Stopped {
			monthly += " (stopped)"
		}
		rows = append(rows, []string{cell(line.Address), line.Class, monthly, cell(strings.Join(line.Prices, " + "))})
	}
	return v.getter().printRows("priced resources", []string{"address", "class", "monthly", "prices"}, rows)
}

// mostCostLines keeps a large stack's unpriced resources from burying its plan.
const mostCostLines = 30

// printCost prints nothing for an order without a cost.
func printCost(out io.Writer, cost *driver.Cost) {
	if cost == nil {
		return
	}
	fmt.Fprintln(out, printable("\nCost: "+cost.String()))
	lines := cost.Lines()
	for _, line := range lines[:min(len(lines), mostCostLines)] {
		fmt.Fprintf(out, "  %s: %s\n", oneLine(line.Address), oneLine(line.Text))
	}
	if len(lines) > mostCostLines {
		fmt.Fprintf(out, "  and %d more, which -o json lists\n", len(lines)-mostCostLines)
	}
}
