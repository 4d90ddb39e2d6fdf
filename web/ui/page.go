package ui

import "context"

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

func theme(ctx context.Context) string {
	cookie, err := Current(ctx).Cookie("cmpd_theme")
	if err == nil && (cookie.Value == "light" || cookie.Value == "dark") {
		return cookie.Value
	}
	return ""
}
