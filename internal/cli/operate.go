package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/blocks"
	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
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
	addCommentFlag(cmd, &request.Reason)
	f.addFlags(cmd)
	return cmd
}

func addCommentFlag(cmd *cobra.Command, reason *orders.Reason) {
	cmd.Flags().StringVar(&reason.Comment, "comment", "", "why, for approvers and the record")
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
	answer, err := f.console.asker().line()
	if err != nil {
		fmt.Fprintln(f.console.Err)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was done")
	}
	return nil
}

func destroyCommand(console Console) *cobra.Command {
	var yes, noRefresh bool
	var whole target
	request := orders.OperateRequest{Operation: blocks.DeleteStack}
	f := follower{console: console}
	cmd := &cobra.Command{
		Use:   "destroy STACK",
		Short: "Destroy all of a stack's resources",
		Long:  "Destroy a stack's resources, and retire their CIs. At a terminal it asks first.",
		Example: `  cmpd destroy web1
  cmpd destroy web1 --preview
  cmpd destroy web1 --yes --no-refresh -o json
  cmpd destroy --environment staging`,
		RunE: withClient(console, func(cmd *cobra.Command, c client, args []string) error {
			if noRefresh {
				request.Refresh = new(false)
			}
			name := append(args, "the environment "+whole.environment)[0]
			if !yes && !request.Preview && whole.environment == "" {
				if err := f.warnOfDestroy(cmd.Context(), c, name); err != nil {
					return err
				}
			}
			if err := f.confirm(yes || request.Preview, "Destroy every resource of "+name+"?"); err != nil {
				return err
			} else if whole.environment != "" {
				return f.changeEnvironment(cmd, c, whole.environment, valueFlags{}, request)
			}
			return f.place(cmd.Context(), c, route("stacks", args[0], "orders"), request)
		}),
	}
	addCommentFlag(cmd, &request.Reason)
	f.addFlags(cmd)
	whole.addFlag(cmd)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "don't ask")
	cmd.Flags().BoolVar(&request.Force, "force", false,
		"even if other stacks take its outputs, or it is part of an environment")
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
	cmd.Flags().BoolVar(&request.Force, "force", false,
		"even if other stacks take its outputs, or it is part of an environment")
	return cmd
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

func runCommand(console Console) *cobra.Command {
	var values valueFlags
	request := &orders.OperateRequest{}
	cmd := &cobra.Command{
		Use:   "run STACK OPERATION",
		Short: "Run one of a stack's own operations, such as Stop or Resize",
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
