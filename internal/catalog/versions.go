package catalog

import (
	"cmp"
	"context"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/templates"
)

// Versions lists those of an item's template, the latest first.
func (s *Service) Versions(
	ctx context.Context, db postgres.DB, caller auth.Caller, name string,
) ([]templates.Version, error) {
	item, err := s.Find(ctx, db, caller, name)
	if err != nil {
		return nil, err
	}
	return s.templates.Versions(ctx, db, item.ConfigProvider, item.Template)
}

// ChooseVersion reads the template version that an update of an item's stacks would get: the item's own if none is
// named.
func (s *Service) ChooseVersion(
	ctx context.Context, db postgres.DB, caller auth.Caller, item *Item, named string,
) (*driver.Template, error) {
	return s.firstTemplate(ctx, db, caller, item, named)
}

// VersionDiff is what differs between two versions of an item's template.
type VersionDiff struct {
	From      string                 `json:"from" doc:"Its name for people."`
	To        string                 `json:"to"`
	Variables []driver.Attribute     `json:"variables" nullable:"false" doc:"By NAME.type, NAME.default and so on."`
	Files     []templates.FileChange `json:"files" nullable:"false"`
}

// DiffVersions takes tags, commits or versions. An empty one is the item's own.
func (s *Service) DiffVersions(
	ctx context.Context, db postgres.DB, caller auth.Caller, name, from, to string,
) (diff VersionDiff, err error) {
	item, err := s.Find(ctx, db, caller, name)
	if err != nil {
		return diff, err
	} else if err := caller.RequireTo(auth.ReadDefinitions, "compare a template's versions"); err != nil {
		return diff, err
	}
	before, err := s.template(ctx, db, item, cmp.Or(from, item.TemplateVersion))
	if err != nil {
		return diff, asInvalid("from", err)
	}
	after, err := s.template(ctx, db, item, cmp.Or(to, item.TemplateVersion))
	if err != nil {
		return diff, asInvalid("to", err)
	}
	for into, version := range map[*string]string{&diff.From: before.Version, &diff.To: after.Version} {
		name, err := templates.NameOf(ctx, db, version)
		if err != nil {
			return diff, err
		}
		*into = name.Describe(version)
	}
	diff.Variables = driver.Compare(declarations(before), declarations(after), &seal.Redactor{})
	diff.Files, err = s.templates.CompareFiles(ctx, before.Version, after.Version, caller.Can(auth.Design))
	return diff, err
}

// declarations gives what a template says of each variable, as a JSON value.
func declarations(template *driver.Template) any {
	type declaration struct {
		*Schema
		Default   any  `json:"default,omitempty"`
		Required  bool `json:"is_required,omitempty"`
		Sensitive bool `json:"sensitive,omitempty"`
	}
	all := map[string]declaration{}
	for _, variable := range template.Variables {
		d := declaration{typeSchema(variable.Type), variable.Default, !variable.HasDefault, variable.Sensitive}
		if d.Sensitive && d.Default != nil {
			d.Default = seal.Mask
		}
		all[variable.Name] = d
	}
	return jsonval.Of(all)
}
