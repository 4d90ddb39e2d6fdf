package costs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"cmpd/internal/format/money"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// UnownedKey is the key of the unowned CIs, unless the grouping is by account.
const UnownedKey = "(unowned)"

// The bounds of a history.
const (
	MostDays   = 1096
	mostPoints = 250_000
)

// Row is what the CIs with one key cost.
type Row struct {
	Key      string `json:"key" doc:"Empty for the stacks that have no such group or label."`
	Currency string `json:"currency"`
	Sum
	Unowned money.Amount `json:"unowned" doc:"The part of monthly that is of unowned CIs."`
}

// Plus adds another row's amounts to this one's.
func (r Row) Plus(other Row) Row {
	return Row{r.Key, other.Currency, r.plus(other.Sum), r.Unowned.Plus(other.Unowned)}
}

func (r Row) minus(other Row) Row {
	r.Monthly, r.IfStarted = r.Monthly.Minus(other.Monthly), r.IfStarted.Minus(other.IfStarted)
	r.Stopped, r.Unpriced = r.Stopped-other.Stopped, r.Unpriced-other.Unpriced
	r.Unowned = r.Unowned.Minus(other.Unowned)
	return r
}

// Report is what a caller's share of the estate costs.
type Report struct {
	Items    []Row `json:"items" nullable:"false" doc:"The dearest first."`
	Total    Row   `json:"total" doc:"Its currency is empty if there is no price list."`
	Updating bool  `json:"updating" doc:"Set while many CIs are being priced again, as after a change of prices."`

	// first and today are the days that it goes from and to, and changes what changed on each after the first.
	first, today time.Time
	changes      map[string][]Row
}

// grouping has a column of the sums, or else a label's key.
type grouping struct{ column, label string }

func groupingOf(text string) (grouping, error) {
	columns := map[string]string{"group": "group_name", "owner": "owner", "item": "item", "account": "account"}
	if key, isLabel := strings.CutPrefix(text, "label:"); isLabel && key != "" {
		return grouping{label: postgres.Text(key)}, nil
	} else if column := columns[cmp.Or(text, "group")]; column != "" {
		return grouping{column: column}, nil
	}
	return grouping{}, fault.At("group_by", "%q is none of group, owner, item, account and label:KEY", text)
}

// Report adds up what the caller may see, for so many days up to today.
func (s *Service) Report(ctx context.Context, caller auth.Caller, groupBy string, days int) (*Report, error) {
	by, err := groupingOf(groupBy)
	if err != nil {
		return nil, err
	} else if days < 1 || days > MostDays {
		return nil, fault.At("days", "this must be from 1 to %d", MostDays)
	}
	deadline := time.Now().Add(patience)
	isDone, err := s.refreshWhile(ctx, func() bool { return time.Now().Before(deadline) })
	if err != nil {
		return nil, err
	}
	b, err := s.book(ctx, s.pool)
	if err != nil {
		return nil, err
	}
	report := &Report{Items: []Row{}, Total: Row{Currency: b.currency}, Updating: !isDone, changes: map[string][]Row{}}
	if report.first, report.today, err = selectDays(ctx, s.pool, b.currency); err != nil {
		return nil, err
	}
	if from := report.today.AddDate(0, 0, 1-days); from.After(report.first) {
		report.first = from
	}
	rows, err := selectGroups(ctx, s.pool, caller, by, b.currency, report.first)
	for _, row := range rows {
		if row.Day == nil {
			report.Items, report.Total = append(report.Items, row.Row), report.Total.Plus(row.Row)
		} else {
			day := row.Day.Format(time.DateOnly)
			report.changes[day] = append(report.changes[day], row.Row)
		}
	}
	slices.SortFunc(report.Items, func(x, y Row) int {
		return cmp.Or(y.Monthly.Cmp(x.Monthly.Decimal), strings.Compare(x.Key, y.Key))
	})
	return report, err
}

// Point is a row as it stood at the end of a day.
type Point struct {
	Day string `json:"day" format:"date" doc:"In UTC."`
	Row
}

// Days lists those of the report, oldest first. It has none from before the first price list.
func (r *Report) Days() (days []string) {
	for day := r.first; !day.After(r.today); day = day.AddDate(0, 0, 1) {
		days = append(days, day.Format(time.DateOnly))
	}
	return days
}

// History gives each day's rows, oldest first, and leaves out those that have nothing. Rename, which may be nil, puts
// several keys under one.
func (r *Report) History(rename func(key string) string) ([]Point, error) {
	standing := map[string]Row{}
	rowFor := func(other Row) Row {
		key := other.Key
		if rename != nil {
			key = rename(key)
		}
		row := standing[key]
		row.Key, row.Currency = key, other.Currency
		return row
	}
	for _, item := range r.Items {
		row := rowFor(item)
		standing[row.Key] = row.Plus(item)
	}
	points := []Point{}
	for _, day := range slices.Backward(r.Days()) {
		maps.DeleteFunc(standing, func(_ string, row Row) bool { return row.isZero() })
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(standing))) {
			points = append(points, Point{day, standing[key]})
		}
		if len(points) > mostPoints {
			return nil, fault.At("days", "this history has over %d rows: ask for fewer days", mostPoints)
		}
		for _, change := range r.changes[day] {
			row := rowFor(change)
			standing[row.Key] = row.minus(change)
		}
	}
	slices.Reverse(points)
	return points, nil
}
