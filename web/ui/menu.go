package ui

import (
	"context"
	"slices"

	"cmpd/internal/auth"
)

// Page says what stands round a page's content.
type Page struct {
	Title, Lead string
	// Section is the path of its entry in the menu.
	Section string
	// Crumbs lead up to it.
	Crumbs []Tab
	// Status, if set, stands beside the title.
	Status string
	// Assets are its own styles and scripts in web/static.
	Assets []string
}

// Tab is a link with its text.
type Tab struct {
	Text, URL string
	Current   bool
}

type entry struct {
	text, path, icon string
	// Any one of the rights shows it; with none, it is for all.
	rights []auth.Right
}

type section struct {
	heading string
	entries []entry
}

func needs(rights ...auth.Right) []auth.Right { return rights }

var sections = []section{
	{"Order", []entry{{"Catalog", "/catalog", "catalog", nil}, {"Stacks", "/stacks", "stack", nil}, {"Orders", "/orders", "order", nil}}},
	{"Operate", []entry{
		{"Attention", "/attention", "pulse", nil},
		{"Approvals", "/approvals", "inbox", needs(auth.Approve)},
		{"CMDB", "/cmdb", "graph", nil},
	}},
	{"Design", []entry{
		{"Blocks", "/definitions/resource-blocks", "blocks", needs(auth.ReadDefinitions)},
		{"Scripts", "/definitions/scripts", "code", needs(auth.ReadDefinitions)},
		{"Templates", "/templates", "box", needs(auth.ReadDefinitions)},
		{"Definitions", "/definitions", "file", needs(auth.ReadDefinitions)},
	}},
	{"Administer", []entry{
		{"Users", "/users", "users", needs(auth.Administer)},
		{"Workers", "/workers", "server", needs(auth.SeeAll)},
		{"Audit log", "/audit", "history", needs(auth.ReadAudit)},
	}},
}

func menu(ctx context.Context) (shown []section) {
	for _, s := range sections {
		s.entries = slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool {
			return e.rights != nil && !slices.ContainsFunc(e.rights, Current(ctx).Caller.Can)
		})
		if len(s.entries) > 0 {
			shown = append(shown, s)
		}
	}
	return shown
}

func theme(ctx context.Context) string {
	if cookie, err := Current(ctx).Cookie("cmpd_theme"); err == nil && (cookie.Value == "light" || cookie.Value == "dark") {
		return cookie.Value
	}
	return ""
}
