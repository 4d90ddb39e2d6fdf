package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/templates"
)

func promoteCommand(console Console) *cobra.Command {
	request := orders.OperateRequest{Operation: blocks.UpdateStack}
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "promote FROM TO",
		Short: "Update a stack to exactly the versions that another one runs",
		Long: "Update the stack TO with the template, modules and provider versions that the stack FROM runs. " +
			"It keeps its own values.",
		Example: "  cmpd promote staging prod --preview\n  cmpd promote staging prod",
		Args:    arguments(2, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			request.PromoteFrom = args[0]
			return f.place(cmd.Context(), c, route("stacks", args[1], "orders"), request)
		}),
	}
	cmd.Flags().BoolVar(&request.Preview, "preview", false, "only show what would change")
	addCommentFlag(cmd, &request.Reason)
	f.addFlags(cmd)
	return cmd
}

func (g getter) printVersions(ctx context.Context, path string) error {
	versions, err := listView[templates.Version](ctx, g, path, "versions")
	if err != nil {
		return err
	}
	var rows [][]string
	for _, v := range versions {
		at := v.FoundAt
		if v.CommittedAt != nil {
			at = *v.CommittedAt
		}
		rows = append(rows, []string{
			cell(forDisplay("", v.Version)), cell(strings.Join(v.Tags, ", ")), cell(fmt.Sprintf("%.8s", v.Commit)),
			at.Local().Format(time.DateOnly), cell(v.Subject),
		})
	}
	return g.printRows("versions", []string{"version", "tags", "commit", "date", "subject"}, rows)
}

// diffVersions shows what differs between one version of an item's template and another, or the item's own.
func (c client) diffVersions(
	ctx context.Context, console Console, output format, item string, versions []string,
) error {
	query := url.Values{"from": {versions[0]}, "to": {append(versions, "")[1]}}
	var diff catalog.VersionDiff
	if err := c.get(ctx, route("catalog-items", item, "template-diff")+"?"+query.Encode(), &diff); err != nil {
		return err
	} else if output != "" {
		return output.print(console.Out, diff)
	}
	fmt.Fprintln(console.Out, printable(fmt.Sprintf("From %s to %s", diff.From, diff.To)))
	printAttributes(console.Out, "Variables:", "  ", diff.Variables)
	for _, file := range diff.Files {
		fmt.Fprint(console.Out, printable(fmt.Sprintf("\n%s (%s)\n%s", file.Path, file.Action, file.Patch)))
	}
	if len(diff.Files) == 0 {
		fmt.Fprintln(console.Out, "No file differs.")
	}
	return nil
}
