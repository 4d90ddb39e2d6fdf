package blocks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/expr"
	"cmpd/internal/format/jsonval"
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

// builtIn are the parameters that the server sets, and nothing replaces.
var builtIn = []string{
	"StackName", "CloudAccount", "Location", "UserGroup", "WorkloadConfigProvider",
	"ConfigurationParameters", "ProviderParameters", "TemplateParameters", "formData", "userData",
}

func (s *Service) check(ctx context.Context, c *defs.Checker, block *Block) error {
	lib, err := s.library(ctx, c.DB)
	if err != nil {
		return err
	}
	if err := s.checkClass(ctx, c, block); err != nil {
		return err
	}
	if err := s.checkStillServes(ctx, c, block); err != nil {
		return err
	}
	if previous, ok := c.Previous.(*Block); ok {
		warnOfRemovals(c, previous, block, lib.blocks[block.Name])
	}
	interfaces, operations := uniqueNames{}, uniqueNames{}
	for i, iface := range block.Interfaces {
		interfaces.check(c, fmt.Sprintf("interfaces[%d]", i), "an interface", iface.Name)
	}
	for at, operation := range block.operations() {
		operations.check(c, at, "an operation", operation.Name)
		if err := s.checkOperation(ctx, c, at, operation); err != nil {
			return err
		}
	}
	links := lib.link(block)
	c.Problems = append(c.Problems, links.Problems...)
	lib.checkArguments(ctx, c, block)
	for name := range links.apis {
		s.APIs.APIs.Use(ctx, c, "interfaces", name)
	}
	for name := range links.callees {
		s.Blocks.Use(ctx, c, "interfaces", name)
	}
	// What is new or unchanged breaks nothing.
	if c.Previous != nil && jsonval.Text(c.Previous) != jsonval.Text(block) {
		lib.checkCallers(c, "interfaces", block.Name, func(step Step) bool { return step.Block == block.Name })
	}
	return nil
}

// warnOfRemovals names what a block loses when it is replaced. Whoever applies it may know nothing of that part.
func warnOfRemovals(c *defs.Checker, previous, written, effective *Block) {
	for _, before := range previous.operations() {
		after := effective.find(before.Name)
		if after == nil {
			c.Warn("this removes the operation %s", before.Name)
			continue
		}
		if written.find(before.Name) == nil && jsonval.Text(before) != jsonval.Text(after) {
			c.Warn("this removes the block's own operation %s, and the shipped one takes its place", before.Name)
			continue
		}
		for _, step := range before.Steps {
			if !slices.ContainsFunc(after.Steps, func(kept Step) bool { return kept.Name == step.Name }) {
				c.Warn("this removes the step %s from the operation %s", step.Name, before.Name)
			}
		}
	}
}

func (s *Service) checkAPICallers(ctx context.Context, c *defs.Checker, provider string) error {
	lib, err := s.library(ctx, c.DB)
	lib.checkCallers(c, "methods", "", func(step Step) bool { return step.Provider == provider })
	return err
}

func (s *Service) checkClass(ctx context.Context, c *defs.Checker, block *Block) error {
	if block.Class != "" && !s.cmdb.UseClass(ctx, c, "class", block.Class) || s.forDatacenter(ctx, c, block) {
		return nil
	}
	mappings, err := s.creds.Mappings.List(ctx, c.DB)
	for _, mapping := range mappings {
		if mapping.Block == block.Name {
			c.Add("class", "the credential mapping %s names this block, so its class must be %s, or one below it",
				mapping.Name, cmdb.DatacenterClass)
		}
	}
	return err
}

func (s *Service) forDatacenter(ctx context.Context, c *defs.Checker, block *Block) bool {
	schema, err := s.cmdb.Schema(ctx, c.DB)
	c.Fail("class", err)
	return err == nil && schema.IsA(block.Class, cmdb.DatacenterClass)
}

// checkMapped reports a credential mapping's block if it can't run stacks.
func (s *Service) checkMapped(ctx context.Context, c *defs.Checker, location, name string) {
	switch block, ok := s.Blocks.Use(ctx, c, location, name); {
	case !ok:
	case !s.forDatacenter(ctx, c, block):
		c.Add(location, "the class of the block %s must be %s, or one below it", name, cmdb.DatacenterClass)
	case block.find(DeleteStack) == nil:
		c.Add(location, "the block %s has no operation %s, so no stack of this cloud could be destroyed",
			name, DeleteStack)
	}
}

func (s *Service) checkOperation(ctx context.Context, c *defs.Checker, at string, operation *Operation) error {
	checkForm(c, at, operation)
	steps := uniqueNames{}
	if len(operation.Steps) == 0 {
		c.Add(at+".steps", "an operation needs at least one step")
	}
	for i, step := range operation.Steps {
		at := fmt.Sprintf("%s.steps[%d]", at, i)
		steps.check(c, at, "a step", step.Name)
		checkUndo(c, at, step)
		err := s.checkStep(ctx, c, at, step)
		if err == nil && step.Undo != nil {
			steps.check(c, at+".undo", "a step", step.Undo.Name)
			err = s.checkStep(ctx, c, at+".undo", *step.Undo)
		}
		if err != nil {
			return err
		}
	}
	s.checkValues(ctx, c, at+".outputs", operation.Outputs)
	return nil
}

func checkUndo(c *defs.Checker, at string, step Step) {
	switch undo := step.Undo; {
	case step.ReadOnly && (undo != nil || step.Undoes != ""):
		c.Add(at+".read_only", "a step that changes nothing has no undo, and undoes nothing")
	case undo == nil && step.KeepAfterApply:
		c.Add(at+".keep_after_apply", "this rules out an undo, and the step has none")
	case undo == nil:
	case step.Type == operationStep:
		c.Add(at+".undo", "a call of an operation is undone by the undos of that operation's steps")
	case step.Undoes != "":
		c.Add(at+".undo", "a step that undoes another has no undo of its own")
	case undo.Type == operationStep:
		c.Add(at+".undo.type", "an undo calls a method or a script")
	case undo.Undo != nil || undo.Undoes != "" || undo.KeepAfterApply:
		c.Add(at+".undo", "an undo has no undo, undoes or keep_after_apply of its own")
	}
}

// checkFields reports a field that belongs to another type of step.
func checkFields(c *defs.Checker, at string, step Step) {
	defs.CheckChoice(c, at+".type", step.Type, cloudAPI, scriptStep, operationStep)
	if strings.Contains(step.Name, separator) {
		c.Add(at+".name", "a step's name has no %s", separator)
	}
	for _, field := range []struct {
		name, value string
		owner       StepType
	}{
		{"provider", step.Provider, cloudAPI}, {"interface", step.Interface, cloudAPI},
		{"method", step.Method, cloudAPI}, {"version", step.Version, cloudAPI},
		{"script", step.Script, scriptStep}, {"block", step.Block, operationStep},
		{"operation", step.Operation, operationStep},
	} {
		if field.owner == step.Type {
			c.Require(at+"."+field.name, field.value)
		} else if field.value != "" {
			c.Add(at+"."+field.name, "only a step of type %s has this field", field.owner)
		}
	}
}

func (s *Service) checkValues(ctx context.Context, c *defs.Checker, at string, values map[string]any) {
	for _, name := range defs.Keys(values) {
		location := at + "." + name
		if value, err := expr.ParseValue(values[name]); err != nil {
			c.Add(location, "%s", err)
		} else {
			value.Walk(func(e *expr.Expr) { s.checkNames(ctx, c, location, e) })
		}
	}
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
	users, err := defs.Users(ctx, c.DB, s.Blocks.Ref(block.Name))
	if users != "" {
		c.Add("interfaces", "the block must keep its %s while it is in use by %s", DeleteStack, users)
	}
	return err
}

func (s *Service) checkStep(ctx context.Context, c *defs.Checker, at string, step Step) error {
	checkFields(c, at, step)
	if step.Type == scriptStep {
		s.scripts.Use(ctx, c, at+".script", step.Script, processors.StepScript)
	}
	s.checkValues(ctx, c, at+".parameters", step.Parameters)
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
				c.Add(location,
					"%s: a lookup's conditions are written as field=value, with no other operator", e.Source)
			}
		}
	case e.Form == expr.NodeCredential && name != "":
		s.creds.Credentials.Use(ctx, c, location, name)
	}
}
