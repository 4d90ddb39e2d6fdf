// Package runs is the pages of orders and of the stacks that they make.
package runs

import "cmpd/web/ui"

const pageSize = 50

type pages struct{ *ui.Site }

// Routes adds the pages.
func Routes(site *ui.Site) {
	p := pages{site}
	site.Get("/orders", p.orders)
	site.Get("/orders/{id}", p.order)
	site.Get("/orders/{id}/plan", p.plan)
	site.Get("/orders/{id}/template", p.writtenTemplate)
	site.Get("/stacks", p.stacks)
	site.Get("/stacks/{stack}", p.stack)
	site.Get("/environments", p.environments)
	site.Get("/environments/{environment}", p.environment)
	site.Get("/environments/{environment}/plan", p.environmentPlan)
	site.Get("/rollouts", p.rollouts)
	site.Get("/rollouts/{id}", p.rollout)
	site.Get("/pull-requests", p.pullRequests)
	site.Get("/pull-requests/{id}", p.pullRequest)
	site.Get("/quotas", p.quotas)
}
