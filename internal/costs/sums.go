package costs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/money"
	"cmpd/internal/platform/postgres"
)

// A share is what is priced in one go: a stack, by its id, or the unowned CIs whose ids end in the same two digits.
// Triggers note each share that changes, and Refresh prices those again.

// A batch has so many shares of stacks, or of unowned CIs. At a million CIs either is about ten thousand of them.
const (
	stacksInBatch  = 100
	unownedInBatch = 3
	// patience is for how long a reader helps to price what has changed, before it takes the sums as they are.
	patience = time.Second
)

// Sum is what some CIs cost.
type Sum struct {
	Monthly   money.Amount `json:"monthly" doc:"For a month of 730 hours, without what has no price."`
	Unpriced  int          `json:"unpriced" doc:"How many CIs have no price."`
	Stopped   int          `json:"stopped" doc:"How many CIs are stopped."`
	IfStarted money.Amount `json:"if_started" doc:"What those would add to monthly if they ran."`
}

// Running is the cost if nothing were stopped.
func (s Sum) Running() money.Amount { return s.Monthly.Plus(s.IfStarted) }

func (s Sum) plus(other Sum) Sum {
	return Sum{
		s.Monthly.Plus(other.Monthly), s.Unpriced + other.Unpriced,
		s.Stopped + other.Stopped, s.IfStarted.Plus(other.IfStarted),
	}
}

func (s Sum) isZero() bool {
	return s.Monthly.IsZero() && s.IfStarted.IsZero() && s.Unpriced == 0 && s.Stopped == 0
}

func (q quote) sum() Sum {
	sum := Sum{Monthly: q.monthly, IfStarted: q.ifStarted}
	if !q.isPriced {
		sum.Unpriced = 1
	}
	if q.isStopped {
		sum.Stopped = 1
	}
	return sum
}

// shareSum has an account only for unowned CIs.
type shareSum struct {
	Share   string `json:"share"`
	Account string `json:"account"`
	Sum
}

func isOfUnowned(share string) bool { return len(share) == 2 }

// price adds up the CIs of some shares.
func (b *book) price(ctx context.Context, db postgres.DB, shares []string) ([]shareSum, error) {
	sums := []shareSum{}
	if b.currency == "" || len(shares) == 0 {
		return sums, nil
	}
	endings := slices.DeleteFunc(slices.Clone(shares), func(share string) bool { return !isOfUnowned(share) })
	cis, err := b.schema.LocatedIn(ctx, db, slices.DeleteFunc(slices.Clone(shares), isOfUnowned), endings)
	places := map[[2]string]int{}
	for _, ci := range cis {
		key := [2]string{ci.StackID, ""}
		if ci.StackID == "" {
			key = [2]string{ci.ID[len(ci.ID)-2:], ci.Account}
		}
		at, isKnown := places[key]
		if !isKnown {
			at, places[key], sums = len(sums), len(sums), append(sums, shareSum{Share: key[0], Account: key[1]})
		}
		sums[at].Sum = sums[at].plus(b.quote(subjectOf(ci)).sum())
	}
	return sums, err
}

// Refresh prices all that has changed, and notes the difference in the history. Any number of servers may call it.
func (s *Service) Refresh(ctx context.Context) error {
	_, err := s.refreshWhile(ctx, func() bool { return true })
	return err
}

// refreshWhile reports whether the sums are up to date.
func (s *Service) refreshWhile(ctx context.Context, goesOn func() bool) (isDone bool, err error) {
	for {
		isStale, err := selectIsStale(ctx, s.pool)
		if err != nil || !isStale || !goesOn() {
			return !isStale, err
		}
		if err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return s.refreshBatch(ctx, tx) }); err != nil {
			return false, fmt.Errorf("pricing CIs: %w", err)
		}
	}
}

func (s *Service) refreshBatch(ctx context.Context, tx pgx.Tx) error {
	basis, err := lockBasis(ctx, tx)
	if err != nil {
		return err
	}
	b, err := s.book(ctx, tx)
	switch {
	case err != nil:
		return err
	case b.versions != basis:
		return changeBasis(ctx, tx, b.versions)
	case b.currency == "":
		return dropSums(ctx, tx)
	}
	// The CIs are read after the notes are taken, so a change is either seen or still noted.
	shares, err := takeChanges(ctx, tx)
	if err != nil {
		return err
	}
	sums, err := b.price(ctx, tx, shares)
	if err != nil {
		return err
	}
	return replaceSums(ctx, tx, shares, sums, b.currency)
}

// OfStacks gives what each of some stacks costs at this moment, by its id. The currency is empty, and the map nil, if
// there is no price list.
func (s *Service) OfStacks(
	ctx context.Context, db postgres.DB, ids []string,
) (sums map[string]Sum, currency string, err error) {
	b, err := s.book(ctx, db)
	if err != nil || b.currency == "" {
		return nil, "", err
	}
	stored, err := selectStackSums(ctx, db, ids, b.versions)
	if err != nil {
		return nil, "", err
	}
	sums = make(map[string]Sum, len(ids))
	var stale []string
	for _, row := range stored {
		if row.IsStale {
			stale = append(stale, row.Share)
		} else {
			sums[row.Share] = row.Sum
		}
	}
	for shares := range slices.Chunk(stale, stacksInBatch) {
		fresh, err := b.price(ctx, db, shares)
		if err != nil {
			return nil, "", err
		}
		for _, row := range fresh {
			sums[row.Share] = row.Sum
		}
	}
	return sums, b.currency, nil
}

// Line is what one CI of a stack costs.
type Line struct {
	CI       string        `json:"ci"`
	Address  string        `json:"address"`
	Name     string        `json:"name"`
	Class    string        `json:"class"`
	Monthly  *money.Amount `json:"monthly,omitempty" doc:"Left out if it has no price."`
	Currency string        `json:"currency"`
	Stopped  bool          `json:"stopped"`
	Prices   []string      `json:"prices" nullable:"false" doc:"Those that count, each as LIST[INDEX]."`
	Without  string        `json:"without,omitempty" doc:"What those prices leave out."`
}

// Lines prices each live CI of a stack, which the caller of this has to be allowed to read.
func (s *Service) Lines(ctx context.Context, stackID string) ([]Line, error) {
	b, err := s.book(ctx, s.pool)
	if err != nil || b.currency == "" {
		return []Line{}, err
	}
	cis, err := b.schema.LocatedIn(ctx, s.pool, []string{stackID}, nil)
	slices.SortStableFunc(cis, func(x, y cmdb.Located) int { return strings.Compare(x.Address, y.Address) })
	lines := make([]Line, len(cis))
	for i, ci := range cis {
		q := b.quote(subjectOf(ci))
		lines[i] = Line{
			CI: ci.ID, Address: ci.Address, Name: ci.Name, Class: ci.Class, Monthly: q.amount(), Currency: b.currency,
			Stopped: q.isStopped, Prices: []string{}, Without: q.without(),
		}
		for _, r := range q.rules {
			lines[i].Prices = append(lines[i].Prices, fmt.Sprintf("%s[%d]", r.list, r.index))
		}
	}
	return lines, err
}
