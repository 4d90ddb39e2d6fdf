// Package costs prices CIs by the price lists: those of a plan, of a stack, and of the whole estate over time.
package costs

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/money"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/processors"
)

// Kind is the name of the kind of definition.
const Kind = "PriceList"

// Service prices CIs, and keeps their sums.
type Service struct {
	Lists defs.Table[*PriceList]

	pool    *pgxpool.Pool
	cmdb    *cmdb.Service
	scripts *processors.Service

	latest atomic.Pointer[book]
	// reading is held by the one who makes the next book.
	reading sync.Mutex
}

// New registers the kind PriceList.
func New(pool *pgxpool.Pool, store *defs.Store, cis *cmdb.Service, scripts *processors.Service) *Service {
	s := &Service{pool: pool, cmdb: cis, scripts: scripts}
	s.Lists = defs.Register(store, defs.Kind[*PriceList]{Name: Kind, Plural: "price-lists", Check: s.checkList})
	return s
}

// PriceList says what CIs cost.
type PriceList struct {
	defs.Header
	Currency string  `json:"currency" doc:"A code such as USD. All lists have the same."`
	Priority int     `json:"priority,omitempty" doc:"A list with a higher one is read first. Equals are read by name."`
	Prices   []Price `json:"prices" doc:"The first that matches a CI counts."`
}

// Price is that of the CIs which it matches. It has one of Hourly, Monthly and Unpriced.
type Price struct {
	Class    string        `json:"class" doc:"Includes the classes below it."`
	Location string        `json:"location,omitempty" doc:"The id of the CI's datacenter, such as eu-west-1."`
	Query    string        `json:"query,omitempty" doc:"An encoded query on the CI's own attributes."`
	Extra    string        `json:"extra,omitempty" doc:"Names a further charge, such as storage. The first price of each name that matches is added to the CI's own."`
	Per      string        `json:"per,omitempty" doc:"A number to multiply by, such as size_gb."`
	Hourly   *money.Amount `json:"hourly,omitempty" doc:"Counts 730 times a month, and not while the CI's state is off."`
	Monthly  *money.Amount `json:"monthly,omitempty"`
	Unpriced bool          `json:"unpriced,omitempty" doc:"What it matches has no price, whatever follows."`
	Without  string        `json:"without,omitempty" doc:"What the price leaves out, such as: its root volume. It is shown beside each CI that has the price."`
}

// mostProblems ends the check of a long list that is wrong throughout.
const mostProblems = 20

// mostInWithout bounds a text that a plan repeats for each resource.
const mostInWithout = 100

var currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)

func (s *Service) checkList(ctx context.Context, c *defs.Checker, list *PriceList) error {
	if err := s.checkCurrency(ctx, c, list); err != nil {
		return err
	}
	if len(list.Prices) == 0 {
		c.Add("prices", "give at least one price")
	}
	matchers, err := s.matchers(ctx, c.DB)
	if err != nil {
		return err
	}
	isClass := map[string]bool{}
	for i, price := range list.Prices {
		at := fmt.Sprintf("prices[%d]", i)
		if !isClass[price.Class] {
			isClass[price.Class] = s.cmdb.UseClass(ctx, c, at+".class", price.Class)
		}
		if isClass[price.Class] {
			price.check(c, at, matchers)
		}
		if len(c.Problems) >= mostProblems {
			break
		}
	}
	return nil
}

func (s *Service) checkCurrency(ctx context.Context, c *defs.Checker, list *PriceList) error {
	if !currencyCode.MatchString(list.Currency) {
		c.Add("currency", "give a code of three capitals, such as USD or EUR")
		return nil
	}
	all, err := s.Lists.List(ctx, c.DB)
	for _, other := range all {
		if other.Currency != list.Currency {
			c.Add("currency", "the price list %s is in %s, and cmpd converts no currencies: "+
				"to change it, apply all lists together", other.Name, other.Currency)
			break
		}
	}
	return err
}

func (p Price) check(c *defs.Checker, at string, matchers *cmdb.Matchers) {
	if isPriced := p.Hourly != nil || p.Monthly != nil; isPriced == p.Unpriced || p.Hourly != nil && p.Monthly != nil {
		c.Add(at, "give one of hourly, monthly and unpriced: true")
	}
	if p.Unpriced && p.Without != "" {
		c.Add(at+".without", "this is for an hourly or a monthly price")
	} else if utf8.RuneCountInString(p.Without) > mostInWithout {
		c.Add(at+".without", "this may have at most %d characters", mostInWithout)
	}
	class := cmdb.FullName(p.Class)
	_, err := matchers.For(class, p.Query)
	c.Fail(at+".query", err)
	if p.Per == "" {
		return
	}
	column, err := matchers.Column(class, p.Per)
	switch {
	case err != nil:
		c.Fail(at+".per", err)
	case p.Unpriced:
		c.Add(at+".per", "this is for an hourly or a monthly price")
	case column.Type != cmdb.Integer && column.Type != cmdb.Number && column.Type != "":
		c.Add(at+".per", "%s is of type %s, and must be a number", p.Per, column.Type)
	}
}

// matchers knows the attributes that a class declares, that a mapping fills, or that some CI has had.
func (s *Service) matchers(ctx context.Context, db postgres.DB) (*cmdb.Matchers, error) {
	schema, err := s.cmdb.Schema(ctx, db)
	if err != nil {
		return nil, err
	}
	forecast, err := s.scripts.Forecaster(ctx, db)
	if err != nil {
		return nil, err
	}
	undeclared, err := cmdb.UndeclaredAttributes(ctx, db)
	for _, mapping := range forecast {
		for name := range mapping.Attributes {
			if _, isDeclared := schema.Column(cmdb.FullName(mapping.Class), name); !isDeclared {
				undeclared = append(undeclared, name)
			}
		}
	}
	return &cmdb.Matchers{Schema: schema, Undeclared: undeclared}, err
}
