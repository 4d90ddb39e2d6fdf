package shop

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
	"cmpd/web/ui"
)

// form is what order-form.js is given, and what the page round it shows.
type form struct {
	Schema any `json:"schema"`
	// Source is the route that gives the schema again, once a choice has narrowed it.
	Source string `json:"source,omitempty"`
	// Route takes the order, and Draft is what that starts as.
	Route string            `json:"route"`
	Draft orders.FormValues `json:"draft"`
	// Command starts the CLI's line for the same order.
	Command []string `json:"command"`
	// StackID is that of the stack that is changed. StackNames has, by id, the names of those whose outputs it takes.
	StackID    string            `json:"stackID,omitempty"`
	StackNames map[string]string `json:"stackNames"`
	// IsEnvironment is set where a whole one is ordered or updated. Blueprint is that of a new one.
	IsEnvironment bool   `json:"isEnvironment,omitempty"`
	Blueprint     string `json:"blueprint,omitempty"`

	// tried is the order that Draft is taken from, if any.
	tried *orders.Tried
	// makesNoPlan is set for an operation that can't be previewed.
	makesNoPlan bool
	// isImport is set for an import, which the form only previews. The preview has the button that imports.
	isImport bool
	// versions are the other template versions that may be chosen.
	versions []templates.Version
}

func (f form) isUpdate() bool { return f.Draft.Operation == blocks.UpdateStack }

func (f form) isMove() bool { return f.isUpdate() && f.Draft.Item != "" }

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
	if err != nil || !item.CanBeOrderedBy(r.Caller) {
		return itemPage(item, markdown, notForYou(schema)), err
	}
	data := form{
		Schema: schema, Source: ui.Path("catalog-items", item.Name, "form"), Route: "/orders",
		Command: []string{"order", item.Name}, StackNames: map[string]string{},
	}
	isOfItem := func(o *orders.Order) bool { return o.Item == item.Name && o.Operation == blocks.CreateStack }
	if err := p.fillFromOrder(ctx, r, &data, isOfItem); err != nil {
		return nil, err
	}
	data.Draft.Item = item.Name
	data.versions, err = p.otherVersions(ctx, item, schema.TemplateVersion)
	return itemPage(item, markdown, newStackForm(item, schema.Accounts, data)), err
}

func (p pages) update(ctx context.Context, r *ui.Request) (templ.Component, error) {
	stack, err := p.Stacks.Stack(ctx, r.Caller, r.Param("stack"))
	if err != nil {
		return nil, err
	}
	schema, err := p.Orders.UpdateForm(ctx, r.Caller, stack.ID, catalog.Change{})
	if err != nil {
		return nil, err
	}
	data := changeForm(stack, schema, "update", stack.Name)
	data.Source = ui.Path("stacks", stack.ID, "form")
	if err := p.fillFromOrder(ctx, r, &data, func(o *orders.Order) bool {
		return o.StackID == stack.ID && (o.Operation == blocks.UpdateStack || o.Operation == blocks.CreateStack)
	}); err != nil {
		return nil, err
	}
	tried := data.Draft
	data.Draft = orders.FormValues{Operation: blocks.UpdateStack, Reason: tried.Reason}
	if data.tried != nil && data.tried.IsCurrent {
		data.tried.LeftOut = nil // the stack has its values, secrets included
	} else {
		data.Draft.Change = tried.Change
	}
	// A stack outlives its item.
	item, err := p.Catalog.Items.Get(ctx, p.DB, stack.Item)
	if err == nil {
		data.versions, err = p.otherVersions(ctx, item, schema.TemplateVersion)
	} else if fault.CodeOf(err) == fault.NotFound {
		err = nil
	}
	return changePage(stack, "Update", "Only what you change is sent. The rest keeps its value.", data), err
}

// move is the form of an update that takes the stack to the item in the address.
func (p pages) move(ctx context.Context, r *ui.Request) (templ.Component, error) {
	stack, err := p.Stacks.Stack(ctx, r.Caller, r.Param("stack"))
	if err != nil {
		return nil, err
	}
	item := r.Query("item")
	if item == "" || item == stack.Item {
		return nil, ui.Redirect(ui.Path("stacks", stack.ID))
	}
	schema, err := p.Orders.UpdateForm(ctx, r.Caller, stack.ID, catalog.Change{Item: item})
	if err != nil {
		return nil, err
	}
	data := changeForm(stack, schema, "update", stack.Name)
	data.Source = ui.Path("stacks", stack.ID, "form")
	data.Draft = orders.FormValues{Operation: blocks.UpdateStack, Item: item}
	lead := fmt.Sprintf("From the item %s to %s. It keeps its state, and the values below.", stack.Item, item)
	return changePage(stack, "Move", lead, data), nil
}

func (p pages) run(ctx context.Context, r *ui.Request) (templ.Component, error) {
	stack, err := p.Stacks.Stack(ctx, r.Caller, r.Param("stack"))
	if err != nil {
		return nil, err
	}
	operation, err := p.Orders.Operation(ctx, r.Caller, stack, r.Param("operation"))
	if err != nil {
		return nil, err
	}
	canPreview, err := p.Orders.CanPreview(ctx, stack, operation.Name)
	if err != nil {
		return nil, err
	}
	data := changeForm(stack, operation.Form, "run", stack.Name, operation.Name)
	data.makesNoPlan = !canPreview
	err = p.fillFromOrder(ctx, r, &data, func(o *orders.Order) bool {
		return o.StackID == stack.ID && o.Operation == operation.Name
	})
	data.Draft.Operation = operation.Name
	return changePage(stack, operation.Name, operation.Description, data), err
}

func changeForm(stack *stacks.Stack, schema any, command ...string) form {
	names := map[string]string{}
	for _, source := range stack.DependsOn {
		names[source.StackID] = source.Stack
	}
	return form{
		Schema: schema, Route: ui.Path("stacks", stack.ID, "orders"), Command: command,
		StackID: stack.ID, StackNames: names,
	}
}

// otherVersions lists the versions of an item's template but for one. A pinned item has no others.
func (p pages) otherVersions(ctx context.Context, item *catalog.Item, except string) ([]templates.Version, error) {
	if item.TemplateVersion != "" {
		return nil, nil
	}
	versions, err := p.Templates.Versions(ctx, p.DB, item.ConfigProvider, item.Template)
	return slices.DeleteFunc(versions, func(v templates.Version) bool { return v.Version == except }), err
}

// fillFromOrder starts a form with the values of the order that the address names, if it names one.
func (p pages) fillFromOrder(ctx context.Context, r *ui.Request, data *form, fits func(*orders.Order) bool) error {
	if r.Query("from") == "" {
		return nil
	}
	tried, err := p.Orders.Tried(ctx, r.Caller, r.Query("from"))
	if err != nil {
		return err
	} else if !fits(tried.Order) {
		return fault.New(fault.NotFound, "order %d was not made with this form", tried.Order.Number)
	}
	data.tried, data.Draft = tried, tried.Request
	maps.Copy(data.StackNames, tried.StackNames)
	return nil
}

// edit leads from an order to the form that places it again, with its values.
func (p pages) edit(ctx context.Context, r *ui.Request) (templ.Component, error) {
	tried, err := p.Orders.Tried(ctx, r.Caller, r.Param("id"))
	if err != nil {
		return nil, err
	}
	order := tried.Order
	path := ui.Path("stacks", order.StackID, "run", order.Operation)
	switch {
	case tried.Stack.EndedAt != nil:
		// A first order that made nothing has left its name free.
		path = ui.Path("catalog", order.Item)
	case order.FromItem != "" && order.Item != tried.Stack.Item:
		return nil, ui.Redirect(ui.Link(ui.Path("stacks", order.StackID, "move"), "item", order.Item))
	case order.Operation == blocks.CreateStack, order.Operation == blocks.UpdateStack:
		path = ui.Path("stacks", order.StackID, "update")
	}
	return nil, ui.Redirect(ui.Link(path, "from", strconv.FormatInt(order.Number, 10)))
}
