package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"cmpd/internal/orders"
)

func dismissCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use:   "dismiss ORDER",
		Short: "Take a failed order off the list of what needs attention",
		Long: `Say that a failed order or drift check needs no more attention. Its stack stays as it is,
and the order can still be retried.`,
		Example: "  cmpd dismiss 12", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var order orders.Order
			err := c.call(cmd.Context(), http.MethodPost, route("orders", args[0], "dismiss"), nil, &order)
			if err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "Order %d, for %s, is dismissed.\n", order.Number, cell(order.Stack))
			return nil
		}),
	}
}
