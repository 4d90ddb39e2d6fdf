package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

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
		Short: "Change a stack's variables or template version",
		Long: `Apply a stack's template again. Variables that are left out keep their values, and the stack keeps
its template version unless it is given another.

With --item and --all, it moves each stack that is behind to the item's version, a few at a time,
and starts no more after a failure.

With --environment, it takes the blueprint as it is today, and orders the parts that are affected.`,
		Example: `  cmpd update web1 --set size=large --preview
  cmpd update web1 --from-preview 12
  cmpd update web1 --unset tags --template-version latest
  cmpd update web1 --revision 3
  cmpd update web1 --set size=large --based-on 12
  cmpd update network --set cidr=10.1.0.0/16 --cascade
  cmpd update --environment staging --set size=large
  cmpd update --item web-server --all`,
		Args: arguments(0, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) (err error) {
			stack := stacks.Stack{Item: r.item}
			switch {
			case environment != "" && len(args) == 0:
				return r.changeEnvironment(cmd, c, environment, values, request)
			case environment != "":
				return errors.New("name a stack or an environment, not both")
			case cascade && (all || r.detach || r.dryRun || request.Preview):
				return errors.New("--cascade takes no --all, --detach, --dry-run or --preview")
			case all != (r.item != "") || all == (len(args) == 1):
				return errors.New("name a stack, or give --item ITEM --all")
			case !all && cmd.Flags().Changed("parallel"):
				return errors.New("--parallel is for --all")
			case !all:
				if err := c.get(cmd.Context(), route("stacks", args[0]), &stack); err != nil {
					return err
				}
			}
			request.Parameters, err = values.read(console, c.itemForm(cmd.Context(), stack.Item, stack.Account))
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
	flags.StringVar(&request.TemplateVersion, "template-version", "", "a version, or latest for the item's")
	flags.IntVar(&request.Revision, "revision", 0, "go back to the values and versions of this revision")
	flags.StringVar(&request.BasedOn, "based-on", "",
		"refuse the update if it would overwrite what was changed after this order")
	flags.StringArrayVar(&request.Replace, "replace", nil, "make the resource at this address anew; repeatable")
	flags.StringArrayVar(&request.Target, "target", nil, "update only this address, and what it depends on; repeatable")
	flags.BoolVar(&cascade, "cascade", false, "then update, in order, the stacks that this makes out of date")
	flags.StringVar(&environment, "environment", "", "act on this environment, with all its parts")
	flags.StringVar(&r.item, "item", "", "with --all, the item whose stacks are moved")
	flags.BoolVar(&all, "all", false, "every stack that is behind the item's version")
	flags.IntVar(&r.parallel, "parallel", 3, "with --all, how many at a time")
	addPreviewFlags(cmd, &request.Preview, &request.FromPreview)
	addCommentFlag(cmd, &request.Reason)
	values.addFlags(cmd)
	r.addFlags(cmd)
	return cmd
}

// bulkUpdate moves an item's stacks to its version.
type bulkUpdate struct {
	follower
	item     string
	parallel int
}

func (r bulkUpdate) run(ctx context.Context, c client, request orders.OperateRequest) error {
	switch {
	case r.parallel < 1:
		return errors.New("--parallel must be 1 or more")
	case r.detach || r.idempotencyKey != "" || request.Revision != 0 ||
		request.FromPreview+request.TemplateVersion+request.BasedOn != "":
		return errors.New(
			"--all takes no --detach, --idempotency-key, --revision, --based-on, --from-preview or --template-version")
	}
	// The version is fixed first, so that a push in the meantime does not split the stacks between two.
	var current struct {
		Version string `json:"x-template-version"`
	}
	if err := c.get(ctx, route("catalog-items", r.item, "form"), &current); err != nil {
		return err
	}
	request.TemplateVersion = current.Version
	behind, err := listAs[stacks.Stack](ctx, c, "/stacks", url.Values{"item": {r.item}, "behind": {"true"}}, 0)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var failures, left []string
	var running sync.WaitGroup
	placed, turns := []orders.Order{}, make(chan struct{}, r.parallel)
	for _, stack := range slices.Backward(behind) {
		turns <- struct{}{}
		mu.Lock()
		stopped := len(failures) > 0 || ctx.Err() != nil
		mu.Unlock()
		if stopped {
			left = append(left, stack.Name)
			<-turns
			continue
		}
		running.Go(func() {
			order, said, err := r.move(ctx, c, stack, request)
			mu.Lock()
			if err != nil {
				said, failures = err.Error(), append(failures, stack.Name)
			}
			if order.ID != "" {
				placed = append(placed, order)
			}
			fmt.Fprintln(r.progress(), printable(stack.Name+": "+said))
			mu.Unlock()
			<-turns
		})
	}
	running.Wait()
	return r.report(placed, len(behind), failures, left)
}

func (r bulkUpdate) move(
	ctx context.Context, c client, stack stacks.Stack, request orders.OperateRequest,
) (order orders.Order, said string, err error) {
	path := route("stacks", stack.ID, "orders") + "?dry_run=" + strconv.FormatBool(r.dryRun)
	if err := c.call(ctx, http.MethodPost, path, request, &order); err != nil {
		return order, "", err
	}
	if r.dryRun {
		return order, "the order is valid", nil
	}
	if err := c.await(ctx, &order); err != nil {
		return order, "", err
	}
	said = fmt.Sprintf("order %d %s", order.Number, order.Status)
	if order.Status != orders.Succeeded && order.Status != orders.AwaitingApproval {
		err = errors.New(strings.TrimSuffix(said+": "+order.Error, ": "))
	}
	return order, said + ": " + tally(order.Changes), err
}

func (r bulkUpdate) report(placed []orders.Order, behind int, failures, left []string) (err error) {
	if r.output != "" {
		err = r.output.print(r.console.Out, listOf(placed), addedToOrders...)
	}
	waiting := slices.IndexFunc(placed, func(order orders.Order) bool {
		return order.Status == orders.AwaitingApproval
	})
	switch {
	case len(failures)+len(left) == 0 && waiting >= 0:
		return awaitsApproval{placed[waiting]}
	case len(left) > 0 && len(failures) == 0:
		return fmt.Errorf("%w; not started: %s", errInterrupted, strings.Join(left, ", "))
	case len(left) > 0:
		return fmt.Errorf("stopped at %s; not started: %s", strings.Join(failures, ", "), strings.Join(left, ", "))
	case len(failures) > 0:
		return fmt.Errorf("stopped at %s", strings.Join(failures, ", "))
	case behind == 0:
		fmt.Fprintf(r.progress(), "No stack of %s is behind.\n", printable(r.item))
	}
	return err
}
