package cmdb

import (
	"context"
	"slices"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Schema is every class, as it is at one moment.
type Schema map[string]*Class

// Schema reads the classes.
func (s *Service) Schema(ctx context.Context, db postgres.DB) (Schema, error) {
	classes, err := s.Classes.List(ctx, db)
	if err != nil {
		return nil, err
	}
	schema := make(Schema, len(classes))
	for _, class := range classes {
		schema[class.Name] = class
	}
	return schema, nil
}

// Class gives the full name of a class, or an Invalid error.
func (s Schema) Class(name string) (string, error) {
	if s[name] != nil {
		return name, nil
	}
	if s[FullName(name)] == nil {
		return "", fault.New(fault.Invalid, "there is no CI class %q%s",
			name, fault.Suggest(FullName(name), defs.Keys(s)))
	}
	return FullName(name), nil
}

// lineage lists a class and those above it, the root last.
func (s Schema) lineage(class string) []string {
	classes := make([]string, 0, 4)
	for ; s[class] != nil && !slices.Contains(classes, class); class = s[class].Parent {
		classes = append(classes, class)
	}
	return classes
}

// IsA reports whether class is ancestor, or below it.
func (s Schema) IsA(class, ancestor string) bool { return slices.Contains(s.lineage(class), ancestor) }

// family is the class just below the root. Scripts name the same CI by any class of its family.
func (s Schema) family(class string) string {
	if lineage := s.lineage(class); len(lineage) > 1 {
		return lineage[len(lineage)-2]
	}
	return class
}

func (s Schema) withDescendants(ancestor string) []string {
	return slices.DeleteFunc(defs.Keys(s), func(class string) bool { return !s.IsA(class, ancestor) })
}

// Column gives a column of a class: its own, an inherited one, or one that every CI has.
// The nearest class decides, but a column that yields comes after any that does not.
func (s Schema) Column(class, name string) (Column, bool) {
	if own, ok := ownColumns[name]; ok {
		return own.Column, true
	}
	var found Column
	for _, c := range s.lineage(class) {
		switch column, ok := s[c].Attributes[name]; {
		case !ok:
		case found.Type == "":
			found = column
		case found.yields && !column.yields:
			column.displaces = column.Type != found.Type
			found = column
		case column.yields && !found.yields && column.Type != found.Type:
			found.displaces = true
		}
	}
	return found, found.Type != ""
}

// Columns lists the names of a class's columns, in order.
func (s Schema) Columns(class string) []string {
	names := defs.Keys(ownColumns)
	for _, c := range s.lineage(class) {
		names = append(names, defs.Keys(s[c].Attributes)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
