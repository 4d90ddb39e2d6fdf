package admin

import (
	"context"
	"slices"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/web/ui"
)

// step is one of those that lead to a first order.
type step struct {
	title, advice string
	// links lead to where it is done. The first is the main one.
	links []ui.Tab
	done  bool
}

// checklist is how far a new server has come.
type checklist struct {
	steps []step
	// attempt is the newest order for a stack, which has not succeeded. It may be nil.
	attempt *orders.Order
}

func (c checklist) next() int { return slices.IndexFunc(c.steps, func(s step) bool { return !s.done }) }

func (c checklist) done() (count int) {
	for _, s := range c.steps {
		if s.done {
			count++
		}
	}
	return count
}

// startOf gives the page where the caller's work begins.
func startOf(caller auth.Caller) ui.Redirect {
	switch {
	case caller.Can(auth.OperateAll):
		return "/attention"
	case caller.Can(auth.Design):
		return "/templates"
	case caller.Can(auth.PlaceOrders):
		return "/catalog"
	case caller.Can(auth.Approve):
		return "/approvals"
	case caller.Can(auth.ReadAudit):
		return "/audit"
	}
	return "/account"
}

var one = postgres.Page{Limit: 1}

func (p pages) home(ctx context.Context, r *ui.Request) (templ.Component, error) {
	if !r.Caller.Can(auth.Administer) {
		return nil, startOf(r.Caller)
	}
	me, err := p.Users.Users.Get(ctx, p.DB, r.Caller.Name)
	if err != nil {
		return nil, err
	}
	succeeded, err := p.newestCreation(ctx, r.Caller, orders.Succeeded)
	if err != nil {
		return nil, err
	}
	canSignIn := me.Password != nil || me.IdentityProvider != ""
	switch {
	case succeeded == nil:
		list, err := p.checklist(ctx, r.Caller, canSignIn)
		return homePage(list), err
	case !canSignIn:
		// They came by the link that works once.
		return nil, ui.Redirect("/account")
	}
	return nil, startOf(r.Caller)
}

// newestCreation gives the newest order for a stack that has the status, if one is given, and is no preview.
// It may give nil.
func (p pages) newestCreation(ctx context.Context, caller auth.Caller, status orders.Status) (*orders.Order, error) {
	for page := (postgres.Page{Limit: 10}); ; {
		query := orders.OrderQuery{Operation: blocks.CreateStack, Status: status}
		list, err := p.Orders.Orders(ctx, caller, query, page)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(list.Items, func(order *orders.Order) bool { return !order.Preview }); i >= 0 {
			return list.Items[i], nil
		}
		if list.Next == "" {
			return nil, nil
		}
		page.Cursor = list.Next
	}
}

func (p pages) checklist(ctx context.Context, caller auth.Caller, canSignIn bool) (list checklist, err error) {
	accounts, err := p.Defs.List(ctx, caller, "ServiceAccount", one)
	if err != nil {
		return list, err
	}
	providers, err := p.Defs.List(ctx, caller, "ConfigProvider", one)
	if err != nil {
		return list, err
	}
	templates, err := p.Templates.List(ctx, caller, "", one)
	if err != nil {
		return list, err
	}
	items, err := p.Defs.List(ctx, caller, "CatalogItem", one)
	if err != nil {
		return list, err
	}
	if list.attempt, err = p.newestCreation(ctx, caller, ""); err != nil {
		return list, err
	}
	source := step{
		title: "Bring in your templates", done: len(templates.Items) > 0,
		advice: "Point cmpd at a git repository or a folder. " +
			"It finds the Terraform modules and CloudFormation templates there.",
		links: []ui.Tab{{Text: "Add a config provider", URL: "/new/config-providers"}},
	}
	if len(providers.Items) > 0 && !source.done {
		name := providers.Items[0].Head().Name
		source.advice = "No template has been found in the config provider " + name +
			" yet. Check its source, or add another."
		source.links = slices.Insert(source.links, 0, ui.Tab{
			Text: "Check " + name, URL: ui.Path("definitions", "config-providers", name),
		})
	}
	list.steps = []step{
		{
			title: "Set your password", done: canSignIn,
			advice: "The link that brought you here works only once. With a password you can come back.",
			links:  []ui.Tab{{Text: "Set a password", URL: "/account"}},
		},
		{
			title: "Connect a cloud account", done: len(accounts.Items) > 0,
			advice: "An account says where stacks are made. It signs in with a stored credential, " +
				"or with a workload identity, which needs no key. One of the cloud “local” needs neither.",
			links: []ui.Tab{
				{Text: "Add an account", URL: "/new/service-accounts"},
				{Text: "Add a credential", URL: "/new/credentials"},
			},
		},
		source,
		{
			title: "Put a template in the catalog", done: len(items.Items) > 0,
			advice: "That makes an item, whose order form comes from the template's variables.",
			links:  []ui.Tab{{Text: "Choose a template", URL: "/templates"}},
		},
		{
			title: "Order it",
			advice: "Fill in the form and watch the order run. " +
				"What it makes becomes a stack, with its CIs in the CMDB.",
			links: []ui.Tab{{Text: "Open the catalog", URL: "/catalog"}},
		},
	}
	return list, nil
}
