package costs

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/money"
	"cmpd/internal/platform/postgres"
)

var hoursInMonth = money.Whole(730)

// anywhere is the location of a shelf that has the prices of all locations.
const anywhere = "\x00"

// book is all the price lists, indexed so that a CI is tried against few of their prices. It never changes.
type book struct {
	// versions are those of the definitions that it was made of. It is empty, as is currency, if there is no list.
	versions, currency string
	schema             cmdb.Schema
	// charges are the empty name of a CI's own price, and then the names of the extras.
	charges []string
	shelves map[shelfKey]*shelf
}

// shelfKey has no location for the prices that name none.
type shelfKey struct{ charge, class, location string }

// shelf holds rules in their order: all of them, and each either under the text that it needs or among the others.
type shelf struct {
	all, others []*rule
	byText      map[string]map[string][]*rule
}

// rule is a price that is ready for matching.
type rule struct {
	Price
	list string
	// index is its place in its list, and rank among all prices.
	index, rank int
	// matcher is nil for a query that a change of its class has made invalid.
	matcher *cmdb.Matcher
}

// book gives today's prices. It reads the lists only when they have changed.
func (s *Service) book(ctx context.Context, db postgres.DB) (*book, error) {
	versions, err := selectVersions(ctx, db)
	if err != nil || versions == "" {
		return &book{}, err
	}
	b := s.latest.Load()
	if b != nil && b.versions == versions {
		return b, nil
	}
	// The connection is taken before the mutex, since those who wait for that may have all the others.
	if pool, isPool := db.(*pgxpool.Pool); isPool {
		connection, err := pool.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		defer connection.Release()
		db = connection
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	if b = s.latest.Load(); b != nil && b.versions == versions {
		return b, nil
	}
	lists, err := s.Lists.List(ctx, db)
	if err != nil {
		return nil, err
	}
	matchers, err := s.matchers(ctx, db)
	if err != nil {
		return nil, err
	}
	b = newBook(versions, lists, matchers)
	s.latest.Store(b)
	return b, nil
}

// newBook takes the lists by name.
func newBook(versions string, lists []*PriceList, matchers *cmdb.Matchers) *book {
	b := &book{versions: versions, schema: matchers.Schema, charges: []string{""}, shelves: map[shelfKey]*shelf{}}
	slices.SortStableFunc(lists, func(x, y *PriceList) int { return cmp.Compare(y.Priority, x.Priority) })
	rank := 0
	for _, list := range lists {
		b.currency = list.Currency
		for i, price := range list.Prices {
			rank++
			price.Class, price.Location = cmdb.FullName(price.Class), strings.ToLower(price.Location)
			r := &rule{Price: price, list: list.Name, index: i, rank: rank}
			r.matcher, _ = matchers.For(price.Class, price.Query)
			b.shelve(r, price.Location)
			b.shelve(r, anywhere)
			b.charges = append(b.charges, price.Extra)
		}
	}
	slices.Sort(b.charges)
	b.charges = slices.Clone(slices.Compact(b.charges))
	return b
}

func (b *book) shelve(r *rule, location string) {
	key := shelfKey{r.Extra, r.Class, location}
	if b.shelves[key] == nil {
		b.shelves[key] = &shelf{byText: map[string]map[string][]*rule{}}
	}
	s := b.shelves[key]
	s.all = append(s.all, r)
	if r.matcher == nil || r.matcher.Field == "" {
		s.others = append(s.others, r)
		return
	}
	field, text := r.matcher.Field, r.matcher.Value
	if s.byText[field] == nil {
		s.byText[field] = map[string][]*rule{}
	}
	s.byText[field][text] = append(s.byText[field][text], r)
}

// candidates gives lists, each in order, that have every rule of the shelf which may match.
func (s *shelf) candidates(record cmdb.Record) [][]*rule {
	if s == nil {
		return nil
	}
	lists := [][]*rule{s.others}
	for field, rules := range s.byText {
		if record[field] == (cmdb.Unknown{}) {
			return [][]*rule{s.all}
		}
		lists = append(lists, rules[strings.ToLower(jsonval.Text(record[field]))])
	}
	return lists
}

// subject is a CI to be priced, which may not exist yet.
type subject struct {
	record          cmdb.Record
	class, location string
	// mayBeAnywhere is set where a plan doesn't tell the location.
	mayBeAnywhere bool
}

func subjectOf(ci cmdb.Located) subject {
	return subject{record: ci.Record(), class: ci.Class, location: ci.Location}
}

// first gives the first rule of a charge that matches or may match; nil if there is none.
func (b *book) first(charge string, it subject) (first *rule, answer cmdb.Answer) {
	locations := []string{"", strings.ToLower(it.location)}
	if it.mayBeAnywhere {
		locations = []string{anywhere}
	}
	for class := b.schema[it.class]; class != nil; class = b.schema[class.Parent] {
		for _, location := range locations {
			for _, rules := range b.shelves[shelfKey{charge, class.Name, location}].candidates(it.record) {
				if r, said := firstOf(rules, it); r != nil && (first == nil || r.rank < first.rank) {
					first, answer = r, said
				}
			}
		}
	}
	return first, answer
}

func firstOf(rules []*rule, it subject) (*rule, cmdb.Answer) {
	for _, r := range rules {
		answer := cmdb.Maybe
		if r.matcher != nil {
			answer = r.matcher.Match(it.record)
		}
		if it.mayBeAnywhere && r.Location != "" {
			answer = min(answer, cmdb.Maybe)
		}
		if answer != cmdb.No {
			return r, answer
		}
	}
	return nil, cmdb.No
}

// quote is what one CI costs by the month. Without a price, both amounts are 0.
type quote struct {
	isPriced, isStopped bool
	// isUnknown says that the price is missing for want of a value that a plan does not tell.
	isUnknown bool
	// ifStarted is what a stopped CI would add.
	monthly, ifStarted money.Amount
	rules              []*rule
}

func (b *book) quote(it subject) quote {
	isStopped := it.record["state"] == "off"
	q := quote{isPriced: true, isStopped: isStopped}
	for _, charge := range b.charges {
		r, answer := b.first(charge, it)
		switch {
		case r == nil && charge != "":
			continue
		case r == nil || r.Unpriced && answer == cmdb.Yes:
			return quote{isStopped: isStopped}
		case answer == cmdb.Maybe || it.record[r.Per] == (cmdb.Unknown{}):
			return quote{isStopped: isStopped, isUnknown: true}
		}
		units := money.Whole(1)
		if r.Per != "" {
			var err error
			if units, err = money.Parse(jsonval.Text(it.record[r.Per])); err != nil {
				return quote{isStopped: isStopped}
			}
		}
		switch q.rules = append(q.rules, r); {
		case r.Monthly != nil:
			q.monthly = q.monthly.Plus(r.Monthly.Times(units))
		case isStopped:
			q.ifStarted = q.ifStarted.Plus(r.Hourly.Times(hoursInMonth).Times(units))
		default:
			q.monthly = q.monthly.Plus(r.Hourly.Times(hoursInMonth).Times(units))
		}
	}
	return q
}

// without says what its prices leave out; empty if nothing.
func (q quote) without() string {
	var parts []string
	for _, r := range q.rules {
		if r.Without != "" {
			parts = append(parts, r.Without)
		}
	}
	return strings.Join(parts, " and ")
}

// amount is nil if there is no price.
func (q quote) amount() *money.Amount {
	if !q.isPriced {
		return nil
	}
	return &q.monthly
}
