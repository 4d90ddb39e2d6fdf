package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/textfile"
)

// findCI gives the id of the live CI that has an object_id or, failing that, a name. An id is itself.
func (c client) findCI(ctx context.Context, name string) (string, error) {
	if postgres.IsID(name) {
		return name, nil
	}
	operator := "="
	if strings.HasPrefix(name, "=") {
		operator = "IN"
	}
	for _, column := range []string{"object_id", "name"} {
		var found postgres.List[cmdb.CI]
		query := url.Values{"query": {column + operator + strings.ReplaceAll(name, "^", "^^")}, "limit": {"10"}}
		if err := c.get(ctx, "/cis?"+query.Encode(), &found); err != nil {
			return "", err
		}
		if len(found.Items) == 1 {
			return found.Items[0].ID, nil
		}
		var lines []string
		for _, ci := range found.Items {
			lines = append(lines, fmt.Sprintf("\n  %s  %s  %s", ci.ID, ci.Class, ci.ObjectID))
		}
		if lines != nil {
			return "", fmt.Errorf("several CIs have the %s %s; give an id:%s", column, name, strings.Join(lines, ""))
		}
	}
	return "", fmt.Errorf("no live CI has the id, object_id or name %q", name)
}

func impactCommand(console Console) *cobra.Command {
	var output format
	var depth, limit int
	cmd := &cobra.Command{
		Use:   "impact CI",
		Short: "List everything that depends on a CI, with stacks and owners",
		Long:  "List everything that depends on a CI, directly or through others. CI is an id, an object_id or a name.",
		Example: `  cmpd impact vpc-0a1b2c3d
  cmpd impact eu-west-1 --depth 1 -o csv`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			id, err := c.findCI(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			var impact struct {
				Items     []json.RawMessage `json:"items"`
				Truncated bool              `json:"truncated"`
			}
			query := url.Values{"depth": {strconv.Itoa(depth)}, "limit": {strconv.Itoa(limit)}}
			if err := c.get(cmd.Context(), route("cis", id, "impact")+"?"+query.Encode(), &impact); err != nil {
				return err
			}
			if impact.Truncated {
				defer fmt.Fprintf(console.Err, "There are more than these %d.\n", limit)
			}
			switch {
			case output != "":
				return output.print(console.Out, impact)
			case len(impact.Items) == 0:
				fmt.Fprintln(console.Out, "Nothing depends on it.")
				return nil
			}
			return printTable(console.Out, []string{"depth", "class", "name", "object_id", "stack", "owner", "group"}, impact.Items)
		}),
	}
	output.addFlag(cmd)
	cmd.Flags().IntVar(&depth, "depth", 100, "how many relations to follow")
	cmd.Flags().IntVar(&limit, "limit", 10_000, "list this many at most")
	return cmd
}

func scriptCommand(console Console) *cobra.Command {
	var request stacks.TrialRequest
	var output format
	var stateFile string
	test := &cobra.Command{
		Use:   "test NAME",
		Short: "Show what a response processor would do to the CMDB, and do none of it",
		Example: `  cmpd script test "Terraform Deploy Processor" --stack web1
  cmpd script test Ours --state terraform.tfstate --account dev --location eu-west-1`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if stateFile != "" {
				data, err := readFile(console, stateFile)
				if err != nil {
					return err
				}
				request.State = string(textfile.Clean(data))
			}
			var trial stacks.Trial
			err := c.call(cmd.Context(), http.MethodPost, route("scripts", args[0], "test"), request, &trial)
			switch {
			case err != nil:
			case output != "":
				err = output.print(console.Out, trial)
			default:
				printTrial(console.Out, trial)
			}
			if err == nil && trial.Error != "" {
				err = errors.New(trial.Error)
			}
			return err
		}),
	}
	test.Flags().StringVar(&request.Stack, "stack", "", "the stack whose state, place and CIs it works on")
	test.Flags().StringVar(&stateFile, "state", "", "a state file, or - for standard input")
	test.Flags().StringVar(&request.Account, "account", "", "without --stack, the account that the state is in")
	test.Flags().StringVar(&request.Location, "location", "", "without --stack, its location")
	test.Flags().BoolVar(&request.Destroy, "destroy", false, "give it the response of a destroy, instead of an apply's")
	output.addFlag(test)
	cmd := &cobra.Command{Use: "script", Short: "Try a script", Example: test.Example}
	cmd.AddCommand(test)
	return cmd
}

func printTrial(out io.Writer, trial stacks.Trial) {
	lines := trial.Log
	for _, change := range trial.Changes {
		lines = append(lines, fmt.Sprintf("%s %s would be %s", change.CI.Class, change.CI.Name, change.Action))
		for _, name := range defs.Keys(change.Differences) {
			from, _ := jsonval.Marshal(change.Differences[name].From)
			to, _ := jsonval.Marshal(change.Differences[name].To)
			switch {
			case change.Action != cmdb.Created:
				lines = append(lines, fmt.Sprintf("  %s: %s -> %s", name, from, to))
			case name != "stack_id" && name != "sys_class_name" && name != "name":
				lines = append(lines, fmt.Sprintf("  %s: %s", name, to))
			}
		}
	}
	for _, relation := range trial.Relations {
		reads, _, _ := strings.Cut(relation.Type, "::")
		lines = append(lines, fmt.Sprintf("new relation: %s %s %s", relation.Parent, strings.ToLower(reads), relation.Child))
	}
	if trial.Error == "" {
		lines = append(lines, fmt.Sprintf("%d CIs would change. Nothing was changed.", len(trial.Changes)))
	}
	for _, line := range lines {
		fmt.Fprintln(out, printable(line))
	}
}
