// Package spending is the pages that say what the estate, and each stack, costs.
package spending

import (
	"cmp"
	"context"
	"strconv"

	"github.com/a-h/templ"

	"cmpd/internal/costs"
	"cmpd/internal/format/csvcell"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/web/ui"
)

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	p := pages{site}
	site.Get("/costs", p.costs)
	site.GetCSV("/costs.csv", "costs",
		[]string{"day", "key", "monthly", "currency", "unowned", "unpriced", "stopped", "if_started"}, p.rows)
	site.Get("/stacks/{stack}/cost", p.stack)
}

// view is a report, with the choices that it was made for.
type view struct {
	*costs.Report
	// by is label for any label.
	by, label, days string
	chart           chart
}

func (p pages) report(ctx context.Context, r *ui.Request) (v view, err error) {
	v = view{by: cmp.Or(r.Query("by"), "group"), label: r.Query("label"), days: cmp.Or(r.Query("days"), "30")}
	days, err := strconv.Atoi(v.days)
	if err != nil {
		return v, fault.At("days", "this must be a whole number")
	}
	groupBy := v.by
	if v.by == "label" {
		// No label has a space in its key, so until one is chosen all is under "no label".
		groupBy = "label:" + cmp.Or(v.label, " ")
	}
	v.Report, err = p.Costs.Report(ctx, r.Caller, groupBy, days)
	return v, err
}

func (p pages) costs(ctx context.Context, r *ui.Request) (templ.Component, error) {
	v, err := p.report(ctx, r)
	if err != nil {
		return nil, err
	}
	v.chart, err = newChart(v.Report, v.nameOf)
	return costsPage(v), err
}

// nameOf gives a key as people read it.
func (v view) nameOf(key string) string {
	if key == costs.UnownedKey {
		return "Unowned"
	}
	return cmp.Or(key, "No "+v.by)
}

// stacksOf links to the stacks that have a key; nowhere if the list has no filter for them.
func (v view) stacksOf(key string) string {
	switch {
	case key == "" || key == costs.UnownedKey:
		return ""
	case v.by == "label":
		return ui.Link("/stacks", "label", v.label+"="+key)
	}
	return ui.Link("/stacks", v.by, key)
}

func (p pages) rows(ctx context.Context, r *ui.Request, _ postgres.Page) ([][]string, string, error) {
	v, err := p.report(ctx, r)
	if err != nil {
		return nil, "", err
	}
	points, err := v.History(nil)
	rows := make([][]string, len(points))
	for i, point := range points {
		rows[i] = []string{
			point.Day, csvcell.Of(point.Key), point.Monthly.String(), point.Currency, point.Unowned.String(),
			strconv.Itoa(point.Unpriced), strconv.Itoa(point.Stopped), point.IfStarted.String(),
		}
	}
	return rows, "", err
}

func (p pages) stack(ctx context.Context, r *ui.Request) (templ.Component, error) {
	stack, err := p.Stacks.Stack(ctx, r.Caller, r.Param("stack"))
	if err != nil {
		return nil, err
	}
	lines, err := p.Stacks.CostLines(ctx, r.Caller, stack.ID)
	return stackPage(stack, lines), err
}
