package orders

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// An adoption is an import that has no item, no inputs and no state until it starts. It then writes them itself, which
// the package adopt does, and goes on as any import.

// Adoption is what such an order has in its task.
type Adoption struct {
	// CIs has the id of the CI of each of the Resources.
	CIs       []string       `json:"cis"`
	Resources []driver.Stray `json:"resources,omitempty"`
	// Files and Addresses are set once the template is written.
	Files     driver.Files `json:"files,omitempty"`
	Addresses []string     `json:"addresses,omitempty"`
}

// AdoptionDraft is an adoption that has been checked, but for what every new stack is.
type AdoptionDraft struct {
	// Stack has its name, group, labels, engine and place.
	Stack                 stacks.Stack
	Adoption              Adoption
	Preview, AllowChanges bool
	Reason
}

// PlaceAdoption places the order that prepare drafts. A repeat under the same key is compared by the request.
func (s *Service) PlaceAdoption(
	ctx context.Context, by Submission, request any, prepare func(tx pgx.Tx) (AdoptionDraft, error),
) (*Order, error) {
	return s.submit(ctx, by, []any{"adopt", request}, func(tx pgx.Tx) (d draft, err error) {
		// This comes first, so that prepare sees the CIs as an adoption that has just ended has left them.
		taken, err := lockAdoptions(ctx, tx)
		if err != nil {
			return d, fmt.Errorf("looking for other adoptions: %w", err)
		}
		asked, err := prepare(tx)
		if err != nil {
			return d, err
		}
		for i, id := range asked.Adoption.CIs {
			if other, isTaken := taken[id]; isTaken && !asked.Preview {
				return d, fault.New(fault.Conflict, "%s is adopting %s into the stack %s, with order %d",
					other.Requester, asked.Adoption.Resources[i].Name, other.Stack, other.Number)
			}
		}
		stack := &asked.Stack
		stack.ID, stack.Item, stack.RestingStatus = postgres.NewID(), stack.Name, stacks.Terminated
		var problems fault.Problems
		if stack.Owner, stack.Group, err = s.ChooseHolder(ctx, tx, &problems, by.Caller, "", stack.Group); err != nil {
			return d, err
		}
		CreateRequest{Stack: stack.Name, Group: stack.Group}.checkNames(&problems)
		stack.Labels.Check(&problems, "labels")
		if err := problems.Err(invalidOrder); err != nil {
			return d, err
		}
		d = draft{stack: stack, task: taskOf(blocks.ImportStack)}
		d.task.Preview, d.task.AllowChanges, d.task.Reason = asked.Preview, asked.AllowChanges, asked.Reason
		d.task.Adoption = &asked.Adoption
		access, err := s.Stacks.Access(ctx, tx, stack)
		if err != nil {
			return d, err
		}
		if _, _, err := s.Steps(ctx, tx, access, d.task); err != nil {
			return d, err
		}
		return d, stacks.Insert(ctx, tx, stack, stacks.Terms{Draft: asked.Preview})
	})
}

// StoreTask replaces an adoption's, once that has written its template.
func (s *Service) StoreTask(ctx context.Context, db postgres.DB, orderID string, task Task) error {
	sealed, err := s.Key.SealJSON(taskLabel(orderID), task)
	if err != nil {
		return err
	}
	return fault.Wrap(updateRequest(ctx, db, orderID, sealed), "storing the order's template")
}

// GiveInputs gives an adoption those of its item, which has been stored by now.
func (s *Service) GiveInputs(
	ctx context.Context, tx pgx.Tx, requester auth.Caller, stack *stacks.Stack, orderID string,
) error {
	var problems fault.Problems
	inputs, access, err := s.Catalog.Check(ctx, tx, &problems, catalog.Request{
		Item: stack.Item, Caller: requester,
		Placement: catalog.Placement{Account: stack.Account, Location: stack.Location},
	})
	if err := problems.Join("the template that was written can't be ordered", err); err != nil {
		return err
	}
	if err := s.holdDefinitions(ctx, tx, stack, inputs, access); err != nil {
		return err
	}
	return s.StoreInputs(ctx, tx, orderID, &inputs)
}

// FailedAdoptions gives the numbers of the orders that were to adopt CIs into a stack of this name, and have ended
// without doing so.
func FailedAdoptions(ctx context.Context, db postgres.DB, stackName string) ([]int64, error) {
	numbers, err := selectFailedAdoptions(ctx, db, stackName)
	return numbers, fault.Wrap(err, "looking for earlier adoptions")
}

// checkRepeatable refuses to make another order from an adoption that has kept nothing.
func (o *Order) checkRepeatable() error {
	if len(o.Adopts) == 0 || o.HadEffect || o.RetryOf != "" {
		return nil
	}
	return fault.New(fault.Conflict, "order %d has kept nothing of its adoption: adopt the CIs anew", o.Number)
}
