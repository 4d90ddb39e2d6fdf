package ui

import (
	"context"
	"slices"

	"cmpd/internal/platform/auth"
)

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
			{"Stacks", "/stacks", "stack", ""}, {"Orders", "/orders", "order", ""},
		},
	},
	{"Operate", []entry{
		{"Attention", "/attention", "pulse", ""},
		{"Approvals", "/approvals", "inbox", auth.Approve},
		{"CMDB", "/cmdb", "graph", ""},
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
