package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/stacks"
)

// amendFlags are what cmpd amend is told.
type amendFlags struct {
	owner, group    string
	protected       bool
	labels, unlabel []string
	share, unshare  []string
	former          backendFlags
}

func amendCommand(console Console) *cobra.Command {
	var flags amendFlags
	var whole target
	cmd := &cobra.Command{
		Use: "amend STACK", Short: "Change a stack's owner, group, labels, sharing, former backend or protection",
		Example: `  cmpd amend web1 --owner dana --group web
  cmpd amend web1 --label env=prod --unlabel canary
  cmpd amend network --share-outputs-with web
  cmpd amend network --former-backend s3 --backend-config bucket=states --backend-config key=network.tfstate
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
			if changed.ShareOutputsWith != nil {
				columns = append(columns, "share_outputs_with")
			}
			if changed.FormerBackend != nil {
				columns = []string{"name", "former_backend"}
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
	cmd.Flags().StringArrayVar(&flags.share, "share-outputs-with", nil,
		"let this group take the outputs that are not sensitive; repeatable")
	cmd.Flags().StringArrayVar(&flags.unshare, "unshare", nil, "stop sharing the outputs with this group; repeatable")
	flags.former.add(cmd)
	for _, name := range []string{"share-outputs-with", "unshare", "former-backend"} {
		cmd.MarkFlagsMutuallyExclusive("environment", name)
	}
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
	if changed.FormerBackend, err = f.former.backend(cmd.ErrOrStderr()); err != nil {
		return changed, err
	}
	if len(f.share)+len(f.unshare) > 0 {
		if changed.ShareOutputsWith, err = f.newSharing(cmd.Context(), c, path); err != nil {
			return changed, err
		}
	}
	if len(f.labels)+len(f.unlabel) > 0 {
		changed.Labels, err = f.newLabels(cmd.Context(), c, path)
	} else if jsonval.Text(changed) == "{}" {
		err = errors.New("give --owner, --group, --label, --unlabel or --protected, " +
			"or --share-outputs-with, --unshare or --former-backend")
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

func (f amendFlags) newSharing(ctx context.Context, c client, path string) ([]string, error) {
	var now stacks.Stack
	if err := c.get(ctx, path, &now); err != nil {
		return nil, err
	}
	for _, group := range f.unshare {
		if !slices.Contains(now.ShareOutputsWith, group) {
			return nil, fmt.Errorf("the stack %s does not share its outputs with %q", now.Name, group)
		}
	}
	groups := slices.DeleteFunc(now.ShareOutputsWith,
		func(group string) bool { return slices.Contains(f.unshare, group) })
	return append(groups, f.share...), nil
}
