package catalog

import (
	"context"
	"slices"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Material is what a designer shapes an item's form from.
type Material struct {
	Variables []TemplateVariable `json:"variables"`
	Pools     []PoolOutline      `json:"pools"`
	// Accounts are those for which a field may have other values.
	Accounts []string `json:"accounts"`
}

// TemplateVariable is a variable as its template has it, whatever the item says of it.
type TemplateVariable struct {
	Name     string  `json:"name"`
	Schema   *Schema `json:"schema"`
	Required bool    `json:"required"`
	// TakesPool is set if its type can have its choices from a pool.
	TakesPool bool `json:"takes_pool"`
	// FilledFrom is the cloud whose account fills it. Such a variable is in no form.
	FilledFrom string `json:"filled_from,omitempty"`
}

// PoolOutline is what a field can say of a pool.
type PoolOutline struct {
	Name string `json:"name"`
	// Column is the one that a choice gives; empty for a pool that is a list.
	Column  string   `json:"column,omitempty"`
	Filters []string `json:"filters,omitempty"`
}

// Material gives the variables of an item's template, in the order of its form, and what their fields can name.
func (s *Service) Material(ctx context.Context, db postgres.DB, caller auth.Caller, name string) (Material, error) {
	m := Material{Variables: []TemplateVariable{}, Pools: []PoolOutline{}, Accounts: []string{}}
	if err := caller.Require(auth.ReadDefinitions); err != nil {
		return m, err
	}
	item, err := s.Find(ctx, db, caller, name)
	if err != nil {
		return m, err
	}
	if m.Variables, err = s.templateVariables(ctx, db, caller, item); err != nil {
		return m, err
	}
	pools, err := s.Pools.List(ctx, db)
	if err != nil {
		return m, err
	}
	for _, pool := range pools {
		m.Pools = append(m.Pools, PoolOutline{pool.Name, pool.Value, pool.filterNames()})
	}
	accounts, err := s.creds.Accounts.List(ctx, db)
	for _, account := range accounts {
		if len(item.Accounts) == 0 || slices.Contains(item.Accounts, account.Name) {
			m.Accounts = append(m.Accounts, account.Name)
		}
	}
	return m, err
}

func (s *Service) templateVariables(
	ctx context.Context, db postgres.DB, caller auth.Caller, item *Item,
) ([]TemplateVariable, error) {
	template, err := s.template(ctx, db, item, item.TemplateVersion)
	if err != nil {
		return nil, asInvalid("item", err)
	}
	bare := *item
	bare.Fields = nil
	rules, err := s.formRules(ctx, db, caller, &bare, template, nil)
	if err != nil {
		return nil, err
	}
	variables := []TemplateVariable{}
	for _, variable := range item.inFormOrder(template) {
		variables = append(variables, TemplateVariable{
			Name: variable.Name, Schema: rules.property(variable), Required: rules.requires(variable),
			TakesPool: takesChoices(variable), FilledFrom: rules.mapped[variable.Name],
		})
	}
	return variables, nil
}

// Draft is what a designer has changed of an item's form, and not stored.
type Draft struct {
	Fields map[string]Field `json:"fields"`
	Expose *[]string        `json:"expose"`
	// Account, if set, asks for the form as it holds there.
	Account string `json:"account"`
}

// DraftForm gives the form that an item would have with a draft, or all that would keep the draft from being stored.
// That includes undecoded, the problems of the fields that could not be read into the draft.
func (s *Service) DraftForm(
	ctx context.Context, db postgres.DB, caller auth.Caller, name string, draft Draft, undecoded fault.Problems,
) (*Schema, error) {
	if err := caller.Require(auth.Design); err != nil {
		return nil, err
	}
	stored, err := s.Find(ctx, db, caller, name)
	if err != nil {
		return nil, err
	}
	item := *stored
	item.Fields, item.Expose = draft.Fields, draft.Expose
	problems, err := s.Items.Check(ctx, db, &item, stored)
	if err != nil {
		return nil, err
	}
	problems = slices.Concat(undecoded, problems)
	if err := problems.Err("the item can't be saved as it stands"); err != nil {
		return nil, err
	}
	return s.formOf(ctx, db, &item, FormRequest{Caller: caller, Account: draft.Account})
}
