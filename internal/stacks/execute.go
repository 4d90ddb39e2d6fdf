package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strconv"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/tfstate"

	"github.com/jackc/pgx/v5"
)

// execute runs the order's operation through its block.
func (l *ledger) execute(ctx context.Context) error {
	if err := l.recallSecrets(ctx); err != nil {
		return err
	}
	run, err := l.blockOrder(ctx)
	if err != nil {
		return err
	}
	if l.order.RetryOf != "" {
		if run.Earlier, err = l.retriedSteps(ctx); err != nil {
			return err
		}
	}
	// Expressions may look up the account and the datacenter, even in their first order.
	if err := l.report(ctx, cmdb.Report{Place: run.Place}); err != nil {
		return err
	}
	if err := errors.Join(l.Blocks.Run(ctx, run), l.setAside); err != nil || l.order.Operation != blocks.DeleteStack {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	data, err := l.LoadState(ctx, false)
	if err != nil {
		return err
	}
	state, err := tfstate.ParseOrEmpty(data)
	if err != nil {
		return err
	}
	if left := state.Managed(); left > 0 {
		return fmt.Errorf("the steps of %s ended with %d resources still in the state, so the stack is kept", blocks.DeleteStack, left)
	}
	return l.report(ctx, cmdb.Report{Place: run.Place, StackEnded: true})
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

func (l *ledger) report(ctx context.Context, report cmdb.Report) error {
	report.StackID, report.OrderID = l.order.StackID, l.order.ID
	return pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
		_, err := l.CMDB.Reconcile(ctx, tx, report)
		return err
	})
}

// inputs gives the order's inputs. If it has none yet, they are worked out now, after the orders before it.
func (l *ledger) inputs(ctx context.Context, stack *Stack, access creds.Access) (catalog.Inputs, error) {
	change, stored, err := l.stored(ctx, l.Pool, l.order.ID)
	if err != nil {
		return catalog.Inputs{}, err
	}
	if stored != nil {
		return *stored, nil
	}
	inputs, warnings, err := l.revise(ctx, l.Pool, stack, access, OperateRequest{l.order.Operation, change})
	if err != nil {
		return inputs, err
	}
	for _, warning := range warnings {
		l.log.add("Warning: " + warning + ".")
	}
	sealed, err := l.Key.SealJSON("inputs "+l.order.ID, inputs)
	if err == nil {
		_, err = l.Pool.Exec(ctx, `UPDATE orders SET sealed_inputs = $2 WHERE id = $1`, l.order.ID, sealed)
	}
	return inputs, err
}

// blockOrder gathers all that the block needs, from today's definitions. The redactor learns the order's secrets.
func (l *ledger) blockOrder(ctx context.Context) (run blocks.Order, err error) {
	order := l.order
	stack, err := findStack(ctx, l.Pool, order.StackID)
	if err != nil {
		return run, err
	}
	access, err := l.access(ctx, l.Pool, stack)
	if err != nil {
		return run, err
	}
	inputs, err := l.inputs(ctx, stack, access)
	if err == nil {
		access, err = l.Catalog.Reach(ctx, l.Pool, access, inputs)
	}
	if err != nil {
		return run, err
	}
	variables, builtIn, err := l.Catalog.Parameters(ctx, l.Pool, inputs, access, l.redactor)
	if err != nil {
		return run, err
	}
	block, plan, err := l.steps(ctx, l.Pool, access, order.Operation)
	if err != nil {
		return run, err
	}
	place := placeOf(access, block)
	for configuration, further := range access.Further {
		block, err := l.Blocks.Blocks.Get(ctx, l.Pool, further.Mapping.Block)
		if err != nil {
			return run, err
		}
		place.Further[configuration] = placeOf(further, block)
	}
	// The built-in parameters go in last, so that no variable takes the place of one.
	formData := maps.Clone(variables)
	maps.Copy(formData, builtIn)
	maps.Copy(formData, map[string]any{
		"StackName": stack.Name, "CloudAccount": stack.Account, "Location": stack.Location, "UserGroup": stack.Group,
	})
	parameters := maps.Clone(formData)
	parameters["formData"] = formData
	parameters["userData"] = map[string]any{"userId": order.Requester, "groupId": stack.Group}
	return blocks.Order{
		Plan: plan, Parameters: parameters, Context: orderContext(order), Requester: order.Requester, Group: stack.Group,
		RandomNumber: json.Number(strconv.Itoa(100_000 + int(crc32.ChecksumIEEE([]byte(order.ID))%900_000))),
		Place:        place,
		Interrupted:  func() bool { return ctx.Err() != nil && !errors.Is(context.Cause(ctx), errCancelled) },
		Credential:   access.Credential, Ledger: l, Recorder: l, Redactor: l.redactor, Log: l.log.add,
	}, nil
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
		"requester": order.Requester, "created_at": order.CreatedAt.UTC().Format(time.RFC3339),
		"sc_req_item": map[string]any{"number": order.RequestNumber(), "sys_id": order.ID},
	}
}
