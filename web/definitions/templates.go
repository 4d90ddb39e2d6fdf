package definitions

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/catalog"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
	"cmpd/web/ui"
)

// source is a config provider, with what was discovered in it.
type source struct {
	*templates.ConfigProvider
	last  templates.Discovery
	found postgres.List[templates.Template]
	// items holds the names of the catalog items, by template.
	items map[string][]string
}

func (p pages) templates(ctx context.Context, r *ui.Request) (templ.Component, error) {
	providers, err := p.all(ctx, r, "ConfigProvider")
	if err != nil {
		return nil, err
	}
	items, err := p.all(ctx, r, "CatalogItem")
	if err != nil {
		return nil, err
	}
	only, page := r.Query("provider"), postgres.Page{Limit: 15}
	if only != "" {
		found, err := p.Defs.Get(ctx, r.Caller, p.Templates.Providers.Ref(only))
		if err != nil {
			return nil, err
		}
		providers, page = append(providers[:0], found.Definition), r.Page(100)
	}
	sources := make([]source, len(providers))
	for i, provider := range providers {
		s := source{ConfigProvider: provider.(*templates.ConfigProvider), items: map[string][]string{}}
		for _, def := range items {
			if item := def.(*catalog.Item); item.ConfigProvider == s.Name {
				s.items[item.Template] = append(s.items[item.Template], item.Name)
			}
		}
		if s.Source != "" {
			if s.last, err = p.Templates.LastDiscovery(ctx, r.Caller, s.Name); err != nil {
				return nil, err
			}
			if s.found, err = p.Templates.List(ctx, r.Caller, s.Name, page); err != nil {
				return nil, err
			}
		}
		sources[i] = s
	}
	return templatesPage(sources, only != ""), nil
}
