package shop

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/environments"
	"cmpd/internal/orders"
	"cmpd/web/ui"
)

func (p pages) orderBlueprint(ctx context.Context, r *ui.Request) (templ.Component, error) {
	blueprint, err := p.Environments.Blueprint(ctx, p.DB, r.Caller, r.Param("blueprint"))
	if err != nil {
		return nil, err
	}
	schema, err := p.Environments.Form(ctx, r.Caller, blueprint.Name)
	return blueprintPage(blueprint, schema, form{
		Schema: schema, Source: ui.Path("blueprints", blueprint.Name, "form"), Route: "/environments",
		Command: []string{"order", blueprint.Name}, IsEnvironment: true, Blueprint: blueprint.Name,
	}), err
}

func (p pages) updateEnvironment(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.Environments.Environment(ctx, r.Caller, r.Param("environment"), 0)
	if err != nil {
		return nil, err
	}
	schema, err := p.Environments.UpdateForm(ctx, r.Caller, e.ID)
	return environmentUpdatePage(e, form{
		Schema: schema, Source: ui.Path("environments", e.ID, "form"), Route: ui.Path("environments", e.ID, "orders"),
		Draft:   orders.FormValues{Operation: blocks.UpdateStack},
		Command: []string{"update", "--environment", e.Name}, IsEnvironment: true,
	}), err
}

// offer is a card of the catalog: an item, or a blueprint in an item's words.
type offer struct {
	*catalog.Item
	// parts is 0 for an item.
	parts int
}

func blueprintOffer(b *environments.Blueprint) offer {
	item := &catalog.Item{Header: b.Header, Title: b.Title, Category: b.Category, Groups: b.Groups, Lease: b.Lease}
	item.Icon = "graph"
	return offer{item, len(b.Parts)}
}

func (o offer) url() string {
	if o.parts > 0 {
		return ui.Path("blueprints", o.Name)
	}
	return ui.Path("catalog", o.Name)
}
