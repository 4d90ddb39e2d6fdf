package cli

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/orders"
)

// awaitsApproval ends a command with the exit code 2.
type awaitsApproval struct{ order orders.Order }

func (a awaitsApproval) Error() string {
	lines := []string{fmt.Sprintf(
		"order %d awaits approval. An approver decides with: cmpd approve %[1]d, or cmpd reject %[1]d", a.order.Number)}
	return strings.Join(append(lines, demands(a.order)...), "\n")
}

// demands says which policies still ask for an order's approval.
func demands(order orders.Order) (lines []string) {
	for _, approval := range order.Approvals {
		if approval.IsPending() {
			lines = append(lines, approval.String())
		}
	}
	return lines
}

// decider approves or rejects orders.
type decider struct {
	follower
	// verb is the command and the route. Question and done are its forms in "Approve this?" and "It is approved."
	verb, question, done string
	comment              string
	yes                  bool
}

func approveCommand(console Console) *cobra.Command {
	d := &decider{follower: follower{console: console}, verb: "approve", question: "Approve", done: "approved"}
	cmd := d.command("Approve orders, and follow them")
	cmd.Flags().BoolVar(&d.detach, "detach", false, "return once it is approved")
	return cmd
}

func rejectCommand(console Console) *cobra.Command {
	d := &decider{follower: follower{console: console, detach: true}, verb: "reject", question: "Reject",
		done: "rejected"}
	return d.command("Reject orders")
}

func (d *decider) command(short string) *cobra.Command {
	cmd := &cobra.Command{
		Use: d.verb + " ORDER...", Short: short, Args: arguments(1, math.MaxInt),
		Long: short + ". It shows each plan with the requester's reason, and at a terminal asks first.\n" +
			"With -o, several orders give a list. cmpd get orders --status awaiting_approval lists those that wait.",
		Example: fmt.Sprintf("  cmpd %s 12 --comment 'See change 4711'\n  cmpd %[1]s 12 14 15", d.verb),
		RunE: withClient(d.console, func(cmd *cobra.Command, c client, args []string) error {
			if len(args) == 1 {
				return d.decideOne(cmd.Context(), c, args[0])
			}
			return d.decideSeveral(cmd.Context(), c, distinct(args))
		}),
	}
	cmd.Flags().StringVar(&d.comment, "comment", "", "why, for the requester and the record")
	cmd.Flags().BoolVarP(&d.yes, "yes", "y", false, "don't ask")
	d.output.addFlag(cmd)
	return cmd
}

func describeOrder(order orders.Order) string {
	text := fmt.Sprintf("%s of %s, by %s", order.Operation, order.Stack, order.Requester)
	if order.OnBehalfOf != "" {
		text += " for " + order.OnBehalfOf
	}
	return printable(text)
}

// show prints what an approver decides on.
func (d *decider) show(order orders.Order) {
	if d.output != "" {
		return
	}
	fmt.Fprintf(d.console.Out, "Order %d: %s\n", order.Number, describeOrder(order))
	if order.Comment != "" {
		fmt.Fprintln(d.console.Out, printable("The requester's reason: "+order.Comment))
	}
	for _, demand := range demands(order) {
		fmt.Fprintln(d.console.Out, printable(demand))
	}
	d.printPlan(order)
	fmt.Fprintln(d.console.Out)
}

// decide holds only for the plan that was shown.
func (d *decider) decide(ctx context.Context, c client, order *orders.Order) error {
	decision := orders.Decision{Comment: d.comment, Plan: order.PlanID}
	return c.call(ctx, http.MethodPost, route("orders", order.ID, d.verb), decision, order)
}

func (d *decider) decideOne(ctx context.Context, c client, number string) error {
	if err := d.output.refuseCSV(); err != nil {
		return err
	}
	var order orders.Order
	if err := c.get(ctx, route("orders", number), &order); err != nil {
		return err
	}
	d.show(order)
	if err := d.confirm(d.yes, d.question+" "+describeOrder(order)+"?"); err != nil {
		return err
	}
	switch err := d.decide(ctx, c, &order); {
	case err != nil:
		return err
	case !d.detach:
		return d.follow(ctx, c, order)
	case d.output != "":
		return d.output.print(d.console.Out, order)
	}
	fmt.Fprintf(d.console.Out, "Order %d is %s.\n", order.Number, d.done)
	return nil
}

// decideSeveral decides on none if one of them can't be read, since that is most likely a typing mistake.
func (d *decider) decideSeveral(ctx context.Context, c client, numbers []string) error {
	asked := make([]orders.Order, len(numbers))
	for i, number := range numbers {
		if err := c.get(ctx, route("orders", number), &asked[i]); err != nil {
			return err
		}
	}
	for _, order := range asked {
		d.show(order)
	}
	if err := d.confirm(d.yes, fmt.Sprintf("%s these %d orders?", d.question, len(asked))); err != nil {
		return err
	}
	all := several{follower: d.follower}
	for _, order := range asked {
		if err := d.decide(ctx, c, &order); err != nil {
			all.fail(fmt.Sprintf("Order %d (%s)", order.Number, order.Stack), err)
		} else {
			all.started = append(all.started, order)
		}
	}
	return all.finish(ctx, c, func(order orders.Order) {
		if d.detach {
			fmt.Fprintf(d.progress(), "Order %d is %s.\n", order.Number, d.done)
		} else {
			fmt.Fprintf(d.progress(), "Order %d (%s) succeeded.\n", order.Number, order.Stack)
		}
	})
}
