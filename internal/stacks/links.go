package stacks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// linker puts other stacks' outputs into the values of one order.
type linker struct {
	service *Service
	db      postgres.DB
	// caller's rights count. The problems are for asker, who is another where cmpd takes anew what a stack has.
	caller, asker auth.Caller
	problems      *fault.Problems
	snapshots     map[string]*driver.Snapshot
	// err is the first failure that is no problem with the values.
	err error
}

// Link gives the parameters with their outputs filled in, and the link of each that has any.
func (s *Service) Link(
	ctx context.Context, db postgres.DB, caller auth.Caller, problems *fault.Problems, parameters map[string]any,
) (map[string]any, map[string]catalog.Link, error) {
	return (&linker{service: s, db: db, caller: caller, asker: caller, problems: problems}).link(ctx, parameters)
}

func (l *linker) link(ctx context.Context, parameters map[string]any) (map[string]any, map[string]catalog.Link, error) {
	l.snapshots = map[string]*driver.Snapshot{}
	values, links := map[string]any{}, map[string]catalog.Link{}
	for _, name := range defs.Keys(parameters) {
		var link catalog.Link
		resolved, written := l.resolve(ctx, "parameters."+name, parameters[name], &link)
		values[name], link.Written = resolved, written
		if len(link.Sources) > 0 {
			links[name] = link
		}
	}
	return values, links, l.err
}

// Relink fills in the outputs of a change, and takes those of the links that it leaves alone anew.
func (s *Service) Relink(
	ctx context.Context, db postgres.DB, problems *fault.Problems, base catalog.Inputs, change *catalog.Change,
) (map[string]catalog.Link, error) {
	kept := map[string]any{}
	for name, link := range base.Links {
		if _, isGiven := change.Parameters[name]; !isGiven && !slices.Contains(change.Unset, name) {
			kept[name] = link.Written
		}
	}
	before := len(*problems)
	anew := &linker{service: s, db: db, caller: auth.Server, asker: change.Caller, problems: problems}
	_, links, err := anew.link(ctx, kept)
	if err != nil {
		return nil, err
	} else if len(*problems) > before {
		clear(kept)
	}
	// A value that the stack has already needs no right to its source. A new one does.
	maps.DeleteFunc(kept, func(name string, _ any) bool {
		return slices.Equal(links[name].Sources, base.Links[name].Sources)
	})
	var refused fault.Problems
	if change.Refreshed, _, err = s.Link(ctx, db, change.Caller, &refused, kept); err != nil {
		return nil, err
	}
	for _, problem := range refused {
		problems.Add(problem.Location, "the output that this takes has changed, and is not shared with you: %s",
			problem.Message)
	}
	parameters := map[string]any{}
	for _, name := range defs.Keys(change.Parameters) {
		one := map[string]any{name: change.Parameters[name]}
		values, given, err := s.linkGiven(ctx, db, change.Caller, problems, one, base.Links[name].Sources)
		if err != nil {
			return nil, err
		}
		maps.Copy(parameters, values)
		maps.Copy(links, given)
	}
	change.Parameters = parameters
	return links, nil
}

// linkGiven is Link for one parameter of a change. If it takes just what the variable holds already, as a map does when
// another of its rows is changed, that needs no right to the source.
func (s *Service) linkGiven(
	ctx context.Context, db postgres.DB, caller auth.Caller, problems *fault.Problems, parameter map[string]any,
	held []catalog.Source,
) (map[string]any, map[string]catalog.Link, error) {
	if len(held) > 0 {
		var unseen fault.Problems
		values, links, err := s.Link(ctx, db, auth.Server, &unseen, parameter)
		if err != nil {
			return nil, nil, err
		}
		for _, link := range links {
			if len(unseen) == 0 && slices.Equal(link.Sources, held) {
				return values, links, nil
			}
		}
	}
	return s.Link(ctx, db, caller, problems, parameter)
}

// CheckLinks refuses links that take an output which the caller may not read today. Those that are held, as they are,
// need no right.
func (s *Service) CheckLinks(
	ctx context.Context, db postgres.DB, caller auth.Caller, links, held map[string]catalog.Link,
) error {
	written := map[string]any{}
	for name, link := range links {
		if !slices.Equal(link.Sources, held[name].Sources) {
			written[name] = link.Written
		}
	}
	var problems fault.Problems
	if _, _, err := s.Link(ctx, db, caller, &problems, written); err != nil {
		return err
	}
	return problems.Err("the order is no longer valid")
}

// resolve gives a value with its outputs filled in, and as written, with each stack named by its id.
func (l *linker) resolve(ctx context.Context, at string, value any, link *catalog.Link) (resolved, written any) {
	switch v := value.(type) {
	case []any:
		items, writtenItems := make([]any, len(v)), make([]any, len(v))
		for i, item := range v {
			items[i], writtenItems[i] = l.resolve(ctx, fmt.Sprintf("%s[%d]", at, i), item, link)
		}
		return items, writtenItems
	case map[string]any:
		if _, isReference := v[catalog.OutputKey]; isReference {
			resolved, written, err := l.output(ctx, v, link)
			if code := fault.CodeOf(err); code != fault.Internal && code != fault.Forbidden {
				l.problems.Add(at, "%s", err)
			} else if l.err == nil {
				l.err = err
			}
			return resolved, written
		}
		members, writtenMembers := map[string]any{}, map[string]any{}
		for _, key := range defs.Keys(v) {
			members[key], writtenMembers[key] = l.resolve(ctx, at+"."+key, v[key], link)
		}
		return members, writtenMembers
	}
	return value, value
}

func (l *linker) output(
	ctx context.Context, reference map[string]any, link *catalog.Link,
) (value, written any, err error) {
	text, _ := reference[catalog.OutputKey].(string)
	if len(reference) > 1 {
		text = "" // which says how one is written
	}
	source, path, err := FindOutput(ctx, l.db, l.caller, text)
	if err != nil {
		return nil, nil, err
	}
	name := path.Name
	if l.snapshots[source.ID] == nil {
		if l.snapshots[source.ID], err = l.service.States.Snapshot(ctx, l.db, source.Now()); err != nil {
			return nil, nil, err
		}
	}
	whole, err := l.outputOf(ctx, source, name)
	if err != nil {
		return nil, nil, err
	}
	shown, errShown := path.Follow(source.Outputs[name])
	value, err = path.Follow(whole)
	// What is masked on its own stack stays so, even where its author did not mark it.
	secrets := masked(value, shown)
	switch {
	case len(secrets) > 0 && !source.CanBeOperatedBy(l.caller):
		return nil, nil, fault.New(fault.Forbidden,
			"the output %s of the stack %s is sensitive, and you may not reveal it", name, source.Name)
	case err != nil:
		// Its own error could suggest a key of a secret.
		return nil, nil, cmp.Or(errShown, fault.New(fault.Invalid, "the path %s leads nowhere", path))
	}
	link.Secrets = append(link.Secrets, secrets...)
	taken := catalog.Source{StackID: source.ID, Output: name}
	if _, inState := l.snapshots[source.ID].Outputs[name]; inState {
		taken.Digest = l.service.States.Digest(whole)
	}
	link.Sources = append(link.Sources, taken)
	return value, map[string]any{catalog.OutputKey: source.ID + "." + path.String()}, nil
}

// outputOf tells one who only has a stack's outputs shared with them nothing of those that they don't get.
func (l *linker) outputOf(ctx context.Context, source *Stack, name string) (any, error) {
	snapshot := l.snapshots[source.ID]
	value, err := l.service.outputOf(ctx, l.db, source, snapshot, name)
	isMissing := fault.CodeOf(err) == fault.NotFound
	isSensitive := len(source.secretsOf(name, snapshot.Outputs[name])) > 0
	if isMissing && !source.CanBeReadBy(l.asker) || isSensitive && !source.CanBeReadBy(l.caller) {
		return nil, source.notShared(name)
	}
	return value, err
}

// masked gives the parts of a value that are not in it as it is shown.
func masked(value, shown any) (secrets []any) {
	switch v := value.(type) {
	case map[string]any:
		if object, ok := shown.(map[string]any); ok {
			for _, key := range defs.Keys(v) {
				secrets = append(secrets, masked(v[key], object[key])...)
			}
			return secrets
		}
	case []any:
		if items, ok := shown.([]any); ok && len(items) == len(v) {
			for i := range v {
				secrets = append(secrets, masked(v[i], items[i])...)
			}
			return secrets
		}
	}
	if shown == seal.Mask || jsonval.Text(value) != jsonval.Text(shown) {
		return []any{value}
	}
	return nil
}

// RecordLinks notes what an order takes from other stacks. It refuses a cycle, and a source that is about to end.
func RecordLinks(ctx context.Context, tx pgx.Tx, stack *Stack, orderID string, inputs *catalog.Inputs) error {
	var sources []catalog.Source
	var sourceIDs []string
	for _, link := range inputs.Links {
		for _, source := range link.Sources {
			sources, sourceIDs = append(sources, source), append(sourceIDs, source.StackID)
		}
	}
	if len(sources) == 0 {
		return nil
	}
	if err := insertLinks(ctx, tx, stack.ID, orderID, sources, false); err != nil {
		return fmt.Errorf("recording the order's links: %w", err)
	}
	if cycle, err := selectDependingOn(ctx, tx, stack.ID, sourceIDs); err != nil {
		return fmt.Errorf("looking for a cycle of links: %w", err)
	} else if len(cycle) > 0 {
		return fault.At("parameters", "this makes a cycle: an output of %s depends on the stack %s itself",
			cycle[0], stack.Name)
	}
	return checkNoneEnding(ctx, tx, sourceIDs)
}

func checkNoneEnding(ctx context.Context, tx pgx.Tx, sourceIDs []string) error {
	if ending, err := selectEnding(ctx, tx, sourceIDs); err != nil {
		return fmt.Errorf("looking at the linked stacks: %w", err)
	} else if len(ending) > 0 {
		return fault.New(fault.Conflict,
			"the order takes an output of the stack %s, which has ended or is about to", ending[0])
	}
	return nil
}

// CheckUnused refuses to end a stack whose outputs others use.
func CheckUnused(ctx context.Context, tx pgx.Tx, caller auth.Caller, stack *Stack) error {
	takers, err := selectTakers(ctx, tx, caller, stack.ID)
	if err != nil {
		return fmt.Errorf("looking for stacks that take its outputs: %w", err)
	} else if len(takers) > 0 {
		take, them := "takes", "that"
		if len(takers) > 1 {
			take, them = "take", "those"
		}
		orElse := ", or have an operator force it"
		if stack.Environment != "" {
			orElse = "" // a whole environment takes no force
		}
		return fault.New(fault.Conflict, "the stack %s is in use: %s %s its outputs. End or change %s first%s",
			stack.Name, strings.Join(takers, ", "), take, them, orElse)
	}
	return nil
}
