package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
)

// Pool is the choices for a variable: the CIs of a class in the order's account and location, or a list.
type Pool struct {
	defs.Header
	Class   string            `json:"class,omitempty"`
	Value   string            `json:"value,omitempty" doc:"The column that a choice gives. The default is object_id."`
	Filters map[string]string `json:"filters,omitempty" doc:"The column that each filter narrows by. A reference is matched by its object_id or name."`
	Options []Option          `json:"options,omitempty"`
}

// Option is one entry of a list. Its value alone may stand for it.
type Option struct {
	Value string                 `json:"value"`
	Label string                 `json:"label,omitempty"`
	When  map[string]creds.Names `json:"when,omitempty" doc:"Where it is offered: by account, location, or the name of a filter."`
}

// Shorthand lets the value stand for the whole object.
func (Option) Shorthand() string { return "value" }

// Binding ties a variable to a pool. The pool's name alone may stand for it.
type Binding struct {
	Name   string            `json:"name"`
	Value  string            `json:"value,omitempty" doc:"Another column than the pool's own."`
	Filter map[string]string `json:"filter,omitempty" doc:"The variable that each filter takes its value from."`
}

// Shorthand lets the name stand for the whole object.
func (Binding) Shorthand() string { return "name" }

func preparePool(_ *defs.Checker, pool, _ *Pool) {
	if pool.Class != "" {
		pool.Class, pool.Value = cmdb.FullName(pool.Class), cmp.Or(pool.Value, "object_id")
	}
}

func (s *Service) checkPool(ctx context.Context, c *defs.Checker, pool *Pool) error {
	switch {
	case (pool.Class == "") == (len(pool.Options) == 0):
		c.Add("class", "a pool has either a class or options")
	case pool.Class != "":
		s.cmdb.UseClass(ctx, c, "class", pool.Class)
	case pool.Value != "" || pool.Filters != nil:
		c.Add("options", "value and filters are for a pool of CIs; an option says under when where it is offered")
	}
	for i, option := range pool.Options {
		c.Require(fmt.Sprintf("options[%d].value", i), option.Value)
		for _, account := range option.When["account"] {
			s.creds.Accounts.Use(ctx, c, fmt.Sprintf("options[%d].when.account", i), account)
		}
	}
	return nil
}

// filterNames lists the filters that a binding may feed.
func (p *Pool) filterNames() []string {
	names := defs.Keys(p.Filters)
	for _, option := range p.Options {
		for _, name := range defs.Keys(option.When) {
			if name != "account" && name != "location" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func takesChoices(variable *driver.Variable) bool {
	t := variable.Type
	if variable.Type.IsList() {
		t = t.Element
	}
	return t.Element == nil && t.Kind != driver.Object && t.Kind != driver.Tuple
}

func (s *Service) checkBinding(
	ctx context.Context, c *defs.Checker, at string, binding *Binding, template *driver.Template,
) {
	pool, ok := s.Pools.Use(ctx, c, at, binding.Name)
	if !ok {
		return
	}
	if binding.Value != "" && pool.Class == "" {
		c.Add(at+".value", "the pool %s is a list, and has no columns", pool.Name)
	}
	for _, filter := range defs.Keys(binding.Filter) {
		if !slices.Contains(pool.filterNames(), filter) {
			c.Add(at+".filter."+filter, "the pool %s has no filter %q%s",
				pool.Name, filter, fault.Suggest(filter, pool.filterNames()))
		}
		if name := binding.Filter[filter]; template.Variable(name) == nil {
			c.Add(at+".filter."+filter, "the template has no variable %q%s",
				name, fault.Suggest(name, variableNames(template)))
		}
	}
}
