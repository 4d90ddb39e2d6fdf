package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/blocks"
	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// operation makes a command whose first argument is a stack,
// and which orders the request on it once fill has completed that.
func operation(
	console Console, cmd *cobra.Command, request *orders.OperateRequest, fill func(
		f follower, c client, args []string,
	) error,
) *cobra.Command {
	f := follower{console: console}
	cmd.RunE = withClient(console, func(cmd *cobra.Command, c client, args []string) error {
		if err := fill(f, c, args); err != nil {
			return err
		}
		return f.place(cmd.Context(), c, route("stacks", args[0], "orders"), request)
	})
	f.addFlags(cmd)
	return cmd
}

func addPreviewFlags(cmd *cobra.Command, preview *bool, from *string) {
	cmd.Flags().BoolVar(preview, "preview", false, "only show what would change")
	cmd.Flags().StringVar(from, "from-preview", "", "apply the plan of this preview, by its number")
}

// confirm asks at a terminal, unless it is told not to.
func (f follower) confirm(skip bool, question string) error {
	if _, attended := f.console.terminal(); !attended || skip || f.dryRun {
		return nil
	}
	fmt.Fprint(f.console.Err, question+" [y/N] ")
	if answer := strings.ToLower(f.console.readLine()); answer != "y" && answer != "yes" {
		return errors.New("nothing was ordered")
	}
	return nil
}

func destroyCommand(console Console) *cobra.Command {
	var yes, noRefresh bool
	request := &orders.OperateRequest{Operation: blocks.DeleteStack}
	cmd := operation(console, &cobra.Command{
		Use:   "destroy STACK",
		Short: "Destroy a stack's resources, and retire their CIs",
		Long:  "Destroy a stack's resources, and retire their CIs. At a terminal it asks first.",
		Example: `  cmpd destroy web1
  cmpd destroy web1 --preview
  cmpd destroy web1 --yes --no-refresh -o json`,
		Args: arguments(1, 1),
	}, request, func(f follower, _ client, args []string) error {
		if noRefresh {
			request.Refresh = new(false)
		}
		return f.confirm(yes || request.Preview, "Destroy every resource of "+args[0]+"?")
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask")
	cmd.Flags().BoolVar(&request.Force, "force", false, "even if other stacks take its outputs")
	cmd.Flags().BoolVar(&noRefresh, "no-refresh", false,
		"don't read the cloud first, which gets past a data source that no longer matches")
	addPreviewFlags(cmd, &request.Preview, &request.FromPreview)
	return cmd
}

func abandonCommand(console Console) *cobra.Command {
	var yes bool
	request := &orders.OperateRequest{Operation: blocks.AbandonStack}
	cmd := operation(console, &cobra.Command{
		Use:   "abandon STACK",
		Short: "Stop managing a stack, and destroy nothing",
		Long: `Stop managing a stack. Its resources and CIs stay, and cmpd export still gives its state and
template.`,
		Example: "  cmpd abandon web1 && cmpd export web1 ./web1",
		Args:    arguments(1, 1),
	}, request, func(f follower, _ client, args []string) error {
		return f.confirm(yes, "Leave the resources of "+args[0]+" running, and unmanaged?")
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask")
	cmd.Flags().BoolVar(&request.Force, "force", false, "even if other stacks take its outputs")
	return cmd
}

func driftCommand(console Console) *cobra.Command {
	return operation(console, &cobra.Command{
		Use:   "drift STACK",
		Short: "Show what was changed outside cmpd",
		Long: "Show what was changed outside cmpd, and mark the stack and its CIs. " +
			"It changes nothing in the cloud; cmpd update STACK puts it right.",
		Example: "  cmpd drift web1",
		Args:    arguments(1, 1),
	}, &orders.OperateRequest{Operation: blocks.CheckDrift}, func(follower, client, []string) error { return nil })
}

func moveCommand(console Console) *cobra.Command {
	request := &orders.OperateRequest{Operation: blocks.MoveResource}
	return operation(console, &cobra.Command{
		Use:     "move STACK ADDRESS NEW_ADDRESS",
		Short:   "Give a resource another address in the state",
		Example: "  cmpd move web1 aws_instance.web 'aws_instance.web[0]'",
		Args:    arguments(3, 3),
	}, request, func(_ follower, _ client, args []string) error {
		request.Address, request.To = args[1], args[2]
		return nil
	})
}

func forgetCommand(console Console) *cobra.Command {
	var yes bool
	request := &orders.OperateRequest{Operation: blocks.ForgetResource}
	cmd := operation(console, &cobra.Command{
		Use:     "forget STACK ADDRESS",
		Short:   "Take a resource out of the state, without destroying it",
		Example: "  cmpd forget web1 aws_s3_bucket.logs",
		Args:    arguments(2, 2),
	}, request, func(f follower, _ client, args []string) error {
		request.Address = args[1]
		return f.confirm(yes, "Stop tracking "+args[1]+", which goes on existing?")
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask")
	return cmd
}

func restoreStateCommand(console Console) *cobra.Command {
	request := &orders.OperateRequest{Operation: blocks.RestoreState}
	return operation(console, &cobra.Command{
		Use:     "restore-state STACK ORDER",
		Short:   "Take up the state that an order had to set aside",
		Example: "  cmpd restore-state web1 12",
		Args:    arguments(2, 2),
	}, request, func(_ follower, _ client, args []string) error {
		request.StateOf = args[1]
		return nil
	})
}

func runCommand(console Console) *cobra.Command {
	var values valueFlags
	request := &orders.OperateRequest{}
	cmd := &cobra.Command{
		Use:   "run STACK OPERATION",
		Short: "Order a further operation of a stack's block",
		Long:  `Order a further operation of a stack's block. cmpd get operations STACK lists them, with their forms.`,
		Example: `  cmpd run web1 Stop
  cmpd run web1 Resize --set size=t3.large`,
		Args: arguments(2, 2),
	}
	operation(console, cmd, request, func(_ follower, c client, args []string) (err error) {
		var offered postgres.List[struct {
			Name string `json:"name"`
			Form form   `json:"form"`
		}]
		var own form
		if err := c.get(cmd.Context(), route("stacks", args[0], "operations"), &offered); err != nil {
			return err
		}
		for _, one := range offered.Items {
			if one.Name == args[1] {
				own = one.Form
			}
		}
		request.Operation = args[1]
		request.Parameters, err = values.read(console, func() form { return own })
		return err
	})
	values.addFlags(cmd)
	addPreviewFlags(cmd, &request.Preview, &request.FromPreview)
	return cmd
}

func settleCommand(console Console) *cobra.Command {
	var request orders.SettleRequest
	var all bool
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "settle STACK [ADDRESS]",
		Short: "Say what became of a resource that a crash left out of the state",
		Long: "Say what became of a resource that a crash left out of the state. Look in the cloud first. " +
			"cmpd get unsettled STACK lists them.",
		Example: `  cmpd settle web1 aws_vpc.main --import-id vpc-0a1b2c3d
  cmpd settle web1 aws_subnet.a --absent
  cmpd settle web1 --all --absent`,
		Args: arguments(1, 2),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			path, addresses := route("stacks", args[0], "settle"), args[1:]
			switch {
			case all == (len(addresses) > 0) || all && !request.Absent:
				return errors.New("give an address, or --all --absent")
			case !request.Absent:
				request.Address = args[1]
				return f.place(cmd.Context(), c, path+"?wait=0s", request)
			case all:
				var stack stacks.Stack
				if err := c.get(cmd.Context(), route("stacks", args[0]), &stack); err != nil {
					return err
				}
				for _, resource := range stack.Unsettled {
					addresses = append(addresses, resource.Address)
				}
			}
			path += "?dry_run=" + strconv.FormatBool(f.dryRun)
			verb := "is"
			if f.dryRun {
				verb = "would be"
			}
			for _, request.Address = range addresses {
				if err := c.call(cmd.Context(), http.MethodPost, path, request, nil); err != nil {
					return err
				}
				fmt.Fprintln(f.progress(), printable(request.Address), verb, "settled as absent.")
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&request.ImportID, "import-id", "", "it exists: import it by this id")
	cmd.Flags().BoolVar(&request.Absent, "absent", false, "it does not exist, or no longer")
	cmd.Flags().BoolVar(&all, "all", false, "with --absent, each that is listed")
	f.addFlags(cmd)
	return cmd
}
