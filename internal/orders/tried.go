package orders

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
)

// Tried is what an order asked for, as far as a form may show it again.
type Tried struct {
	Order *Order
	Stack *stacks.Stack
	// Request has the names of the fields of a request for an order.
	Request FormValues
	// LeftOut names the parameters that Request lacks, such as secrets. Extras names the fields that no form has.
	LeftOut, Extras []string
	// StackNames has, by id, the names of the stacks whose outputs it takes.
	StackNames map[string]string
	// IsCurrent is set where the stack has the order's values, as it does after one that failed half-way.
	IsCurrent bool
}

// FormValues are the fields of a request that a form has, for a new stack or for one that exists.
type FormValues struct {
	Item      string `json:"item,omitempty"`
	Operation string `json:"operation,omitempty"`
	Stack     string `json:"stack,omitempty"`
	catalog.Placement
	Providers  map[string]catalog.Placement `json:"providers,omitempty"`
	Group      string                       `json:"group,omitempty"`
	Lease      string                       `json:"lease,omitempty"`
	OnBehalfOf string                       `json:"on_behalf_of,omitempty"`
	Reason
	catalog.Change
}

// HasForm reports whether an operation is ordered with a form of values.
func HasForm(operation string) bool {
	return operation == blocks.CreateStack || operation == blocks.UpdateStack || IsFurther(operation)
}

// Tried gives what an order asked for, to a caller who may operate its stack.
func (s *Service) Tried(ctx context.Context, caller auth.Caller, idOrNumber string) (*Tried, error) {
	order, err := Find(ctx, s.Pool, caller, idOrNumber)
	if err != nil {
		return nil, err
	}
	stack, err := stacks.Get(ctx, s.Pool, order.StackID)
	if err != nil {
		return nil, err
	}
	if err := stack.RequireOperator(caller); err != nil {
		return nil, err
	}
	if order.Speculative {
		return nil, fault.New(fault.NotFound, "order %d is a speculative plan, which has no form", order.Number)
	}
	if !HasForm(order.Operation) {
		return nil, fault.New(fault.NotFound, "order %d is a %s, which has no form", order.Number, order.Operation)
	}
	task, inputs, err := s.Stored(ctx, s.Pool, order.ID)
	if err != nil {
		return nil, err
	}
	tried := &Tried{Order: order, Stack: stack, Request: FormValues{Reason: task.Reason, Change: task.Change}}
	if task.TemplateVersion != "latest" {
		tried.Request.TemplateVersion = task.PinnedVersion
	}
	if order.Operation == blocks.CreateStack {
		if err := s.addFirstOrder(ctx, tried, inputs); err != nil {
			return nil, err
		}
	}
	var currentOrder string
	if stack.EndedAt == nil {
		var current catalog.Inputs
		if current, currentOrder, err = s.Stacks.CurrentInputs(ctx, s.Pool, stack); err != nil {
			return nil, err
		}
		inputs, tried.IsCurrent = cmp.Or(inputs, &current), currentOrder == order.ID
	} else if order.Operation != blocks.CreateStack {
		return nil, stack.CheckLive()
	}
	for _, field := range givenFields(task) {
		if slices.Contains([]string{"revision", "replace", "target"}, field) {
			tried.Extras = append(tried.Extras, field)
		}
	}
	if tried.StackNames, err = s.sourceNames(ctx, caller, *inputs); err != nil {
		return nil, err
	}
	return tried, s.leaveOutSecrets(ctx, caller, tried, task, *inputs, task.BasedOn != currentOrder)
}

// addFirstOrder fills in what a first order has put into its stack and its inputs, and not into its task.
func (s *Service) addFirstOrder(ctx context.Context, tried *Tried, inputs *catalog.Inputs) error {
	request, stack, item := &tried.Request, tried.Stack, inputs.Item
	request.Stack, request.Group, request.OnBehalfOf = stack.Name, stack.Group, tried.Order.OnBehalfOf
	request.Account, request.Location, request.Providers = stack.Account, stack.Location, inputs.Providers
	request.Parameters = inputs.Written()
	lease, err := stacks.OrderedLease(ctx, s.Pool, stack.ID)
	if lease != cmp.Or(item.Lease.Default, item.Lease.Max).Value() {
		request.Lease = leaseText(lease)
	}
	return err
}

// sourceNames gives, by id, the names of those of the linked stacks whose outputs the caller may take.
func (s *Service) sourceNames(
	ctx context.Context, caller auth.Caller, inputs catalog.Inputs,
) (map[string]string, error) {
	names := map[string]string{}
	for _, link := range inputs.Links {
		for _, source := range link.Sources {
			if stack, err := stacks.FindSource(ctx, s.Pool, caller, source.StackID); err == nil {
				names[stack.ID] = stack.Name
			} else if fault.CodeOf(err) != fault.NotFound {
				return nil, err
			}
		}
	}
	return names, nil
}

// leaseText writes a length of time in the largest unit that holds it.
func leaseText(lease time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case lease%day == 0:
		return fmt.Sprintf("%dd", lease/day)
	case lease%time.Hour == 0:
		return fmt.Sprintf("%dh", lease/time.Hour)
	case lease%time.Minute == 0:
		return fmt.Sprintf("%dm", lease/time.Minute)
	}
	return lease.String()
}

// leaveOutSecrets keeps only the parameters that the order's form asks for, and that it may show.
func (s *Service) leaveOutSecrets(
	ctx context.Context, caller auth.Caller, tried *Tried, task Task, inputs catalog.Inputs, hasMovedOn bool,
) error {
	redactor := &seal.Redactor{}
	change := catalog.Change{Caller: caller, TemplateVersion: task.PinnedVersion}
	form, err := s.formOver(ctx, tried.Stack, inputs, change, redactor)
	if err != nil {
		return err
	}
	if IsFurther(task.Operation) {
		if form, err = s.operationForm(ctx, caller, tried.Stack, task.Operation); err != nil {
			return err
		}
	}
	given, schemas := tried.Request.Parameters, map[string]*catalog.Schema{}
	for _, property := range form.Properties {
		schemas[property.Name] = property.Schema
		if value := given[property.Name]; !property.Schema.MayShow(value, nil) {
			redactor.AddAs(property.Name, value)
		}
	}
	tried.Request.Parameters = map[string]any{}
	for _, name := range defs.Keys(given) {
		switch schema, value := schemas[name], given[name]; {
		case schema == nil && task.Operation == blocks.CreateStack:
			// The item sets it.
		case schema == nil, !schema.MayShow(value, redactor), hasMovedOn && catalog.KeepsByPosition(value):
			tried.LeftOut = append(tried.LeftOut, name)
		default:
			tried.Request.Parameters[name] = value
		}
	}
	return nil
}

func (s *Service) operationForm(
	ctx context.Context, caller auth.Caller, stack *stacks.Stack, name string,
) (*catalog.Schema, error) {
	operation, err := s.Operation(ctx, caller, stack, name)
	form, _ := operation.Form.(*catalog.Schema)
	return form, err
}
