package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"cmpd/internal/notify"
	"cmpd/internal/platform/postgres"
)

func notifierCommand(console Console) *cobra.Command {
	cmd := &cobra.Command{
		Use: "notifier", Short: "Test a notifier, or list what was sent",
		Example: "  cmpd notifier test team-chat\n  cmpd notifier deliveries --status pending",
	}
	return group(cmd, notifierTestCommand(console), deliveriesCommand(console))
}

func notifierTestCommand(console Console) *cobra.Command {
	return &cobra.Command{
		Use: "test NAME", Short: "Send a test message, and say how that went",
		Example: "  cmpd notifier test team-chat", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var tried postgres.List[notify.Delivery]
			err := c.call(cmd.Context(), http.MethodPost, route("notifiers", args[0], "test"), nil, &tried)
			if err != nil {
				return err
			}
			var failures []error
			for _, d := range tried.Items {
				if receiver := cmp.Or(d.Recipient, d.Notifier); d.Status == notify.Sent {
					fmt.Fprintln(console.Out, "Sent to", printable(receiver))
				} else {
					failures = append(failures, fmt.Errorf("sending to %s: %s", receiver, d.LastError))
				}
			}
			return errors.Join(failures...)
		}),
	}
}

func deliveriesCommand(console Console) *cobra.Command {
	g := getter{console: console}
	var status string
	cmd := &cobra.Command{
		Use: "deliveries [NAME]", Short: "List notifications, newest first, each with its last error",
		Example: "  cmpd notifier deliveries team-chat --status pending", Args: arguments(0, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			items, err := c.list(cmd.Context(), "/deliveries", url.Values{"notifier": args, "status": {status}},
				max(g.limit, 0))
			if err != nil {
				return err
			}
			columns := []string{
				"created_at", "notifier", "recipient", "event.type", "event.stack", "status", "attempts", "last_error",
			}
			return g.printItems(items, listing{plural: "deliveries", columns: columns})
		}),
	}
	g.output.addFlag(cmd)
	cmd.Flags().IntVar(&g.limit, "limit", 100, "list this many at most; 0 for all")
	cmd.Flags().StringVar(&status, "status", "", "only those that are pending, sent or failed")
	return cmd
}
