package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/agents"
	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/issuer"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// request gathers all that the block needs, from today's definitions. The redactor learns the order's secrets.
func (a *attempt) request(ctx context.Context) (request blocks.Request, err error) {
	order := a.order
	if a.task, a.inputs, err = a.Orders.Stored(ctx, a.Pool, order.ID); err != nil {
		return request, err
	}
	stack, err := stacks.Get(ctx, a.Pool, order.StackID)
	if err != nil {
		return request, err
	}
	if err := a.States.RecallSecrets(ctx, a.Pool, stack.ID, a.redactor); err != nil {
		return request, err
	}
	access, err := a.Stacks.Access(ctx, a.Pool, stack)
	if err != nil {
		return request, err
	}
	block, steps, err := a.Orders.Steps(ctx, a.Pool, access, a.task)
	if err != nil {
		return request, err
	}
	if err := a.settleInputs(ctx, stack, access, steps); err != nil {
		return request, err
	}
	if err := a.checkPool(access.Account.AgentPool); err != nil {
		return request, err
	}
	if access, err = a.openAccounts(ctx, stack, access); err != nil {
		return request, err
	}
	request = blocks.Request{
		Sequence: steps, Context: orderContext(order), RandomNumber: randomNumber(order),
		Requester: order.Requester, Group: stack.Group, Credential: access.Credential,
		Intent: a.intent(stack, access), Narrow: order.Preview || orders.TraitsOf(order.Operation).Narrow,
		Rehearsal: order.Preview && !orders.TraitsOf(order.Operation).Narrow || order.Operation == blocks.ImportStack,
		Ledger:    ledger{a}, Recorder: recorder{a}, Redactor: a.redactor, Log: a.log.Add,
	}
	if request.Place, err = a.placeWithFurther(ctx, access, block); err != nil {
		return request, err
	}
	if a.gate != nil {
		a.gate.place = request.Place
	}
	if request.Arguments, err = a.task.Arguments(steps, a.redactor); err != nil {
		return request, err
	}
	request.Parameters, err = a.parameters(ctx, stack, access)
	return request, err
}

// settleInputs gives the order its inputs, after the orders before it, and puts them before the policies.
func (a *attempt) settleInputs(
	ctx context.Context, stack *stacks.Stack, access creds.Access, steps *blocks.Sequence,
) (err error) {
	if err := a.checkPermitted(ctx, stack); err != nil {
		return err
	}
	// The stack may have moved on while a speculative plan waited for its node.
	if a.inputs == nil || a.order.Speculative {
		err = a.reviseInputs(ctx, stack, access, steps)
	} else if a.rechecks {
		err = a.recheckInputs(ctx, stack)
	}
	if err != nil || a.worker == "" {
		return err
	}
	return a.govern(ctx, stack, steps)
}

// checkPermitted refuses an order whose requester has lost the right to it while it waited.
func (a *attempt) checkPermitted(ctx context.Context, stack *stacks.Stack) error {
	if !a.rechecks {
		return nil
	}
	return asDenial(a.Orders.Permit(ctx, a.Pool, a.requester, stack, a.task))
}

func (a *attempt) reviseInputs(
	ctx context.Context, stack *stacks.Stack, access creds.Access, steps *blocks.Sequence,
) error {
	a.task.Caller = auth.Server
	if a.rechecks {
		a.task.Caller = a.requester
	}
	inputs, warnings, err := a.Orders.Revise(ctx, a.Pool, stack, access, steps, a.task)
	if err != nil {
		return asDenial(err)
	}
	for _, warning := range warnings {
		a.log.Add("Warning: " + warning + ".")
	}
	a.inputs = inputs
	return nil
}

func (a *attempt) recheckInputs(ctx context.Context, stack *stacks.Stack) error {
	checked, err := a.Orders.Recheck(ctx, a.Pool, a.requester, stack, a.task, a.inputs)
	switch {
	case err != nil:
		return asDenial(err)
	case a.order.StartedAt == nil:
		a.inputs = checked
	case jsonval.Text(checked.Values) != jsonval.Text(a.inputs.Values):
		// The policies and the approvers have seen the old ones.
		return fmt.Errorf("the item %s has fixed other values while the order waited: retry it", stack.Item)
	}
	return nil
}

// checkPool is a Suspension if the account's pool is no longer the one that the order was started for.
func (a *attempt) checkPool(pool string) error {
	a.pool = pool
	if a.worker == "" || pool == agents.PoolOf(a.order.Node) || a.order.CancelRequested || a.runs.awaitTakeUp() {
		return nil
	}
	return capi.Suspension{Cause: capi.NeedsNode, Node: agents.NodeOf(pool)}
}

// openAccounts adds the accounts of further providers. For an order that is to run, it also reads the credentials that
// are kept elsewhere, and makes sure that they are the accounts' own.
func (a *attempt) openAccounts(ctx context.Context, stack *stacks.Stack, access creds.Access) (creds.Access, error) {
	access, err := a.Catalog.Reach(ctx, a.Pool, access, *a.inputs)
	if err != nil || a.worker == "" {
		return access, err
	}
	template, err := a.Catalog.Template(ctx, a.Pool, *a.inputs)
	if err != nil {
		return access, err
	}
	return a.Creds.Open(ctx, a.Pool, access, template, creds.Run{
		Workload: a.workload(stack), Redactor: a.redactor, Remember: a.rememberSecrets, Log: a.log.Add,
		IsResumed: a.runs.awaitTakeUp(), IsInService: stack.Service != "",
	})
}

// workload gives write access only to a start that may apply or undo something. One that awaits approval only plans.
func (a *attempt) workload(stack *stacks.Stack) issuer.Workload {
	workload := issuer.Workload{
		Item: a.inputs.Item.Name, Stack: stack.Name, StackID: stack.ID, Order: strconv.FormatInt(a.order.Number, 10),
		Access: issuer.Write,
	}
	if a.order.ReadOnly() || a.gate.unapproved && !a.aborts {
		workload.Access = issuer.Read
	}
	return workload
}

func (a *attempt) rememberSecrets(ctx context.Context) error {
	if a.order.Speculative {
		return nil // no state will hold them, and no worker takes its run over
	}
	return a.underFence(ctx, func(ctx context.Context, tx pgx.Tx) error {
		batch := &pgx.Batch{}
		if err := a.States.RememberSecrets(batch, a.order.StackID, a.redactor); err != nil {
			return err
		}
		return tx.SendBatch(ctx, batch).Close()
	})
}

func (a *attempt) parameters(ctx context.Context, stack *stacks.Stack, access creds.Access) (map[string]any, error) {
	formData, builtIn, err := a.Catalog.Parameters(ctx, a.Pool, *a.inputs, access, a.redactor)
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
	parameters["userData"] = map[string]any{"userId": a.order.Requester, "groupId": stack.Group}
	return parameters, nil
}

func (a *attempt) intent(stack *stacks.Stack, access creds.Access) capi.Intent {
	task := a.task
	intent := capi.Intent{
		PlanOnly: a.order.ReadOnly(), DriftOnly: task.Operation == blocks.CheckDrift, Speculative: a.order.Speculative,
		Nodes: a.nodes, IsServed: a.isServed, Protected: stack.Protected, AdoptNamed: task.Existing,
		Pool: a.pool, Relay: a.Creds.Relay(access.Account), SecretFiles: access.SecretFiles, Service: stack.Service,
		Options: driver.Options{Target: task.Target, Replace: task.Replace, NoRefresh: task.SkipsRefresh()},
	}
	if task.State != "" {
		intent.Adopt = []byte(task.State)
	}
	switch task.Operation {
	case blocks.ImportResource:
		intent.Target, intent.Import = []string{task.Address}, map[string]string{task.Address: task.ImportID}
	case blocks.MoveResource:
		intent.Move = []string{task.Address, task.To}
	case blocks.ForgetResource:
		intent.Forget = task.Address
	}
	if a.gate != nil && a.gate.isNeeded() {
		intent.Gate = a.gate
	}
	return intent
}

// isServed also answers for an order that is being cancelled, which still has to reach its run.
func (a *attempt) isServed(ctx context.Context, node string) (bool, error) {
	return postgres.RetryValueWhileDown(context.WithoutCancel(ctx), func(ctx context.Context) (bool, error) {
		return orders.IsServed(ctx, a.Pool, node)
	})
}

// PlaceOf gives where the CMDB puts what a block makes in an account.
func PlaceOf(access creds.Access, block *blocks.Block) cmdb.Place {
	return cmdb.Place{
		AccountID: access.Account.AccountID, AccountName: access.Account.Name,
		DatacenterClass: block.Class, Location: access.Location, Further: map[string]cmdb.Place{},
	}
}

func (a *attempt) placeWithFurther(ctx context.Context, access creds.Access, block *blocks.Block) (cmdb.Place, error) {
	place := PlaceOf(access, block)
	for configuration, further := range access.Further {
		block, err := a.Blocks.Blocks.Get(ctx, a.Pool, further.Mapping.Block)
		if err != nil {
			return place, err
		}
		place.Further[configuration] = PlaceOf(further, block)
	}
	return place, nil
}

// randomNumber has six digits. It is the same in a preview and in the order that applies it.
func randomNumber(order *orders.Order) json.Number {
	sum := crc32.ChecksumIEEE([]byte(cmp.Or(order.FromPreview, order.ID)))
	return json.Number(strconv.Itoa(100_000 + int(sum%900_000)))
}

// orderContext is what expressions read as context.order.
func orderContext(order *orders.Order) map[string]any {
	return map[string]any{
		"id": order.ID, "sys_id": order.ID, "number": json.Number(strconv.FormatInt(order.Number, 10)),
		"operation": order.Operation, "item": order.Item, "stack": order.Stack, "stack_id": order.StackID,
		"requester":  order.Requester,
		"created_at": order.CreatedAt.UTC().Format(time.RFC3339), "preview": order.ReadOnly(),
		"sc_req_item": map[string]any{"number": order.RequestNumber(), "sys_id": order.ID},
	}
}
