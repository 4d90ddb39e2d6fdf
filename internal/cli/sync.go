package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/cmdbsync"
	"cmpd/internal/format/jsonval"
)

func syncCommand(console Console) *cobra.Command {
	cmd := &cobra.Command{
		Use: "sync", Short: "See how the CMDB's sync to ServiceNow stands, or send CIs again",
		Example: "  cmpd sync status\n  cmpd sync refusals corporate\n  cmpd sync resend corporate",
	}
	return group(cmd, syncStatusCommand(console), refusalsCommand(console), resendCommand(console))
}

func syncStatusCommand(console Console) *cobra.Command {
	g := getter{console: console}
	var wait bool
	cmd := &cobra.Command{
		Use: "status [NAME]", Short: "Say how far each sync has got",
		Example: "  cmpd sync status corporate --wait", Args: arguments(0, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, names []string) (err error) {
			if len(names) == 0 {
				if names, err = c.syncNames(cmd.Context()); err != nil {
					return err
				}
			}
			var items []json.RawMessage
			var behind error
			for _, name := range names {
				status, err := c.syncStatus(cmd.Context(), name, wait)
				if err != nil {
					return err
				}
				if wait && status.State != cmdbsync.Current {
					behind = fmt.Errorf("the sync %s is %s", name, status.State)
				}
				items = append(items, json.RawMessage(jsonval.Text(status)))
			}
			columns := []string{"name", "state", "sent", "waiting", "refused", "last_sent_at", "error"}
			if err := g.printItems(items, listing{plural: "syncs", columns: columns}); err != nil {
				return err
			}
			return behind
		}),
	}
	g.output.addFlag(cmd)
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until all is sent; exit 1 if the sync fails or is paused")
	return cmd
}

func (c client) syncNames(ctx context.Context) ([]string, error) {
	items, err := c.list(ctx, "/cmdb-syncs", url.Values{}, 0)
	names := make([]string, len(items))
	for i, item := range items {
		var def cmdbsync.Sync
		if err := json.Unmarshal(item, &def); err != nil {
			return nil, err
		}
		names[i] = def.Name
	}
	return names, err
}

func (c client) syncStatus(ctx context.Context, name string, wait bool) (cmdbsync.Status, error) {
	for {
		var status cmdbsync.Status
		err := c.get(ctx, route("cmdb-syncs", name, "status"), &status)
		if err != nil || !wait || status.State != cmdbsync.Sending && status.State != cmdbsync.Throttled {
			return status, err
		}
		select {
		case <-ctx.Done():
			return status, ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

func refusalsCommand(console Console) *cobra.Command {
	g := getter{console: console}
	cmd := &cobra.Command{
		Use: "refusals NAME", Short: "List the CIs and relations that the instance has refused",
		Example: "  cmpd sync refusals corporate", Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			items, err := c.list(cmd.Context(), route("cmdb-syncs", args[0], "refusals"), url.Values{},
				max(g.limit, 0))
			if err != nil {
				return err
			}
			columns := []string{"ci", "name", "class", "relation", "child_name", "message"}
			return g.printItems(items, listing{plural: "refusals", columns: columns})
		}),
	}
	g.output.addFlag(cmd)
	cmd.Flags().IntVar(&g.limit, "limit", 100, "list this many at most; 0 for all")
	return cmd
}

func resendCommand(console Console) *cobra.Command {
	var what cmdbsync.Resend
	cmd := &cobra.Command{
		Use: "resend NAME [CI...]", Short: "Send again what was refused, or the CIs that you name",
		Example: "  cmpd sync resend corporate\n  cmpd sync resend corporate web1\n  cmpd sync resend corporate --all",
		Args:    arguments(1, 1001),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			for _, name := range args[1:] {
				id, err := c.findCI(cmd.Context(), name)
				if err != nil {
					return err
				}
				what.CIs = append(what.CIs, id)
			}
			var status cmdbsync.Status
			err := c.call(cmd.Context(), http.MethodPost, route("cmdb-syncs", args[0], "resend"), what, &status)
			if err == nil {
				fmt.Fprintf(console.Out, "%s will send %s again.\n", status.Name, what.Describe())
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&what.All, "all", false, "send everything, as after the instance was cloned or restored")
	return cmd
}
