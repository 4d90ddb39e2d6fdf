// Package watch is the pages that say what waits for somebody: the approvals, and all that needs attention.
package watch

import "cmpd/web/ui"

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	site.Get("/attention", pages{site}.attention)
	site.Get("/approvals", pages{site}.approvals)
}
