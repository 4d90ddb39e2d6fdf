package stacks

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
)

// OperateRequest orders an operation on a stack.
type OperateRequest struct {
	Operation string `json:"operation,omitempty" doc:"UpdateStack, DeleteStack, CheckDrift, AbandonStack, MoveResource, ForgetResource, RestoreState, or a further operation of the stack's block."`
	catalog.Change
	Revision    int      `json:"revision,omitempty" doc:"Goes back to the values, template version and providers of this revision."`
	Preview     bool     `json:"preview,omitempty" doc:"Only plans."`
	FromPreview string   `json:"from_preview,omitempty" doc:"Applies the plan of this order, and needs no other field."`
	Replace     []string `json:"replace,omitempty" doc:"Addresses to make anew."`
	Target      []string `json:"target,omitempty" doc:"The only addresses to update, with what they depend on."`
	Refresh     *bool    `json:"refresh,omitempty" doc:"False destroys without reading the cloud first."`
	Force       bool     `json:"force,omitempty" doc:"Ends a stack whose outputs others use."`
	Address     string   `json:"address,omitempty" doc:"What to move or forget."`
	To          string   `json:"to,omitempty" doc:"Where to move it."`
	StateOf     string   `json:"state_of,omitempty" doc:"The order whose state, which was set aside, is to be restored."`
}

// task is all that is stored of a request.
type task struct {
	OperateRequest
	ImportID     string `json:"import_id,omitempty"`
	State        string `json:"state,omitempty"`
	AllowChanges bool   `json:"allow_changes,omitempty"`
}

// operation is how cmpd runs the orders of one name.
type operation struct {
	// steps names the block's operation whose steps run. Narrow leaves out those with effects of their own.
	steps  string
	narrow bool
	// fields are those of a request that it takes.
	fields string
	// opens and closes are set for the first order of a stack, and for its last.
	opens, closes bool
	// mends is set for one that only brings the state up to date after a crash. It is no change of the stack.
	mends bool
}

const changeFields = "parameters unset template_version preview"

var operations = map[string]operation{
	blocks.CreateStack:    {steps: blocks.CreateStack, opens: true},
	blocks.ImportStack:    {steps: blocks.CreateStack, opens: true, narrow: true},
	blocks.UpdateStack:    {steps: blocks.UpdateStack, fields: changeFields + " revision replace target"},
	blocks.DeleteStack:    {steps: blocks.DeleteStack, fields: changeFields + " refresh force", closes: true},
	blocks.AbandonStack:   {fields: "force", closes: true},
	blocks.CheckDrift:     {steps: blocks.UpdateStack, narrow: true},
	blocks.MoveResource:   {steps: blocks.UpdateStack, narrow: true, fields: "address to"},
	blocks.ForgetResource: {steps: blocks.UpdateStack, narrow: true, fields: "address"},
	blocks.ImportResource: {steps: blocks.UpdateStack, narrow: true, mends: true},
	blocks.RestoreState:   {steps: blocks.UpdateStack, narrow: true, mends: true, fields: "state_of"},
}

func operationNamed(name string) operation {
	if known, ok := operations[name]; ok {
		return known
	}
	return operation{steps: name, fields: changeFields}
}

// isFurther reports whether an operation is a block's own, which cmpd does not know by name.
func isFurther(name string) bool {
	_, known := operations[name]
	return !known
}

// arguments gives what a task has for the parameters of a further operation. The redactor learns the sensitive ones.
func (t task) arguments(plan *blocks.Sequence, redactor *seal.Redactor) (map[string]any, error) {
	if plan == nil || !isFurther(t.Operation) {
		return nil, nil
	}
	var problems fault.Problems
	arguments := plan.Operation().Arguments(&problems, t.Parameters)
	for _, value := range arguments {
		if seal.HasSecret(value) {
			redactor.Add(value)
		}
	}
	return arguments, problems.Err("the operation has changed since the order")
}

// given lists the fields that a request sets.
func given(request any) []string {
	fields, _ := jsonval.Of(request).(map[string]any)
	return slices.DeleteFunc(defs.Keys(fields), func(name string) bool { return fields[name] == "" })
}

func (r OperateRequest) check() error {
	var problems fault.Problems
	op := operationNamed(r.Operation)
	switch {
	case r.Operation == "":
		return fault.At("operation", "this is required, such as %s or %s", blocks.UpdateStack, blocks.DeleteStack)
	case op.opens:
		return fault.At("operation", "the stack exists already: order %s", blocks.UpdateStack)
	case r.Operation == blocks.ImportResource:
		return fault.At("operation", "a resource is imported by settling it")
	}
	takes := strings.Fields(op.fields)
	for _, field := range given(r) {
		if field != "operation" && !slices.Contains(takes, field) {
			problems.Add(field, "%s does not take this", r.Operation)
		}
	}
	addresses := map[string]string{}
	for field, list := range map[string][]string{"replace": r.Replace, "target": r.Target} {
		for i, address := range list {
			addresses[fmt.Sprintf("%s[%d]", field, i)] = address
		}
	}
	for field, address := range map[string]string{"address": r.Address, "to": r.To} {
		if slices.Contains(takes, field) {
			addresses[field] = address
		}
	}
	for _, at := range defs.Keys(addresses) {
		if err := engine.CheckAddress(addresses[at]); err != nil {
			problems.Add(at, "%s", err)
		}
	}
	if r.Revision != 0 && r.TemplateVersion != "" {
		problems.Add("template_version", "a revision has its own template version")
	}
	return problems.Err("the order is not valid")
}

// Operate orders an operation on a stack that exists.
func (s *Service) Operate(ctx context.Context, by Submission, idOrName string, request OperateRequest) (*Order, error) {
	return s.submit(ctx, by, []any{idOrName, request}, func(tx pgx.Tx) (draft, error) {
		if request.FromPreview != "" {
			return s.fromPreview(ctx, tx, by.Caller, request.FromPreview, request, Order{Stack: idOrName, Operation: request.Operation})
		}
		stack, err := holdLive(ctx, tx, by.Caller, idOrName)
		if err = cmp.Or(err, request.check(), task{OperateRequest: request}.permit(by.Caller)); err != nil {
			return draft{}, err
		}
		request.Caller = by.Caller
		return s.draftOperation(ctx, tx, stack, task{OperateRequest: request})
	})
}

// holdLive finds a stack that has not ended, and that the caller may operate, and holds its row.
func holdLive(ctx context.Context, tx pgx.Tx, caller auth.Caller, idOrName string) (*Stack, error) {
	stack, err := operated(ctx, tx, caller, idOrName)
	if err == nil && stack.EndedAt != nil {
		err = stack.hasEnded()
	}
	return stack, err
}

func (stack *Stack) hasEnded() error {
	return fault.New(fault.Conflict, "the stack %s is %s", stack.Name, stack.Status)
}

func (s *Service) draftOperation(ctx context.Context, tx pgx.Tx, stack *Stack, t task) (d draft, err error) {
	d = draft{stack: stack, task: t}
	if t.Operation == blocks.AbandonStack {
		inputs, err := s.inputsOf(ctx, tx, stack, 0)
		d.expected = &inputs
		return d, err
	}
	access, err := s.access(ctx, tx, stack)
	if err != nil {
		return d, err
	}
	_, plan, err := s.steps(ctx, tx, access, t)
	if err = cmp.Or(err, s.checkAddresses(ctx, tx, stack, t)); err != nil {
		return d, err
	}
	if t.Operation == blocks.RestoreState {
		return d, s.draftRestore(ctx, tx, &d)
	}
	d.plan, d.partial = plan, len(t.Target) > 0 || isFurther(t.Operation) && !plan.Stateful()
	d.expected, _, err = s.revise(ctx, tx, stack, access, plan, t)
	return d, err
}

// checkAddresses refuses one that the state lacks. The engine would take it for nothing to do.
func (s *Service) checkAddresses(ctx context.Context, db postgres.DB, stack *Stack, t task) error {
	if t.Address == "" && len(t.Replace) == 0 {
		return nil
	}
	state, err := s.parsedState(ctx, db, stack.ID, stack.fence)
	if err != nil {
		return err
	}
	addresses := managedAddresses(state)
	var problems fault.Problems
	for i, address := range t.Replace {
		if !slices.Contains(addresses, address) {
			problems.Add(fmt.Sprintf("replace[%d]", i), "the state has no %s%s", address, fault.Suggest(address, addresses))
		}
	}
	if t.Address != "" && !slices.ContainsFunc(addresses, func(address string) bool {
		return address == t.Address || strings.HasPrefix(address, t.Address+".") || strings.HasPrefix(address, t.Address+"[")
	}) {
		problems.Add("address", "the state has no %s%s", t.Address, fault.Suggest(t.Address, addresses))
	}
	if t.To != "" && typeAt(t.Address) != typeAt(t.To) {
		problems.Add("to", "a %s can only move to the address of another", typeAt(t.Address))
	} else if slices.Contains(addresses, t.To) {
		problems.Add("to", "the state has a %s already", t.To)
	}
	return problems.Err("the order is not valid")
}

var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

// typeAt gives the type of the resource at an address, or module.
func typeAt(address string) string {
	parts := strings.Split(instanceKey.ReplaceAllString(address, ""), ".")
	return parts[len(parts)-2]
}

func managedAddresses(state *tfstate.State) (addresses []string) {
	for _, object := range state.Objects() {
		if object.Managed {
			addresses = append(addresses, object.Address)
		}
	}
	return addresses
}
