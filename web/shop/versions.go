package shop

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/catalog"
	"cmpd/web/ui"
)

// versions lists those of an item's template, and compares two.
func (p pages) versions(ctx context.Context, r *ui.Request) (templ.Component, error) {
	item, err := p.Catalog.Find(ctx, p.DB, r.Caller, r.Param("item"))
	if err != nil {
		return nil, err
	}
	versions, err := p.Templates.Versions(ctx, p.DB, item.ConfigProvider, item.Template)
	if err != nil {
		return nil, err
	}
	var diff *catalog.VersionDiff
	if r.Query("from") != "" {
		found, err := p.Catalog.DiffVersions(ctx, p.DB, r.Caller, item.Name, r.Query("from"), r.Query("to"))
		if err != nil {
			return nil, err
		}
		diff = &found
	}
	return versionsPage(item, versions, diff), nil
}
