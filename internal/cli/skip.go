package cli

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/schedules"
)

func skipCommand(console Console) *cobra.Command {
	var skip schedules.Skip
	cmd := &cobra.Command{
		Use: "skip STACK [OPERATION]", Short: "Leave out a stack's next scheduled stop",
		Long:    "Leave out the next time that a schedule orders Stop, or another operation, on a stack.",
		Example: "  cmpd skip web1\n  cmpd skip web1 --undo\n  cmpd get times web1",
		Args:    arguments(1, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var times schedules.Times
			skip.Operation = append(args, "")[1]
			if err := c.call(cmd.Context(), http.MethodPost, route("stacks", args[0], "skip"), skip,
				&times); err != nil {
				return err
			}
			return printRuns(console.Out, times.Next)
		}),
	}
	cmd.Flags().BoolVar(&skip.Undo, "undo", false, "take that back")
	return cmd
}

func (g getter) printTimes(ctx context.Context, path string) error {
	var times schedules.Times
	if _, err := g.filters("times"); err != nil {
		return err
	} else if err := g.get(ctx, path, &times); err != nil {
		return err
	} else if len(times.Next)+len(times.Last) == 0 {
		return g.printItems(nil, listing{plural: "scheduled actions"})
	}
	slices.Reverse(times.Last)
	return printRuns(g.console.Out, append(times.Last, times.Next...))
}

func printRuns(out io.Writer, runs []schedules.Run) error {
	rows := make([][]string, len(runs))
	for i, run := range runs {
		rows[i] = []string{
			run.At.Local().Format(time.DateTime), cell(run.Operation), cell(run.Schedule), string(run.Status),
			cell(run.Note),
		}
	}
	return printRows(out, []string{"at", "operation", "schedule", "status", "note"}, rows)
}
