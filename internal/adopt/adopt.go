// Package adopt turns unowned CIs into a template, an item and a stack. It places an import that has none of those yet,
// and writes them when the order starts.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
)

// MaxCIs is how many one order adopts.
const MaxCIs = 500

// Service adopts CIs.
type Service struct {
	Pool      *pgxpool.Pool
	Defs      *defs.Store
	Orders    *orders.Service
	Catalog   *catalog.Service
	Templates *templates.Service
	Creds     *creds.Service
	CMDB      *cmdb.Service
	Drivers   driver.Set
}

// Request asks for an adoption.
type Request struct {
	CIs   []string `json:"cis" doc:"Unowned CIs of one account and location, each by its id or its object id."`
	Stack string   `json:"stack" doc:"The name of the new stack, and of its item and config provider."`
	catalog.Placement
	orders.Reason
	Engine       string        `json:"engine,omitempty" doc:"terraform, the default, or tofu."`
	Group        string        `json:"group,omitempty" maxLength:"200"`
	Labels       stacks.Labels `json:"labels,omitempty"`
	Preview      bool          `json:"preview,omitempty" doc:"Only writes the template and plans it."`
	AllowChanges bool          `json:"allow_changes,omitempty" doc:"Adopts them even if the plan shows changes. They are not applied."`
}

const invalid = "nothing was adopted"

// Adopt places the order.
func (s *Service) Adopt(ctx context.Context, by orders.Submission, request Request) (*orders.Order, error) {
	if err := by.Caller.RequireTo(auth.OperateAll, "adopt resources"); err != nil {
		return nil, err
	}
	return s.Orders.PlaceAdoption(ctx, by, request, func(tx pgx.Tx) (d orders.AdoptionDraft, err error) {
		chosen, err := findCIs(ctx, tx, request.CIs)
		if err != nil {
			return d, err
		}
		access, err := s.placeOf(ctx, tx, chosen, request.Placement)
		if err != nil {
			return d, err
		}
		d = orders.AdoptionDraft{Preview: request.Preview, AllowChanges: request.AllowChanges, Reason: request.Reason}
		d.Stack = stacks.Stack{
			Name: request.Stack, Group: request.Group, Labels: request.Labels,
			Engine:  cmp.Or(request.Engine, s.defaultEngine()),
			Account: access.Account.Name, AccountID: access.Account.AccountID, Location: access.Location,
		}
		for _, ci := range chosen {
			stray := driver.Stray{Type: ci.ResourceType, ID: ci.ResourceID, Name: ci.Name}
			d.Adoption.CIs, d.Adoption.Resources = append(d.Adoption.CIs, ci.ID), append(d.Adoption.Resources, stray)
		}
		adopter, err := s.adopter(d.Stack.Engine)
		if err != nil {
			return d, fault.At("engine", "%s", err)
		}
		if _, err := adopter.Outline(adoptionIn(access, d.Adoption.Resources)); err != nil {
			return d, fault.At("cis", "%s", err)
		}
		return d, s.checkNamesFree(ctx, tx, request.Stack)
	})
}

// engine is a driver that can adopt.
type engine interface {
	driver.Driver
	driver.Adopter
}

func (s *Service) adopter(name string) (engine, error) {
	d, err := s.Drivers.For(name)
	if err != nil {
		return nil, err
	}
	adopter, ok := d.(engine)
	if !ok {
		return nil, fault.New(fault.Invalid, "the engine %s can't write a template for resources that exist", name)
	}
	return adopter, nil
}

// Engines names those that can adopt. The first is the default.
func (s *Service) Engines() []string {
	return slices.DeleteFunc(s.Drivers.Engines(), func(name string) bool {
		_, err := s.adopter(name)
		return err != nil
	})
}

func (s *Service) defaultEngine() string { return cmp.Or(s.Engines()...) }

// findCIs names each that can't be adopted. One that is given twice counts once.
func findCIs(ctx context.Context, db postgres.DB, ids []string) (chosen []cmdb.Adoptable, err error) {
	if len(ids) == 0 || len(ids) > MaxCIs {
		return nil, fault.At("cis", "choose 1 to %d unowned CIs", MaxCIs)
	}
	refusal := &fault.Error{Code: fault.Conflict, Message: invalid}
	for i, id := range ids {
		ci, err := cmdb.FindAdoptable(ctx, db, id)
		switch {
		case err == nil:
			if !slices.ContainsFunc(chosen, func(other cmdb.Adoptable) bool { return other.ID == ci.ID }) {
				chosen = append(chosen, ci)
			}
			continue
		case fault.CodeOf(err) == fault.Internal:
			return nil, err
		case fault.CodeOf(err) == fault.Invalid:
			refusal.Code = fault.Invalid
		}
		refusal.Problems = append(refusal.Problems,
			fault.Problem{Location: fmt.Sprintf("cis[%d]", i), Message: err.Error()})
	}
	if len(refusal.Problems) > 0 {
		return nil, refusal
	}
	return chosen, nil
}

// Written is the template of an adoption.
type Written struct {
	Files driver.Files `json:"files" doc:"The text of each, by its name."`
}

// Template gives what an order has written, also if it then kept nothing.
func (s *Service) Template(ctx context.Context, caller auth.Caller, idOrNumber string) (Written, error) {
	order, err := orders.Find(ctx, s.Pool, caller, idOrNumber)
	if err != nil {
		return Written{}, err
	} else if err := caller.RequireTo(auth.SeeAll, "read an adoption's template"); err != nil {
		return Written{}, err
	} else if len(order.Adopts) == 0 {
		return Written{}, fault.New(fault.NotFound, "order %d is no adoption", order.Number)
	}
	task, _, err := s.Orders.Stored(ctx, s.Pool, order.ID)
	if err != nil {
		return Written{}, err
	} else if task.Adoption.Files == nil {
		return Written{}, fault.New(fault.NotFound, "order %d has written no template", order.Number)
	}
	return Written{task.Adoption.Files}, nil
}
