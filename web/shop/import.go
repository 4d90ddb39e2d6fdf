package shop

import (
	"context"
	"slices"

	"github.com/a-h/templ"

	"cmpd/internal/catalog"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

// importKind gives the feature by which an item's engine takes over what exists; empty if it can't.
func (p pages) importKind(item *catalog.Item) driver.Feature {
	engine, err := p.Orders.Drivers.For(item.Engine)
	for _, feature := range []driver.Feature{driver.ImportState, driver.ImportByName} {
		if err == nil && driver.Supports(engine, feature) {
			return feature
		}
	}
	return ""
}

// imports asks which item the resources are to be a stack of.
func (p pages) imports(ctx context.Context, r *ui.Request) (templ.Component, error) {
	if err := r.Caller.RequireTo(auth.OperateAll, "import a stack"); err != nil {
		return nil, err
	}
	items, err := p.Catalog.Visible(ctx, p.DB, r.Caller)
	return importsPage(slices.DeleteFunc(items, func(item *catalog.Item) bool {
		return p.importKind(item) == "" || !item.CanBeOrderedBy(r.Caller)
	})), err
}

func (p pages) importForm(ctx context.Context, r *ui.Request) (templ.Component, error) {
	if err := r.Caller.RequireTo(auth.OperateAll, "import a stack"); err != nil {
		return nil, err
	}
	item, err := p.Catalog.Find(ctx, p.DB, r.Caller, r.Param("item"))
	if err != nil {
		return nil, err
	}
	kind := p.importKind(item)
	if kind == "" {
		return nil, fault.New(fault.NotFound, "%s", driver.ImportState.Refusal(item.Engine))
	}
	schema, err := p.Catalog.Form(ctx, p.DB, catalog.FormRequest{Caller: r.Caller, Item: item.Name})
	if err != nil {
		return nil, err
	}
	data := form{
		Schema: schema, Source: ui.Path("catalog-items", item.Name, "form"), Route: "/imports",
		Draft: orders.FormValues{Item: item.Name}, StackNames: map[string]string{}, isImport: true,
	}
	return importPage(item, kind, schema.Accounts, data), nil
}
