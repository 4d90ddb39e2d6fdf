package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/stacks"

	"github.com/spf13/cobra"
)

// withClient connects before it runs a command.
func withClient(console Console, run func(cmd *cobra.Command, c client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(console)
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

func orderCommand(console Console) *cobra.Command {
	var request stacks.CreateRequest
	var providers []string
	var values valueFlags
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "order ITEM --stack NAME",
		Short: "Order a catalog item, and follow its progress",
		Long:  "Order a catalog item as a new stack, and follow the order. The exit code is 0 only if it succeeds. cmpd get form ITEM shows its variables.",
		Example: `  cmpd order web-server --stack web1 --set name=web1
  cmpd order web-server --stack web2 --account dev --location eu-west-1 --var-file web.tfvars
  cmpd order web-server --stack web3 --set 'tags={team: web}' -o json`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) (err error) {
			if request.Stack == "" {
				return errors.New("name the new stack with --stack")
			}
			request.Item, request.Providers = args[0], map[string]catalog.Placement{}
			for _, provider := range providers {
				name, place, ok := strings.Cut(provider, "=")
				if !ok {
					return errors.New("--provider is written as NAME=ACCOUNT/LOCATION, such as aws.west=dev/us-west-2")
				}
				account, location, _ := strings.Cut(place, "/")
				request.Providers[name] = catalog.Placement{Account: account, Location: location}
			}
			if request.Parameters, err = values.read(cmd.Context(), console, c, request.Item, request.Account); err != nil {
				return err
			}
			return f.place(cmd.Context(), c, "/orders", request)
		}),
	}
	cmd.Flags().StringVar(&request.Stack, "stack", "", "the name of the new stack")
	cmd.Flags().StringVar(&request.Account, "account", "", "the service account; may be left out where there is one choice")
	cmd.Flags().StringVar(&request.Location, "location", "", "the location; may be left out where there is one choice")
	cmd.Flags().StringArrayVar(&providers, "provider", nil, "the place of a further provider or alias, as NAME=ACCOUNT/LOCATION; repeatable")
	cmd.Flags().StringVar(&request.Group, "group", "", "the group that the stack belongs to")
	values.addFlags(cmd)
	f.addFlags(cmd)
	return cmd
}

func updateCommand(console Console) *cobra.Command {
	request := stacks.OperateRequest{Operation: blocks.UpdateStack}
	var values valueFlags
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "update STACK",
		Short: "Change a stack's variables or template version",
		Long:  "Apply a stack's template again. Variables that are left out keep their values, and the stack keeps its template version unless it is given another.",
		Example: `  cmpd update web1 --set size=large
  cmpd update web1 --unset tags --template-version latest`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) (err error) {
			var stack stacks.Stack
			if err := c.get(cmd.Context(), route("stacks", args[0]), &stack); err != nil {
				return err
			}
			if request.Parameters, err = values.read(cmd.Context(), console, c, stack.Item, stack.Account); err != nil {
				return err
			}
			return f.place(cmd.Context(), c, route("stacks", stack.ID, "orders"), request)
		}),
	}
	cmd.Flags().StringArrayVar(&request.Unset, "unset", nil, "give a variable its default back; repeatable")
	cmd.Flags().StringVar(&request.TemplateVersion, "template-version", "", "a version, or latest for the item's")
	values.addFlags(cmd)
	f.addFlags(cmd)
	return cmd
}

func destroyCommand(console Console) *cobra.Command {
	var yes bool
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "destroy STACK",
		Short: "Destroy a stack's resources, and retire their CIs",
		Long:  "Destroy a stack's resources, and retire their CIs. At a terminal it asks first.",
		Example: `  cmpd destroy web1
  cmpd destroy web1 --yes -o json`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if _, attended := console.terminal(); attended && !yes && !f.dryRun {
				fmt.Fprintf(console.Err, "Destroy every resource of %s? [y/N] ", args[0])
				if answer := strings.ToLower(console.readLine()); answer != "y" && answer != "yes" {
					return errors.New("nothing was destroyed")
				}
			}
			return f.place(cmd.Context(), c, route("stacks", args[0], "orders"), stacks.OperateRequest{Operation: blocks.DeleteStack})
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask")
	f.addFlags(cmd)
	return cmd
}

func retryCommand(console Console) *cobra.Command {
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:     "retry ORDER",
		Short:   "Run a failed order again, from where it stopped",
		Long:    "Order the same again with today's scripts and credentials, from the first step or processor that did not finish. ORDER is a number or an id.",
		Example: "  cmpd retry 12",
		Args:    arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			return f.place(cmd.Context(), c, route("orders", args[0], "retry"), nil)
		}),
	}
	f.addFlags(cmd)
	return cmd
}

func cancelCommand(console Console) *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:     "cancel ORDER",
		Short:   "Stop an order gently",
		Long:    "Stop an order gently, and wait until it has. What it made so far stays in the state and the CMDB.",
		Example: "  cmpd cancel 12",
		Args:    arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var order stacks.Order
			err := c.call(cmd.Context(), http.MethodPost, route("orders", args[0], "cancel"), nil, &order)
			for err == nil && order.InProgress() {
				err = c.get(cmd.Context(), route("orders", order.ID)+"?wait=30s", &order)
			}
			switch {
			case err != nil:
				return err
			case order.Status != stacks.Cancelled:
				return fmt.Errorf("order %d %s before it could be cancelled", order.Number, order.Status)
			case output != "":
				return output.print(console.Out, order)
			}
			fmt.Fprintf(console.Out, "Order %d is cancelled.\n", order.Number)
			return nil
		}),
	}
	output.addFlag(cmd)
	return cmd
}

func logsCommand(console Console) *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs ORDER",
		Short: "Print an order's log",
		Long:  "Print an order's log so far. With --follow it goes on until the order ends, and the exit code is 0 only if that succeeds.",
		Example: `  cmpd logs 12
  cmpd logs 12 --follow`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if !follow {
				return c.printLog(cmd.Context(), console.Out, args[0])
			}
			var order stacks.Order
			if err := c.get(cmd.Context(), route("orders", args[0]), &order); err != nil {
				return err
			}
			return follower{console: console}.follow(cmd.Context(), c, order)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the order ends")
	return cmd
}
