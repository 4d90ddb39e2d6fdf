package rego

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"cmpd/internal/platform/fault"
)

// lint looks for what would keep a rule from holding, with no sign of it: in Rego, what is undefined denies nothing.
func (c *compiled) lint() {
	for _, module := range c.modules() {
		if isTest(module.Package.Location.File) {
			continue
		}
		for _, definition := range module.Rules {
			ast.WalkExprs(definition, func(expr *ast.Expr) bool {
				ast.WalkRefs(expr, func(ref ast.Ref) bool {
					c.lintReference(ref, expr.Location)
					return false
				})
				return false
			})
		}
	}
	for _, r := range c.rules {
		switch c.compiler.TypeEnv.GetByRef(r.first.Module.Package.Path.Append(ast.StringTerm(r.name))).(type) {
		case types.Boolean, types.String, types.Number, *types.Object:
			c.warnAt(r.first.Location, "%[1]s is not a set of messages, so it never counts, as in conftest; "+
				"write %[1]s contains MESSAGE if", r.name)
		}
	}
	if len(c.Namespaces) == 0 && len(c.unasked) > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf(
			`only the package main is asked, as in conftest, and not %s; namespaces: ["*"] asks all`,
			strings.Join(c.unasked, ", ")))
	}
}

func (c *compiled) lintReference(ref ast.Ref, at *ast.Location) {
	switch name := ref.String(); {
	case unavailable[name] != "":
		c.addAt(at, "%s", errUnavailable(name))
	case name == ast.OPARuntime.Name:
		c.warnAt(at, "opa.runtime() has no environment variables here; the order is at data.cmpd")
	case c.WithoutInput && ref.HasPrefix(ast.InputRootRef):
		c.addAt(at, "input is the plan, which the stage order does not have; read data.cmpd, or use the stage plan")
	case ref.HasPrefix(ast.DefaultRootRef.Append(ast.StringTerm(orderKey))) && len(ref) > 2:
		c.lintOrderField(ref[2], at)
	case ref.HasPrefix(ast.DefaultRootRef) && len(ref) > 1:
		c.lintData(ref, at)
	}
}

// lintOrderField warns of a field of data.cmpd that is misspelt, or that only a later stage has.
func (c *compiled) lintOrderField(field *ast.Term, at *ast.Location) {
	if name, isConstant := field.Value.(ast.String); isConstant && !slices.Contains(c.OrderFields, string(name)) {
		c.warnAt(at, "data.%s has no field %s at this stage%s",
			orderKey, name, fault.Suggest(string(name), c.OrderFields))
	}
}

// lintData warns of a top-level document that nothing defines, which is most often a data file that was left behind.
func (c *compiled) lintData(ref ast.Ref, at *ast.Location) {
	key, isConstant := ref[1].Value.(ast.String)
	if !isConstant || key == orderKey || key == conftestKey || len(c.compiler.GetRules(ref[:2])) > 0 {
		return
	}
	if _, isGiven := c.data[string(key)]; !isGiven {
		c.warnAt(at, "nothing defines %s; give its file under data, as with conftest's --data", ref[:2])
	}
}

// warnAt gives each warning once, at the first place that has it.
func (c *compiled) warnAt(at *ast.Location, format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(c.Warnings, func(other string) bool { return strings.HasSuffix(other, warning) }) {
		c.Warnings = append(c.Warnings, placed(at, warning))
	}
}

// placed puts FILE:LINE before a message.
func placed(at *ast.Location, message string) string {
	if at == nil || at.File == "" {
		return message
	}
	return fmt.Sprintf("%s:%d: %s", at.File, at.Row, message)
}
