// Package admin is the pages of those who run cmpd: the first steps, users and their tokens,
// the workers, the agents and the audit log.
package admin

import (
	"cmpd/internal/platform/audit"
	"cmpd/web/ui"
)

type pages struct{ *ui.Site }

var assets = []string{"admin.css", "admin.js"}

// Routes adds the pages.
func Routes(site *ui.Site) {
	p := pages{site}
	site.Get("/", p.home)
	site.Get("/account", p.account)
	site.Get("/users", p.users)
	site.Get("/users/{name}", p.user)
	site.Get("/workers", p.workers)
	site.Get("/agents", p.agents)
	site.Get("/signing-keys", p.signingKeys)
	site.Get("/audit", p.audit)
	site.GetCSV("/audit.csv", "audit", audit.Columns, p.auditRows)
}
