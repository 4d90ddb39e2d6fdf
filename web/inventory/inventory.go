// Package inventory is the pages of the CMDB and its scans, and the results of a search.
package inventory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/web/ui"
)

// PictureAssets are what a page with a picture needs.
var PictureAssets = []string{"inventory.css", "inventory.js"}

// mostDrawn bounds the CIs of one picture.
const mostDrawn = 60

// impactDepth is how many relations the list of what depends on a CI follows.
const impactDepth = 100

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	site.Get("/cmdb", pages{site}.list)
	site.Get(adoptPath, pages{site}.adopt)
	site.Get("/cmdb/{id}", pages{site}.ci)
	site.GetCSV("/cmdb.csv", "cis", ciColumns, pages{site}.ciRows)
	site.GetCSV("/cmdb/{id}/impact.csv", "impact", impactColumns, pages{site}.impactRows)
	site.Get("/scans", pages{site}.scans)
	site.Get("/scans/{id}", pages{site}.scan)
	site.Get(ui.SearchPath, pages{site}.search)
}

// listing is a part of the CIs of a class.
type listing struct {
	postgres.List[*cmdb.CI]
	// stackNames has those of the CIs' stacks, by id.
	stackNames map[string]string
	// parts has those that are folded under each CI.
	parts  map[string][]*cmdb.CI
	schema cmdb.Schema
	class  string
	// refusal says what is wrong with a filter.
	refusal string
}

func (p pages) list(ctx context.Context, r *ui.Request) (_ templ.Component, err error) {
	l := listing{class: cmdb.FullName(cmp.Or(r.Query("class"), cmdb.RootClass))}
	if l.schema, err = p.CMDB.Schema(ctx, p.DB); err != nil {
		return nil, err
	}
	l.List, l.stackNames, err = p.findCIs(ctx, r, r.Page(50), !isFiltered(r))
	if err == nil {
		l.parts, err = p.CMDB.Parts(ctx, r.Caller, l.Items, mostFolded+1)
	}
	if code := fault.CodeOf(err); code == fault.Invalid || code == fault.NotFound {
		l.refusal, err = strings.TrimPrefix(err.Error(), "the request is not valid: "), nil
	}
	return listPage(l), err
}

// findCIs gives the CIs that the request's filters find, and the names of their stacks.
func (p pages) findCIs(
	ctx context.Context, r *ui.Request, page postgres.Page, withoutParts bool,
) (list postgres.List[*cmdb.CI], stackNames map[string]string, err error) {
	query := cmdb.Query{
		Class: r.Query("class"), Encoded: r.Query("query"), Text: r.Query("search"), Retired: r.Query("retired") != "",
		Unowned: r.Query("unowned") != "", AccountID: r.Query("account_id"),
		Owner: r.Query("owner"), Group: r.Query("group"),
	}
	query.OnlyWholes = withoutParts
	if r.Query("stack") != "" {
		stack, err := p.Stacks.Stack(ctx, r.Caller, r.Query("stack"))
		if err != nil {
			return list, nil, err
		}
		query.StackID = stack.ID
	}
	if list, err = p.CMDB.List(ctx, r.Caller, query, page); err != nil {
		return list, nil, err
	}
	stackNames, err = p.CMDB.StackNames(ctx, list.Items)
	return list, stackNames, err
}

// detail is one CI with all that stands round it.
type detail struct {
	*cmdb.CI
	// stack is nil for a CI of none.
	stack *stacks.Stack
	// others holds, by id, the CIs that it refers to or is related to.
	others    map[string]*cmdb.CI
	relations postgres.List[cmdb.Relation]
	impact    cmdb.Impact
	history   postgres.List[cmdb.Event]
	picture   *picture
	parts     []*cmdb.CI
}

func (p pages) ci(ctx context.Context, r *ui.Request) (_ templ.Component, err error) {
	d := detail{others: map[string]*cmdb.CI{}}
	if d.CI, err = p.CMDB.Read(ctx, r.Caller, r.Param("id")); err != nil {
		return nil, err
	}
	d.WithSources()
	if d.StackID != "" {
		if d.stack, err = p.Stacks.Stack(ctx, r.Caller, d.StackID); err != nil {
			return nil, err
		}
	}
	switch r.Query("tab") {
	case "history":
		d.history, err = p.CMDB.History(ctx, r.Caller, d.ID, r.Page(30))
	case "impact":
		d.impact, err = p.CMDB.Impact(ctx, r.Caller, d.ID, impactDepth, 500)
	case "relations":
		if d.relations, err = p.CMDB.Relations(ctx, r.Caller, d.ID, r.Page(100)); err == nil {
			_, err = p.loadRelated(ctx, r.Caller, &d)
		}
	default:
		err = p.overview(ctx, r.Caller, &d)
	}
	return ciPage(d), err
}

// loadRelated reads the CIs that a detail names, and gives the relations among them.
func (p pages) loadRelated(ctx context.Context, caller auth.Caller, d *detail) ([]cmdb.Relation, error) {
	ids := []string{d.ID}
	for _, relation := range d.relations.Items {
		ids = append(ids, relation.Parent, relation.Child)
	}
	for _, dependant := range d.impact.Items {
		ids = append(ids, dependant.ID)
	}
	for _, value := range d.Attributes {
		if postgres.IsID(jsonval.Text(value)) {
			ids = append(ids, jsonval.Text(value))
		}
	}
	cis, relations, err := p.CMDB.Among(ctx, caller, ids)
	for _, ci := range cis {
		d.others[ci.ID] = ci
	}
	return relations, err
}

// overview draws the CI between what it needs and what would suffer from its loss.
func (p pages) overview(ctx context.Context, caller auth.Caller, d *detail) (err error) {
	d.relations, err = p.CMDB.Relations(ctx, caller, d.ID, postgres.Page{Limit: 200})
	if err != nil {
		return err
	}
	d.impact, err = p.CMDB.Impact(ctx, caller, d.ID, 3, mostDrawn/2)
	if err != nil {
		return err
	}
	if err := p.foldParts(ctx, caller, d); err != nil {
		return err
	}
	d.relations.Items = slices.DeleteFunc(d.relations.Items, func(relation cmdb.Relation) bool {
		dependant, _ := relation.Ends()
		return dependant != d.ID
	})
	leftOut := d.impact.Truncated || d.relations.Next != "" || len(d.relations.Items) > mostDrawn/2
	d.relations.Items = d.relations.Items[:min(len(d.relations.Items), mostDrawn/2)]
	relations, err := p.loadRelated(ctx, caller, d)
	tones := map[string]string{d.ID: "current"}
	cis := []*cmdb.CI{d.CI}
	add := func(id, tone string) {
		if _, drawn := tones[id]; !drawn && d.others[id] != nil {
			tones[id], cis = tone, append(cis, d.others[id])
		}
	}
	for _, dependant := range d.impact.Items {
		add(dependant.ID, "affected")
	}
	for _, relation := range d.relations.Items {
		_, needed := relation.Ends()
		add(needed, "")
	}
	d.picture = draw("Relations of "+d.Name, cis, relations)
	d.picture.leftOut = leftOut
	for _, n := range d.picture.nodes {
		n.tone = tones[n.id]
	}
	return err
}

// StackPicture draws a stack's live CIs, and only counts their parts. It goes straight into a card, and is nil for a
// stack that has none.
func StackPicture(ctx context.Context, site *ui.Site, caller auth.Caller, stackID string) (templ.Component, error) {
	query := cmdb.Query{StackID: stackID, OnlyWholes: true}
	list, err := site.CMDB.List(ctx, caller, query, postgres.Page{Limit: mostDrawn})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	ids := make([]string, len(list.Items))
	for i, ci := range list.Items {
		ids[i] = ci.ID
	}
	cis, relations, err := site.CMDB.Among(ctx, caller, ids)
	if err != nil {
		return nil, err
	}
	parts, err := site.CMDB.Parts(ctx, caller, list.Items, mostFolded+1)
	p := draw("The stack's resources", cis, relations)
	p.leftOut = list.Next != ""
	p.noteParts(parts)
	return drawing(p), err
}
