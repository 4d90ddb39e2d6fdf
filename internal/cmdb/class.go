package cmdb

import (
	"cmp"
	"context"
	"regexp"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Service is the CMDB.
type Service struct {
	Classes defs.Table[*Class]
	pool    *pgxpool.Pool
	views   map[string]View
	tables  map[string]*Table
}

// New registers the kind CIClass.
func New(pool *pgxpool.Pool, store *defs.Store) *Service {
	s := &Service{pool: pool, views: map[string]View{}, tables: relationTables()}
	s.Classes = defs.Register(store, defs.Kind[*Class]{
		Name: "CIClass", Plural: "ci-classes", Write: auth.Design, Prepare: prepareClass, Check: s.checkClass,
		Shipped: markYielding, Overlay: overlayClass, Deleted: s.checkUnused,
	})
	return s
}

// Class is a kind of CI. Adding one, or an attribute to one, needs no migration.
type Class struct {
	defs.Header
	Parent     string            `json:"parent,omitempty" doc:"The default is cmdb_ci."`
	Attributes map[string]Column `json:"attributes,omitempty" doc:"By name. A type alone may stand for one."`
	// yields marks a shipped class that gives way to a user's.
	yields bool
}

var (
	className  = regexp.MustCompile(`^(cmdb_ci|(cmdb_ci|u|x)_[a-z0-9_]+)$`)
	columnName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
)

// FullName gives the name of a class that may be written without cmdb_ci_.
func FullName(name string) string {
	if name == "" || className.MatchString(name) {
		return name
	}
	return RootClass + "_" + name
}

func prepareClass(_ *defs.Checker, class, previous *Class) {
	if previous != nil {
		class.Parent = cmp.Or(class.Parent, previous.Parent)
	}
	if class.Name != RootClass {
		class.Parent = FullName(cmp.Or(class.Parent, RootClass))
	}
	for name, column := range class.Attributes {
		column.Class = FullName(column.Class)
		class.Attributes[name] = column
	}
}

// overlayClass keeps the shipped attributes, which the shipped mappings fill.
func overlayClass(class, shipped *Class) {
	if class.Attributes == nil {
		class.Attributes = map[string]Column{}
	}
	for name, column := range shipped.Attributes {
		if own, ok := class.Attributes[name]; ok {
			own.displaces = own.Type != column.Type
			column = own
		}
		class.Attributes[name] = column
	}
}

func (s *Service) checkClass(ctx context.Context, c *defs.Checker, class *Class) error {
	if !className.MatchString(class.Name) {
		c.Add("name", "a class's name starts with cmdb_ci_, u_ or x_, and has small letters, digits and _ only")
	}
	schema, err := s.Schema(ctx, c.DB)
	if err != nil {
		return err
	}
	previous, _ := c.Previous.(*Class)
	if previous != nil && (previous.yields || class.yields) {
		// A user's class and a shipped one trade places freely, as long as no CI depends on either.
		used, err := classesHaveCIs(ctx, c.DB, schema.withDescendants(class.Name))
		if err != nil {
			return err
		} else if !used {
			previous = nil
		}
	}
	switch {
	case previous != nil && previous.Parent != class.Parent:
		c.Add("parent", "a class's parent can't change, since its CIs are identified by it")
	case schema.IsA(class.Parent, class.Name):
		c.Add("parent", "a class can't be below itself")
	case class.Name != RootClass:
		s.Classes.Use(ctx, c, "parent", class.Parent)
	}
	var before map[string]Column
	if previous != nil {
		before = previous.Attributes
	}
	s.checkAttributes(ctx, c, schema, class, before)
	return nil
}

func (s *Service) checkAttributes(
	ctx context.Context, c *defs.Checker, schema Schema, class *Class, before map[string]Column,
) {
	for _, name := range defs.Keys(before) {
		if _, kept := schema.Column(class.Name, name); !kept {
			c.Warn("this removes the attribute %s", name)
		}
	}
	for _, name := range defs.Keys(class.Attributes) {
		at, column, was := "attributes."+name, class.Attributes[name], before[name]
		// A class reads back with the shipped attributes, and must apply as it reads.
		yields := column.yields || was.yields && was.Type == column.Type
		defs.CheckChoice(c, at, column.Type, columnTypes...)
		inherited, isInherited := schema.Column(class.Parent, name)
		switch _, own := ownColumns[name]; {
		case own || !columnName.MatchString(name):
			c.Add(at,
				"an attribute's name has small letters, digits and _, and is not one of the columns that every CI has")
		case isInherited && inherited.Type != column.Type && !inherited.yields && !yields:
			c.Add(at, "it is inherited as %s", inherited.Type)
		case was.Type != "" && was.Type != column.Type && !was.yields:
			c.Add(at, "it is %s, and CIs may hold such values: use another name", was.Type)
		case column.Type != Reference && column.Class != "":
			c.Add(at+".class", "only a reference has a class")
		case column.Type == Reference && column.Class != class.Name:
			s.Classes.Use(ctx, c, at+".class", column.Class)
		}
	}
}

func (s *Service) checkUnused(ctx context.Context, db postgres.DB, name string) error {
	if _, err := s.Classes.Get(ctx, db, name); fault.CodeOf(err) != fault.NotFound {
		return err // the shipped one is back
	}
	used, err := classesHaveCIs(ctx, db, []string{name})
	if err != nil {
		return err
	}
	if used {
		return fault.New(fault.Conflict, "the class %s has CIs, live or retired", name)
	}
	return nil
}

// UseClass reports a class that a definition names and that doesn't exist, and keeps it from being deleted.
func (s *Service) UseClass(ctx context.Context, c *defs.Checker, location, name string) bool {
	_, ok := s.Classes.Use(ctx, c, location, FullName(name))
	return ok
}
