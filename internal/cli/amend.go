package cli

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"

	"github.com/spf13/cobra"

	"cmpd/internal/stacks"
)

// amendFlags are what cmpd amend is told.
type amendFlags struct {
	owner, group    string
	protected       bool
	labels, unlabel []string
}

func amendCommand(console Console) *cobra.Command {
	var flags amendFlags
	var whole target
	cmd := &cobra.Command{
		Use: "amend STACK", Short: "Change a stack's owner, group, labels or protection from deletion",
		Example: `  cmpd amend web1 --owner dana --group web
  cmpd amend web1 --label env=prod --unlabel canary
  cmpd amend web1 --protected
  cmpd amend web1 --protected=false
  cmpd amend --environment staging --owner dana`,
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			path := whole.route(args)
			changed, err := flags.amendment(cmd, c, path)
			if err != nil {
				return err
			}
			var amended json.RawMessage
			if err := c.call(cmd.Context(), http.MethodPatch, path, changed, &amended); err != nil {
				return err
			}
			columns := []string{"name", "owner", "group"}
			if whole.environment == "" {
				columns = append(columns, "protected")
			}
			if changed.Labels != nil {
				columns = append(columns, "labels")
			}
			return printTable(console.Out, columns, []json.RawMessage{amended})
		}),
	}
	whole.addFlag(cmd)
	cmd.Flags().StringVar(&flags.owner, "owner", "", "the new owner")
	cmd.Flags().StringVar(&flags.group, "group", "", "the new group; empty for none")
	cmd.Flags().BoolVar(&flags.protected, "protected", false, "refuse to destroy or abandon it")
	cmd.Flags().StringArrayVar(&flags.labels, "label", nil, "add or change a label, as KEY=VALUE; repeatable")
	cmd.Flags().StringArrayVar(&flags.unlabel, "unlabel", nil, "remove the label with this key; repeatable")
	return cmd
}

func (f amendFlags) amendment(cmd *cobra.Command, c client, path string) (changed stacks.Amendment, err error) {
	if cmd.Flags().Changed("owner") {
		changed.Owner = &f.owner
	}
	if cmd.Flags().Changed("group") {
		changed.Group = &f.group
	}
	if cmd.Flags().Changed("protected") {
		changed.Protected = &f.protected
	}
	if len(f.labels)+len(f.unlabel) > 0 {
		changed.Labels, err = f.newLabels(cmd.Context(), c, path)
	} else if changed.Owner == nil && changed.Group == nil && changed.Protected == nil {
		err = errors.New("give --owner, --group, --label, --unlabel or --protected")
	}
	return changed, err
}

func (f amendFlags) newLabels(ctx context.Context, c client, path string) (stacks.Labels, error) {
	added, err := stacks.ParseLabels("--label", f.labels)
	if err != nil {
		return nil, err
	}
	now := struct{ Labels stacks.Labels }{stacks.Labels{}}
	if err := c.get(ctx, path, &now); err != nil {
		return nil, err
	}
	for _, key := range f.unlabel {
		delete(now.Labels, key)
	}
	maps.Copy(now.Labels, added)
	return now.Labels, nil
}
