package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// formRules is an item's variables as they stand in one place. The form and the check of an order both
// read it, so that what a form doesn't offer can't be ordered either.
type formRules struct {
	// caller is whose CIs the pools have.
	caller   auth.Caller
	item     *Item
	template *driver.Template
	// access is nil for a form that is read before its account is chosen.
	access *creds.Access
	// possible then holds the accounts that the caller may choose, so that no pool shows what is in another.
	// anyAccount lifts that for a caller who sees all.
	possible   []*creds.Account
	anyAccount bool
	// mapped names, for each variable that is filled from an account, that account's cloud.
	mapped map[string]string
	// fills holds those of them that access fills.
	fills map[string]creds.Fill
	// clouds are the mappings that serve the template.
	clouds []string
}

// formRules takes every mapping that serves the template, so that no form asks for a credential,
// whichever accounts there are.
func (s *Service) formRules(
	ctx context.Context, db postgres.DB, caller auth.Caller, item *Item, template *driver.Template,
	access *creds.Access,
) (*formRules, error) {
	rules := &formRules{caller: caller, item: item, template: template, access: access, mapped: map[string]string{}}
	mappings, err := s.creds.Mappings.List(ctx, db)
	for _, mapping := range mappings {
		if !mapping.Serves(template) {
			continue
		}
		rules.clouds = append(rules.clouds, mapping.Name)
		for name := range (creds.Access{Mapping: mapping}).Fills(template) {
			rules.mapped[name] = mapping.Name
		}
	}
	if access != nil {
		rules.fills = access.Fills(template)
	}
	for name, fill := range rules.fills {
		rules.mapped[name] = fill.Access.Mapping.Name
	}
	return rules, err
}

func (rules *formRules) account() string {
	if rules.access == nil {
		return ""
	}
	return rules.access.Account.Name
}

// accounts lists the order's accounts, its own last.
func (rules *formRules) accounts() (names []string) {
	if rules.access == nil {
		return nil
	}
	for _, further := range rules.access.Further {
		names = append(names, further.Account.Name)
	}
	slices.Sort(names)
	return append(names, rules.account())
}

func (rules *formRules) field(name string) Field {
	field, _ := rules.item.Fields[name].forAccounts(rules.accounts())
	return field
}

// asksFor reports whether a requester may give the variable.
func (rules *formRules) asksFor(name string) bool {
	field := rules.field(name)
	exposed := rules.item.Expose == nil || slices.Contains(*rules.item.Expose, name)
	return exposed && !field.Hidden && field.Value == nil && rules.mapped[name] == ""
}

// requires reports whether a requester has to give the variable.
func (rules *formRules) requires(variable *driver.Variable) bool {
	field := rules.field(variable.Name)
	// A default is no way round the designer's options.
	var outside fault.Problems
	if fallback := rules.effective(variable, nil); fallback != nil && field.Options != nil {
		checkChoice(&outside, "", variable, variable.Check(&outside, "", fallback), rules.options(variable))
	}
	return len(outside) > 0 || field.Default == nil && (!variable.HasDefault || field.Required)
}

// isUnknown reports whether a dry run gives a variable that will have a value only later.
func isUnknown(value any) bool {
	_, is := value.(driver.UnknownValue)
	return is
}

func isBlank(value any) bool {
	return slices.Contains([]string{"", "[]", "{}"}, strings.TrimSpace(jsonval.Text(value)))
}

func (rules *formRules) options(variable *driver.Variable) []any {
	return typedOptions(new(fault.Problems), "", variable, rules.field(variable.Name).Options)
}

// typedOptions gives options in the variable's type, or for a list in that of its items.
func typedOptions(problems *fault.Problems, location string, variable *driver.Variable, options []any) []any {
	if options == nil {
		return nil
	}
	if variable.Type.IsList() {
		typed, _ := variable.Check(problems, location, options).([]any)
		return typed
	}
	typed := make([]any, len(options))
	for i, option := range options {
		typed[i] = variable.Check(problems, fmt.Sprintf("%s[%d]", location, i), option)
	}
	return typed
}

// checkChoice reports a value, or an item of a list, that is not among the options, if there are any.
func checkChoice(problems *fault.Problems, location string, variable *driver.Variable, value any, options []any) {
	if options == nil {
		return
	}
	allowed := make([]string, len(options))
	for i, option := range options {
		allowed[i] = jsonval.Text(option)
	}
	items, ok := value.([]any)
	if !ok || !variable.Type.IsList() {
		items = []any{value}
	}
	if !slices.ContainsFunc(items, func(item any) bool {
		return item == nil || !slices.Contains(allowed, jsonval.Text(item))
	}) {
		return
	}
	problems.Add(location, "this must be one of: %s", fault.Some(allowed, shownChoices))
}

const shownChoices = 12

// fill lays given values over kept ones, adds the designer's, and reports all that is wrong.
func (rules *formRules) fill(problems *fault.Problems, kept, given map[string]any) map[string]any {
	var asked []string
	values, known := map[string]any{}, map[string]any{}
	for _, variable := range rules.template.Variables {
		name, before := variable.Name, len(*problems)
		if rules.asksFor(name) {
			asked = append(asked, name)
		}
		value, set := rules.value(problems, variable, kept, given)
		switch {
		case len(*problems) > before || rules.mapped[name] != "" && rules.access == nil || isUnknown(value):
			known[name] = driver.UnknownValue{}
		case rules.fills[name].Access.Account != nil && rules.fills[name].Value() != nil:
			known[name] = rules.fills[name].Value() // a handle counts as unknown
		case set:
			values[name], known[name] = value, value
		}
	}
	for _, name := range defs.Keys(given) {
		if rules.template.Variable(name) == nil {
			problems.Add("parameters."+name, "unknown variable %q%s", name, fault.Suggest(name, asked))
		}
	}
	for _, failure := range rules.template.Validate(known) {
		problems.Add("parameters."+failure.Variable, "%s", failure.Message)
	}
	rules.checkLocations(problems, known, given)
	return values
}

func (rules *formRules) value(
	problems *fault.Problems, variable *driver.Variable, kept, given map[string]any,
) (value any, set bool) {
	name, field := variable.Name, rules.field(variable.Name)
	at := "parameters." + name
	value, isGiven := given[name]
	keptValue, isKept := kept[name]
	_, agreed := rules.item.Fields[name].forAccounts(rules.accounts())
	switch {
	case !agreed:
		problems.Add("providers", "the item fixes %s at different values in these accounts", name)
	case isGiven && rules.mapped[name] != "":
		problems.Add(at, "this is filled from the account and its location, and can't be given")
	case isGiven && !rules.asksFor(name):
		problems.Add(at, "the item sets this, and it can't be given")
	case isUnknown(value):
		return value, false
	case isGiven && field.Required && isBlank(value):
		problems.Add(at, "this is required, and can't be empty")
	case isGiven:
		before := len(*problems)
		value = variable.Check(problems, at, value)
		if len(*problems) == before {
			checkChoice(problems, at, variable, value, rules.options(variable))
		}
		return value, true
	case rules.mapped[name] != "":
		// An alias's place may not overrule what the designer says of the variable that feeds it.
		if fill, filled := rules.fills[name]; filled && field.Value != nil {
			checkChoice(problems, "providers", variable, fill.Value(), []any{field.Value})
		} else if filled {
			checkChoice(problems, "providers", variable, fill.Value(), rules.options(variable))
		} else if !variable.HasDefault && rules.access != nil {
			problems.Add("account", "the variable %s is filled from an account of the cloud %s, and the order has none",
				name, rules.mapped[name])
		}
	case field.Value != nil:
		value = variable.Check(problems, at, field.Value)
		checkChoice(problems, at, variable, value, rules.options(variable))
		return value, true
	case isKept:
		return variable.Check(problems, at, keptValue), true
	case rules.requires(variable) && rules.asksFor(name):
		problems.Add(at, "this is required")
	case field.Default != nil:
		return variable.Check(problems, at, field.Default), true
	case !variable.HasDefault:
		problems.Add(at,
			"the template requires this, and the item neither asks for it nor gives it a value in the account %s",
			rules.account())
	}
	return nil, false
}
