package environments

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/processors"
	"cmpd/internal/stacks"
)

const maxParts = 100

var partName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

// blueprintCheck looks for what is wrong with a blueprint that is being stored.
type blueprintCheck struct {
	*defs.Checker
	service   *Service
	blueprint *Blueprint
	// templates holds, by part, those that can be read.
	templates map[string]*driver.Template
}

func (s *Service) check(ctx context.Context, checker *defs.Checker, b *Blueprint) error {
	c := blueprintCheck{checker, s, b, map[string]*driver.Template{}}
	s.Users.UseGroups(ctx, checker, "groups", b.Groups)
	b.Lease.Check(checker)
	blocks.CheckParameters(checker, "parameters", b.Parameters)
	for i, parameter := range b.Parameters {
		if parameter.Sets != "" {
			c.Add(fmt.Sprintf("parameters[%d].sets", i), "a part takes a parameter with {$parameter: %s}",
				parameter.Name)
		}
	}
	if len(b.Parts) == 0 || len(b.Parts) > maxParts {
		c.Add("parts", "a blueprint has 1 to %d parts", maxParts)
		return nil
	}
	for i, part := range b.Parts {
		if err := c.checkPart(ctx, i, part); err != nil {
			return err
		}
	}
	for i, part := range b.Parts {
		c.checkVariables(fmt.Sprintf("parts[%d].parameters", i), part)
		c.checkReferences(ctx, fmt.Sprintf("parts[%d].parameters", i), part.Parameters, true)
	}
	c.checkReferences(ctx, "outputs", b.Outputs, false)
	if _, cycle := b.inOrder(); cycle != nil {
		c.Add(c.placeOfNeed(cycle[0], cycle[1]), "this makes a cycle: %s", strings.Join(cycle, " needs "))
	}
	return nil
}

func (c blueprintCheck) checkPart(ctx context.Context, i int, part Part) error {
	at, names := fmt.Sprintf("parts[%d]", i), c.blueprint.partNames()
	if !partName.MatchString(part.Name) {
		c.Add(at+".name", "a part's name has 1 to 40 letters, digits, underscores and hyphens")
	} else if slices.Index(names, part.Name) < i {
		c.Add(at+".name", "there is a part named %s already", part.Name)
	}
	for j, other := range part.After {
		if !slices.Contains(names, other) {
			c.Add(fmt.Sprintf("%s.after[%d]", at, j), "there is no part %q%s", other, fault.Suggest(other, names))
		}
	}
	if part.Account != "" {
		c.service.Creds.Accounts.Use(ctx, c.Checker, at+".account", part.Account)
	}
	if item, ok := c.service.Catalog.Items.Use(ctx, c.Checker, at+".item", part.Item); ok {
		template, err := c.service.Catalog.CurrentTemplate(ctx, c.DB, item)
		c.Fail(at+".item", err)
		if err == nil {
			c.templates[part.Name] = template
		}
	}
	return processors.CheckSyntax(ctx, c.Checker, at+".when", part.When)
}

func (c blueprintCheck) checkVariables(at string, part Part) {
	template := c.templates[part.Name]
	if template == nil {
		return
	}
	var known []string
	for _, variable := range template.Variables {
		known = append(known, variable.Name)
	}
	for _, name := range defs.Keys(part.Parameters) {
		if variable := template.Variable(name); variable == nil {
			c.Add(at+"."+name, "the item %s has no variable %q%s", part.Item, name, fault.Suggest(name, known))
		} else if err := c.blueprint.checkKeepsSecrets(variable, part.Parameters[name]); err != nil {
			c.Add(at+"."+name, "%s", err)
		} else if len(referencesIn("", part.Parameters[name])) == 0 {
			variable.Check(&c.Problems, at+"."+name, part.Parameters[name])
			if variable.Sensitive {
				c.Warn("%s.%s: whoever reads definitions sees this value. Use a sensitive parameter", at, name)
			}
		}
	}
}

// checkKeepsSecrets refuses a sensitive parameter in a variable that is not, since the stack would show it.
func (b *Blueprint) checkKeepsSecrets(variable *driver.Variable, value any) error {
	for _, r := range referencesIn("", value) {
		if r.key == parameterKey && b.isSensitive(r.target) && !variable.Sensitive {
			return fault.New(fault.Invalid,
				"the parameter %s is sensitive, and the variable %s is not, so the stack would show it",
				r.target, variable.Name)
		}
	}
	return nil
}

// checkReferences lets a part take an output of a stack outside the blueprint too.
func (c blueprintCheck) checkReferences(ctx context.Context, at string, value any, mayReachOutside bool) {
	b := c.blueprint
	for _, r := range referencesIn(at, value) {
		source, written, isPart := b.sourceOf(r)
		switch known := b.parameterNames(); {
		case r.target == "":
			c.Add(r.at, "this is written as {$parameter: NAME} or {$output: PART.NAME}, with no other key")
		case r.key == parameterKey && !slices.Contains(known, r.target):
			c.Add(r.at, "there is no parameter %q%s", r.target, fault.Suggest(r.target, known))
		case r.key == parameterKey:
		case isPart:
			c.checkOutput(r.at, source, written)
		case mayReachOutside:
			c.checkOutsideOutput(ctx, r, source)
		default:
			c.Add(r.at, "there is no part %q%s", source, fault.Suggest(source, b.partNames()))
		}
	}
}

func (c blueprintCheck) checkOutput(at, part, written string) {
	path, err := stacks.ParseOutputPath(written)
	c.Fail(at, err)
	if template := c.templates[part]; err == nil && template != nil && !slices.Contains(template.Outputs, path.Name) {
		c.Add(at, "the part %s has no output %q%s", part, path.Name, fault.Suggest(path.Name, template.Outputs))
	}
}

func (c blueprintCheck) checkOutsideOutput(ctx context.Context, r reference, source string) {
	stack, path, err := stacks.FindOutput(ctx, c.DB, auth.Server, r.target)
	if fault.CodeOf(err) == fault.NotFound {
		c.Add(r.at, "there is no part or stack %q%s", source, fault.Suggest(source, c.blueprint.partNames()))
	} else if err != nil {
		c.Fail(r.at, err)
	} else if _, ok := stack.Outputs[path.Name]; !ok {
		c.Warn("%s: the stack %s has no output %q at present", r.at, stack.Name, path.Name)
	}
}

// placeOfNeed gives where one part says that it needs another.
func (c blueprintCheck) placeOfNeed(name, needed string) string {
	b := c.blueprint
	at := fmt.Sprintf("parts[%d]", slices.Index(b.partNames(), name))
	for _, r := range referencesIn(at+".parameters", b.part(name).Parameters) {
		if source, _, ok := b.sourceOf(r); ok && source == needed {
			return r.at
		}
	}
	return fmt.Sprintf("%s.after[%d]", at, slices.Index(b.part(name).After, needed))
}
