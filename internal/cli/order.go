package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

// newStackFlags are those that say where a new stack goes, and with which values.
type newStackFlags struct {
	providers, labels []string
	values            valueFlags
}

func (n *newStackFlags) add(cmd *cobra.Command, request *orders.CreateRequest) {
	cmd.Flags().StringVar(&request.Stack, "stack", "", "the name of the new stack")
	cmd.Flags().StringVar(&request.Account, "account", "",
		"the service account; may be left out where there is one choice")
	cmd.Flags().StringVar(&request.Location, "location", "", "the location; may be left out where there is one choice")
	cmd.Flags().StringArrayVar(&n.providers, "provider", nil,
		"the place of a further provider or alias, as NAME=ACCOUNT/LOCATION; repeatable")
	cmd.Flags().StringVar(&request.Group, "group", "", "the group that the stack belongs to")
	cmd.Flags().StringVar((*string)(&request.Lease), "lease", "",
		"how long the stack lives, such as 12h or 3d; by default, what the item says")
	cmd.Flags().StringVar(&request.TemplateVersion, "template-version", "",
		"another version of the template than the item's own")
	cmd.Flags().StringVar(&request.OnBehalfOf, "on-behalf-of", "", "for operators: the user who is to own the stack")
	cmd.Flags().StringArrayVar(&n.labels, "label", nil, "a label, as KEY=VALUE; repeatable")
	addCommentFlag(cmd, &request.Reason)
	n.values.addFlags(cmd)
}

func (n *newStackFlags) fill(
	ctx context.Context, console Console, c client, item string, request *orders.CreateRequest,
) (err error) {
	if request.Stack == "" && request.FromPreview == "" {
		return errors.New("name the new stack with --stack, or a blueprint's environment with --environment")
	}
	if request.Labels, err = stacks.ParseLabels("--label", n.labels); err != nil {
		return err
	}
	if request.Providers, err = parseProviders(n.providers); err != nil {
		return err
	}
	request.Item = item
	request.Parameters, err = n.values.read(console, c.itemForm(ctx, item, request.Account))
	return err
}

func parseProviders(written []string) (map[string]catalog.Placement, error) {
	places := map[string]catalog.Placement{}
	for _, provider := range written {
		name, place, ok := strings.Cut(provider, "=")
		if !ok {
			return nil, errors.New("--provider is written as NAME=ACCOUNT/LOCATION, such as aws.west=dev/us-west-2")
		}
		account, location, _ := strings.Cut(place, "/")
		places[name] = catalog.Placement{Account: account, Location: location}
	}
	return places, nil
}

func orderCommand(console Console) *cobra.Command {
	var request orders.CreateRequest
	var flags newStackFlags
	var environment string
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "order ITEM --stack NAME",
		Short: "Make a new stack from a catalog item, or an environment from a blueprint",
		Long: "Order a catalog item as a new stack, and follow the order. The exit code is 0 only if it succeeds. " +
			"cmpd get form ITEM shows its variables.",
		Example: `  cmpd order web-server --stack web1 --set name=web1
  cmpd order web-server --stack web2 --account dev --location eu-west-1 --var-file web.tfvars --preview
  cmpd order web-server --stack web3 --set 'tags={team: web}' --set-output vpc=network.vpc_id -o json
  cmpd order shop --environment staging --set size=small --lease 3d`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if environment != "" {
				return f.orderEnvironment(cmd, c, args[0], environment, flags, request)
			} else if err := flags.fill(cmd.Context(), console, c, args[0], &request); err != nil {
				return err
			}
			return f.place(cmd.Context(), c, "/orders", request)
		}),
	}
	cmd.Flags().StringVar(&environment, "environment", "", "order a blueprint, as an environment of this name")
	flags.add(cmd, &request)
	addPreviewFlags(cmd, &request.Preview, &request.FromPreview)
	f.addFlags(cmd)
	return cmd
}

func retryCommand(console Console) *cobra.Command {
	var reason orders.Reason
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "retry ORDER",
		Short: "Run a failed order again, from where it stopped",
		Long: "Order the same again with today's scripts and credentials, " +
			"from the first step or processor that did not finish. ORDER is a number or an id.",
		Example: "  cmpd retry 12",
		Args:    arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			return f.place(cmd.Context(), c, route("orders", args[0], "retry"), reason)
		}),
	}
	addCommentFlag(cmd, &reason)
	f.addFlags(cmd)
	return cmd
}

func cancelCommand(console Console) *cobra.Command {
	var output format
	var whole target
	cmd := &cobra.Command{
		Use:     "cancel ORDER",
		Short:   "Stop an order, and keep what it has made so far",
		Long:    "Stop an order gently, and wait until it has. What it made so far stays in the state and the CMDB.",
		Example: "  cmpd cancel 12\n  cmpd cancel --environment staging",
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if err := output.refuseCSV(); err != nil {
				return err
			} else if whole.environment != "" {
				return c.cancelChange(cmd.Context(), console, output, whole.environment)
			}
			var order orders.Order
			err := c.call(cmd.Context(), http.MethodPost, route("orders", args[0], "cancel"), nil, &order)
			if err != nil {
				return err
			}
			if err := c.await(cmd.Context(), &order); err != nil {
				return err
			}
			switch {
			case order.Status != orders.Cancelled:
				return fmt.Errorf("order %d %s before it could be cancelled", order.Number, order.Status)
			case output != "":
				return output.print(console.Out, order)
			}
			fmt.Fprintf(console.Out, "Order %d is cancelled.\n", order.Number)
			return nil
		}),
	}
	output.addFlag(cmd)
	whole.addFlag(cmd)
	return cmd
}

func logsCommand(console Console) *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs ORDER",
		Short: "Print an order's log",
		Long: "Print an order's log so far. " +
			"With --follow it goes on until the order ends, and the exit code is 0 only if that succeeds.",
		Example: `  cmpd logs 12
  cmpd logs 12 --follow`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var order orders.Order
			if err := c.get(cmd.Context(), route("orders", args[0]), &order); err != nil {
				return err
			} else if order.Waiting != "" && order.StartedAt == nil {
				fmt.Fprintln(console.Err, printable("Waiting: "+order.Waiting+advice(order.WaitingCommand)))
			}
			if !follow {
				return c.printLog(cmd.Context(), console.Out, args[0])
			}
			return follower{console: console}.follow(cmd.Context(), c, order)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the order ends")
	return cmd
}
