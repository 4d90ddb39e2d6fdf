package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// checkLocations refuses values that would put a provider or resource outside its account's locations.
func (rules *formRules) checkLocations(problems *fault.Problems, values, given map[string]any) {
	if rules.access == nil {
		return
	}
	for _, owner := range rules.access.Whole() {
		for _, provider := range owner.Mapping.Provider {
			if !rules.template.UsesProvider(provider) && !rules.template.IsOpaque() {
				continue
			}
			for _, argument := range owner.Mapping.LocationArguments() {
				guard := locationGuard{rules, problems, owner, argument, given}
				guard.settings(rules.template.Arguments(provider, argument, values))
				guard.feeds(provider)
				guard.attributes()
			}
		}
	}
}

// locationGuard looks at one argument of one account's providers, such as region.
type locationGuard struct {
	*formRules
	problems *fault.Problems
	owner    creds.Access
	argument string
	given    map[string]any
}

// check reports a variable that leads to value, unless each text in that is one of the locations.
func (g locationGuard) check(variable, what string, value any, accounts ...creds.Access) {
	var locations []string
	for _, access := range accounts {
		locations = append(locations, access.Account.Locations...)
	}
	at, allowed := "parameters."+variable, true
	jsonval.Walk(value, func(leaf any) {
		text, _ := leaf.(string)
		allowed = allowed && (text == "" || slices.Contains(locations, text))
	})
	if !allowed && !slices.ContainsFunc(*g.problems, func(p fault.Problem) bool { return p.Location == at }) {
		g.problems.Add(at, "this sets the %s of %s, which must be a location of the account %s: %s",
			g.argument, what, accounts[0].Account.Name, strings.Join(locations, ", "))
	}
}

func (g locationGuard) isGiven(name string) bool {
	_, ok := g.given[name]
	return ok
}

func (g locationGuard) settings(settings []driver.Argument) {
	for _, setting := range settings {
		access, placed := g.access.Further[setting.Configuration]
		if !placed {
			access = g.owner
		}
		i := slices.IndexFunc(setting.Variables, g.isGiven)
		// An alias that the requester leaves alone works where its author put it.
		if i < 0 && !strings.Contains(setting.Configuration, ".") {
			i = slices.IndexFunc(setting.Variables, g.asksFor)
		}
		switch {
		case i < 0 || placed && !setting.InResource:
		case setting.Known:
			g.check(setting.Variables[i], setting.Configuration, setting.Value, access)
		default:
			// It depends on count or for_each. A plain list that is named after the argument is what it picks from.
			for _, name := range setting.Variables {
				if v := g.template.Variable(name); v != nil && takesChoices(v) && strings.Contains(name, g.argument) {
					g.check(name, setting.Configuration, g.given[name], access)
				}
			}
		}
	}
}

// feeds covers the aliases in local modules.
func (g locationGuard) feeds(provider string) {
	for alias, names := range g.template.Feeding(provider, g.argument) {
		for _, name := range names {
			g.check(name, fmt.Sprint(provider, ".", alias), g.given[name], g.owner)
		}
	}
}

// attributes covers what can't be followed, into modules or through for_each:
// any declared attribute that has the argument's name.
func (g locationGuard) attributes() {
	accounts := append([]creds.Access{g.owner}, slices.Collect(maps.Values(g.access.Further))...)
	var visit func(name string, t *driver.Type, value any)
	visit = func(name string, t *driver.Type, value any) {
		object, _ := value.(map[string]any)
		items, _ := value.([]any)
		for _, attribute := range t.Members {
			if attribute.Name == g.argument {
				g.check(name, "a resource", object[attribute.Name], accounts...)
			}
			visit(name, attribute.Type, object[attribute.Name])
		}
		if t.Element != nil {
			for _, item := range slices.AppendSeq(slices.Clone(items), maps.Values(object)) {
				visit(name, t.Element, item)
			}
		}
	}
	for _, variable := range g.template.Variables {
		visit(variable.Name, variable.Type, g.given[variable.Name])
	}
}
