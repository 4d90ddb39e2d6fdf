package adopt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// Run is the start of an adoption, as the worker that has it sees it.
type Run struct {
	Order    *orders.Order
	Stack    *stacks.Stack
	Adoption *orders.Adoption
	Access   creds.Access
	// Credentials is for reading only. Its redactor and its log are the order's.
	Credentials creds.Run
}

// Write has the engine write and plan the template, where the account's runs happen. It keeps nothing.
func (s *Service) Write(ctx context.Context, run Run) (*driver.Adopted, error) {
	// They may have changed while the order waited.
	if _, err := findCIs(ctx, s.Pool, run.Adoption.CIs); err != nil {
		return nil, err
	}
	stack := run.Stack
	adopter, err := s.adopter(stack.Engine)
	if err != nil {
		return nil, err
	}
	adoption := adoptionIn(run.Access, run.Adoption.Resources)
	files, err := adopter.Outline(adoption)
	if err != nil {
		return nil, err
	}
	outline, err := files.Template(adopter, stack.Engine)
	if err != nil {
		return nil, fmt.Errorf("reading the template's outline: %w", err)
	}
	access, err := s.Creds.Open(ctx, s.Pool, run.Access, outline, run.Credentials)
	if err != nil {
		return nil, err
	}
	access.AddSecrets(run.Credentials.Redactor)
	supply := access.Supply(outline)
	request := driver.Request{
		StackID: stack.ID, StackName: stack.Name, OrderID: run.Order.ID, Step: Step,
		Template: outline, Settings: driver.Settings{Engine: stack.Engine}, PlanOnly: true, Adopts: true,
		Variables: supply.Variables, Env: supply.Env, AccountEnv: supply.Env, Providers: supply.Providers,
		Place: driver.Place{Pool: access.Account.AgentPool}, Relay: s.Creds.Relay(access.Account),
		SecretFiles: access.SecretFiles, Redactor: run.Credentials.Redactor, Log: run.Credentials.Log,
	}
	return adopter.Adopt(ctx, request, adoption, driver.LogObserver(request.Log))
}

// Step is the name under which the plan of an adoption that goes no further is kept.
const Step = "adopt"

// CheckUnchanged is an error that names what a plan would change, if anything.
func CheckUnchanged(plan *driver.Plan) error {
	var parts []string
	for _, change := range plan.Shown.Resources {
		if !slices.Contains(orders.ImportStoppers, change.Action) {
			continue
		}
		var paths []string
		for _, attribute := range change.Attributes {
			paths = append(paths, attribute.Path)
		}
		part := fmt.Sprintf("%s %s (%s)", change.Action, change.Address, fault.Some(paths, 5))
		parts = append(parts, strings.TrimSuffix(part, " ()"))
	}
	if len(parts) == 0 {
		return nil
	}
	return fmt.Errorf("%s, since the template's first plan would %s. Leave that out, or allow the changes",
		invalid, fault.Some(parts, 5))
}

// HandOver gives the stack the adoption's CIs. Resources are those of its state.
func (s *Service) HandOver(
	ctx context.Context, tx pgx.Tx, order *orders.Order, adoption *orders.Adoption, resources []cmdb.Resource,
) error {
	byCI := map[string]cmdb.Resource{}
	for _, resource := range resources {
		if i := slices.Index(adoption.Addresses, resource.Address); i >= 0 {
			byCI[adoption.CIs[i]] = resource
		}
	}
	if len(byCI) != len(adoption.CIs) {
		return fault.New(fault.Conflict, "%s: one of the resources has gone meanwhile", invalid)
	}
	return fault.Wrap(s.CMDB.Adopt(ctx, tx, order.StackID, order.ID, byCI), invalid)
}
