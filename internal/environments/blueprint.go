package environments

import (
	"context"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Blueprint is catalog items that are ordered as one.
type Blueprint struct {
	defs.Header
	Title      string                      `json:"title,omitempty"`
	Category   string                      `json:"category,omitempty" doc:"Its shelf in the portal's catalog."`
	Groups     []string                    `json:"groups,omitempty" doc:"Who may see and order it. Left out, all who may order its items."`
	Lease      catalog.Lease               `json:"lease,omitzero" doc:"How long its environments live. A time alone is the default."`
	Parameters []blocks.OperationParameter `json:"parameters,omitempty" doc:"Its form."`
	Parts      []Part                      `json:"parts" doc:"In any order: references and after give the real one."`
	Outputs    map[string]any              `json:"outputs,omitempty" doc:"By name, with $output and $parameter."`
}

// Part is one stack of a blueprint.
type Part struct {
	Name       string         `json:"name"`
	Item       string         `json:"item"`
	Account    string         `json:"account,omitempty" doc:"Left out, the environment's."`
	Location   string         `json:"location,omitempty" doc:"Left out, the environment's, unless the part has its own account."`
	After      []string       `json:"after,omitempty" doc:"Parts that it waits for, besides those whose outputs it takes."`
	When       string         `json:"when,omitempty" doc:"JavaScript on parameters. Where it is false, there is no such part."`
	Parameters map[string]any `json:"parameters,omitempty" doc:"By variable, with $output and $parameter."`
}

func (b *Blueprint) part(name string) *Part {
	if i := slices.IndexFunc(b.Parts, func(part Part) bool { return part.Name == name }); i >= 0 {
		return &b.Parts[i]
	}
	return nil
}

func (b *Blueprint) partNames() (names []string) {
	for _, part := range b.Parts {
		names = append(names, part.Name)
	}
	return names
}

func (b *Blueprint) items() (names []string) {
	for _, part := range b.Parts {
		names = append(names, part.Item)
	}
	return names
}

func (b *Blueprint) parameterNames() (names []string) {
	for _, parameter := range b.Parameters {
		names = append(names, parameter.Name)
	}
	return names
}

func (b *Blueprint) isSensitive(parameter string) bool {
	return slices.ContainsFunc(b.Parameters, func(p blocks.OperationParameter) bool {
		return p.Name == parameter && p.Sensitive
	})
}

// sourceOf gives the part whose output a reference takes, and the path into that. A part's name has no dot.
func (b *Blueprint) sourceOf(r reference) (part, path string, ok bool) {
	part, path, _ = strings.Cut(r.target, ".")
	return part, path, r.key == catalog.OutputKey && b.part(part) != nil
}

// sources names the parts whose outputs a value takes.
func (b *Blueprint) sources(value any) (parts []string) {
	for _, r := range referencesIn("", value) {
		if part, _, ok := b.sourceOf(r); ok && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return parts
}

// Needs names the parts that one waits for.
func (b *Blueprint) Needs(part Part) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(b.sources(part.Parameters), part.After...))))
}

// inOrder gives the parts, each after those that it needs. If there is no such order, it names a cycle instead.
func (b *Blueprint) inOrder() (parts []Part, cycle []string) {
	placed := map[string]bool{}
	var place func(path []string) []string
	place = func(path []string) []string {
		name, before := path[len(path)-1], path[:len(path)-1]
		part := b.part(name)
		if start := slices.Index(before, name); start >= 0 {
			return path[start:]
		} else if part == nil || placed[name] {
			return nil
		}
		for _, needed := range b.Needs(*part) {
			if cycle := place(append(path, needed)); cycle != nil {
				return cycle
			}
		}
		placed[name], parts = true, append(parts, *part)
		return nil
	}
	for _, part := range b.Parts {
		if cycle := place([]string{part.Name}); cycle != nil {
			return nil, cycle
		}
	}
	return parts, nil
}

// show lets a caller see a blueprint who may read definitions, or may order it and each part that it always has.
// The values that it gives its parts are for the former alone.
func (s *Service) show(ctx context.Context, db postgres.DB, caller auth.Caller, b *Blueprint) (bool, error) {
	if caller.Can(auth.ReadDefinitions) {
		return true, nil
	}
	b.Groups = slices.DeleteFunc(b.Groups, func(group string) bool {
		return caller.InAny(b.Groups) && !slices.Contains(caller.Groups, group)
	})
	for i, part := range b.Parts {
		b.Parts[i] = Part{Name: part.Name, Item: part.Item, After: b.Needs(part), When: part.When}
	}
	return s.mayOrder(ctx, db, caller, b)
}

func (s *Service) mayOrder(ctx context.Context, db postgres.DB, caller auth.Caller, b *Blueprint) (bool, error) {
	caller.Items = b.items() // for a webhook, the blueprint is the grant
	for _, part := range b.Parts {
		item, err := s.Catalog.Items.Get(ctx, db, part.Item)
		if err != nil || part.When == "" && !item.CanBeOrderedBy(caller) {
			return false, err
		}
	}
	return caller.IsGranted(b.Groups), nil
}

// Blueprint reads one that the caller may see. One that is hidden gives the error of one that does not exist.
func (s *Service) Blueprint(ctx context.Context, db postgres.DB, caller auth.Caller, name string) (*Blueprint, error) {
	b, err := s.Blueprints.Get(ctx, db, name)
	isSeen := err == nil && caller.Can(auth.ReadDefinitions)
	if err == nil && !isSeen {
		isSeen, err = s.mayOrder(ctx, db, caller, b)
	}
	if fault.CodeOf(err) == fault.NotFound || err == nil && !isSeen {
		return nil, s.Blueprints.Absent(ctx, db, caller, name)
	}
	return b, err
}

// Form gives a blueprint's order form. Its accounts are those that fit each part which has none of its own.
func (s *Service) Form(ctx context.Context, caller auth.Caller, name string) (*catalog.Schema, error) {
	b, err := s.Blueprint(ctx, s.Pool, caller, name)
	if err != nil {
		return nil, err
	}
	form, isFirst := b.form(), true
	for _, part := range b.Parts {
		if part.Account != "" {
			continue
		}
		own, err := s.Catalog.Form(ctx, s.Pool, catalog.FormRequest{Caller: caller, Item: part.Item})
		switch {
		case fault.CodeOf(err) == fault.NotFound && part.When != "":
		case err != nil:
			return nil, err
		case isFirst:
			form.Accounts, isFirst = own.Accounts, false
		default:
			form.Accounts = slices.DeleteFunc(form.Accounts, func(choice catalog.Choice) bool {
				return !slices.ContainsFunc(own.Accounts, func(c catalog.Choice) bool { return c.Name == choice.Name })
			})
		}
	}
	return form, nil
}

func (b *Blueprint) form() *catalog.Schema {
	form := catalog.OperationForm(&blocks.Operation{Name: b.Name, Description: b.Description, Parameters: b.Parameters})
	if b.Title != "" {
		form.Title = b.Title
	}
	return form
}

// fill gives the value of each parameter: the one that is given, or else its default. Secrets are in clear.
func (b *Blueprint) fill(problems *fault.Problems, given map[string]any) map[string]any {
	for _, name := range defs.Keys(given) {
		if known := b.parameterNames(); !slices.Contains(known, name) {
			problems.Add("parameters."+name, "the blueprint has no such parameter%s", fault.Suggest(name, known))
		}
		if given[name] == seal.Mask {
			problems.Add("parameters."+name, "this is how a secret is shown: to keep the value, leave it out")
		}
	}
	values := (&blocks.Operation{Parameters: b.Parameters}).Arguments(problems, given)
	for name, value := range values {
		values[name] = seal.Reveal(value)
	}
	return values
}
