package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/cmdb"
	"cmpd/internal/platform/postgres"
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
		Short: "List everything that depends on a resource, with its stack and owner",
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
				return output.print(console.Out, impact, "stack_id")
			case len(impact.Items) == 0:
				fmt.Fprintln(console.Out, "Nothing depends on it.")
				return nil
			}
			return printTable(console.Out, []string{
				"depth", "class", "name", "object_id", "stack", "owner", "group",
			}, impact.Items)
		}),
	}
	output.addFlag(cmd)
	cmd.Flags().IntVar(&depth, "depth", 100, "how many relations to follow")
	cmd.Flags().IntVar(&limit, "limit", 10_000, "list this many at most")
	return cmd
}
