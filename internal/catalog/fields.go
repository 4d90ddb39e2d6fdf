package catalog

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Field is what a designer says of one variable.
type Field struct {
	Label       string   `json:"label,omitempty"`
	Description string   `json:"description,omitempty" doc:"Takes the place of the author's."`
	Group       string   `json:"group,omitempty" doc:"The heading that it stands under."`
	Order       int      `json:"order,omitempty" doc:"Its place in the form, lowest first. Those with none follow, as the template has them."`
	Hidden      bool     `json:"hidden,omitempty" doc:"It keeps its default, and can't be given."`
	Required    bool     `json:"required,omitempty" doc:"It must be given, though the template has a default."`
	Pool        *Binding `json:"pool,omitempty" doc:"Where its choices come from."`
	Values
	Accounts map[string]Values `json:"accounts,omitempty" doc:"Other values for orders in these accounts."`
}

// Values are the parts of a Field that may differ by account.
type Values struct {
	Default any   `json:"default,omitempty"`
	Value   any   `json:"value,omitempty" doc:"Fixes it. The form doesn't ask."`
	Options []any `json:"options,omitempty" doc:"The only values allowed; for a list, those of its items."`
}

// forAccounts gives the field as it holds in an order's accounts, the order's own last.
// Each account's limits hold, and ok is false if they disagree.
func (f Field) forAccounts(accounts []string) (_ Field, ok bool) {
	var own Values
	ok = true
	for _, account := range accounts {
		next := f.Accounts[account]
		if next.Default != nil {
			own.Default = next.Default
		}
		if next.Value != nil {
			ok = ok && (own.Value == nil || jsonval.Text(own.Value) == jsonval.Text(next.Value))
			own.Value = next.Value
		}
		if own.Options == nil {
			own.Options = next.Options
		} else if next.Options != nil {
			own.Options = slices.DeleteFunc(slices.Clone(own.Options), func(a any) bool {
				return !slices.ContainsFunc(next.Options, func(b any) bool {
					return jsonval.Text(a) == jsonval.Text(b)
				})
			})
		}
	}
	if own.Default != nil || own.Options != nil || own.Value != nil {
		f.Value = own.Value
	}
	if own.Default != nil {
		f.Default = own.Default
	}
	if own.Options != nil || own.Value != nil {
		f.Options = own.Options
	}
	return f, ok
}

// eachValues lets edit change the field's own values, whose account is empty, and each account's.
func (f *Field) eachValues(edit func(account, path string, values *Values)) {
	edit("", "", &f.Values)
	for _, account := range defs.Keys(f.Accounts) {
		values := f.Accounts[account]
		edit(account, ".accounts."+account, &values)
		f.Accounts[account] = values
	}
}

// inFormOrder gives the template's variables as the item orders them.
func (item *Item) inFormOrder(template *driver.Template) []*driver.Variable {
	place := func(variable *driver.Variable) int { return cmp.Or(item.Fields[variable.Name].Order, math.MaxInt) }
	return slices.SortedStableFunc(slices.Values(template.Variables), func(a, b *driver.Variable) int {
		return cmp.Compare(place(a), place(b))
	})
}

// maskItem hides the values of sensitive variables, and all values if the template can't say which those are.
func (s *Service) maskItem(ctx context.Context, db postgres.DB, item *Item) {
	if len(item.Fields) == 0 {
		return
	}
	template, err := s.template(ctx, db, item, item.TemplateVersion)
	for name, field := range item.Fields {
		if err == nil && template.Variable(name) != nil && !template.Variable(name).Sensitive {
			continue
		}
		field.eachValues(func(_, _ string, values *Values) {
			for _, value := range []*any{&values.Default, &values.Value} {
				if *value != nil {
					*value = map[string]any{"set": true}
				}
			}
		})
		item.Fields[name] = field
	}
}

func keepFieldSecrets(c *defs.Checker, item, previous *Item) {
	if previous == nil {
		previous = &Item{}
	}
	for _, name := range defs.Keys(item.Fields) {
		field := item.Fields[name]
		field.eachValues(func(account, path string, values *Values) {
			before := previous.Fields[name].Values
			if account != "" {
				before = previous.Fields[name].Accounts[account]
			}
			keep := func(key string, value *any, stored any) {
				if !defs.IsKept(*value) {
					return
				}
				*value = stored
				if stored == nil {
					c.Add("fields."+name+path+"."+key, defs.NothingToKeep)
				}
			}
			keep("default", &values.Default, before.Default)
			keep("value", &values.Value, before.Value)
		})
		item.Fields[name] = field
	}
}

func variableNames(template *driver.Template) []string {
	names := make([]string, len(template.Variables))
	for i, variable := range template.Variables {
		names[i] = variable.Name
	}
	return names
}

func (s *Service) checkFields(ctx context.Context, c *defs.Checker, item *Item, template *driver.Template) error {
	rules, err := s.formRules(ctx, c.DB, auth.Server, item, template, nil)
	if err != nil {
		return err
	}
	known := func(location, name string) bool {
		switch {
		case template.Variable(name) == nil:
			c.Add(location, "the template has no variable %q%s", name, fault.Suggest(name, variableNames(template)))
		case rules.mapped[name] != "":
			c.Add(location, "%s is filled from the %s account, and is not part of the form", name, rules.mapped[name])
		default:
			return true
		}
		return false
	}
	if item.Expose != nil {
		for i, name := range *item.Expose {
			known(fmt.Sprintf("expose[%d]", i), name)
		}
	}
	for _, name := range defs.Keys(item.Fields) {
		if !known("fields."+name, name) {
			continue
		}
		s.checkField(ctx, c, item, template.Variable(name))
		switch field, at := item.Fields[name], "fields."+name+".pool"; {
		case field.Pool == nil:
		case field.Options != nil || field.Value != nil:
			c.Add(at, "a pool leaves no use for options or a fixed value")
		case !takesChoices(template.Variable(name)):
			c.Add(at, "a pool is for text or a number, or a list of them")
		default:
			s.checkBinding(ctx, c, at, field.Pool, template)
		}
	}
	fixed := map[string]any{}
	for _, variable := range template.Variables {
		field := item.Fields[variable.Name]
		fixed[variable.Name] = driver.UnknownValue{}
		if field.Value != nil {
			fixed[variable.Name] = variable.Check(new(fault.Problems), "", field.Value)
		}
		hasValue := variable.HasDefault && !field.Required || field.Default != nil || field.Value != nil ||
			len(field.Accounts) > 0
		if !hasValue && rules.mapped[variable.Name] == "" && !rules.asksFor(variable.Name) {
			location := "expose"
			if field.Hidden {
				location = "fields." + variable.Name + ".hidden"
			}
			c.Add(location,
				"%s is required and the form doesn't ask for it: ask for it, or give it a value under fields",
				variable.Name)
		}
	}
	for _, failure := range template.Validate(fixed) {
		c.Add("fields."+failure.Variable+".value", "%s", failure.Message)
	}
	return nil
}

// checkVersionRuns refuses a template version that lacks a variable which the item limits.
// Under another name, it would be free.
func checkVersionRuns(problems *fault.Problems, location string, item *Item, template *driver.Template) {
	if template.Incomplete != "" {
		problems.Add(location, "the template can't run: %s", template.Incomplete)
	}
	for _, name := range defs.Keys(item.Fields) {
		field := item.Fields[name]
		limits := field.Hidden || field.Value != nil || field.Options != nil || field.Pool != nil ||
			field.Accounts != nil
		if limits && template.Variable(name) == nil {
			problems.Add(location,
				"the item sets a rule for %s, which this template version lacks: mend the item, or pin its version",
				name)
		}
	}
}

func (s *Service) checkField(ctx context.Context, c *defs.Checker, item *Item, variable *driver.Variable) {
	field := item.Fields[variable.Name]
	field.eachValues(func(account, path string, values *Values) {
		at := "fields." + variable.Name + path
		if account != "" {
			s.creds.Accounts.Use(ctx, c, at, account)
			if len(item.Accounts) > 0 && !slices.Contains(item.Accounts, account) {
				c.Add(at, "%s is not one of the item's accounts", account)
			}
		}
		if values.Value != nil && (values.Default != nil || values.Options != nil) {
			c.Add(at+".value", "a fixed value leaves no use for a default or options")
		}
		if values.Options != nil && len(values.Options) == 0 {
			c.Add(at+".options", "there must be at least one option")
		}
		options := typedOptions(&c.Problems, at+".options", variable, values.Options)
		if values.Value != nil {
			variable.Check(&c.Problems, at+".value", values.Value)
		}
		if values.Default != nil {
			checkChoice(&c.Problems, at+".default", variable,
				variable.Check(&c.Problems, at+".default", values.Default), options)
		}
	})
}
