package ui

import (
	"context"
	"slices"

	"cmpd/internal/platform/auth"
)

// SearchPath is the page that the search box leads to.
const SearchPath = "/search"

const approvalsPath = "/approvals"

type entry struct {
	text, path, icon string
	// right is empty for an entry that is for all.
	right auth.Right
}

type section struct {
	heading string
	entries []entry
}

var sections = []section{
	{
		"Order", []entry{
			{"Catalog", "/catalog", "catalog", ""},
			{"Stacks", "/stacks", "stack", ""}, {"Environments", "/environments", "graph", ""},
			{"Orders", "/orders", "order", ""},
		},
	},
	{"Operate", []entry{
		{"Attention", "/attention", "pulse", ""},
		{"Approvals", approvalsPath, "inbox", auth.Approve},
		{"Rollouts", "/rollouts", "flag", ""},
		{"Pull requests", "/pull-requests", "code", ""},
		{"CMDB", "/cmdb", "graph", ""},
		{"Scans", "/scans", "search", auth.SeeAll},
		{"Costs", "/costs", "coins", ""},
	}},
	{"Design", []entry{
		{"Blocks", "/definitions/resource-blocks", "blocks", auth.ReadDefinitions},
		{"Scripts", "/definitions/scripts", "code", auth.ReadDefinitions},
		{"Templates", "/templates", "box", auth.ReadDefinitions},
		{"Definitions", "/definitions", "file", auth.ReadDefinitions},
	}},
	{"Administer", []entry{
		{"Users", "/users", "users", auth.Administer},
		{"Workers", "/workers", "server", auth.SeeAll},
		{"Agents", "/agents", "network", auth.SeeAll},
		{"Signing keys", "/signing-keys", "key", auth.SeeAll},
		{"Audit log", "/audit", "history", auth.ReadAudit},
	}},
}

func menu(ctx context.Context) (shown []section) {
	for _, s := range sections {
		s.entries = slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool {
			return e.right != "" && !Can(ctx, e.right)
		})
		if len(s.entries) > 0 {
			shown = append(shown, s)
		}
	}
	return shown
}

// waiting counts what waits for the user behind an entry. A page is worth showing without it, so a failure gives 0.
func (e entry) waiting(ctx context.Context) int {
	if e.path != approvalsPath {
		return 0
	}
	r := Current(ctx)
	count, err := r.site.Orders.CountAwaiting(ctx, r.Caller)
	if err != nil && ctx.Err() == nil {
		r.site.Log.Error("making the menu", "error", err)
	}
	return count
}

// searched gives the text of the search box.
func searched(ctx context.Context, current string) string {
	if current != SearchPath {
		return ""
	}
	return Current(ctx).Query("q")
}
