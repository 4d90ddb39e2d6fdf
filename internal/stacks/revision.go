package stacks

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/templates"
)

// Revision is what one order deployed.
type Revision struct {
	Number          int               `json:"number"`
	OrderID         string            `json:"order_id"`
	OrderNumber     int64             `json:"order_number"`
	Operation       string            `json:"operation"`
	Status          string            `json:"status" doc:"Its order's."`
	Requester       string            `json:"requester"`
	Item            string            `json:"item" doc:"The one that the stack had."`
	TemplateVersion string            `json:"template_version"`
	Engine          string            `json:"engine"`
	EngineVersion   string            `json:"engine_version"`
	Providers       map[string]string `json:"providers" doc:"The version of each provider, by its address."`
	Serial          int64             `json:"serial,omitempty" doc:"That of the state which it has left, as is lineage."`
	Lineage         string            `json:"lineage,omitempty"`
	CreatedAt       time.Time         `json:"created_at"`
	templates.GitName

	// Fence is its order's.
	Fence int64 `json:"-"`
}

func recipeLabel(orderID string) string { return "recipe " + orderID }

// AddRevision adds to a batch the revision that an order's run is about to make, unless the order has one.
func (s *Service) AddRevision(batch *pgx.Batch, stackID, orderID string, record driver.Record) {
	if record.Providers == nil {
		record.Providers = map[string]string{}
	}
	queueRevision(batch, stackID, orderID, record, s.Key.Seal(recipeLabel(orderID), record.Recipe))
}

// Revisions lists a stack's history, newest first.
func (s *Service) Revisions(
	ctx context.Context, caller auth.Caller, idOrName string, page postgres.Page,
) (list postgres.List[Revision], err error) {
	stack, err := Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return list, err
	}
	revisions, err := selectRevisions(ctx, s.Pool, stack.ID, page)
	if err != nil {
		return list, err
	}
	return postgres.Cut(page, revisions, func(r Revision) string { return fmt.Sprintf("%010d", r.Number) }), nil
}

func (stack *Stack) checkRevision(location string, number int) error {
	if number < 1 || number > stack.Revision {
		return fault.At(location, "the stack %s has no revision %d; its newest is %d",
			stack.Name, number, stack.Revision)
	}
	return nil
}

// Diff is what differs between two revisions, with secrets masked.
type Diff struct {
	From      int                `json:"from" doc:"0 is before the first."`
	To        int                `json:"to"`
	Versions  []driver.Attribute `json:"versions" nullable:"false" doc:"Of the template, the engine and the providers."`
	Inputs    []driver.Attribute `json:"inputs" nullable:"false" doc:"Null is a variable's default."`
	Resources []driver.Change    `json:"resources" nullable:"false"`
	Outputs   []driver.Attribute `json:"outputs" nullable:"false"`
}

// Diff compares two revisions of a stack. A to of 0 is the newest, and a from below 0 the one before to.
func (s *Service) Diff(ctx context.Context, caller auth.Caller, idOrName string, from, to int) (Diff, error) {
	stack, err := Find(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return Diff{}, err
	} else if !stack.CanBeReadBy(caller) {
		return Diff{}, caller.Require(auth.SeeAll)
	}
	to = cmp.Or(to, stack.Revision)
	if from < 0 {
		from = to - 1
	}
	if err := stack.checkRevision("to", to); err != nil {
		return Diff{}, err
	}
	if err := stack.checkRevision("from", cmp.Or(from, to)); err != nil {
		return Diff{}, err
	}
	redactor := &seal.Redactor{}
	if err := s.States.RecallSecrets(ctx, s.Pool, stack.ID, redactor); err != nil {
		return Diff{}, err
	}
	before, err := s.contentOf(ctx, stack, from, redactor)
	if err != nil {
		return Diff{}, err
	}
	after, err := s.contentOf(ctx, stack, to, redactor)
	if err != nil {
		return Diff{}, err
	}
	changes := driver.Between(before.snapshot, after.snapshot, redactor)
	return Diff{
		From: from, To: to, Resources: changes.Resources, Outputs: changes.Outputs,
		Versions: driver.Compare(before.versions, after.versions, redactor),
		Inputs:   driver.Compare(before.values, after.values, redactor),
	}, nil
}

// content is what is compared of a revision.
type content struct {
	versions, values map[string]any
	snapshot         *driver.Snapshot
}

func (s *Service) contentOf(ctx context.Context, stack *Stack, number int, redactor *seal.Redactor) (content, error) {
	if number == 0 {
		return content{snapshot: &driver.Snapshot{}}, nil
	}
	revision, err := selectRevision(ctx, s.Pool, stack.ID, number)
	if err != nil {
		return content{}, fmt.Errorf("reading revision %d: %w", number, err)
	}
	inputs, err := s.Inputs(ctx, s.Pool, stack, number)
	if err != nil {
		return content{}, err
	}
	values, err := s.Catalog.Values(ctx, s.Pool, inputs, redactor)
	if err != nil {
		return content{}, err
	}
	snapshot, err := s.States.Snapshot(ctx, s.Pool, stack.Now().At(revision.Fence))
	if err != nil {
		return content{}, err
	}
	return content{values: values, snapshot: snapshot, versions: map[string]any{
		"item":     revision.Item,
		"template": revision.TemplateVersion, "tag": revision.Tag, "commit": revision.Commit,
		"engine":    strings.TrimSpace(revision.Engine + " " + revision.EngineVersion),
		"providers": jsonval.Of(revision.Providers),
	}}, nil
}
