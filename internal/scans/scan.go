// Package scans reads what an account has into the CMDB, on demand and on an interval.
package scans

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/blocks"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/notify"
	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/processors"
	"cmpd/internal/scans/listing"
)

// Service starts scans, runs them and keeps their results.
type Service struct {
	Pool     *pgxpool.Pool
	Hub      *postgres.Hub
	Log      *slog.Logger
	Creds    *creds.Service
	Blocks   *blocks.Service
	Mappings *processors.Service
	CMDB     *cmdb.Service
	Notify   notify.Publish
	Listers  []listing.Lister
	// Pace is left out but in tests.
	Pace Pace
}

// Scan is one reading of an account.
type Scan struct {
	ID        string        `json:"id"`
	Account   string        `json:"account"`
	Requester string        `json:"requester,omitempty" doc:"Left out for one that the account's scan_interval has started."`
	Status    orders.Status `json:"status" enum:"queued,running,succeeded,failed,interrupted" doc:"It has failed if nothing could be listed. One that has succeeded may still have failures."`
	Tally
	Error      string     `json:"error,omitempty" doc:"Why it has failed, or was interrupted."`
	CreatedAt  time.Time  `json:"created_at"`
	StartedAt  *time.Time `json:"started_at,omitempty"`
	FinishedAt *time.Time `json:"finished_at,omitempty"`
	// Attempt grows with each worker that takes the scan.
	Attempt int `json:"-"`
	// Released counts those of them that were stopped, and handed it on.
	Released int `json:"-"`
}

// Tally is what a scan has found so far.
type Tally struct {
	Found    int       `json:"found" doc:"How many resources were listed."`
	Unowned  int       `json:"unowned" doc:"Those of them that no stack has or implies."`
	Created  int       `json:"new" doc:"Those of the unowned that no earlier scan had found so."`
	Deferred int       `json:"deferred" doc:"Those left for the next scan, since an order was making them or had just destroyed them."`
	Retired  int       `json:"retired" doc:"The unowned CIs whose resources are gone."`
	Gone     int       `json:"gone" doc:"The resources of stacks that are gone."`
	Failures []Failure `json:"failures" nullable:"false"`
}

// Failure is a listing that was denied, throttled or cut. It has retired nothing.
type Failure struct {
	Location string `json:"location"`
	Type     string `json:"type"`
	Error    string `json:"error"`
}

// queuedTopic wakes the workers.
const queuedTopic = "scans"

var errDryRun = errors.New("dry run")

// Start queues a scan of an account, and gives its id. If one is queued already, that one serves.
func (s *Service) Start(ctx context.Context, by orders.Submission, name string) (id string, err error) {
	if err := by.Caller.RequireTo(auth.OperateAll, "scan an account"); err != nil {
		return "", err
	}
	err = pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		account, err := s.Creds.Accounts.Get(ctx, tx, name)
		if fault.CodeOf(err) == fault.NotFound {
			return s.Creds.Accounts.Absent(ctx, tx, by.Caller, name)
		} else if err != nil {
			return err
		}
		if _, err := s.listables(ctx, account); err != nil {
			return err
		} else if by.DryRun {
			return errDryRun
		}
		id, err = queue(ctx, tx, by, account.Name)
		return err
	})
	if errors.Is(err, errDryRun) {
		return "", nil
	}
	return id, err
}

func queue(ctx context.Context, tx pgx.Tx, by orders.Submission, account string) (string, error) {
	if err := lockQueue(ctx, tx); err != nil {
		return "", err
	}
	keys := []string{}
	if by.IdempotencyKey != "" {
		keys = append(keys, postgres.Text(by.Caller.Name+" "+by.IdempotencyKey))
		switch earlier, err := selectScans(ctx, tx, `WHERE keys @> $1`, keys); {
		case err != nil:
			return "", err
		case len(earlier) > 0 && earlier[0].Account != account:
			return "", fault.At("Idempotency-Key", "this key was used for another request")
		case len(earlier) > 0:
			return earlier[0].ID, nil
		}
	}
	id, err := insertScan(ctx, tx, account, by.Caller.Name, keys)
	if err != nil {
		return "", err
	}
	return id, audit.Record(ctx, tx, by.Caller, "scan", fmt.Sprintf("ServiceAccount %s, scan %s", account, id))
}

// QueueDue queues a scan of each account whose last one is older than its interval. Every server may run it.
func (s *Service) QueueDue(ctx context.Context) error {
	accounts, err := s.Creds.Accounts.List(ctx, s.Pool)
	if err != nil {
		return err
	}
	intervals := map[string]float64{}
	for _, account := range accounts {
		if account.ScanInterval != "" {
			intervals[account.Name] = account.ScanInterval.Value().Seconds()
		}
	}
	if len(intervals) == 0 {
		return nil
	}
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if err := lockQueue(ctx, tx); err != nil {
			return err
		}
		due, err := selectDue(ctx, tx, intervals)
		for _, account := range due {
			if _, err := insertScan(ctx, tx, account, "", []string{}); err != nil {
				return err
			}
		}
		return err
	})
}

// Scan reads one, after waiting up to wait for its end.
func (s *Service) Scan(ctx context.Context, caller auth.Caller, id string, wait time.Duration) (*Scan, error) {
	if err := caller.RequireTo(auth.SeeAll, "read scans"); err != nil {
		return nil, err
	}
	ended, stop := s.Hub.Watch(id)
	defer stop()
	for timeUp := time.After(wait); ; {
		switch found, err := selectScans(ctx, s.Pool, `WHERE id = $1`, postgres.Text(id)); {
		case err != nil:
			return nil, err
		case len(found) == 0:
			return nil, fault.New(fault.NotFound, "there is no scan %q", id)
		case wait == 0 || found[0].FinishedAt != nil:
			return &found[0], nil
		}
		select {
		case <-ended:
		case <-timeUp:
			wait = 0
		case <-s.Hub.Closed():
			wait = 0
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Query narrows a list of scans. Empty fields don't.
type Query struct {
	Account string        `query:"account"`
	Status  orders.Status `query:"status" enum:"queued,running,succeeded,failed,interrupted"`
}

// Scans lists them, newest first.
func (s *Service) Scans(
	ctx context.Context, caller auth.Caller, query Query, page postgres.Page,
) (list postgres.List[Scan], err error) {
	if err := caller.RequireTo(auth.SeeAll, "read scans"); err != nil {
		return list, err
	}
	return selectPage(ctx, s.Pool, query, page)
}

// Prune forgets all but the newest scans of each account, and all those of an account that has been deleted.
func (s *Service) Prune(ctx context.Context) error {
	const kept = 100
	accounts, err := s.Creds.Accounts.List(ctx, s.Pool)
	if err != nil {
		return err
	}
	names := make([]string, len(accounts))
	for i, account := range accounts {
		names[i] = account.Name
	}
	return deleteAllButNewest(ctx, s.Pool, names, kept)
}

// listable is a type, with the lister that lists it.
type listable struct {
	listing.Type
	lister listing.Lister
}

// listables gives what can be listed in an account. It is an error if that is nothing.
func (s *Service) listables(ctx context.Context, account *creds.Account) (all []listable, err error) {
	for _, lister := range s.Listers {
		types, err := lister.Types(ctx, account)
		if err != nil {
			return nil, err
		}
		for _, t := range types {
			if !slices.ContainsFunc(all, func(other listable) bool { return other.Name == t.Name }) {
				all = append(all, listable{t, lister})
			}
		}
	}
	if len(all) == 0 {
		return nil, fault.New(fault.Conflict,
			"the account %s can't be scanned: no ResourceListing is for its cloud, %s", account.Name, account.Cloud)
	}
	return all, nil
}
