// Package definitions is the pages of every kind of definition: lists, YAML, versions, new ones,
// and the templates that were discovered.
package definitions

import (
	"context"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/web/ui"
)

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	p := pages{site}
	site.Get("/definitions", p.overview)
	site.Get("/definitions/{plural}", p.list)
	site.Get("/definitions/{plural}/{name}", p.edit)
	site.Get("/definitions/{plural}/{name}/versions", p.versions)
	site.Get("/definitions/{plural}/{name}/since", p.since)
	site.Get("/definitions/policies/{name}/verdicts", p.verdicts)
	site.Get("/definitions/notifiers/{name}/deliveries", p.deliveries)
	site.Get("/definitions/cmdb-syncs/{name}/status", p.syncStatus)
	site.Get("/apply", p.apply)
	site.Post("/apply/yaml", p.readBatch)
	site.Get("/new/{plural}", p.create)
	site.Get("/templates", p.templates)
	site.Post("/new/{plural}/yaml", p.readYAML)
}

// all gives every definition of a kind, to one who may read definitions.
func (p pages) all(ctx context.Context, r *ui.Request, kind string) ([]defs.Definition, error) {
	// A requester may list catalog items too, but only as the shop shows them.
	if err := r.Caller.Require(auth.ReadDefinitions); err != nil {
		return nil, err
	}
	return defs.All[defs.Definition](ctx, p.Defs, r.Caller, kind)
}

// tile is a kind, with how many it has.
type tile struct {
	kind
	count, shipped int
}

func (p pages) overview(ctx context.Context, r *ui.Request) (templ.Component, error) {
	byTopic := map[string][]tile{}
	for _, k := range p.kinds() {
		all, err := p.all(ctx, r, k.Name)
		if err != nil {
			return nil, err
		}
		t := tile{kind: k, count: len(all)}
		for _, def := range all {
			if p.Defs.IsShipped(k.ref(def.Head().Name)) {
				t.shipped++
			}
		}
		byTopic[k.topic] = append(byTopic[k.topic], t)
	}
	return overviewPage(byTopic), nil
}

// entry is a definition, with where it came from.
type entry struct {
	kind
	def defs.Definition
	// newest is number 0 for one that is only shipped. For one that is deleted it is the deletion, and def is
	// what that removed.
	newest           defs.Version
	shipped, deleted bool
	// otherAccounts are those in which an AWS key can be tested before they use it.
	otherAccounts []defs.Definition
}

func (e entry) isStored() bool { return e.newest.Version > 0 && !e.deleted }

func (e entry) name() string { return e.def.Head().Name }

func (e entry) url() string { return ui.Path("definitions", e.Plural, e.name()) }

func (e entry) route() string { return ui.Path(e.Plural, e.name()) }

// entries gives the definitions of a kind that are in effect.
func (p pages) entries(ctx context.Context, r *ui.Request, k kind) ([]entry, error) {
	all, err := p.all(ctx, r, k.Name)
	if err != nil {
		return nil, err
	}
	newest, err := p.Defs.Newest(ctx, r.Caller, k.Name)
	entries := make([]entry, len(all))
	for i, def := range all {
		name := def.Head().Name
		entries[i] = entry{kind: k, def: def, newest: newest[name], shipped: p.Defs.IsShipped(k.ref(name))}
	}
	return entries, err
}

func (p pages) deletedEntries(ctx context.Context, r *ui.Request, k kind) ([]entry, error) {
	all, err := p.Defs.Deleted(ctx, r.Caller, k.Name)
	entries := make([]entry, len(all))
	for i, gone := range all {
		entries[i] = entry{kind: k, def: gone.Definition, newest: gone.Deletion, deleted: true}
	}
	return entries, err
}

// listing is one page of a kind's definitions, with how many are in effect and how many are deleted.
type listing struct {
	postgres.List[entry]
	total, deleted int
}

func (p pages) list(ctx context.Context, r *ui.Request) (templ.Component, error) {
	k, err := p.kind(r.Param("plural"))
	if err != nil {
		return nil, err
	}
	entries, err := p.entries(ctx, r, k)
	if err != nil {
		return nil, err
	}
	deleted, err := p.deletedEntries(ctx, r, k)
	if err != nil {
		return nil, err
	}
	l := listing{total: len(entries), deleted: len(deleted)}
	search, origin := strings.ToLower(r.Query("search")), r.Query("origin")
	if origin == "deleted" {
		entries = deleted
	}
	page := r.Page(100)
	after, err := page.After()
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		return e.name() <= after || !strings.Contains(strings.ToLower(e.name()+" "+summary(e.def)), search) ||
			origin == "shipped" && !e.shipped || origin == "yours" && e.newest.Version == 0
	})
	l.List = postgres.Cut(page, entries, entry.name)
	return listPage(k, l), err
}
