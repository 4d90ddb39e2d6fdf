package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"cmpd/internal/blocks"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

func updateCommand(console Console) *cobra.Command {
	request := orders.OperateRequest{Operation: blocks.UpdateStack}
	var values valueFlags
	var all, cascade bool
	var environment string
	r := bulkUpdate{follower: follower{console: console}}
	cmd := &cobra.Command{
		Use:   "update STACK",
		Short: "Change a stack's variables, template version or item",
		Long: `Apply a stack's template again. Variables that are left out keep their values, and the stack keeps
its template version unless it is given another.

With --item and a stack, it moves the stack to that item. That takes --preview, and then --from-preview.

With --item and --all, it moves each stack that is behind to the item's version, a few at a time,
and starts no more after a failure. That is a rollout, and it joins one that is under way.

With --environment, it takes the blueprint as it is today, and orders the parts that are affected.`,
		Example: `  cmpd update web1 --set size=large --preview
  cmpd update web1 --from-preview 12
  cmpd update web1 --unset tags --template-version latest
  cmpd update web1 --revision 3
  cmpd update web1 --item web-server --preview
  cmpd update web1 --set size=large --based-on 12
  cmpd update network --set cidr=10.1.0.0/16 --cascade
  cmpd update --environment staging --set size=large
  cmpd update --item web-server --all`,
		Args: arguments(0, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) (err error) {
			var stack stacks.Stack
			switch {
			case environment != "" && len(args) == 0:
				return r.changeEnvironment(cmd, c, environment, values, request)
			case environment != "":
				return errors.New("name a stack or an environment, not both")
			case cascade && (all || r.detach || r.dryRun || request.Preview):
				return errors.New("--cascade takes no --all, --detach, --dry-run or --preview")
			case all && r.item == "" || all == (len(args) == 1):
				return errors.New("name a stack, or give --item ITEM --all")
			case !all && cmd.Flags().Changed("parallel"):
				return errors.New("--parallel is for --all")
			case !all:
				request.Item = r.item
				if err := c.get(cmd.Context(), route("stacks", args[0]), &stack); err != nil {
					return err
				}
			}
			request.Parameters, err = values.read(console,
				c.itemForm(cmd.Context(), cmp.Or(r.item, stack.Item), stack.Account))
			if err != nil {
				return err
			} else if all {
				return r.run(cmd.Context(), c, request)
			}
			if err := r.place(cmd.Context(), c, route("stacks", stack.ID, "orders"), request); err != nil || !cascade {
				return err
			}
			return r.cascade(cmd.Context(), c, stack.ID, request.Reason)
		}),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&request.Unset, "unset", nil, "give a variable its default back; repeatable")
	flags.StringVar(&request.TemplateVersion, "template-version", "",
		"a tag, a commit or a version, or latest for the item's")
	flags.IntVar(&request.Revision, "revision", 0, "go back to the values and versions of this revision")
	flags.StringVar(&request.BasedOn, "based-on", "",
		"refuse the update if it would overwrite what was changed after this order")
	flags.StringArrayVar(&request.Replace, "replace", nil, "make the resource at this address anew; repeatable")
	flags.StringArrayVar(&request.Target, "target", nil, "update only this address, and what it depends on; repeatable")
	flags.BoolVar(&cascade, "cascade", false, "then update, in order, the stacks that this makes out of date")
	flags.StringVar(&environment, "environment", "", "act on this environment, with all its parts")
	flags.StringVar(&r.item, "item", "",
		"the item that the stack moves to; with --all, the one whose stacks are updated")
	flags.BoolVar(&all, "all", false, "every stack that is behind the item's version")
	flags.IntVar(&r.parallel, "parallel", 3, "with --all, how many at a time")
	addPreviewFlags(cmd, &request.Preview, &request.FromPreview)
	addCommentFlag(cmd, &request.Reason)
	values.addFlags(cmd)
	r.addFlags(cmd)
	return cmd
}
