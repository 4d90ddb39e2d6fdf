package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"cmpd/internal/blocks"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

// The commands that account for what a crash has left.

func settleCommand(console Console) *cobra.Command {
	var request orders.SettleRequest
	var all bool
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "settle STACK [ADDRESS]",
		Short: "Import or strike off a resource that a crash left out of the state",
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
	addCommentFlag(cmd, &request.Reason)
	f.addFlags(cmd)
	return cmd
}

func restoreStateCommand(console Console) *cobra.Command {
	request := &orders.OperateRequest{Operation: blocks.RestoreState}
	return operation(console, &cobra.Command{
		Use:     "restore-state STACK ORDER",
		Short:   "Use the state that an interrupted order saved as the stack's current state",
		Example: "  cmpd restore-state web1 12",
		Args:    arguments(2, 2),
	}, request, func(_ follower, _ client, args []string) error {
		request.StateOf = args[1]
		return nil
	})
}

func proceedCommand(console Console) *cobra.Command {
	var request orders.ProceedRequest
	cmd := &cobra.Command{
		Use:   "proceed STACK",
		Short: "Stop waiting for an interrupted run, so that a stack's orders go on",
		Long: "Let a stack's orders go on without the last state of an interrupted run. Do this only if that run's " +
			"worker is gone for good: what it made and did not report may be made again.",
		Example: `  cmpd proceed web1
  cmpd proceed web1 --without-set-aside`,
		Args: arguments(1, 1),
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			var stack stacks.Stack
			path := route("stacks", args[0], "proceed")
			if err := c.call(cmd.Context(), http.MethodPost, path, request, &stack); err != nil {
				return err
			}
			fmt.Fprintf(console.Out, "The stack %s waits for no earlier run now.\n", stack.Name)
			if request.WithoutSetAside {
				fmt.Fprintln(console.Out, "It has no state set aside. One that was given up can still be downloaded.")
			}
			if len(stack.Unsettled) > 0 {
				fmt.Fprintf(console.Out, "cmpd get unsettled %s still lists what may exist outside its state.\n",
					stack.Name)
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&request.WithoutSetAside, "without-set-aside", false,
		"also give up the states that are set aside, so that the stack can end")
	return cmd
}
