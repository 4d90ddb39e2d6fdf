package shop

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/catalog"
	"cmpd/internal/driver"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

// importKind is how an item's stacks take over what exists. Its feature is empty if they can't.
type importKind struct {
	feature driver.Feature
	service string
}

func (p pages) importKind(ctx context.Context, item *catalog.Item) (kind importKind, err error) {
	kind.service, err = p.Catalog.ServiceOf(ctx, p.DB, item)
	for _, feature := range p.Orders.Drivers.Features(item.Engine, kind.service) {
		if feature == driver.ImportState || feature == driver.ImportByName && kind.feature == "" {
			kind.feature = feature
		}
	}
	return kind, err
}

// imports asks which item the resources are to be a stack of.
func (p pages) imports(ctx context.Context, r *ui.Request) (templ.Component, error) {
	if err := r.Caller.RequireTo(auth.OperateAll, "import a stack"); err != nil {
		return nil, err
	}
	items, err := p.Catalog.Visible(ctx, p.DB, r.Caller)
	var importable []*catalog.Item
	for _, item := range items {
		if kind, err := p.importKind(ctx, item); err != nil {
			return nil, err
		} else if kind.feature != "" && item.CanBeOrderedBy(r.Caller) {
			importable = append(importable, item)
		}
	}
	return importsPage(importable), err
}

func (p pages) importForm(ctx context.Context, r *ui.Request) (templ.Component, error) {
	if err := r.Caller.RequireTo(auth.OperateAll, "import a stack"); err != nil {
		return nil, err
	}
	item, err := p.Catalog.Find(ctx, p.DB, r.Caller, r.Param("item"))
	if err != nil {
		return nil, err
	}
	kind, err := p.importKind(ctx, item)
	if err != nil {
		return nil, err
	} else if kind.feature == "" {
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
