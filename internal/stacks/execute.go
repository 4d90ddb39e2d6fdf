package stacks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strconv"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// execute runs the order's operation through its block. If abort is set, only the undos of its earlier steps run.
func (l *ledger) execute(ctx context.Context, abort error) error {
	run, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (blocks.Request, error) { return l.begin(ctx, abort) })
	if err != nil {
		return err
	}
	run.Abort, run.Interrupted = abort, func() bool { return ctx.Err() != nil && !allowsUndo(context.Cause(ctx)) }
	if l.unapproved && abort == nil {
		return l.planForApproval(ctx, run)
	}
	if l.order.Operation == blocks.AbandonStack && abort != nil {
		return abort
	} else if l.order.Operation == blocks.AbandonStack {
		l.log.add("Nothing is destroyed, and the CIs stay. The state can still be downloaded, or exported with its template.")
		return nil
	}
	if err := errors.Join(l.Blocks.Run(ctx, run), l.setAside); err != nil || l.order.Preview {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	switch op := operationNamed(l.order.Operation); {
	case op.mends:
		return l.transact(ctx, l.mended)
	case op.closes:
		return l.transact(ctx, func(ctx context.Context, tx pgx.Tx) error { return l.retireAll(ctx, tx, run.Place) })
	case l.order.Operation == blocks.CheckDrift, !op.narrow && !op.opens && len(l.task.Target) == 0 && run.Sequence.Stateful():
		return l.recordDrift(ctx)
	}
	return nil
}

// begin does all that comes before the steps. It is safe to repeat.
func (l *ledger) begin(ctx context.Context, abort error) (run blocks.Request, err error) {
	if err := l.checkRequester(ctx, l.order); err != nil && abort == nil {
		return run, err
	}
	if l.order.Operation != blocks.AbandonStack {
		run, err = l.blockOrder(ctx)
	} else {
		err = l.beginAbandon(ctx)
	}
	if err == nil {
		run.Earlier, err = l.loadSteps(ctx, l.order.ID)
	}
	run.Resumed = l.order.RetryOf == ""
	if err == nil && len(run.Earlier) == 0 && !l.order.readOnly() {
		run.Earlier, err = l.retriedSteps(ctx)
	}
	if err != nil || abort != nil {
		return run, err
	}
	return run, pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
		stack, err := findStack(ctx, tx, l.order.StackID)
		if err != nil {
			return err
		}
		// The outputs that it takes may have changed while it waited.
		if _, err := tx.Exec(ctx, `DELETE FROM dependencies WHERE stack_id = $1 AND order_id = $2`, stack.ID, l.order.ID); err != nil {
			return err
		}
		if err := admit(ctx, tx, auth.Caller{Name: l.order.Requester}, stack, l.order.ID, l.task, l.inputs); err != nil || run.Sequence == nil {
			return err
		}
		// Expressions may look up the account and the datacenter, even in their first order.
		return l.report(ctx, tx, cmdb.Report{Place: run.Place})
	})
}

// beginAbandon needs nothing of the stack's account or block, which may be why it is given up.
func (l *ledger) beginAbandon(ctx context.Context) (err error) {
	if l.task, _, err = l.stored(ctx, l.Pool, l.order.ID); err != nil {
		return err
	}
	stack, err := findStack(ctx, l.Pool, l.order.StackID)
	if err != nil {
		return err
	}
	inputs, err := l.inputsOf(ctx, l.Pool, stack, 0)
	if l.inputs = &inputs; err != nil {
		return err
	}
	return l.govern(ctx, stack, nil)
}

func (l *ledger) retireAll(ctx context.Context, tx pgx.Tx, place cmdb.Place) error {
	state, err := l.parsedState(ctx, tx, l.order.StackID, l.order.fence)
	if err != nil {
		return err
	}
	if left := state.Managed(); left > 0 {
		return fmt.Errorf("the steps of %s ended with %d resources still in the state, so the stack is kept", blocks.DeleteStack, left)
	}
	return l.report(ctx, tx, cmdb.Report{Place: place, StackEnded: true})
}

// retriedSteps gives the steps of the order that this one retries. If that one ended before it had any, it goes further back.
func (l *ledger) retriedSteps(ctx context.Context) (steps []blocks.StepRecord, err error) {
	for order := l.order; order.RetryOf != "" && len(steps) == 0 && err == nil; {
		if order, err = findOrder(ctx, l.Pool, order.RetryOf); err == nil {
			steps, err = l.loadSteps(ctx, order.ID)
		}
	}
	return steps, err
}

func (l *ledger) report(ctx context.Context, tx pgx.Tx, report cmdb.Report) error {
	report.StackID, report.OrderID = l.order.StackID, l.order.ID
	_, err := l.CMDB.Reconcile(ctx, tx, report)
	return err
}

// workOutInputs gives the order its inputs, after the orders before it.
func (l *ledger) workOutInputs(ctx context.Context, stack *Stack, access creds.Access, plan *blocks.Sequence) error {
	// What its requester may choose was checked when it was placed.
	l.task.Caller = auth.Server
	inputs, warnings, err := l.revise(ctx, l.Pool, stack, access, plan, l.task)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		l.log.add("Warning: " + warning + ".")
	}
	l.inputs = inputs
	return nil
}

// blockOrder gathers all that the block needs, from today's definitions. The redactor learns the order's secrets.
func (l *ledger) blockOrder(ctx context.Context) (run blocks.Request, err error) {
	order := l.order
	if l.task, l.inputs, err = l.stored(ctx, l.Pool, order.ID); err != nil {
		return run, err
	}
	stack, err := findStack(ctx, l.Pool, order.StackID)
	if err = cmp.Or(err, l.recallSecrets(ctx, order.StackID, l.redactor)); err != nil {
		return run, err
	}
	access, err := l.access(ctx, l.Pool, stack)
	if err != nil {
		return run, err
	}
	block, plan, err := l.steps(ctx, l.Pool, access, l.task)
	if err == nil && l.inputs == nil {
		err = l.workOutInputs(ctx, stack, access, plan)
	}
	if err == nil && l.worker != "" {
		err = l.govern(ctx, stack, plan)
	}
	if err == nil {
		access, err = l.Catalog.Reach(ctx, l.Pool, access, *l.inputs)
	}
	if err == nil && l.worker != "" {
		access, err = l.open(ctx, access)
	}
	if err != nil {
		return run, err
	}
	run = blocks.Request{
		Sequence: plan, Context: orderContext(order), Requester: order.Requester, Group: stack.Group, Place: placeOf(access, block),
		RandomNumber: json.Number(strconv.Itoa(100_000 + int(crc32.ChecksumIEEE([]byte(cmp.Or(order.FromPreview, order.ID)))%900_000))),
		Intent:       l.intent(stack), Narrow: order.Preview || operationNamed(order.Operation).narrow,
		Credential: access.Credential, Ledger: l, Recorder: l, Redactor: l.redactor, Log: l.log.add,
	}
	for configuration, further := range access.Further {
		block, err := l.Blocks.Blocks.Get(ctx, l.Pool, further.Mapping.Block)
		if err != nil {
			return run, err
		}
		run.Place.Further[configuration] = placeOf(further, block)
	}
	if run.Arguments, err = l.task.arguments(plan, l.redactor); err != nil {
		return run, err
	}
	run.Parameters, err = l.parameters(ctx, stack, *l.inputs, access)
	return run, err
}

// open reads the credentials that are kept elsewhere, and makes sure that they are the accounts' own.
func (l *ledger) open(ctx context.Context, access creds.Access) (creds.Access, error) {
	template, err := l.Catalog.Template(ctx, l.Pool, *l.inputs)
	if err != nil {
		return access, err
	}
	return l.Creds.Open(ctx, l.Pool, access, template, l.order.Number, l.redactor, l.log.add)
}

func (l *ledger) parameters(ctx context.Context, stack *Stack, inputs catalog.Inputs, access creds.Access) (map[string]any, error) {
	formData, builtIn, err := l.Catalog.Parameters(ctx, l.Pool, inputs, access, l.redactor)
	if err != nil {
		return nil, err
	}
	// The built-in parameters go in last, so that no variable takes the place of one.
	maps.Copy(formData, builtIn)
	maps.Copy(formData, map[string]any{
		"StackName": stack.Name, "CloudAccount": stack.Account, "Location": stack.Location, "UserGroup": stack.Group,
	})
	parameters := maps.Clone(formData)
	parameters["formData"] = formData
	parameters["userData"] = map[string]any{"userId": l.order.Requester, "groupId": stack.Group}
	return parameters, nil
}

func (l *ledger) intent(stack *Stack) capi.Intent {
	t := l.task
	intent := capi.Intent{
		PlanOnly: l.order.readOnly(), Nodes: l.nodes, Protected: stack.Protected,
		Options: engine.Options{Target: t.Target, Replace: t.Replace, NoRefresh: t.Refresh != nil && !*t.Refresh},
	}
	switch t.Operation {
	case blocks.ImportStack, blocks.RestoreState:
		intent.Adopt = []byte(t.State)
	case blocks.ImportResource:
		intent.Target, intent.Import = []string{t.Address}, map[string]string{t.Address: t.ImportID}
	case blocks.MoveResource:
		intent.Move = []string{t.Address, t.To}
	case blocks.ForgetResource:
		intent.Forget = t.Address
	}
	if l.needsGate() {
		intent.Gate = gate{l}
	}
	return intent
}

func placeOf(access creds.Access, block *blocks.Block) cmdb.Place {
	return cmdb.Place{
		AccountID: access.Account.AccountID, AccountName: access.Account.Name, DatacenterClass: block.Class, Location: access.Location,
		Further: map[string]cmdb.Place{},
	}
}

func orderContext(order *Order) map[string]any {
	return map[string]any{
		"id": order.ID, "sys_id": order.ID, "number": json.Number(strconv.FormatInt(order.Number, 10)),
		"operation": order.Operation, "item": order.Item, "stack": order.Stack, "stack_id": order.StackID,
		"requester": order.Requester, "created_at": order.CreatedAt.UTC().Format(time.RFC3339), "preview": order.readOnly(),
		"sc_req_item": map[string]any{"number": order.RequestNumber(), "sys_id": order.ID},
	}
}
