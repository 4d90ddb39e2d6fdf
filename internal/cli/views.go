package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks/state"
)

// printView prints one of views, which the server has at the path.
func (g getter) printView(ctx context.Context, view, name, path string) error {
	switch {
	case view == "form" && g.wantsTable:
		return g.printForm(ctx, name, path)
	case view == "form":
		return g.show(ctx, path, "account", "location")
	case view == "history" && g.output == "":
		return g.printHistory(ctx, path)
	case view == "history":
		return g.printList(ctx, path, listing{plural: "changes", added: []string{"names"}})
	case view == "operations" && g.wantsTable:
		return g.printOperations(ctx, path)
	case view == "relations" && g.wantsTable:
		return g.printRelations(ctx, path)
	case view == "relations":
		g.output = cmp.Or(g.output, "yaml")
		return g.printList(ctx, path, listing{plural: view})
	case view == "times" && g.output == "":
		return g.printTimes(ctx, path)
	case view == "versions" && g.output == "":
		return g.printVersions(ctx, path)
	case view == "versions":
		return g.printList(ctx, path, listing{plural: view})
	case view == "revisions":
		return g.printList(ctx, path, listing{plural: view, added: gitNameFields, columns: []string{
			"number", "order_number", "operation", "status", "requester",
			"template_version", "engine_version", "created_at",
		}})
	case view == "findings":
		return g.printFindingsOf(ctx, name)
	case view == "impact":
		return g.printImpactOf(ctx, name)
	case view == "unsettled":
		return g.printUnsettled(ctx, name)
	case view == "state":
		g.output = cmp.Or(g.output, "json")
	case view == "plan":
		g.output = cmp.Or(g.output, "json")
		return g.show(ctx, path, "step")
	case view == "order-state":
		g.output = cmp.Or(g.output, "json")
		return g.show(ctx, path, "set-aside")
	}
	return g.show(ctx, path)
}

// listView reads a list that takes no filter.
func listView[T any](ctx context.Context, g getter, path, plural string) ([]T, error) {
	query, err := g.filters(plural)
	if err != nil {
		return nil, err
	}
	return listAs[T](ctx, g.client, path, query, g.limit)
}

func (g getter) printRows(plural string, columns []string, rows [][]string) error {
	if len(rows) == 0 {
		return g.printItems(nil, listing{plural: plural})
	}
	return printRows(g.console.Out, columns, rows)
}

func (g getter) printOperations(ctx context.Context, path string) error {
	type operation struct {
		orders.Offered
		Form catalog.Schema `json:"form"`
	}
	var operations postgres.List[operation]
	if _, err := g.filters("operations"); err != nil {
		return err
	} else if err := g.get(ctx, path, &operations); err != nil {
		return err
	}
	var rows [][]string
	for _, one := range operations.Items {
		var parameters []string
		for _, parameter := range one.Form.Properties {
			note := typeOf(parameter.Schema)
			if slices.Contains(one.Form.Required, parameter.Name) {
				note += ", required"
			}
			parameters = append(parameters, parameter.Name+" ("+note+")")
		}
		rows = append(rows, []string{cell(one.Name), cell(strings.Join(parameters, ", ")), cell(one.Description)})
	}
	return g.printRows("operations", []string{"operation", "parameters", "description"}, rows)
}

func (g getter) printRelations(ctx context.Context, path string) error {
	relations, err := listView[cmdb.Relation](ctx, g, path, "relations")
	if err != nil {
		return err
	}
	var ids []string
	for _, relation := range relations {
		ids = append(ids, relation.Parent, relation.Child)
	}
	cis, err := g.liveCIs(ctx, ids)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, relation := range relations {
		parent, child := cis[relation.Parent], cis[relation.Child]
		rows = append(rows, []string{
			cell(cmp.Or(parent.Name, relation.Parent)), cell(parent.Class), cell(relation.Type),
			cell(cmp.Or(child.Name, relation.Child)), cell(child.Class),
		})
	}
	return g.printRows("relations", []string{"parent", "parent_class", "relation", "child", "child_class"}, rows)
}

// liveCIs gives, by id, those of the CIs that are not retired.
func (c client) liveCIs(ctx context.Context, ids []string) (map[string]cmdb.CI, error) {
	const perRequest = 100
	found := map[string]cmdb.CI{}
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), perRequest) {
		cis, err := listAs[cmdb.CI](ctx, c, "/cis", url.Values{"query": {"sys_idIN" + strings.Join(some, ",")}}, 0)
		if err != nil {
			return nil, err
		}
		for _, ci := range cis {
			found[ci.ID] = ci
		}
	}
	return found, nil
}

// printHistory gives each changed column a line of its own.
func (g getter) printHistory(ctx context.Context, path string) error {
	type event struct {
		cmdb.Event
		At      string                     `json:"at"`
		Changes map[string]cmdb.Difference `json:"changes"`
	}
	events, err := listView[event](ctx, g, path, "changes")
	if err != nil {
		return err
	}
	var rows [][]string
	for _, e := range events {
		order := "-"
		if e.OrderNumber != 0 {
			order = fmt.Sprint(e.OrderNumber)
		}
		start := []string{cell(forDisplay("at", e.At)), cell(string(e.Action)), cell(e.Actor), order}
		if len(e.Changes) == 0 {
			rows = append(rows, append(start, "-"))
		}
		for _, column := range defs.Keys(e.Changes) {
			rows = append(rows, append(start, cell(column)+": "+describeDifference(e.Changes[column], e.Names)))
			start = make([]string, len(start))
		}
	}
	return g.printRows("changes", []string{"at", "action", "actor", "order", "changes"}, rows)
}

// describeDifference has a name in place of each id that names knows.
func describeDifference(difference cmdb.Difference, names map[string]string) string {
	show := func(value any) string {
		text := jsonval.Text(value)
		return cell(cmp.Or(names[text], text, "(none)"))
	}
	if difference.From == nil {
		return show(difference.To)
	}
	return show(difference.From) + " -> " + show(difference.To)
}

func (g getter) printUnsettled(ctx context.Context, name string) error {
	var stack struct {
		Unsettled []state.Unsettled `json:"unsettled"`
	}
	if _, err := g.filters("unsettled"); err != nil {
		return err
	} else if err := g.get(ctx, route("stacks", name), &stack); err != nil {
		return err
	}
	if g.output != "" {
		return g.output.print(g.console.Out, listOf(stack.Unsettled))
	}
	var rows [][]string
	columns := []string{"address", "phase", "id", "order"}
	hasSuggestion := slices.ContainsFunc(stack.Unsettled, func(u state.Unsettled) bool { return u.SuggestedIDs != nil })
	if hasSuggestion {
		columns = append(columns, "suggested_ids")
	}
	numbers := map[string]string{}
	for _, resource := range stack.Unsettled {
		if numbers[resource.Order] == "" {
			var order orders.Order
			if err := g.get(ctx, route("orders", resource.Order), &order); err != nil {
				return err
			}
			numbers[resource.Order] = fmt.Sprint(order.Number)
		}
		row := []string{
			cell(resource.Address), cell(string(resource.Phase)), cell(resource.ID), numbers[resource.Order],
		}
		if hasSuggestion {
			row = append(row, cell(strings.Join(resource.SuggestedIDs, ", ")))
		}
		rows = append(rows, row)
	}
	return g.printRows("unsettled resources", columns, rows)
}
