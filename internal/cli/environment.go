package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/blocks"
	"cmpd/internal/environments"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

// target is what a command acts on: the stack or order that its argument names, or a whole environment.
type target struct{ environment string }

func (t *target) addFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.environment, "environment", "", "act on this environment, with all its parts")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if t.environment != "" {
			return arguments(0, 0)(cmd, args)
		}
		return arguments(1, 1)(cmd, args)
	}
}

// route gives one below the stack or the environment.
func (t *target) route(args []string, below ...string) string {
	if t.environment != "" {
		return route(append([]string{"environments", t.environment}, below...)...)
	}
	return route(append([]string{"stacks", args[0]}, below...)...)
}

// refuseForEnvironment is an error if one of the flags, which are for one stack, is given.
func refuseForEnvironment(cmd *cobra.Command, flags ...string) error {
	if i := slices.IndexFunc(flags, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s does not apply to an environment", flags[i])
	}
	return nil
}

// formAt gives an empty form for one that can't be read: the order itself says what is wrong.
func (c client) formAt(ctx context.Context, path string) func() form {
	return func() (f form) {
		_ = c.get(ctx, path, &f)
		return f
	}
}

// placeChange orders a change of an environment, and follows it.
func (f follower) placeChange(ctx context.Context, c client, path string, request any) error {
	var environment environments.Environment
	if err := f.sendOnly(ctx, c, path, request, &environment); err != nil || f.dryRun {
		return err
	}
	what := environment.Change.Operation
	if environment.Change.Preview {
		what = "preview of " + what
	}
	fmt.Fprintf(f.progress(), "Environment %s: %s\n", environment.Name, what)
	if !f.detach {
		return f.followChange(ctx, c, environment)
	} else if f.output != "" {
		return f.output.print(f.console.Out, environment)
	}
	return nil
}

// followChange prints a line whenever a part moves on, until the change has ended or awaits approval.
func (f follower) followChange(ctx context.Context, c client, e environments.Environment) (err error) {
	said, changeID := map[string]string{}, e.Change.ID
	for heard := time.Now(); ; {
		for _, part := range e.Parts {
			if line := progressOf(part, e.Change.Preview); line != said[part.Name] {
				said[part.Name] = line
				fmt.Fprintln(f.progress(), printable("  "+part.Name+": "+line))
			}
		}
		if e.Status != stacks.Processing || e.AwaitsApproval {
			return f.concludeChange(ctx, c, e)
		}
		var next environments.Environment
		switch arrived, err := c.poll(ctx, route("environments", e.ID), &next, &heard); {
		case err != nil:
			return fmt.Errorf("no longer following the environment (%s); its change goes on: "+
				"see cmpd get environment %s, or cmpd cancel --environment %[2]s", err.Error(), e.Name)
		case arrived && next.Change.ID != changeID:
			return fmt.Errorf("the change has ended, and %s has begun another: see cmpd get environment %s",
				next.Change.Requester, e.Name)
		case arrived:
			e = next
		}
	}
}

func progressOf(part environments.PartStatus, isPreview bool) string {
	line := string(part.Step)
	if part.Action == environments.Destroy {
		line = "destroy, " + line
	}
	switch part.Step {
	case environments.StepWaiting:
		if len(part.Needs) > 0 {
			line += " for " + strings.Join(part.Needs, ", ")
		}
	case environments.StepOrdered, environments.StepSucceeded:
		line = fmt.Sprintf("%s, order %d %s", part.Action, part.OrderNumber, part.OrderStatus)
		if isPreview {
			line = "preview of " + line
		}
	default:
	}
	if part.Note != "" {
		line += ": " + part.Note
	}
	return line
}

func (f follower) concludeChange(ctx context.Context, c client, e environments.Environment) error {
	var waiting []error
	for _, part := range e.Parts {
		isWaiting := part.OrderStatus == orders.AwaitingApproval
		if !isWaiting && (!e.Change.Preview || part.Step != environments.StepSucceeded || f.output != "") {
			continue
		}
		var order orders.Order
		if err := c.get(ctx, route("orders", part.Order), &order); err != nil {
			return err
		} else if isWaiting {
			waiting = append(waiting, awaitsApproval{order})
			continue
		}
		printJudged(f.console.Out, "Resources of "+part.Name+":", order)
		printImpactOfOrder(f.console.Out, order)
		printFindings(f.console.Out, order, order.Changes)
		printCost(f.console.Out, order.Cost)
		fmt.Fprintf(f.console.Out, "\nPlan of %s: %s.\n", part.Name, tally(order.Changes))
	}
	if f.output != "" {
		if err := f.output.print(f.console.Out, e); err != nil {
			return err
		}
	} else if !e.Change.Preview && e.Status == stacks.Active {
		printOutputs(f.console.Out, e.Outputs)
	}
	if e.Change.Status == environments.Failed {
		return failureOf(e)
	}
	return errors.Join(waiting...)
}

func failureOf(e environments.Environment) error {
	advice := "\nFor an order's log: cmpd logs NUMBER"
	if !e.Change.Preview {
		verb := "update"
		if e.Change.Operation == blocks.DeleteStack {
			verb = "destroy"
		}
		advice += fmt.Sprintf("\nTo take it up from there: cmpd %s --environment %s", verb, e.Name)
	}
	return fmt.Errorf("the change of the environment %s has failed:\n%s%s", e.Name, e.Change.Error, advice)
}

// orderEnvironment takes the flags of a new stack as those of a new environment.
func (f follower) orderEnvironment(
	cmd *cobra.Command, c client, blueprint, name string, flags newStackFlags, given orders.CreateRequest,
) (err error) {
	if err := refuseForEnvironment(cmd, "stack", "provider", "template-version", "from-preview"); err != nil {
		return err
	}
	request := environments.CreateRequest{
		Blueprint: blueprint, Name: name, Placement: given.Placement, Reason: given.Reason,
		OnBehalfOf: given.OnBehalfOf, Group: given.Group, Lease: given.Lease, Preview: given.Preview,
	}
	if request.Labels, err = stacks.ParseLabels("--label", flags.labels); err != nil {
		return err
	}
	request.Parameters, err = flags.values.read(f.console,
		c.formAt(cmd.Context(), route("blueprints", blueprint, "form")))
	if err != nil {
		return err
	}
	return f.placeChange(cmd.Context(), c, "/environments", request)
}

// changeEnvironment takes the flags of a stack's update or destroy as those of an environment's.
func (f follower) changeEnvironment(
	cmd *cobra.Command, c client, name string, values valueFlags, given orders.OperateRequest,
) (err error) {
	if err := refuseForEnvironment(cmd, "template-version", "revision", "based-on", "replace", "target", "item", "all",
		"parallel", "cascade", "from-preview", "force", "no-refresh"); err != nil {
		return err
	}
	request := environments.OperateRequest{
		Operation: given.Operation, Unset: given.Unset, Reason: given.Reason, Preview: given.Preview,
	}
	request.Parameters, err = values.read(f.console, c.formAt(cmd.Context(), route("environments", name, "form")))
	if err != nil {
		return err
	}
	return f.placeChange(cmd.Context(), c, route("environments", name, "orders"), request)
}

// cancelChange stops an environment's change, and waits until its orders have.
func (c client) cancelChange(ctx context.Context, console Console, output format, name string) error {
	var e environments.Environment
	err := c.call(ctx, http.MethodPost, route("environments", name, "cancel"), nil, &e)
	for err == nil && e.Status == stacks.Processing {
		err = c.get(ctx, route("environments", e.ID)+"?wait=30s", &e)
	}
	switch {
	case err != nil:
		return err
	case output != "":
		return output.print(console.Out, e)
	}
	fmt.Fprintf(console.Out, "The change of %s has stopped, and its status is %s.\n", e.Name, e.Status)
	return nil
}
