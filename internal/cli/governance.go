package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/api"
	"cmpd/internal/leases"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

func extendCommand(console Console) *cobra.Command {
	var request leases.Extension
	var whole target
	cmd := &cobra.Command{
		Use: "extend STACK", Short: "Keep a stack for longer before it expires",
		Example: `  cmpd extend web1 --by 3d
  cmpd extend web1 --until 2030-01-31
  cmpd extend --environment staging --by 3d`,
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var stack stacks.Stack
			err := c.call(cmd.Context(), http.MethodPost, whole.route(args, "extend"), request, &stack)
			if err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "The lease of %s ends at %s.\n",
				stack.Name, stack.LeaseExpiresAt.Local().Format(time.DateTime))
			return nil
		}),
	}
	whole.addFlag(cmd)
	cmd.Flags().StringVar((*string)(&request.By), "by", "",
		"how much longer, such as 12h or 3d; by default, the item's lease")
	cmd.Flags().StringVar(&request.Until, "until", "", "a date, or a time such as 2030-01-31T18:00:00Z")
	return cmd
}

func handOverCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use: "hand-over USER TO_USER", Short: "Give all of a user's stacks to another",
		Example: "  cmpd hand-over dana kim", Args: arguments(2, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var names postgres.List[string]
			err := c.call(cmd.Context(), http.MethodPost, route("users", args[0], "hand-over"),
				api.HandOver{To: args[1]}, &names)
			if err != nil {
				return err
			}
			fmt.Fprintln(console.Out,
				printable(strings.TrimSuffix(fmt.Sprintf("%s now owns %d more: %s",
					args[1], len(names.Items), strings.Join(names.Items, ", ")), ": ")))
			return nil
		}),
	}
}

func policyCommand(console Console) *cobra.Command {
	var output format
	var last int
	test := &cobra.Command{
		Use: "test NAME", Short: "Show what a policy would have said of past orders", Args: arguments(1, 1),
		Long: "Show what a policy would have said of past orders. " +
			"Apply it with disabled: true first, and it judges no new one.",
		Example: "  cmpd policy test no-public-bucket --last 500",
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var verdicts postgres.List[json.RawMessage]
			err := c.get(cmd.Context(), route("policies", args[0], "verdicts")+"?"+
				url.Values{"limit": {strconv.Itoa(last)}}.Encode(), &verdicts)
			if err != nil {
				return err
			}
			columns := []string{"number", "stack", "operation", "requester", "action", "message", "values"}
			if slices.ContainsFunc(verdicts.Items, hasNote) {
				columns = append(columns, "note")
			}
			return getter{console: console, output: output}.printItems(verdicts.Items, listing{
				plural: "orders that it covers", columns: columns,
			})
		}),
	}
	test.Flags().IntVar(&last, "last", 100, "how many of the newest orders to try, up to 1,000")
	output.addFlag(test)
	cmd := &cobra.Command{Use: "policy", Short: "Try a policy on past orders", Example: test.Example}
	return group(cmd, test)
}

func hasNote(verdict json.RawMessage) bool {
	var past struct{ Note string }
	return json.Unmarshal(verdict, &past) == nil && past.Note != ""
}

func usageCommand(console Console) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use: "usage", Short: "Show how much of each quota is taken", Example: "  cmpd usage", Args: arguments(0, 0),
		RunE: withClient(console, func(cmd *cobra.Command, c client, _ []string) error {
			var usage postgres.List[json.RawMessage]
			if err := c.get(cmd.Context(), "/usage", &usage); err != nil {
				return err
			}
			return getter{console: console, output: output}.printItems(usage.Items, listing{
				plural: "quotas", columns: []string{"quota", "group", "user", "measure", "used", "max"},
				added: []string{"currency"},
			})
		}),
	}
	output.addFlag(cmd)
	return cmd
}
