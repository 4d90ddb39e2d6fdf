package stacks

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
)

const outputKey = "$output"

func (s *Service) outputDigest(value any) string {
	return hex.EncodeToString(s.Key.Digest([]byte(jsonval.Text([]any{value})))[:16])
}

// linker puts other stacks' outputs into the values of one order.
type linker struct {
	*Service
	db       postgres.DB
	caller   auth.Caller
	problems *fault.Problems
	states   map[string]*tfstate.State
	// err is a failure of ours.
	err error
}

// link gives the parameters with their outputs filled in, and the link of each that has any.
func (s *Service) link(ctx context.Context, db postgres.DB, caller auth.Caller, problems *fault.Problems, parameters map[string]any,
) (map[string]any, map[string]catalog.Link, error) {
	l := &linker{Service: s, db: db, caller: caller, problems: problems, states: map[string]*tfstate.State{}}
	values, links := map[string]any{}, map[string]catalog.Link{}
	for _, name := range defs.Keys(parameters) {
		var link catalog.Link
		if values[name], link.Written = l.resolve(ctx, "parameters."+name, parameters[name], &link); len(link.Sources) > 0 {
			links[name] = link
		}
	}
	return values, links, l.err
}

// relink fills in the outputs of a change, and takes those of the links that it leaves alone anew.
func (s *Service) relink(ctx context.Context, db postgres.DB, problems *fault.Problems, base catalog.Inputs, change *catalog.Change,
) (links map[string]catalog.Link, err error) {
	written := map[string]any{}
	for name, link := range base.Links {
		if _, isGiven := change.Parameters[name]; !isGiven && !slices.Contains(change.Unset, name) {
			written[name] = link.Written
		}
	}
	_, links, err = s.link(ctx, db, auth.Server, problems, written)
	if err != nil || len(*problems) > 0 {
		return nil, err
	}
	// A value that the stack has already needs no right to its source. A new one does.
	maps.DeleteFunc(written, func(name string, _ any) bool { return slices.Equal(links[name].Sources, base.Links[name].Sources) })
	change.Refreshed, _, err = s.link(ctx, db, change.Caller, problems, written)
	parameters, given, errGiven := s.link(ctx, db, change.Caller, problems, change.Parameters)
	change.Parameters = parameters
	maps.Copy(links, given)
	return links, cmp.Or(err, errGiven)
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
		if _, isReference := v[outputKey]; isReference {
			resolved, written, err := l.output(ctx, v, link)
			if code := fault.CodeOf(err); code != fault.Internal && code != fault.Forbidden {
				l.problems.Add(at, "%s", err)
			} else {
				l.err = cmp.Or(l.err, err)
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

func (l *linker) output(ctx context.Context, reference map[string]any, link *catalog.Link) (value, written any, err error) {
	text, _ := reference[outputKey].(string)
	dot := strings.LastIndexByte(text, '.')
	if dot < 1 || len(reference) > 1 {
		return nil, nil, fault.New(fault.Invalid, `another stack's output is written as {"$output": "STACK.NAME"}, with no other key`)
	}
	source, err := seeStack(ctx, l.db, l.caller, text[:dot])
	if err != nil {
		return nil, nil, err
	}
	name := text[dot+1:]
	if source.EndedAt != nil {
		return nil, nil, fault.New(fault.Invalid, "this takes the output %s of the stack %s, which is %s: give it another value", name, source.Name, source.Status)
	}
	if l.states[source.ID] == nil {
		if l.states[source.ID], err = l.parsedState(ctx, l.db, source.ID, source.fence); err != nil {
			return nil, nil, err
		}
	}
	output, ok := l.states[source.ID].Outputs[name]
	if !ok {
		return nil, nil, source.lacksOutput(name)
	}
	// What is masked on its own stack stays so, even where its author did not mark it.
	secrets := masked(output.Value, source.Outputs[name])
	if len(secrets) > 0 && !source.Operates(l.caller) {
		return nil, nil, fault.New(fault.Forbidden, "the output %s of the stack %s is sensitive, and you may not reveal it", name, source.Name)
	}
	link.Secrets = append(link.Secrets, secrets...)
	link.Sources = append(link.Sources, catalog.Source{StackID: source.ID, Output: name, Digest: l.outputDigest(output.Value)})
	return output.Value, map[string]any{outputKey: source.ID + "." + name}, nil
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

// recordLinks notes what an order takes from other stacks. It refuses a cycle, and a source that is about to end.
func recordLinks(ctx context.Context, tx pgx.Tx, stack *Stack, orderID string, inputs *catalog.Inputs) error {
	batch := &pgx.Batch{}
	var sources []string
	for _, link := range inputs.Links {
		for _, source := range link.Sources {
			sources = append(sources, source.StackID)
			batch.Queue(`INSERT INTO dependencies VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
				stack.ID, orderID, source.StackID, source.Output, source.Digest)
		}
	}
	if len(sources) == 0 {
		return nil
	}
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtext('cmpd dependencies'))`)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return err
	}
	cycle, err := postgres.Column[string](ctx, tx, `
		WITH RECURSIVE upstream(id, through) AS (
			SELECT id, id FROM stacks WHERE id = ANY($2)
			UNION SELECT source_id, through FROM upstream JOIN dependencies ON stack_id = id
		) SELECT name FROM stacks WHERE id IN (SELECT through FROM upstream WHERE id = $1)`, stack.ID, sources)
	if len(cycle) > 0 {
		return fault.At("parameters", "this makes a cycle: an output of %s depends on the stack %s itself", cycle[0], stack.Name)
	}
	ending, errEnding := postgres.Column[string](ctx, tx, `
		SELECT name FROM stacks s WHERE id = ANY($1) AND (ended_at IS NOT NULL OR EXISTS (
			SELECT FROM orders WHERE stack_id = s.id AND status IN `+unfinished+` AND operation IN ($2, $3) AND NOT read_only))`,
		sources, blocks.DeleteStack, blocks.AbandonStack)
	if len(ending) > 0 {
		return fault.New(fault.Conflict, "the order takes an output of the stack %s, which has ended or is about to", ending[0])
	}
	return cmp.Or(err, errEnding)
}

// checkUnused refuses to end a stack whose outputs others use.
func checkUnused(ctx context.Context, tx pgx.Tx, caller auth.Caller, stack *Stack) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock_shared(hashtext('cmpd dependencies'))`); err != nil {
		return err
	}
	var filter postgres.Filter
	filter.Add("id IN (SELECT stack_id FROM dependencies WHERE source_id = ?)", stack.ID)
	users, err := postgres.Column[string](ctx, tx,
		`SELECT DISTINCT CASE WHEN `+caller.Sees(&filter, "s")+` THEN name ELSE 'another''s stack' END FROM stacks s`+filter.Where()+` ORDER BY 1 LIMIT 20`, filter.Args...)
	if len(users) > 0 {
		return fault.New(fault.Conflict, "the stack %s is in use: %s takes its outputs. End or change that first, or have an operator force it",
			stack.Name, strings.Join(users, ", "))
	}
	return err
}

// pruneLinks forgets, as an order ends, the links that are not in the state. After a failure both the old and the new may be.
func pruneLinks(batch *pgx.Batch, order *Order, status string) {
	switch op := operationNamed(order.Operation); {
	case order.readOnly() || op.narrow && !op.opens:
	case status == Succeeded && op.closes:
		batch.Queue(`DELETE FROM dependencies WHERE stack_id = $1`, order.StackID)
	case status == Succeeded:
		batch.Queue(`
			DELETE FROM dependencies d USING orders o WHERE d.stack_id = $1 AND o.id = d.order_id AND o.id <> $2 AND o.status NOT IN `+unfinished,
			order.StackID, order.ID)
	case !order.hadEffect:
		batch.Queue(`DELETE FROM dependencies WHERE stack_id = $1 AND order_id = $2`, order.StackID, order.ID)
	}
}
