package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cmpd/internal/catalog"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// The statuses of a stack.
const (
	Processing = "processing"
	Active     = "active"
	Error      = "error"
	Terminated = "terminated"
	Unmanaged  = "unmanaged"
)

// Stack is what was ordered.
type Stack struct {
	ID              string         `json:"id"`
	Name            string         `json:"name"`
	Status          string         `json:"status" enum:"processing,active,error,terminated,unmanaged"`
	Item            string         `json:"item"`
	Owner           string         `json:"owner"`
	Group           string         `json:"group"`
	Account         string         `json:"account"`
	AccountID       string         `json:"account_id"`
	Location        string         `json:"location"`
	Revision        int            `json:"revision"`
	TemplateVersion string         `json:"template_version"`
	Behind          bool           `json:"behind" doc:"Whether its item has another template version now."`
	Outputs         map[string]any `json:"outputs" doc:"By name, with sensitive ones masked."`
	Drifted         bool           `json:"drifted"`
	DriftOrder      string         `json:"drift_order,omitempty" doc:"The check that says what differs."`
	DriftCheckedAt  *time.Time     `json:"drift_checked_at,omitempty"`
	Unsettled       []Unsettled    `json:"unsettled" nullable:"false"`
	DependsOn       []Dependency   `json:"depends_on" nullable:"false"`
	OutOfDate       bool           `json:"out_of_date" doc:"Whether an output that it takes has changed since."`
	Protected       bool           `json:"protected"`
	LeaseExpiresAt  *time.Time     `json:"lease_expires_at,omitempty"`
	ExpiryError     string         `json:"expiry_error,omitempty" doc:"Why it could not be destroyed when its lease ended."`
	CreatedAt       time.Time      `json:"created_at"`
	EndedAt         *time.Time     `json:"ended_at,omitempty"`

	restingStatus        string
	lockOrder            *string
	fence                int64
	leased, leaseStarted bool
}

// Dependency is another stack's output that a stack takes.
type Dependency struct {
	Stack   string `json:"stack"`
	StackID string `json:"stack_id"`
	Output  string `json:"output"`
	Changed bool   `json:"changed"`
}

// Parts of a query on the stack s.
const (
	deployedVersion = `coalesce((SELECT template_version FROM revisions r JOIN orders o ON o.id = order_id
		WHERE r.stack_id = s.id AND o.status = 'succeeded' ORDER BY r.number DESC LIMIT 1),
		(SELECT template_version FROM revisions WHERE stack_id = s.id AND number = s.revision), '')`
	itsDependencies = `dependencies d JOIN stacks source ON source.id = d.source_id WHERE d.stack_id = s.id`
	outputChanged   = `source.output_digests ->> d.output IS DISTINCT FROM d.digest`
)

func selectStacks(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*Stack, error) {
	rows, _ := db.Query(ctx, `
		SELECT id, name, status, item, owner, group_name, account, account_id, location, revision, `+deployedVersion+`,
		       coalesce(outputs, '{}'), drifted, coalesce(drift_order, ''), drift_checked_at,
		       ARRAY(SELECT json_build_object('address', address, 'id', resource_id, 'phase', phase, 'order', order_id) FROM unsettled
		             WHERE stack_id = s.id AND NOT settled ORDER BY phase <> 'finished', order_id, address),
		       ARRAY(SELECT json_build_object('stack', source.name, 'stack_id', source.id, 'output', d.output, 'changed', bool_or(`+outputChanged+`))
		             FROM `+itsDependencies+` GROUP BY source.id, d.output ORDER BY source.name, d.output),
		       created_at, ended_at, resting_status, lock_order, lock_fence, protected, lease_expires_at, expiry_error, lease IS NOT NULL,
		       leased_at IS NOT NULL
		FROM stacks s `+clauses, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Stack, error) {
		var s Stack
		var outputs []byte
		if err := row.Scan(&s.ID, &s.Name, &s.Status, &s.Item, &s.Owner, &s.Group, &s.Account, &s.AccountID, &s.Location, &s.Revision,
			&s.TemplateVersion, &outputs, &s.Drifted, &s.DriftOrder, &s.DriftCheckedAt, &s.Unsettled, &s.DependsOn,
			&s.CreatedAt, &s.EndedAt, &s.restingStatus, &s.lockOrder, &s.fence, &s.Protected, &s.LeaseExpiresAt, &s.ExpiryError, &s.leased, &s.leaseStarted); err != nil {
			return nil, err
		}
		s.OutOfDate = slices.ContainsFunc(s.DependsOn, func(d Dependency) bool { return d.Changed })
		return &s, jsonval.Unmarshal(outputs, &s.Outputs)
	})
}

func findStack(ctx context.Context, db postgres.DB, id string) (*Stack, error) {
	return seeStack(ctx, db, auth.Server, id)
}

// seeStack takes an id or a name. Of those that the caller may see, a name finds the stack that has not ended, else the newest one that has.
func seeStack(ctx context.Context, db postgres.DB, caller auth.Caller, idOrName string) (*Stack, error) {
	filter := seenStacks(caller)
	if postgres.IsID(idOrName) {
		filter.Add("id = ?", idOrName)
	} else {
		filter.Add("name = ? AND NOT draft", postgres.Text(idOrName))
	}
	stacks, err := selectStacks(ctx, db, filter.Where()+` ORDER BY ended_at IS NULL DESC, id DESC LIMIT 1`, filter.Args...)
	if err != nil {
		return nil, fmt.Errorf("reading the stack: %w", err)
	}
	if len(stacks) == 0 {
		return nil, fault.New(fault.NotFound, "there is no stack %q", idOrName)
	}
	return stacks[0], nil
}

// holdStack reads a stack under its row lock, which every change of its orders' statuses takes first.
func holdStack(ctx context.Context, tx pgx.Tx, id string) (*Stack, error) {
	if _, err := tx.Exec(ctx, `SELECT FROM stacks WHERE id = $1 FOR NO KEY UPDATE`, id); err != nil {
		return nil, err
	}
	return findStack(ctx, tx, id)
}

// Stack reads a stack by its id or name.
func (s *Service) Stack(ctx context.Context, caller auth.Caller, idOrName string) (*Stack, error) {
	stack, err := seeStack(ctx, s.Pool, caller, idOrName)
	if err != nil {
		return nil, err
	}
	return stack, s.show(ctx, caller, stack)
}

// StackQuery narrows a list of stacks. Empty fields don't.
type StackQuery struct {
	Name      string `query:"name"`
	Status    string `query:"status" enum:"processing,active,error,terminated,unmanaged"`
	Item      string `query:"item"`
	Account   string `query:"account"`
	Owner     string `query:"owner"`
	Group     string `query:"group"`
	Behind    bool   `query:"behind"`
	Drifted   bool   `query:"drifted"`
	Unsettled bool   `query:"unsettled"`
	OutOfDate bool   `query:"out_of_date"`
	Expiring  bool   `query:"expiring" doc:"Only those whose lease ends soon, or has ended."`
	Live      bool   `query:"live" doc:"Only those that have not ended."`
	Search    string `query:"search" doc:"A part of the name."`
}

// Stacks lists stacks, newest first.
func (s *Service) Stacks(ctx context.Context, caller auth.Caller, query StackQuery, page postgres.Page) (list postgres.List[*Stack], err error) {
	filter := seenStacks(caller)
	filter.Add("NOT draft")
	filter.AddIf("name = ?", query.Name)
	filter.AddIf("status = ?", query.Status)
	filter.AddIf("item = ?", query.Item)
	filter.AddIf("account = ?", query.Account)
	filter.AddIf("owner = ?", query.Owner)
	filter.AddIf("group_name = ?", query.Group)
	filter.AddIf("strpos(lower(name), lower(?)) > 0", query.Search)
	if query.Live || query.Expiring {
		filter.Add("ended_at IS NULL")
	}
	if query.Expiring {
		filter.Add("lease_warned")
	}
	if query.Drifted {
		filter.Add("drifted")
	}
	if query.Unsettled {
		filter.Add("id IN (SELECT stack_id FROM unsettled WHERE NOT settled)")
	}
	if query.OutOfDate {
		filter.Add("EXISTS (SELECT FROM " + itsDependencies + " AND " + outputChanged + ")")
	}
	if query.Behind {
		err = s.keepBehind(ctx, filter, nil)
	}
	clauses, errPage := filter.Paged(page, "id", true)
	if err = cmp.Or(err, errPage); err != nil {
		return list, err
	}
	stacks, err := selectStacks(ctx, s.Pool, clauses, filter.Args...)
	return postgres.Cut(page, stacks, func(s *Stack) string { return s.ID }), errors.Join(err, s.show(ctx, caller, stacks...))
}

// keepBehind narrows a query to the live stacks that have another version of their item's template than the item.
func (s *Service) keepBehind(ctx context.Context, filter *postgres.Filter, items []string) error {
	releases, err := s.Catalog.Releases(ctx, s.Pool, items)
	filter.Add(`ended_at IS NULL AND EXISTS (
		SELECT FROM json_to_recordset(?) AS r("Item" text, "ConfigProvider" text, "Path" text, "Version" text)
		JOIN templates t ON t.config_provider = r."ConfigProvider" AND t.path = r."Path" AND t.version <> r."Version"
		WHERE r."Item" = s.item AND t.version = `+deployedVersion+`)`, append([]catalog.Release{}, releases...))
	return err
}

func (s *Service) markBehind(ctx context.Context, stacks []*Stack) error {
	var filter postgres.Filter
	ids, items := []string{}, []string{}
	for _, stack := range stacks {
		ids, items = append(ids, stack.ID), append(items, stack.Item)
	}
	filter.Add("id = ANY(?)", ids)
	if err := s.keepBehind(ctx, &filter, items); err != nil {
		return err
	}
	behind, err := postgres.Column[string](ctx, s.Pool, `SELECT id FROM stacks s`+filter.Where(), filter.Args...)
	for _, stack := range stacks {
		stack.Behind = slices.Contains(behind, stack.ID)
	}
	return err
}
