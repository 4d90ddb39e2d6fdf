package blocks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/expr"
	"cmpd/internal/processors"
)

// uniqueNames reports a name that is missing, or that stands twice.
type uniqueNames map[string]bool

func (seen uniqueNames) check(c *defs.Checker, at, what, name string) {
	c.Require(at+".name", name)
	if seen[name] {
		c.Add(at+".name", "there is already %s named %q", what, name)
	}
	seen[name] = true
}

func (s *Service) check(ctx context.Context, c *defs.Checker, block *Block) error {
	schema, err := s.cmdb.Schema(ctx, c.DB)
	if err != nil {
		return err
	}
	if s.cmdb.UseClass(ctx, c, "class", block.Class) && !schema.IsA(block.Class, cmdb.DatacenterClass) {
		c.Add("class", "a block's class must be %s, or one below it", cmdb.DatacenterClass)
	}
	if err := s.checkStillServes(ctx, c, block); err != nil {
		return err
	}
	interfaces, operations := uniqueNames{}, uniqueNames{}
	for i, iface := range block.Interfaces {
		at := fmt.Sprintf("interfaces[%d]", i)
		interfaces.check(c, at, "an interface", iface.Name)
		for j, operation := range iface.Operations {
			at := fmt.Sprintf("%s.operations[%d]", at, j)
			operations.check(c, at, "an operation", operation.Name)
			if len(operation.Steps) == 0 {
				c.Add(at+".steps", "an operation needs at least one step")
			}
			steps := uniqueNames{}
			for k, step := range operation.Steps {
				at := fmt.Sprintf("%s.steps[%d]", at, k)
				steps.check(c, at, "a step", step.Name)
				if err := s.checkStep(ctx, c, at, step); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkStillServes keeps an edit from taking from live stacks the way to destroy them.
func (s *Service) checkStillServes(ctx context.Context, c *defs.Checker, block *Block) error {
	previous, _ := c.Previous.(*Block)
	if previous == nil || previous.find(DeleteStack) == nil {
		return nil
	}
	effective, err := s.Blocks.Get(ctx, c.DB, block.Name)
	if err != nil || effective.find(DeleteStack) != nil {
		return err
	}
	users, err := defs.Users(ctx, c.DB, s.Blocks.Ref(block.Name), "")
	if users != "" {
		c.Add("interfaces", "the block must keep its %s while it is in use by %s", DeleteStack, users)
	}
	return err
}

func (s *Service) checkStep(ctx context.Context, c *defs.Checker, at string, step Step) error {
	c.OneOf(at+".type", step.Type, cloudAPI)
	if method, field, err := s.Methods.Find(step.Key); err != nil {
		c.Add(at+"."+field, "%s", err)
	} else {
		checkParameters(c, at+".parameters", step, method)
	}
	for _, name := range defs.Keys(step.Parameters) {
		location := at + ".parameters." + name
		if value, err := expr.ParseValue(step.Parameters[name]); err != nil {
			c.Add(location, "%s", err)
		} else {
			value.Walk(func(e *expr.Expr) { s.checkNames(ctx, c, location, e) })
		}
	}
	for i, name := range step.ResponseProcessors {
		s.scripts.Use(ctx, c, fmt.Sprintf("%s.response_processors[%d]", at, i), name, processors.ResponseProcessor)
	}
	if strings.TrimSpace(step.Condition) == "" {
		return nil
	}
	condition, err := expr.Parse(step.Condition)
	if err != nil {
		c.Add(at+".condition", "%s", err)
		return nil
	}
	condition.Walk(func(e *expr.Expr) { s.checkNames(ctx, c, at+".condition", e) })
	return processors.CheckSyntax(ctx, c, at+".condition", condition.ConditionShape())
}

func checkParameters(c *defs.Checker, at string, step Step, method capi.Method) {
	for _, name := range defs.Keys(step.Parameters) {
		parameter, err := method.Parameter(name)
		if value, errParse := expr.ParseValue(step.Parameters[name]); errParse == nil && parameter.Object && !value.CanBeObject() {
			err = errNoObject
		}
		if err != nil {
			c.Add(at+"."+name, "%s", err)
		}
	}
	var missing []string
	for _, parameter := range method.Parameters {
		if parameter.Required && step.Parameters[parameter.Name] == nil {
			missing = append(missing, parameter.Name)
		}
	}
	if len(missing) > 0 {
		c.Add(at, "%s needs the parameters %s", method.Method, strings.Join(missing, " and "))
	}
}

// checkNames reports the dangling names of an expression, as far as they are known before it runs.
func (s *Service) checkNames(ctx context.Context, c *defs.Checker, location string, e *expr.Expr) {
	name, static := e.Name.Static()
	switch {
	case !static:
	case e.Form == expr.ScriptCall:
		s.scripts.Use(ctx, c, location, name, processors.Include)
	case e.Form == expr.CloudScript:
		s.scripts.Use(ctx, c, location, name, processors.CloudScript)
	case e.Form == expr.Lookup:
		s.cmdb.CheckTable(ctx, c, location, name)
		for _, arg := range e.Args {
			if field, static := arg.Name.Static(); static && strings.ContainsAny(field, "!<>") {
				c.Add(location, "%s: a lookup's conditions are written as field=value, with no other operator", e.Source)
			}
		}
	case e.Form == expr.StepOutput:
		method, static := e.Member.Static()
		if !slices.ContainsFunc(s.Methods, func(m capi.Method) bool { return m.Interface == name && (!static || m.Method == method) }) {
			c.Add(location, "%s: no CAPI method is named %s.%s", e.Source, name, method)
		}
	case e.Form == expr.NodeCredential && name != "":
		s.creds.Credentials.Use(ctx, c, location, name)
	}
}
