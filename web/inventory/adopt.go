package inventory

import (
	"context"
	"slices"

	"github.com/a-h/templ"

	"cmpd/internal/adopt"
	"cmpd/internal/cmdb"
	"cmpd/internal/platform/auth"
	"cmpd/web/ui"
)

// adoptPath is the page on which unowned CIs are chosen. Each ci in its query is ticked.
const adoptPath = "/adopt"

// adoptionForm has the CIs to choose from, with the ticked ones first.
type adoptionForm struct {
	cis     []cmdb.Located
	ticked  []string
	hasMore bool
	engines []string
	// stack is the name that an earlier try had.
	stack string
}

func (p pages) adopt(ctx context.Context, r *ui.Request) (templ.Component, error) {
	if err := r.Caller.RequireTo(auth.OperateAll, "adopt resources"); err != nil {
		return nil, err
	}
	ticked := slices.Compact(slices.Sorted(slices.Values(r.URL.Query()["ci"])))
	form := adoptionForm{
		ticked: ticked[:min(len(ticked), adopt.MaxCIs)], engines: p.Adoptions.Engines(), stack: r.Query("stack"),
	}
	var cis []*cmdb.CI
	for _, id := range form.ticked {
		ci, err := p.CMDB.Read(ctx, r.Caller, id)
		if err != nil {
			return nil, err
		}
		cis = append(cis, ci)
	}
	list, err := p.CMDB.List(ctx, r.Caller, cmdb.Query{Unowned: true, Text: r.Query("search")}, r.Page(200))
	if err != nil {
		return nil, err
	}
	for _, ci := range list.Items {
		if !slices.Contains(form.ticked, ci.ID) {
			cis = append(cis, ci)
		}
	}
	form.hasMore = list.Next != ""
	schema, err := p.CMDB.Schema(ctx, p.DB)
	if err != nil {
		return nil, err
	}
	form.cis, err = schema.Locate(ctx, p.DB, cis)
	return adoptPage(form), err
}
