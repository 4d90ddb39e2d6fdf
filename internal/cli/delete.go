package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
)

func deleteCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use:   "delete KIND NAME",
		Short: "Delete an account, item, policy or other definition",
		Long: `Delete a definition that nothing uses. If cmpd comes with one of that name, that one takes effect
again.`,
		Example: `  cmpd delete item web-server
  cmpd delete block "AWS Datacenter"`,
		Args: arguments(2, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			l, err := c.findListing(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if l.kind == "" {
				return fmt.Errorf("%s can't be deleted; a stack is ended by cmpd destroy", l.plural)
			}
			if err := c.call(cmd.Context(), http.MethodDelete, route(l.plural, args[1]), nil, nil); err != nil {
				return err
			}
			fmt.Fprintln(console.Out, l.kind, printable(args[1]), "deleted")
			if c.get(cmd.Context(), route(l.plural, args[1]), nil) == nil {
				fmt.Fprintln(console.Out, "The one that cmpd ships with has taken its place.")
			}
			return nil
		}),
	}
}
