// Package shop is the catalog, and the forms that order a stack or a change of one.
package shop

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/environments"
	"cmpd/web/ui"
)

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	p := pages{site}
	site.Get("/catalog", p.catalog)
	site.Get("/catalog/{item}", p.order)
	site.Get("/catalog/{item}/versions", p.versions)
	site.Get("/blueprints/{blueprint}", p.orderBlueprint)
	site.Get("/environments/{environment}/update", p.updateEnvironment)
	site.Get("/imports", p.imports)
	site.Get("/imports/{item}", p.importForm)
	site.Get("/stacks/{stack}/update", p.update)
	site.Get("/stacks/{stack}/move", p.move)
	site.Get("/stacks/{stack}/run/{operation}", p.run)
	site.Get("/orders/{id}/edit", p.edit)
	site.Post("/catalog/outputs", p.outputs)
	site.Post("/catalog/values", readValues)
}

func title(item *catalog.Item) string { return cmp.Or(item.Title, item.Name) }

func category(item *catalog.Item) string { return cmp.Or(item.Category, "Other") }

// iconWords gives, for each icon, the words in a name that call for it.
var iconWords = [][2]string{
	{"database", "db database sql rds postgres redis cache"},
	{"bucket", "bucket s3 storage blob volume"},
	{"network", "network vpc vnet subnet dns cdn site"},
	{"server", "server vm instance host ec2 cluster workstation"},
	{"key", "key secret kms vault certificate"},
	{"users", "team user iam"},
}

func icon(item *catalog.Item) string {
	words := strings.FieldsFunc(strings.ToLower(item.Name+" "+item.Title), func(r rune) bool {
		return strings.ContainsRune(" -_.", r)
	})
	guess := "box"
	for _, pair := range slices.Backward(iconWords) {
		if slices.ContainsFunc(strings.Fields(pair[1]), func(word string) bool {
			return slices.Contains(words, word)
		}) {
			guess = pair[0]
		}
	}
	return cmp.Or(item.Icon, guess)
}

// offers lists the items and the blueprints that the user may see.
func (p pages) offers(ctx context.Context, r *ui.Request) (offers []offer, err error) {
	items, err := p.Catalog.Visible(ctx, p.DB, r.Caller)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		offers = append(offers, offer{Item: item})
	}
	blueprints, err := defs.All[*environments.Blueprint](ctx, p.Defs, r.Caller, "Blueprint")
	for _, blueprint := range blueprints {
		offers = append(offers, blueprintOffer(blueprint))
	}
	return offers, err
}

func (p pages) catalog(ctx context.Context, r *ui.Request) (templ.Component, error) {
	items, err := p.offers(ctx, r)
	var categories []string
	for _, item := range items {
		categories = append(categories, category(item.Item))
	}
	items = slices.DeleteFunc(items, func(item offer) bool {
		text := strings.ToLower(strings.Join([]string{item.Name, item.Title, item.Description, item.Category}, " "))
		return cmp.Or(r.Query("category"), category(item.Item)) != category(item.Item) ||
			slices.ContainsFunc(strings.Fields(strings.ToLower(r.Query("search"))), func(word string) bool {
				return !strings.Contains(text, word)
			})
	})
	slices.SortFunc(items, func(a, b offer) int {
		return cmp.Compare(strings.ToLower(title(a.Item)), strings.ToLower(title(b.Item)))
	})
	return catalogPage(items, slices.Compact(slices.Sorted(slices.Values(categories)))), err
}
