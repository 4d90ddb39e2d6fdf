// Package designer is the workbench: the editors of scripts, of resource blocks and of an item's fields.
package designer

import (
	"cmp"
	"context"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/web/ui"
)

type pages struct{ *ui.Site }

// Routes adds the pages. One without a name is for a new definition, which ?from=NAME makes a copy.
func Routes(site *ui.Site) {
	site.Get("/designer/scripts", pages{site}.script)
	site.Get("/designer/scripts/{name}", pages{site}.script)
	site.Get("/designer/blocks", pages{site}.block)
	site.Get("/designer/blocks/{name}", pages{site}.block)
	site.Get("/designer/library", pages{site}.libraryPart)
	site.Get("/designer/items/{name}", pages{site}.item)
	site.Post("/designer/items/{name}/form", pages{site}.draftForm)
}

// kind is a kind of definition that has an editor.
type kind struct{ name, plural, path, noun, list string }

var (
	scriptKind = kind{"Script", "scripts", "scripts", "script", "Scripts"}
	blockKind  = kind{"ResourceBlock", "resource-blocks", "blocks", "block", "Blocks"}
	itemKind   = kind{"CatalogItem", "catalog-items", "items", "item", "Catalog items"}
)

// subject is the definition that a page edits.
type subject struct {
	kind
	// stored is its name, or empty for a new one.
	stored string
	defs.Found
}

func (p pages) subject(ctx context.Context, r *ui.Request, k kind, blank defs.Definition) (s subject, err error) {
	blank.Head().Kind = k.name
	s = subject{kind: k, stored: r.Param("name"), Found: defs.Found{Definition: blank}}
	if s.stored != "" {
		if err = r.Caller.Require(auth.ReadDefinitions); err == nil {
			s.Found, err = p.Defs.Get(ctx, r.Caller, defs.Ref{Kind: k.name, Name: s.stored})
		}
		return s, err
	}
	if err = r.Caller.Require(auth.Design); err != nil || r.Query("from") == "" {
		return s, err
	}
	if s.Found, err = p.Defs.Get(ctx, r.Caller, defs.Ref{Kind: k.name, Name: r.Query("from")}); err == nil {
		s.Definition.Head().Name = ""
	}
	return s, err
}

func (s subject) page(assets ...string) ui.Page {
	list := ui.Path("definitions", s.plural)
	return ui.Page{
		Title: cmp.Or(s.stored, "New "+s.noun), Section: list, Crumbs: []ui.Tab{{Text: s.list, URL: list}},
		Assets: append([]string{"designer.css"}, assets...),
	}
}
