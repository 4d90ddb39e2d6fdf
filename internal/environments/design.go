package environments

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors"
	"cmpd/internal/stacks"
)

// design is what a change is to make of an environment. It holds secrets in clear, and is stored sealed.
type design struct {
	// Blueprint is as it was when the change was placed.
	Blueprint *Blueprint `json:"blueprint"`
	// Given are the parameters that were given, in this change or an earlier one. Values has the defaults too.
	Given  map[string]any `json:"given"`
	Values map[string]any `json:"values"`
	// WebhookItems is set for a change that a webhook has placed, whose orders reach only its parts' items.
	WebhookItems []string `json:"webhook_items,omitempty"`

	// changeID is that of the change that it was read from.
	changeID string
}

func designLabel(changeID string) string { return "environment change " + changeID }

func (s *Service) designOf(change *Change) (d design, err error) {
	err = s.Key.OpenJSON(designLabel(change.ID), change.SealedDesign, &d)
	d.changeID = change.ID
	return d, err
}

// currentDesign gives that of an environment's last change that was no preview, if it has had one.
func (s *Service) currentDesign(ctx context.Context, db postgres.DB, environmentID string) (design, error) {
	change, err := selectDefiningChange(ctx, db, environmentID)
	if err != nil {
		return design{}, fmt.Errorf("reading the environment's last change: %w", err)
	}
	return s.designOf(change)
}

// shownValues gives the values of the parameters, with the sensitive ones masked.
func (d design) shownValues() map[string]any {
	shown := map[string]any{}
	for name, value := range d.Values {
		if shown[name] = value; value != nil && d.Blueprint.isSensitive(name) {
			shown[name] = seal.Mask
		}
	}
	return shown
}

// wantedParts gives the parts whose when holds, each after those that it needs.
func (s *Service) wantedParts(ctx context.Context, db postgres.DB, caller auth.Caller, d design) ([]Part, error) {
	session := s.Scripts.NewSession(processors.Scope{Requester: caller.Name, DB: db, Log: func(string) {}})
	defer session.Close()
	var wanted []Part
	isWanted := map[string]bool{}
	all, _ := d.Blueprint.inOrder() // one with a cycle can't be stored
	for _, part := range all {
		if part.When != "" {
			holds, err := session.IsTrue(ctx, "when", part.When, map[string]any{"parameters": d.shownValues()})
			switch {
			case processors.IsScriptError(err):
				return nil, fault.At("parts."+part.Name, "its when has failed: %s", err)
			case err != nil:
				return nil, err
			case !holds:
				continue
			}
		}
		for _, source := range d.Blueprint.sources(part.Parameters) {
			if !isWanted[source] {
				return nil, fault.At("parts."+part.Name,
					"it takes an output of the part %s, which these parameters leave out", source)
			}
		}
		wanted, isWanted[part.Name] = append(wanted, part), true
	}
	return wanted, nil
}

// variables gives what a part is ordered with. A parameter that has no value leaves its variable to the default.
// Source gives the id of another part's stack; if it gives none, a variable that takes its output is unknown.
func (d design) variables(part Part, source func(part, path string) string) map[string]any {
	variables := map[string]any{}
	for name, written := range part.Parameters {
		if parameter := wholeParameter(written); parameter != "" && d.Values[parameter] == nil {
			continue
		}
		isUnknown := false
		variables[name] = replaceReferences("", written, func(r reference) any {
			other, path, isPart := d.Blueprint.sourceOf(r)
			switch {
			case r.key == parameterKey:
				return d.Values[r.target]
			case !isPart:
				return map[string]any{catalog.OutputKey: r.target}
			}
			stackID := source(other, path)
			isUnknown = isUnknown || stackID == ""
			return map[string]any{catalog.OutputKey: stackID + "." + path}
		})
		if isUnknown {
			variables[name] = driver.UnknownValue{}
		}
	}
	return variables
}

func hasUnknown(variables map[string]any) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(variables)), func(value any) bool {
		_, isUnknown := value.(driver.UnknownValue)
		return isUnknown
	})
}

// outputs gives those of the blueprint that are there, as the parts' stacks show them.
func (d design) outputs(parts map[string]*builtPart) map[string]any {
	outputs, values := map[string]any{}, d.shownValues()
	for _, name := range defs.Keys(d.Blueprint.Outputs) {
		isThere := true
		value := replaceReferences("", d.Blueprint.Outputs[name], func(r reference) any {
			part, path, isPart := d.Blueprint.sourceOf(r)
			if !isPart {
				return values[r.target]
			}
			value, ok := parts[part].output(path)
			isThere = isThere && ok
			return value
		})
		if isThere {
			outputs[name] = value
		}
	}
	return outputs
}

// builtPart is a part that has a live stack, with what it was last ordered with.
type builtPart struct {
	Name, StackID, OrderID string
	// Digest is of its variables, which Variables names.
	Digest           string
	Variables, Needs []string
	// Revision is the one that its order has made; 0 if none.
	Revision int

	Stack *stacks.Stack `db:"-"`
}

// output gives a value as the stack shows it. The part may be nil.
func (p *builtPart) output(written string) (value any, ok bool) {
	path, err := stacks.ParseOutputPath(written)
	if p == nil || err != nil {
		return nil, false
	}
	whole, ok := p.Stack.Outputs[path.Name]
	value, err = path.Follow(whole)
	return value, ok && err == nil
}

// builtParts gives those of an environment, by name.
func builtParts(ctx context.Context, db postgres.DB, environmentID string) (map[string]*builtPart, error) {
	rows, err := selectParts(ctx, db, environmentID)
	if err != nil {
		return nil, fmt.Errorf("reading the environment's parts: %w", err)
	}
	live, err := stacks.OfEnvironment(ctx, db, environmentID)
	parts := map[string]*builtPart{}
	for i, row := range rows {
		if at := slices.IndexFunc(live, func(stack *stacks.Stack) bool { return stack.ID == row.StackID }); at >= 0 {
			rows[i].Stack, parts[row.Name] = live[at], &rows[i]
		}
	}
	return parts, err
}
