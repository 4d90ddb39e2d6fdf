package blocks

import (
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/capi"
	"cmpd/internal/defs"
	"cmpd/internal/format/expr"
	"cmpd/internal/platform/fault"
)

// linkCheck finds out whether a block fits the methods and operations that it names. It stores nothing, so
// an edit of one of those can ask it of every block.
type linkCheck struct {
	fault.Problems
	lib library
	// block has the shipped operations too.
	block *Block
	// apis and callees are the definitions that it uses.
	apis, callees map[string]bool
}

func (lib library) link(written *Block) *linkCheck {
	l := &linkCheck{lib: lib, block: lib.blocks[written.Name], apis: map[string]bool{}, callees: map[string]bool{}}
	for at, operation := range written.operations() {
		before := len(l.Problems)
		for i, step := range operation.Steps {
			at := fmt.Sprintf("%s.steps[%d]", at, i)
			if stateful := l.step(at, step, operation, i).Stateful; stateful && step.Undo != nil {
				l.Add(at+".undo", "Terraform's resources are never rolled back, so its step has no undo")
			} else if stateful && step.ReadOnly {
				l.Add(at+".read_only", "the Terraform step needs no such mark: a preview runs it as a plan")
			}
			if step.Undo != nil && l.step(at+".undo", *step.Undo, operation, i+1).Stateful {
				l.Add(at+".undo", "Terraform's resources are never rolled back, so its step is no undo")
			}
		}
		l.values(at+".outputs", operation.Outputs, operation, len(operation.Steps))
		if _, err := lib.expand(written.Name, operation); err != nil && len(l.Problems) == before {
			l.Add(at+".steps", "%s", err)
		}
	}
	delete(l.callees, written.Name)
	return l
}

// checkCallers reports, at one location, what no longer fits in the other blocks that have such a step.
func (lib library) checkCallers(c *defs.Checker, location, except string, calls func(Step) bool) {
	var broken []string
	for _, name := range defs.Keys(lib.blocks) {
		if name == except || !lib.blocks[name].hasStep(calls) {
			continue
		}
		for _, problem := range lib.link(lib.blocks[name]).Problems {
			broken = append(broken, fmt.Sprintf("the block %s, at %s: %s", name, problem.Location, problem.Message))
		}
	}
	if len(broken) > 0 {
		c.Add(location, "this would break %s", strings.Join(broken, "; and "))
	}
}

// step checks a step that runs after so many of its operation's, and gives its method, if it has one.
func (l *linkCheck) step(at string, step Step, in *Operation, after int) (method capi.Method) {
	var field string
	var err error
	switch step.Type {
	case cloudAPI:
		if method, field, err = l.lib.methods.Find(step.Key); method.CloudAPI != "" {
			l.apis[method.CloudAPI] = true
		}
	case operationStep:
		var callee *Operation
		if callee, field, err = l.lib.callee(step); err == nil {
			l.callees[step.Block], method.Method = true, callee.Name
			for _, parameter := range callee.Parameters {
				method.Parameters = append(method.Parameters, capi.Parameter{
					Name: parameter.Name, Required: parameter.Required,
				})
			}
		}
	}
	if err != nil {
		l.Add(at+"."+field, "%s", err)
	} else if method.Method != "" {
		checkParameters(&l.Problems, at+".parameters", step, method)
	}
	l.values(at+".parameters", step.Parameters, in, after)
	if condition, err := expr.Parse(step.Condition); err == nil {
		condition.Walk(func(e *expr.Expr) { l.expression(at+".condition", e, in, after) })
	}
	if step.Undoes != "" {
		var names []string
		for _, other := range l.earlier(in, 0) {
			names = append(names, other.Name)
		}
		if !slices.Contains(names, step.Undoes) {
			l.Add(at+".undoes", "no other operation of this block has a step %q%s",
				step.Undoes, fault.Suggest(step.Undoes, names))
		}
	}
	return method
}

// earlier gives the steps that may have run by then: so many of one operation, and all of the block's others.
func (l *linkCheck) earlier(in *Operation, after int) []Step {
	steps := slices.Clone(in.Steps[:after])
	for _, operation := range l.block.operations() {
		if operation.Name != in.Name && in.Name != CreateStack {
			steps = append(steps, operation.Steps...)
		}
	}
	return steps
}

func (l *linkCheck) values(at string, values map[string]any, in *Operation, after int) {
	for _, name := range defs.Keys(values) {
		if value, err := expr.ParseValue(values[name]); err == nil {
			value.Walk(func(e *expr.Expr) { l.expression(at+"."+name, e, in, after) })
		}
	}
}

func (l *linkCheck) expression(at string, e *expr.Expr, in *Operation, after int) {
	name, static := e.Name.Static()
	if !static {
		return
	}
	switch e.Form {
	case expr.StepOutput:
		member, static := e.Member.Static()
		if static && !l.mayCall(l.earlier(in, after), name, member, map[*Operation]bool{}) {
			known := slices.ContainsFunc(l.lib.methods, func(m capi.Method) bool {
				return m.Interface == name && m.Method == member
			})
			if known || name == capi.ScriptInterface {
				l.Add(at, "%s: no earlier step calls %s.%s", e.Source, name, member)
			} else {
				l.Add(at, "%s: no CAPI method is named %s.%s", e.Source, name, member)
			}
		}
	case expr.OperationOutput:
		l.output(at, e, name, l.earlier(in, after))
	}
}

// mayCall reports whether any of the steps, or of those inside them, calls a method.
func (l *linkCheck) mayCall(steps []Step, iface, method string, seen map[*Operation]bool) bool {
	return slices.ContainsFunc(steps, func(step Step) bool {
		if callee, _, err := l.lib.callee(step); err == nil && !seen[callee] {
			seen[callee] = true
			return l.mayCall(callee.Steps, iface, method, seen)
		}
		return step.Interface == iface && step.Method == method ||
			iface == capi.ScriptInterface && step.Script == method
	})
}

func (l *linkCheck) output(at string, e *expr.Expr, alias string, earlier []Step) {
	var aliases []string
	for _, step := range earlier {
		if step.Type != operationStep {
			continue
		}
		if aliases = append(aliases, step.Name+"."+step.Operation); aliases[len(aliases)-1] != alias {
			continue
		}
		callee, _, err := l.lib.callee(step)
		if name, static := e.Path[0].Static(); err == nil && static && callee.Outputs[name] == nil {
			l.Add(at, "%s: %s has no output %q%s",
				e.Source, callee.Name, name, fault.Suggest(name, defs.Keys(callee.Outputs)))
		}
		return
	}
	l.Add(at, "%s: no earlier step and its operation are named %s%s", e.Source, alias, fault.Suggest(alias, aliases))
}

func checkParameters(problems *fault.Problems, at string, step Step, method capi.Method) {
	for _, name := range defs.Keys(step.Parameters) {
		parameter, err := method.Parameter(name)
		value, errParse := expr.ParseValue(step.Parameters[name])
		if errParse == nil && parameter.Object && !value.CanBeObject() {
			err = errNoObject
		}
		if err != nil {
			problems.Add(at+"."+name, "%s", err)
		}
	}
	var missing []string
	for _, parameter := range method.Parameters {
		if parameter.Required && step.Parameters[parameter.Name] == nil {
			missing = append(missing, parameter.Name)
		}
	}
	if len(missing) > 0 {
		problems.Add(at, "%s needs the parameters %s", method.Method, strings.Join(missing, " and "))
	}
}
