package environments

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// rehearse places each order of a change as a dry run, and takes all back. So values, grants, names, quotas and
// policies are asked about every part before the first one starts.
func (w *work) rehearse(ctx context.Context) error {
	var problems fault.Problems
	err := pgx.BeginFunc(ctx, w.tx, func(tx pgx.Tx) error {
		if err := stacks.RehearseEnvironment(ctx, tx, w.environment.ID); err != nil {
			return err
		}
		changing := map[string]bool{}
		for _, step := range w.steps {
			err := w.rehearseStep(ctx, tx, step, changing)
			if fault.CodeOf(err) == fault.Invalid {
				w.blame(&problems, step.Part, err)
			} else if err != nil {
				return aboutPart(step.Part, err)
			}
		}
		return errDryRun
	})
	if !errors.Is(err, errDryRun) {
		return err
	}
	return problems.Err(invalidOrder)
}

// rehearseStep notes in changing a part that would be ordered. Its outputs are then not known.
func (w *work) rehearseStep(ctx context.Context, tx pgx.Tx, step *step, changing map[string]bool) error {
	by := w.submission(tx)
	by.DryRun = true
	if step.Action == Destroy {
		_, err := w.destroyPart(ctx, by, step)
		return err
	}
	part := *w.design.Blueprint.part(step.Part)
	if err := w.checkStaysPut(part); err != nil {
		return err
	}
	variables := w.design.variables(part, func(source, path string) string {
		if changing[source] {
			return ""
		}
		return w.stackOf(source, path)
	})
	isAffected, err := w.isAffected(ctx, part, variables)
	if err != nil || !isAffected {
		return err
	}
	changing[part.Name], by.HasUnknownValues = true, hasUnknown(variables)
	_, err = w.orderPart(ctx, by, part, variables)
	return err
}

// blame moves each problem of a part's order to the field of the environment's order that has caused it, if one has.
func (w *work) blame(problems *fault.Problems, name string, refusal error) {
	found := fault.ProblemsOf(refusal)
	if len(found) == 0 {
		found.Add("", "%s", refusal)
	}
	for _, problem := range found {
		at, message := w.causeOf(name, problem), problem.Message
		if at == "" {
			at, message = "parts."+name, strings.TrimPrefix(problem.Location+": "+message, ": ")
		} else {
			message = fmt.Sprintf("%s (for the part %s)", message, name)
		}
		if at == "parts."+name ||
			!slices.ContainsFunc(*problems, func(p fault.Problem) bool { return p.Location == at }) {
			problems.Add(at, "%s", message)
		}
	}
}

func (w *work) causeOf(name string, problem fault.Problem) string {
	part := w.design.Blueprint.part(name)
	switch at := problem.Location; {
	case part == nil:
		return ""
	case at == "stack":
		return "name"
	case at == "account" && part.Account == "", at == "location" && part.Account+part.Location == "":
		return at
	}
	for variable, value := range part.Parameters {
		if parameter := wholeParameter(value); parameter != "" && problem.IsWithin("parameters."+variable) {
			return "parameters." + parameter
		}
	}
	return ""
}

// aboutPart says in a refusal which part it is about.
func aboutPart(part string, err error) error {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return fmt.Errorf("checking the part %s: %w", part, err)
	}
	named := *refusal
	named.Message, named.Problems = fmt.Sprintf("the part %s: %s", part, refusal.Message), nil
	if slices.ContainsFunc(refusal.Problems, func(p fault.Problem) bool { return p.Location == "stack" }) {
		named.Problems = fault.Problems{{Location: "name", Message: "a stack has the name that a part would get"}}
	}
	return &named
}
