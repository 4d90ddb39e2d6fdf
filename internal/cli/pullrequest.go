package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/pullrequests"
)

const pullRequestNames = "REQUEST is its number, REPOSITORY#NUMBER, or its id."

func pullRequestCommand(console Console) *cobra.Command {
	return group(&cobra.Command{
		Use: "pull-request show|refresh", Short: "See what was planned for a pull request, or plan it again",
		Example: `  cmpd get pull-requests --state open
  cmpd pull-request show 7`,
	}, showPullRequestCommand(console), refreshPullRequestCommand(console))
}

func showPullRequestCommand(console Console) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use: "show REQUEST", Short: "Show a pull request's plans, its updates, and what has failed",
		Long:    "Show a pull request's plans, its updates, and what has failed. " + pullRequestNames,
		Example: "  cmpd pull-request show acme/infra#7", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			r, err := c.findPullRequest(cmd.Context(), args[0])
			if err != nil {
				return err
			} else if output != "" {
				return output.print(console.Out, r)
			}
			return printPullRequest(console.Out, r)
		}),
	}
	output.addFlag(cmd)
	return cmd
}

func refreshPullRequestCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use: "refresh REQUEST", Short: "Plan a pull request again, and report to its forge at once",
		Long: "Ask the forge about a pull request, and write its comment and its status again. " +
			"One that is open is planned anew. " + pullRequestNames,
		Example: "  cmpd pull-request refresh 7", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			r, err := c.findPullRequest(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			refresh := route("pull-requests", r.ID, "refresh")
			if err := c.call(cmd.Context(), http.MethodPost, refresh, nil, &r); err != nil {
				return err
			}
			fmt.Fprintln(console.Out, printable("The pull request "+r.Name()+" will be refreshed."))
			return nil
		}),
	}
}

func (c client) findPullRequest(ctx context.Context, name string) (r pullrequests.Request, err error) {
	repository, number, hasRepository := strings.Cut(name, "#")
	if !hasRepository {
		repository, number = "", name
	}
	if n, err := strconv.ParseUint(number, 10, 31); err == nil && n > 0 {
		found, err := listAs[pullrequests.Request](ctx, c, "/pull-requests", url.Values{"number": {number}}, 0)
		if err != nil {
			return r, err
		}
		found = slices.DeleteFunc(found, func(r pullrequests.Request) bool {
			return repository != "" && !strings.EqualFold(r.Repository, repository)
		})
		if len(found) > 1 {
			return r, fmt.Errorf("several pull requests are %s: name one by its id, from cmpd get pull-requests", name)
		} else if len(found) == 0 {
			return r, fmt.Errorf("there is no pull request %q", name)
		}
		name = found[0].ID
	}
	err = c.get(ctx, route("pull-requests", name), &r)
	return r, err
}

func printPullRequest(out io.Writer, r pullrequests.Request) error {
	fmt.Fprintln(out, printable(fmt.Sprintf("%s (%s): %s", r.Name(), r.State, r.Title)))
	for _, said := range [][2]string{{"", r.Summary}, {"Cause: ", r.Error}, {"Delivery error: ", r.DeliveryError}} {
		if said[1] != "" {
			fmt.Fprintln(out, printable(said[0]+said[1]))
		}
	}
	if r.OtherStacks > 0 {
		fmt.Fprintf(out, "Stacks that it changes too, and that the webhook's user may not operate: %d\n", r.OtherStacks)
	}
	if err := printMembers(out, "Plans of "+r.Commit, r.Plans); err != nil {
		return err
	}
	return printMembers(out, "Updates to "+r.MergeCommit, r.Updates)
}

func printMembers(out io.Writer, heading string, members []pullrequests.Member) error {
	if len(members) == 0 {
		return nil
	}
	rows := make([]json.RawMessage, len(members))
	for i, member := range members {
		rows[i] = json.RawMessage(jsonval.Text(member))
	}
	fmt.Fprintln(out, "\n"+printable(heading)+":")
	return printTable(out, []string{"stack", "status", "order_number", "changes", "note", "error"}, rows)
}
