// Package shop is the catalog, and the forms that order a stack or a change of one.
package shop

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	p := pages{site}
	site.Get("/catalog", p.catalog)
	site.Get("/catalog/{item}", p.order)
	site.Get("/stacks/{stack}/update", p.update)
	site.Get("/stacks/{stack}/run/{operation}", p.run)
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

func (p pages) catalog(ctx context.Context, r *ui.Request) (templ.Component, error) {
	items, err := p.Catalog.Visible(ctx, p.DB, r.Caller)
	var categories []string
	for _, item := range items {
		categories = append(categories, category(item))
	}
	items = slices.DeleteFunc(items, func(item *catalog.Item) bool {
		text := strings.ToLower(strings.Join([]string{item.Name, item.Title, item.Description, item.Category}, " "))
		return cmp.Or(r.Query("category"), category(item)) != category(item) ||
			slices.ContainsFunc(strings.Fields(strings.ToLower(r.Query("search"))), func(word string) bool {
				return !strings.Contains(text, word)
			})
	})
	slices.SortFunc(items, func(a, b *catalog.Item) int {
		return cmp.Compare(strings.ToLower(title(a)), strings.ToLower(title(b)))
	})
	return catalogPage(items, slices.Compact(slices.Sorted(slices.Values(categories)))), err
}

// form is what order-form.js is given.
type form struct {
	Schema any `json:"schema"`
	// Source is the route that gives the schema again, once a choice has narrowed it.
	Source string `json:"source,omitempty"`
	// Route takes the order, which has Request's fields and the form's.
	Route   string            `json:"route"`
	Request map[string]string `json:"request"`
	// Command starts the CLI's line for the same order.
	Command []string `json:"command"`
}

func (p pages) order(ctx context.Context, r *ui.Request) (templ.Component, error) {
	item, err := p.Catalog.Find(ctx, p.DB, r.Caller, r.Param("item"))
	if err != nil {
		return nil, err
	}
	schema, err := p.Catalog.Form(ctx, p.DB, catalog.FormRequest{Caller: r.Caller, Item: item.Name})
	if err != nil {
		return nil, err
	}
	markdown, err := p.Templates.Readme(ctx, item.ConfigProvider, item.Template, schema.TemplateVersion)
	return orderPage(item, schema.Accounts, markdown, form{
		Schema: schema, Source: ui.Path("catalog-items", item.Name, "form"), Route: "/orders",
		Request: map[string]string{"item": item.Name}, Command: []string{"order", item.Name},
	}), err
}

func (p pages) update(ctx context.Context, r *ui.Request) (templ.Component, error) {
	stack, err := p.Stacks.Stack(ctx, r.Caller, r.Param("stack"))
	if err != nil {
		return nil, err
	}
	schema, err := p.Orders.UpdateForm(ctx, r.Caller, stack.ID, catalog.Change{})
	return changePage(stack, "Update", "Only what you change is sent. The rest keeps its value.", form{
		Schema: schema, Source: ui.Path("stacks", stack.ID, "form"), Route: ui.Path("stacks", stack.ID, "orders"),
		Request: map[string]string{"operation": blocks.UpdateStack}, Command: []string{"update", stack.Name},
	}), err
}

func (p pages) run(ctx context.Context, r *ui.Request) (templ.Component, error) {
	stack, err := p.Stacks.Stack(ctx, r.Caller, r.Param("stack"))
	if err != nil {
		return nil, err
	}
	offered, err := p.Orders.Operations(ctx, r.Caller, stack.ID)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(offered, func(o orders.Offered) bool { return o.Name == r.Param("operation") })
	if i < 0 {
		return nil, fault.New(fault.NotFound, "the stack %s has no such operation", stack.Name)
	}
	operation := offered[i]
	return changePage(stack, operation.Name, operation.Description, form{
		Schema: operation.Form, Route: ui.Path("stacks", stack.ID, "orders"),
		Request: map[string]string{"operation": operation.Name}, Command: []string{"run", stack.Name, operation.Name},
	}), nil
}
