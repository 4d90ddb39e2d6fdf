package orders

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
)

// OperateRequest orders an operation on a stack.
type OperateRequest struct {
	Operation string `json:"operation,omitempty" doc:"UpdateStack, DeleteStack, CheckDrift, AbandonStack, MoveResource, ForgetResource, RestoreState, or a further operation of the stack's block."`
	catalog.Change
	Reason
	BasedOn     string   `json:"based_on,omitempty" doc:"The order whose values the update was made from, as the form's x-based-on gives it. The update is refused if it would overwrite what a later order has changed."`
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
	PromoteFrom string   `json:"promote_from,omitempty" doc:"Takes the template version and the provider versions that this stack runs."`
}

// Task is all that is stored of a request.
type Task struct {
	OperateRequest
	OnBehalfOf string `json:"on_behalf_of,omitempty"`
	ImportID   string `json:"import_id,omitempty"`
	// State is the one to adopt. Existing is the name under which the engine's service has it instead.
	State        string `json:"state,omitempty"`
	Existing     string `json:"existing,omitempty"`
	AllowChanges bool   `json:"allow_changes,omitempty"`
	// Adoption is set for an import of unowned CIs.
	Adoption *Adoption `json:"adoption,omitempty"`
	// PinnedVersion is what its template version stood for when it was placed. PinnedLinks has those of its parameters
	// that take outputs, with each stack named by its id.
	PinnedVersion string         `json:"pinned_version,omitempty"`
	PinnedLinks   map[string]any `json:"pinned_links,omitempty"`
	// Promotion is set with PromoteFrom.
	Promotion *Promotion `json:"promotion,omitempty"`
	// Speculation is set for a speculative plan.
	Speculation *Speculation `json:"speculation,omitempty"`
	// Reviewed is set for the update that follows the merge of a pull request.
	Reviewed *Reviewed `json:"reviewed,omitempty"`
	// ByEnvironment is set where the stack's environment has placed the order.
	ByEnvironment bool `json:"by_environment,omitempty"`
}

func taskOf(operation string) Task { return Task{OperateRequest: OperateRequest{Operation: operation}} }

func taskLabel(orderID string) string { return "request " + orderID }

// Stored gives an order's task and its inputs. Those are nil for an order on an existing stack until it starts.
func (s *Service) Stored(ctx context.Context, db postgres.DB, orderID string) (Task, *catalog.Inputs, error) {
	stored, err := selectRequest(ctx, db, orderID)
	if err != nil {
		return Task{}, nil, fmt.Errorf("reading the order's request: %w", err)
	}
	var task Task
	if err := s.Key.OpenJSON(taskLabel(orderID), stored.SealedRequest, &task); err != nil {
		return Task{}, nil, err
	}
	var inputs *catalog.Inputs
	if err := s.Key.OpenJSON(stacks.InputsLabel(orderID), stored.SealedInputs, &inputs); err != nil {
		return Task{}, nil, err
	}
	return task, inputs, nil
}

// StoreInputs keeps the inputs that an order has started with.
func (s *Service) StoreInputs(ctx context.Context, db postgres.DB, orderID string, inputs *catalog.Inputs) error {
	sealed, err := s.Key.SealJSON(stacks.InputsLabel(orderID), inputs)
	if err != nil {
		return err
	}
	if err := updateInputs(ctx, db, orderID, sealed); err != nil {
		return fmt.Errorf("storing the order's values: %w", err)
	}
	return nil
}

// Arguments gives what a task has for the parameters of a further operation. The redactor learns the sensitive ones.
func (t Task) Arguments(steps *blocks.Sequence, redactor *seal.Redactor) (map[string]any, error) {
	if steps == nil || !IsFurther(t.Operation) {
		return nil, nil
	}
	var problems fault.Problems
	arguments := steps.Operation().Arguments(&problems, t.Parameters)
	for _, value := range arguments {
		if seal.HasSecret(value) {
			redactor.Add(value)
		}
	}
	return arguments, problems.Err("the operation has changed since the order")
}

// SkipsRefresh reports whether it asks for a destroy that does not read the cloud first.
func (r OperateRequest) SkipsRefresh() bool { return r.Refresh != nil && !*r.Refresh }

// permit refuses what only operators may order: all that goes round the template, or round a guard.
func (r OperateRequest) permit(caller auth.Caller) error {
	var deed string
	switch {
	case TraitsOf(r.Operation).Narrow && r.Operation != blocks.CheckDrift, r.Operation == blocks.AbandonStack:
		deed = "order " + r.Operation
	case len(r.Replace) > 0:
		deed = "choose resources to replace"
	case len(r.Target) > 0:
		deed = "update only some resources"
	case r.SkipsRefresh():
		deed = "destroy a stack without reading the cloud first"
	case r.Item != "":
		deed = "move a stack to another item"
	case r.Force:
		deed = "force the end of a stack"
	default:
		return nil
	}
	return caller.RequireTo(auth.OperateAll, deed)
}

// summary says what is unusual about a task, for the audit log. It has no values.
func (t Task) summary() string {
	t.Operation, t.Parameters, t.State, t.PinnedVersion, t.PinnedLinks = "", nil, "", "", nil
	t.BasedOn, t.Promotion, t.Reviewed = "", nil, nil
	if t.Adoption != nil {
		t.Adoption = &Adoption{CIs: t.Adoption.CIs}
	}
	if text := jsonval.Text(t); text != "{}" {
		return ", " + text
	}
	return ""
}

// givenFields lists the fields that a request sets.
func givenFields(request any) []string {
	fields, _ := jsonval.Of(request).(map[string]any)
	return slices.DeleteFunc(defs.Keys(fields), func(name string) bool { return fields[name] == "" })
}

const invalidOrder = "the order is not valid"

// check refuses what the operation does not take, and what the stack's engine can't do.
func (r OperateRequest) check(drivers driver.Set, stack *stacks.Stack) error {
	engine, err := drivers.For(stack.Engine)
	if err != nil {
		return err
	}
	traits := TraitsOf(r.Operation)
	switch {
	case r.Operation == "":
		return fault.At("operation", "this is required, such as %s or %s", blocks.UpdateStack, blocks.DeleteStack)
	case traits.First:
		return fault.At("operation", "the stack exists already: order %s", blocks.UpdateStack)
	case r.Operation == blocks.ImportResource:
		return fault.At("operation", "a resource is imported by settling it")
	}
	var problems fault.Problems
	r.CheckComment(&problems)
	takes := strings.Fields(traits.fields)
	for _, field := range givenFields(r) {
		if field != "operation" && field != "comment" && !slices.Contains(takes, field) {
			problems.Add(field, "%s does not take this", r.Operation)
		}
	}
	for _, need := range []struct {
		field   string
		applies bool
		feature driver.Feature
	}{
		{"operation", traits.needs != "", traits.needs},
		{"replace", len(r.Replace) > 0, driver.ForceReplace},
		{"target", len(r.Target) > 0, driver.Target},
		{"refresh", r.SkipsRefresh(), driver.SkipRefresh},
	} {
		if err := drivers.Require(stack.Engine, stack.Service, need.feature); need.applies && err != nil {
			problems.Add(need.field, "%s", err)
		}
	}
	if addresser, ok := engine.(driver.Addresser); ok {
		addresses := r.addresses(takes)
		for _, at := range defs.Keys(addresses) {
			if err := addresser.CheckAddress(addresses[at]); err != nil {
				problems.Add(at, "%s", err)
			}
		}
	}
	if r.Revision != 0 && r.TemplateVersion != "" {
		problems.Add("template_version", "a revision has its own template version")
	}
	return problems.Err(invalidOrder)
}

// addresses gives those that a request has or must have, by where they stand in it.
func (r OperateRequest) addresses(takes []string) map[string]string {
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
	return addresses
}
