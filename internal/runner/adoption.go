package runner

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/adopt"
	"cmpd/internal/capi"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/issuer"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// beginAdoption gives an adoption its template, its item and its state, unless an earlier start has. It reports whether
// the order is to go on, as an import.
func (a *attempt) beginAdoption(ctx context.Context, abort error) (goesOn bool, err error) {
	if err := postgres.RetryWhileDown(ctx, func(ctx context.Context) (err error) {
		a.task, a.inputs, err = a.Orders.Stored(ctx, a.Pool, a.order.ID)
		return err
	}); err != nil || a.inputs != nil {
		return err == nil, err
	} else if abort != nil {
		return false, abort
	}
	run, err := postgres.RetryValueWhileDown(ctx, a.adoptionRun)
	if err != nil {
		return false, err
	}
	written, err := a.Adoptions.Write(ctx, run)
	if errors.Is(err, driver.ErrTryElsewhere) {
		return false, capi.Suspension{Cause: capi.NeedsAgent}
	} else if err != nil {
		return false, err
	}
	a.task.Adoption.Files, a.task.Adoption.Addresses = written.Files, written.Addresses
	var objection error
	if !a.task.AllowChanges && !a.order.Preview {
		objection = adopt.CheckUnchanged(written.Plan)
	}
	if objection != nil || a.order.Preview {
		return false, errors.Join(objection, a.showWritten(ctx, written.Plan))
	}
	a.task.State = string(written.State)
	return true, a.keepWritten(ctx, run.Stack)
}

func (a *attempt) adoptionRun(ctx context.Context) (run adopt.Run, err error) {
	run = adopt.Run{Order: a.order, Adoption: a.task.Adoption}
	if a.requester, err = a.Orders.CheckRequester(ctx, a.Pool, a.order); err != nil {
		return run, err
	} else if err := a.requester.RequireTo(auth.OperateAll, "adopt resources"); err != nil {
		return run, asDenial(err)
	}
	if run.Stack, err = stacks.Get(ctx, a.Pool, a.order.StackID); err != nil {
		return run, err
	}
	if run.Access, err = a.Stacks.Access(ctx, a.Pool, run.Stack); err != nil {
		return run, err
	}
	run.Credentials = creds.Run{
		Redactor: a.redactor, Remember: a.rememberSecrets, Log: a.log.Add,
		Workload: issuer.Workload{
			Item: run.Stack.Item, Stack: run.Stack.Name, StackID: run.Stack.ID,
			Order: strconv.FormatInt(a.order.Number, 10), Access: issuer.Read,
		},
	}
	return run, a.checkPool(run.Access.Account.AgentPool)
}

// showWritten keeps the template and its plan with an order that goes no further.
func (a *attempt) showWritten(ctx context.Context, plan *driver.Plan) error {
	plan.Secrets = a.redactor.Known()
	return a.underFence(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := a.Orders.StoreTask(ctx, tx, a.order.ID, a.task); err != nil {
			return err
		}
		return a.Plans.Save(ctx, tx, a.order.ID, adopt.Step, plan, false)
	})
}

func (a *attempt) keepWritten(ctx context.Context, stack *stacks.Stack) error {
	if err := a.Adoptions.Keep(ctx, a.requester, a.order, stack, a.task.Adoption.Files); err != nil {
		return err
	}
	a.log.Add(fmt.Sprintf("The template is stored as the config provider and the item %s.", stack.Name))
	a.hasNewInputs = true
	return a.underFence(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if err := a.Orders.StoreTask(ctx, tx, a.order.ID, a.task); err != nil {
			return err
		}
		return a.Orders.GiveInputs(ctx, tx, a.requester, stack, a.order.ID)
	})
}

// tidyAdoption follows the end of one that has not succeeded. Should it fail, the next one of that name does it.
func (a *attempt) tidyAdoption(ctx context.Context, status orders.Status) {
	if len(a.order.Adopts) == 0 || status == orders.Succeeded {
		return
	}
	if err := a.Adoptions.RemoveLeftovers(ctx, auth.Server, a.order.Stack); err != nil {
		a.Log.Warn("tidying up after an adoption", "order", a.order.Number, "error", err)
	}
}
