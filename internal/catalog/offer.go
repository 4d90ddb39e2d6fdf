package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// maxOffered is how many CIs a form lists. An order is checked against all of them.
const maxOffered = 1000

// offer is a variable's pool, in one place and for given values of the other variables.
type offer struct {
	db     postgres.DB
	cmdb   *cmdb.Service
	caller auth.Caller
	pool   *Pool
	column string
	// narrowing holds the account, the location and the value of each filter, where they are known.
	narrowing map[string]string
	// accounts are those that the order may yet be in, unless anyAccount is set.
	accounts   []*creds.Account
	anyAccount bool
	dependsOn  []string
	// final is set for an order, where a filter that is blank matches no option that asks for it.
	// In a form it is yet to be chosen.
	final bool
}

// binding gives the designer's pool for a variable or, unless the designer gave options, the template's own.
func (rules *formRules) binding(variable *driver.Variable) *Binding {
	field := rules.field(variable.Name)
	own := variable.Pool
	if field.Pool != nil || field.Options != nil || own == nil || !takesChoices(variable) {
		return field.Pool
	}
	return &Binding{Name: own.Name, Value: own.Column, Filter: own.Filter}
}

// offer is nil for a variable with no pool. A template may name a pool that this server lacks, and is then free text.
func (s *Service) offer(
	ctx context.Context, db postgres.DB, rules *formRules, variable *driver.Variable, values map[string]any,
) (*offer, error) {
	binding := rules.binding(variable)
	if binding == nil || !rules.asksFor(variable.Name) {
		return nil, nil
	}
	pool, err := s.Pools.Get(ctx, db, binding.Name)
	if fault.CodeOf(err) == fault.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	o := &offer{
		db: db, cmdb: s.cmdb, caller: rules.caller, pool: pool,
		column: cmp.Or(binding.Value, pool.Value), narrowing: map[string]string{},
	}
	o.accounts, o.anyAccount = rules.possible, rules.anyAccount && rules.access == nil
	if rules.access != nil {
		o.accounts = []*creds.Account{rules.access.Account}
		o.narrowing["account"] = rules.account()
		o.narrowing["location"] = rules.access.Location
	}
	for _, filter := range defs.Keys(binding.Filter) {
		other := rules.template.Variable(binding.Filter[filter])
		if other != nil && slices.Contains(pool.filterNames(), filter) {
			o.narrowing[filter], _ = defs.Scalar(rules.effective(other, values))
			o.dependsOn = append(o.dependsOn, other.Name)
		}
	}
	return o, nil
}

// effective gives what a variable is, with its default where values lack it.
func (rules *formRules) effective(variable *driver.Variable, values map[string]any) any {
	field := rules.field(variable.Name)
	if fill, filled := rules.fills[variable.Name]; filled {
		return fill.Value()
	}
	if value, set := values[variable.Name]; set && field.Value == nil {
		return value
	}
	for _, value := range []any{field.Value, field.Default} {
		if value != nil {
			return value
		}
	}
	return variable.Default
}

func (o *offer) search(caller auth.Caller, limit int) cmdb.Search {
	search := cmdb.Search{Scope: cmdb.Live, Table: o.pool.Class, Limit: limit, Caller: caller, Reach: cmdb.Stackless}
	search.HostedIn = cmdb.Hosts{Only: !o.anyAccount, Location: o.narrowing["location"]}
	for _, account := range o.accounts {
		search.HostedIn.AccountIDs = append(search.HostedIn.AccountIDs, account.AccountID)
	}
	return search
}

// takesFreeText reports whether the pool has no CIs in this place yet, and so takes free text.
// Other people's CIs count, or one could be typed in. What only scans know of doesn't, or a first scan would leave
// requesters with no choice and no way to type one.
func (o *offer) takesFreeText(ctx context.Context) (bool, error) {
	if o.pool.Class == "" {
		return false, nil
	}
	search := o.search(auth.Server, 1)
	search.OnlyOffered = true
	cis, err := o.cmdb.Search(ctx, o.db, search)
	return len(cis) == 0, err
}

func (o *offer) among(values []string) []cmdb.Condition {
	conditions := make([]cmdb.Condition, len(values))
	for i, value := range values {
		conditions[i] = cmdb.Condition{Field: o.column, Value: value}
	}
	return conditions
}

// choices lists what is offered; of CIs, only those that also meet one condition of each group.
func (o *offer) choices(ctx context.Context, groups ...[]cmdb.Condition) ([]Option, error) {
	choices := slices.DeleteFunc(slices.Clone(o.pool.Options), func(option Option) bool {
		return slices.ContainsFunc(defs.Keys(option.When), func(name string) bool {
			if name == "account" && !o.anyAccount {
				return !slices.ContainsFunc(o.accounts, func(account *creds.Account) bool {
					return slices.Contains(option.When[name], account.Name)
				})
			}
			_, isFed := o.narrowing[name]
			return (o.narrowing[name] != "" || isFed && o.final) &&
				!slices.Contains(option.When[name], o.narrowing[name])
		})
	})
	if o.pool.Class == "" {
		return choices, nil
	}
	selection := o.search(o.caller, maxOffered)
	selection.Order = []cmdb.Sort{{Field: "name"}}
	schema, err := o.cmdb.Schema(ctx, o.db)
	if err != nil {
		return nil, err
	}
	for filter, name := range o.pool.Filters {
		value := o.narrowing[filter]
		group := []cmdb.Condition{{Field: name, Value: value}}
		if column, _ := schema.Column(o.pool.Class, name); column.Type == cmdb.Reference {
			group = append(group, cmdb.Condition{Field: name + ".object_id", Value: value},
				cmdb.Condition{Field: name + ".name", Value: value})
		}
		if value != "" {
			selection.AllOf = append(selection.AllOf, group)
		}
	}
	selection.AllOf = append(selection.AllOf, groups...)
	cis, err := o.cmdb.Search(ctx, o.db, selection)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{"": true}
	for _, ci := range cis {
		if value := jsonval.Text(jsonval.At(ci, o.column)); !seen[value] {
			seen[value], choices = true, append(choices, Option{Value: value, Label: jsonval.Text(ci["name"])})
		}
	}
	return choices, nil
}

// allows reports whether each of the values may be chosen.
func (o *offer) allows(ctx context.Context, values []string) (bool, error) {
	if len(values) > maxOffered {
		return false, nil
	}
	open, err := o.takesFreeText(ctx)
	if err != nil || open && o.column != "object_id" {
		return true, err
	}
	if open {
		// Free text is no way to what is known to be in another account or location.
		elsewhere, err := o.cmdb.Search(ctx, o.db, cmdb.Search{
			Scope: cmdb.Live, Table: o.pool.Class,
			AllOf: [][]cmdb.Condition{o.among(values)}, Limit: 1, Caller: auth.Server, OnlyOffered: true,
		})
		return len(elsewhere) == 0, err
	}
	choices, err := o.choices(ctx, o.among(values))
	return !slices.ContainsFunc(values, func(value string) bool {
		return !slices.ContainsFunc(choices, func(choice Option) bool { return choice.Value == value })
	}), err
}

// checkPools holds to its pool each variable that is among those touched, or whose pool depends on one that is.
func (s *Service) checkPools(
	ctx context.Context, db postgres.DB, problems *fault.Problems, rules *formRules, values map[string]any,
	touched []string,
) error {
	isGiven := func(name string) bool { return slices.Contains(touched, name) }
	for _, variable := range rules.template.Variables {
		at := "parameters." + variable.Name
		o, err := s.offer(ctx, db, rules, variable, values)
		if err != nil {
			return err
		}
		value := rules.effective(variable, values)
		switch {
		case o == nil, !isGiven(variable.Name) && !slices.ContainsFunc(o.dependsOn, isGiven):
			continue
		case slices.ContainsFunc(*problems, func(p fault.Problem) bool { return p.Location == at }):
			continue
		case isBlank(value) && variable.HasDefault && isBlank(variable.Default):
			continue // left blank, as its author allows
		}
		items, ok := value.([]any)
		o.final = true
		if !ok || !variable.Type.IsList() {
			items = []any{value}
		}
		chosen := make([]string, len(items))
		for i, item := range items {
			chosen[i] = jsonval.Text(item)
		}
		if ok, err := o.allows(ctx, chosen); err != nil {
			return err
		} else if !ok {
			problems.Add(at, "%s", o.refusal(ctx))
		}
	}
	return nil
}

func (o *offer) refusal(ctx context.Context) string {
	where := "in this account and location"
	if len(o.dependsOn) > 0 {
		where += ", for this " + strings.Join(o.dependsOn, " and ")
	}
	choices, _ := o.choices(ctx)
	values := make([]string, len(choices))
	for i, choice := range choices {
		values[i] = choice.Value
	}
	return fmt.Sprintf("this is not in the pool %s %s; it has: %s",
		o.pool.Name, where, cmp.Or(fault.Some(values, shownChoices), "nothing"))
}

// describe gives a variable's schema the choices of its pool.
func (o *offer) describe(ctx context.Context, variable *driver.Variable, schema *Schema) error {
	schema.Pool, schema.DependsOn = o.pool.Name, o.dependsOn
	if open, err := o.takesFreeText(ctx); err != nil || open {
		return err
	}
	choices, err := o.choices(ctx)
	if variable.Type.IsList() {
		schema = schema.Items
	}
	// The author's own rule narrows the pool further.
	allowed := schema.Enum
	schema.Enum, schema.Labels = []any{}, []string{}
	for _, choice := range choices {
		var problems fault.Problems
		typed := typedOptions(&problems, "", variable, []any{choice.Value})
		if len(problems) == 0 && (allowed == nil || slices.Contains(allowed, typed[0])) {
			schema.Enum = append(schema.Enum, typed[0])
			schema.Labels = append(schema.Labels, cmp.Or(choice.Label, choice.Value))
		}
	}
	return err
}
