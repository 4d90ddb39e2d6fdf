package stacks

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Revision is what one order deployed.
type Revision struct {
	Number          int               `json:"number"`
	OrderID         string            `json:"order_id"`
	OrderNumber     int64             `json:"order_number"`
	Operation       string            `json:"operation"`
	Status          string            `json:"status" doc:"Its order's."`
	Requester       string            `json:"requester"`
	TemplateVersion string            `json:"template_version"`
	Engine          string            `json:"engine"`
	EngineVersion   string            `json:"engine_version"`
	Providers       map[string]string `json:"providers" doc:"The version of each provider, by its address."`
	CreatedAt       time.Time         `json:"created_at"`
}

const selectRevisions = `
	SELECT r.number, order_id, o.number, operation, status, requester, template_version, engine, engine_version, providers, r.created_at
	FROM revisions r JOIN orders o ON o.id = order_id`

// Revisions lists a stack's history, newest first.
func (s *Service) Revisions(ctx context.Context, caller auth.Caller, idOrName string, page postgres.Page) (list postgres.List[Revision], err error) {
	stack, err := seeStack(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return list, err
	}
	var filter postgres.Filter
	filter.Add("r.stack_id = ?", stack.ID)
	clauses, err := filter.Paged(page, "lpad(r.number::text, 10, '0')", true)
	if err != nil {
		return list, err
	}
	revisions, err := postgres.Rows[Revision](ctx, s.Pool, selectRevisions+clauses, filter.Args...)
	return postgres.Cut(page, revisions, func(r Revision) string { return fmt.Sprintf("%010d", r.Number) }), err
}

func (stack *Stack) checkRevision(location string, number int) error {
	if number < 1 || number > stack.Revision {
		return fault.At(location, "the stack %s has no revision %d; its newest is %d", stack.Name, number, stack.Revision)
	}
	return nil
}

// Diff is what differs between two revisions, with secrets masked.
type Diff struct {
	From      int                `json:"from" doc:"0 is before the first."`
	To        int                `json:"to"`
	Versions  []tfplan.Attribute `json:"versions" nullable:"false" doc:"Of the template, the engine and the providers."`
	Inputs    []tfplan.Attribute `json:"inputs" nullable:"false" doc:"Null is a variable's default."`
	Resources []tfplan.Change    `json:"resources" nullable:"false"`
	Outputs   []tfplan.Attribute `json:"outputs" nullable:"false"`
}

// side is one revision, as it is compared.
type side struct {
	versions, values map[string]any
	state            *tfstate.State
}

// Diff compares two revisions of a stack. A to of 0 is the newest, and a from below 0 the one before to.
func (s *Service) Diff(ctx context.Context, caller auth.Caller, idOrName string, from, to int) (diff Diff, err error) {
	stack, err := seeStack(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return diff, err
	} else if !stack.Opens(caller) {
		return diff, caller.Require(auth.SeeAll)
	}
	if to = cmp.Or(to, stack.Revision); from < 0 {
		from = to - 1
	}
	redactor := &seal.Redactor{}
	if err := cmp.Or(stack.checkRevision("to", to), stack.checkRevision("from", cmp.Or(from, to)), s.recallSecrets(ctx, stack.ID, redactor)); err != nil {
		return diff, err
	}
	before, errBefore := s.side(ctx, stack, from, redactor)
	after, err := s.side(ctx, stack, to, redactor)
	if err = cmp.Or(errBefore, err); err != nil {
		return diff, err
	}
	states := tfplan.Between(before.state, after.state, redactor)
	return Diff{
		From: from, To: to, Resources: states.Changes, Outputs: states.Outputs,
		Versions: tfplan.Compare(before.versions, after.versions, redactor), Inputs: tfplan.Compare(before.values, after.values, redactor),
	}, nil
}

func (s *Service) side(ctx context.Context, stack *Stack, number int, redactor *seal.Redactor) (one side, err error) {
	if number == 0 {
		return side{state: &tfstate.State{}}, nil
	}
	var template, engine string
	var providers map[string]any
	var fence int64
	if err := s.Pool.QueryRow(ctx, `
		SELECT template_version, engine || ' ' || engine_version, providers, fence FROM revisions r JOIN orders ON id = order_id
		WHERE r.stack_id = $1 AND r.number = $2`, stack.ID, number).Scan(&template, &engine, &providers, &fence); err != nil {
		return one, err
	}
	one.versions = map[string]any{"template": template, "engine": engine, "providers": providers}
	inputs, err := s.inputsOf(ctx, s.Pool, stack, number)
	if err == nil {
		one.values, err = s.Catalog.Values(ctx, s.Pool, inputs, redactor)
	}
	if err == nil {
		one.state, err = s.parsedState(ctx, s.Pool, stack.ID, fence)
	}
	return one, err
}
