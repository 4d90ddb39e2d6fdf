package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cmpd/internal/api"
	"cmpd/internal/blocks"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

// reconnectFor is how long a follower keeps trying to reach a server that has gone away.
const reconnectFor = time.Minute

// follower places an order and follows it.
type follower struct {
	console        Console
	output         format
	detach, dryRun bool
	idempotencyKey string
	// reportsChanges makes errHasChanges the end of a plan that has any.
	reportsChanges bool
}

func (f *follower) addFlags(cmd *cobra.Command) {
	f.output.addFlag(cmd)
	cmd.Flags().BoolVar(&f.detach, "detach", false, "return once the order is placed")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only check the order")
	cmd.Flags().StringVar(&f.idempotencyKey, "idempotency-key", "",
		"the same command under the same key gives the same order")
}

// progress is where people read. With -o, standard output holds the result alone.
func (f follower) progress() io.Writer {
	if f.output != "" {
		return f.console.Err
	}
	return f.console.Out
}

// send places a request, and reads the reply into what it has made. A dry run makes nothing.
func (f follower) send(ctx context.Context, c client, path string, request, made any) error {
	header := http.Header{"Idempotency-Key": {f.idempotencyKey}}
	if f.dryRun {
		separator := "?"
		if strings.Contains(path, "?") {
			separator = "&"
		}
		path += separator + "dry_run=true"
	}
	return c.callWith(ctx, http.MethodPost, path, request, header, made)
}

// sendOnly is send for a command that places nothing else. It says how a dry run has gone.
func (f follower) sendOnly(ctx context.Context, c client, path string, request, made any) error {
	if err := f.output.refuseCSV(); err != nil {
		return err
	}
	err := f.send(ctx, c, path, request, made)
	if err == nil && f.dryRun {
		fmt.Fprintln(f.progress(), "The order is valid. It was not placed.")
	}
	return err
}

func (f follower) place(ctx context.Context, c client, path string, request any) error {
	var order orders.Order
	if err := f.sendOnly(ctx, c, path, request, &order); err != nil || f.dryRun {
		return err
	}
	return f.announce(ctx, c, order)
}

// announce says that an order has been placed, and follows it.
func (f follower) announce(ctx context.Context, c client, order orders.Order) error {
	what := order.Operation
	if len(order.Adopts) > 0 {
		what = "adoption"
	}
	if order.Speculative {
		what = "speculative plan"
	} else if order.Preview {
		what = "preview of " + what
	}
	fmt.Fprintf(f.progress(), "Order %d: %s of %s\n", order.Number, printable(what), order.Stack)
	if order.Commit != "" {
		fmt.Fprintf(f.progress(), "The code is that of %s, at the commit %.8s.\n", printable(order.Ref), order.Commit)
	}
	if order.FromItem != "" {
		fmt.Fprintln(f.progress(), printable("It moves the stack from the item "+order.FromItem+" to "+order.Item+"."))
	}
	if order.Waiting != "" {
		fmt.Fprintln(f.progress(), printable("Waiting: "+order.Waiting+advice(order.WaitingCommand)))
	}
	if !f.detach {
		return f.follow(ctx, c, order)
	}
	if f.output != "" {
		return f.output.print(f.console.Out, order)
	}
	return nil
}

func (f follower) follow(ctx context.Context, c client, order orders.Order) error {
	out, screen := f.progress(), &logScreen{out: f.progress(), number: order.Number}
	if isTerminal(out) && isTerminal(f.console.Err) {
		out = screen
	}
	if err := c.followLog(ctx, out, order.ID); err != nil {
		return lostTouch(ctx, order, err)
	}
	if err := c.get(ctx, route("orders", order.ID), &order); err != nil {
		return lostTouch(ctx, order, err)
	}
	if f.output == "" {
		f.printPlan(order)
	} else if err := f.output.print(f.console.Out, order); err != nil {
		return err
	}
	if f.reportsChanges && order.Status == orders.Succeeded && len(order.Changes)+len(order.OutputChanges) > 0 {
		return errHasChanges
	}
	if order.Status != orders.Succeeded || f.output != "" || order.ReadOnly() {
		order.Error = screen.unseen(order.Error)
		return outcome(order)
	}
	return f.printOutputs(ctx, c, order.StackID)
}

// outcome gives the error that a command ends with for an order that is no longer in progress. It is printed last.
func outcome(order orders.Order) error {
	switch order.Status {
	case orders.Succeeded:
		return nil
	case orders.AwaitingApproval:
		return awaitsApproval{order}
	case orders.Rejected:
		return fmt.Errorf("order %d rejected: %s", order.Number, order.Error)
	}
	if order.Speculative || len(order.Adopts) > 0 {
		return fmt.Errorf("order %d %s: %s", order.Number, order.Status, order.Error)
	}
	return fmt.Errorf("order %d %s: %s\nTo run it again: cmpd retry %[1]d", order.Number, order.Status, order.Error)
}

// lostTouch says that an order goes on, though the command no longer waits for it.
func lostTouch(ctx context.Context, order orders.Order, cause error) error {
	if ctx.Err() != nil {
		cause = errInterrupted
	}
	return fmt.Errorf(
		"no longer following order %d (%s); it goes on: see cmpd logs %[1]d --follow, or cmpd cancel %[1]d",
		order.Number, cause.Error())
}

// printPlan shows the plan of an order that did not apply it, and the findings of any.
func (f follower) printPlan(order orders.Order) {
	out := f.console.Out
	if order.PlanRemovedAt != nil {
		fmt.Fprintf(out, "The plan was removed for its age on %s.\n", order.PlanRemovedAt.Format(time.DateOnly))
		return
	}
	if order.Operation == blocks.CheckDrift {
		printChanges(out, "Changed outside cmpd:", order.Drift)
		if len(order.Drift) > 0 {
			fmt.Fprintf(out, "\nTo put it right (%s): cmpd update %s\n", tally(order.Changes), order.Stack)
		}
		return
	}
	if !order.Preview && order.Operation != blocks.ImportStack &&
		(order.Status == orders.Succeeded || order.PlanID == "") {
		printImpactOfOrder(out, order)
		printFindings(out, order, nil)
		return
	}
	printChanges(out, "Changed outside cmpd:", order.Drift)
	printJudged(out, "Resources:", order)
	printAttributes(out, "Outputs:", "  ", order.OutputChanges)
	printImpactOfOrder(out, order)
	printFindings(out, order, order.Changes)
	printCost(out, order.Cost)
	// A CI job's log, or a pipe, may have standard error elsewhere or not at all.
	if order.Status == orders.Rejected && !f.console.printsToTerminal() {
		fmt.Fprintln(out, printable("\nRejected: "+order.Error))
	}
	if order.Status != orders.Succeeded {
		return
	}
	fmt.Fprintf(out, "\nPlan: %s.\n", tally(order.Changes))
	if !order.Preview || order.Speculative || len(order.Adopts) > 0 {
		return
	}
	command, known := map[string]string{
		blocks.CreateStack: "order " + shellWord(order.Item), blocks.ImportStack: "order " + shellWord(order.Item),
		blocks.UpdateStack: "update " + order.Stack, blocks.DeleteStack: "destroy " + order.Stack,
	}[order.Operation]
	if !known {
		command = "run " + order.Stack + " " + shellWord(order.Operation)
	}
	fmt.Fprintln(out, printable(fmt.Sprintf("To go ahead with it: cmpd %s --from-preview %d", command, order.Number)))
}

func (f follower) printOutputs(ctx context.Context, c client, stackID string) error {
	var stack stacks.Stack
	err := c.get(ctx, route("stacks", stackID), &stack)
	if isNotFound(err) {
		return nil // an approver sees the order, and no more
	}
	printOutputs(f.console.Out, stack.Outputs)
	return err
}

func printOutputs(out io.Writer, outputs map[string]any) {
	const longest = 2000
	if len(outputs) > 0 {
		fmt.Fprintln(out, "\nOutputs:")
	}
	for _, name := range defs.Keys(outputs) {
		value, _ := jsonval.Marshal(outputs[name])
		fmt.Fprintln(out, printable("  "+name+" = "+jsonval.Shorten(string(value), longest)))
	}
}

// await reads an order again until it is no longer in progress.
func (c client) await(ctx context.Context, order *orders.Order) error {
	for order.InProgress() {
		if err := c.get(ctx, route("orders", order.ID)+"?wait=30s", order); err != nil {
			return lostTouch(ctx, *order, err)
		}
	}
	return nil
}

// poll reads something that is under way, after a second or at its end. Nothing arrives while the server is away, and
// that is an error only once it has not been heard for a while.
func (c client) poll(ctx context.Context, path string, into any, heard *time.Time) (arrived bool, err error) {
	err = c.get(ctx, path+"?wait=1s", into)
	refused, isRefusal := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		*heard = time.Now()
		return true, nil
	case ctx.Err() != nil:
		return false, errInterrupted
	case isRefusal && refused.Status < http.StatusInternalServerError, time.Since(*heard) > reconnectFor:
		return false, err
	}
	time.Sleep(500 * time.Millisecond)
	return false, nil
}

func (c client) printLog(ctx context.Context, out io.Writer, order string) error {
	log, err := c.open(ctx, http.MethodGet, route("orders", order, "log"), nil, nil)
	if err != nil {
		return err
	}
	defer log.Close()
	for lines := bufio.NewReader(log); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		fmt.Fprint(out, printable(line))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// followLog prints the log until the order ends. After a break it goes on where it was.
func (c client) followLog(ctx context.Context, out io.Writer, order string) error {
	lastEvent, lastHeard := "0", time.Now()
	for {
		header := http.Header{"Accept": {api.EventStream}, "Last-Event-Id": {lastEvent}}
		stream, err := c.open(ctx, http.MethodGet, route("orders", order, "log"), nil, header)
		if err == nil {
			ended := printEvents(stream, out, &lastEvent)
			stream.Close()
			if ended {
				return nil
			}
			lastHeard = time.Now()
		}
		refused, ok := errors.AsType[*refusal](err)
		if ok && refused.Status < http.StatusInternalServerError || time.Since(lastHeard) > reconnectFor {
			return err
		}
		select {
		case <-ctx.Done():
			return errInterrupted
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// printEvents prints each whole event, and reports whether it came to the last.
func printEvents(stream io.Reader, out io.Writer, lastEvent *string) bool {
	var text strings.Builder
	id := *lastEvent
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		field, value, _ := strings.Cut(line, ": ")
		switch {
		case err != nil:
			return false
		case field == "event":
			return true
		case field == "id":
			id = strings.TrimSpace(value)
		case field == "data":
			text.WriteString(value)
		case line == "\n":
			fmt.Fprint(out, printable(text.String()))
			text.Reset()
			*lastEvent = id
		}
	}
}
