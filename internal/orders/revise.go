package orders

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/stacks"
)

// Revise lays a task over the stack's inputs. It also gives warnings.
func (s *Service) Revise(
	ctx context.Context, db postgres.DB, stack *stacks.Stack, access creds.Access, steps *blocks.Sequence, task Task,
) (*catalog.Inputs, []string, error) {
	base, warnings, err := s.baseOf(ctx, db, stack, access, task)
	if err != nil {
		return nil, nil, err
	}
	// No rule that the item has gained since may stand in the way of a destroy, or of a look at what was deployed.
	if TraitsOf(task.Operation).Narrow || task.Operation == blocks.DeleteStack && task.IsEmpty() {
		return &base, nil, nil
	}
	var problems fault.Problems
	change := task.pinnedChange()
	if IsFurther(task.Operation) {
		if change.Parameters, err = s.applyForm(ctx, db, &problems, &base, steps, change); err != nil {
			return nil, nil, err
		}
	}
	if task.Revision != 0 && base.TemplateVersion != stack.TemplateVersion && !task.Caller.Can(auth.OperateAll) {
		// Asked for by its name, the version is held to the item's pin.
		change.TemplateVersion, base.TemplateVersion = base.TemplateVersion, stack.TemplateVersion
	}
	if change.Parameters, err = s.Catalog.FillKept(ctx, db, &problems, base, access, change); err != nil {
		return nil, nil, err
	}
	links := base.Links
	if steps.Stateful() {
		if links, err = s.Stacks.Relink(ctx, db, &problems, base, &change); err != nil {
			return nil, nil, err
		}
	}
	if task.movesItem(stack) && task.Revision == 0 {
		checkAsGiven(base, &change)
	}
	last, err := stacks.LastDeployment(ctx, db, stack.ID, 0, "")
	if err != nil {
		return nil, nil, fmt.Errorf("reading the stack's last revision: %w", err)
	}
	inputs, more, err := s.Catalog.Revise(ctx, db, base, access, change, last.EngineVersion)
	if IsFurther(task.Operation) {
		blameParameters(err, steps.Operation(), task.Parameters)
	}
	if err := problems.Join(invalidOrder, err); err != nil {
		return nil, nil, err
	}
	maps.DeleteFunc(links, func(name string, _ catalog.Link) bool {
		_, kept := inputs.Values[name]
		return !kept
	})
	inputs.Links = links
	if task.Promotion != nil {
		inputs.Item.ProviderVersions = task.Promotion.ProviderVersions
	}
	return &inputs, append(warnings, more...), s.checkUndoesNothing(ctx, db, stack, task, inputs)
}

// blameParameters moves each of an error's problems from a variable to the operation's parameter that has set it.
func blameParameters(err error, operation *blocks.Operation, given map[string]any) {
	problems := fault.ProblemsOf(err)
	for i, problem := range problems {
		for _, parameter := range operation.Parameters {
			if at := "parameters." + parameter.Sets; given[parameter.Name] != nil && problem.IsWithin(at) {
				problems[i].Location = "parameters." + parameter.Name + problem.Location[len(at):]
			}
		}
	}
}

// applyForm checks the parameters of a further operation, and puts what it sets into the inputs. It gives the
// parameters that are the stack's variables, which the item's rules still have to pass.
func (s *Service) applyForm(
	ctx context.Context, db postgres.DB, problems *fault.Problems, inputs *catalog.Inputs, steps *blocks.Sequence,
	change catalog.Change,
) (map[string]any, error) {
	operation := steps.Operation()
	if !steps.Stateful() && (change.TemplateVersion != "" || len(change.Unset) > 0) {
		return nil, fault.At("operation", "%s has no Terraform step, so it takes only its own parameters",
			operation.Name)
	}
	template, err := s.Catalog.Template(ctx, db, *inputs)
	if err != nil {
		return nil, err
	}
	if missing := missingVariables(template, operation); len(missing) > 0 {
		return nil, fault.At("operation", "%s sets the variable %s, which the stack's template does not have",
			operation.Name, missing[0])
	}
	arguments, variables := operation.Arguments(problems, change.Parameters), map[string]any{}
	for name, value := range change.Parameters {
		switch _, isArgument := arguments[name]; {
		case isArgument:
		case steps.Stateful():
			variables[name] = value
		default:
			problems.Add("parameters."+name, "%s has no such parameter%s",
				operation.Name, fault.Suggest(name, defs.Keys(arguments)))
		}
	}
	for _, parameter := range operation.Parameters {
		if value := arguments[parameter.Name]; parameter.Sets != "" && value != nil {
			variables[parameter.Sets] = seal.Reveal(value)
			delete(inputs.Links, parameter.Sets)
		}
	}
	for name, value := range operation.Set {
		inputs.Values[name] = value
		delete(inputs.Links, name)
	}
	return variables, nil
}

// missingVariables names those that the operation sets, and the template does not have.
func missingVariables(template *driver.Template, operation *blocks.Operation) []string {
	return slices.DeleteFunc(operation.Variables(), func(name string) bool { return template.Variable(name) != nil })
}
