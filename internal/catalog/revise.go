package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Change is what an order on an existing stack alters of its inputs.
type Change struct {
	Parameters      map[string]any `json:"parameters,omitempty" doc:"By variable. Those left out keep their values."`
	Unset           []string       `json:"unset,omitempty" doc:"Variables that get their default back."`
	TemplateVersion string         `json:"template_version,omitempty" doc:"A tag, a commit or a version, or latest for the one that the item has now. Left out, the stack keeps its own."`
	Item            string         `json:"item,omitempty" doc:"For operators: moves the stack to this item. It needs preview, and the move happens when that is applied."`
	// Refreshed holds new values of linked variables. Where the form asks for one, it is checked as if it were given.
	Refreshed map[string]any `json:"-"`
	// Unpublished, if set, is the code that a speculative plan takes in the place of a version.
	Unpublished string      `json:"-"`
	Caller      auth.Caller `json:"-"`
}

// IsEmpty reports whether the change alters nothing.
func (c Change) IsEmpty() bool { return len(c.Parameters)+len(c.Unset) == 0 && c.TemplateVersion == "" }

// Revise lays a change over a stack's inputs, by the item's rules of today if it still exists. It also gives
// warnings. lastEngine is the version that last ran the stack.
func (s *Service) Revise(
	ctx context.Context, db postgres.DB, base Inputs, access creds.Access, change Change, lastEngine string,
) (Inputs, []string, error) {
	rules, err := s.revisedRules(ctx, db, base, access, change)
	if err != nil {
		return Inputs{}, nil, err
	}
	item, template := rules.item, rules.template
	var problems fault.Problems
	var warnings []string
	if template.Version != base.TemplateVersion {
		checkVersionRuns(&problems, "template_version", item, template)
		checkBucket(&problems, "template_version", template, &access)
	}
	kept, given := maps.Clone(base.Values), map[string]any{}
	for name, value := range change.Refreshed {
		if template.Variable(name) != nil && rules.asksFor(name) {
			given[name] = value
		}
	}
	maps.Copy(given, change.Parameters)
	for i, name := range change.Unset {
		delete(kept, name)
		if template.Variable(name) == nil {
			problems.Add(fmt.Sprintf("unset[%d]", i), "the form has no variable %q", name)
		} else if _, given := change.Parameters[name]; given {
			problems.Add(fmt.Sprintf("unset[%d]", i), "%s is given a value too", name)
		}
	}
	for _, name := range defs.Keys(kept) {
		if template.Variable(name) == nil {
			warnings = append(warnings,
				fmt.Sprintf("the value of %s is dropped: this template version has no such variable", name))
		}
	}
	inputs := Inputs{
		Item: item, Detached: item == base.Item, TemplateVersion: template.Version, Providers: base.Providers,
		Values: rules.fill(&problems, kept, given),
	}
	touched := append(defs.Keys(given), change.Unset...)
	if err := s.checkPools(ctx, db, &problems, rules, inputs.Values, touched); err != nil {
		return inputs, warnings, err
	}
	if err := s.checkEngine(ctx, db, &problems, item, template, access, lastEngine); err != nil {
		return inputs, warnings, err
	}
	return inputs, warnings, problems.Err("the order is not valid")
}

// revisedRules gives the item and the template that a change is held to.
func (s *Service) revisedRules(
	ctx context.Context, db postgres.DB, base Inputs, access creds.Access, change Change,
) (*formRules, error) {
	item, err := s.Items.Get(ctx, db, base.Item.Name)
	if fault.CodeOf(err) == fault.NotFound || err == nil && !item.HasTemplateOf(base.Item) {
		item, err = base.Item, nil
	}
	if err != nil {
		return nil, err
	}
	// The state belongs to an engine and a workspace, so a stack keeps both.
	if item.Engine != base.Item.Engine {
		item.Engine, item.EngineVersion = base.Item.Engine, base.Item.EngineVersion
	}
	item.Workspace = base.Item.Workspace
	if change.TemplateVersion == "" && change.Unpublished == "" {
		item.ProviderVersions = base.Item.ProviderVersions
	}
	var template *driver.Template
	if change.Unpublished != "" {
		template, err = s.unpublishedTemplate(ctx, db, item, base, change.Unpublished)
	} else {
		template, err = s.revisedTemplate(ctx, db, item, base, change.TemplateVersion)
	}
	if err != nil {
		return nil, asInvalid("template_version", withoutSource(change.Caller, err))
	}
	if access, err = s.Reach(ctx, db, access, base); err != nil {
		return nil, err
	}
	return s.formRules(ctx, db, change.Caller, item, template, &access)
}

func (s *Service) revisedTemplate(
	ctx context.Context, db postgres.DB, item *Item, base Inputs, asked string,
) (*driver.Template, error) {
	switch asked {
	case "", base.TemplateVersion:
		return s.templates.Read(ctx, db, base.TemplateVersion, item.Engine)
	case "latest":
		return s.template(ctx, db, item, item.TemplateVersion)
	}
	template, err := s.template(ctx, db, item, asked)
	if err == nil && item.TemplateVersion != "" {
		pinned, errPinned := s.template(ctx, db, item, item.TemplateVersion)
		if errPinned != nil || pinned.Version != template.Version {
			err = fault.New(fault.Invalid, "the item is pinned to the version %s", item.TemplateVersion)
		}
	}
	return template, err
}

// unpublishedTemplate also has the item expose the variables that are new in it, which its designer could not.
func (s *Service) unpublishedTemplate(
	ctx context.Context, db postgres.DB, item *Item, base Inputs, name string,
) (*driver.Template, error) {
	template, err := s.templates.Read(ctx, db, name, item.Engine)
	if err != nil || item.Expose == nil {
		return template, err
	}
	deployed, err := s.Template(ctx, db, base)
	if err != nil {
		return nil, err
	}
	isOld := func(name string) bool { return deployed.Variable(name) != nil }
	item.Expose = new(slices.Concat(*item.Expose, slices.DeleteFunc(variableNames(template), isOld)))
	return template, nil
}
