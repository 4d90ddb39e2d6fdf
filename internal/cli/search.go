package cli

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func searchCommand(console Console) *cobra.Command {
	g := getter{console: console}
	cmd := &cobra.Command{
		Use:   "search TEXT",
		Short: "Find stacks, CIs and orders by a name, an id or an address",
		Long: `Find what you may see, by a part of its name, in any letter case. A CI is also found by its
IP address, its DNS name, its Terraform address, or a part of its id. An order is found by its number,
or by its stack's name.`,
		Example: `  cmpd search web
  cmpd search 10.0.3.17
  cmpd search aws_instance.app -o json`,
		Args: arguments(1, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var results struct {
				Items     []json.RawMessage `json:"items"`
				Truncated []string          `json:"truncated"`
			}
			query := url.Values{"q": {strings.Join(args, " ")}, "limit": {strconv.Itoa(g.limit)}}
			if err := c.get(cmd.Context(), "/search?"+query.Encode(), &results); err != nil {
				return err
			}
			if len(results.Truncated) > 0 {
				defer fmt.Fprintf(console.Err, "There are more than %d of the kind %s: give more text, or --limit.\n",
					g.limit, cell(strings.Join(results.Truncated, ", ")))
			}
			if g.output != "" {
				return g.output.print(console.Out, results)
			}
			columns := []string{"kind", "name", "type", "status", "stack", "field", "value", "notes"}
			return g.printItems(results.Items, listing{plural: "stacks, CIs or orders", columns: columns})
		}),
	}
	g.output.addFlag(cmd)
	cmd.Flags().IntVar(&g.limit, "limit", 20, "list this many of each kind at most, up to 200")
	return cmd
}
