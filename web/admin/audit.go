package admin

import (
	"context"
	"errors"

	"github.com/a-h/templ"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/web/ui"
)

func auditQuery(r *ui.Request) audit.Query {
	return audit.Query{
		Actor: r.Query("actor"), Action: r.Query("action"), Target: r.Query("target"), Source: r.Query("source"),
		Order: r.Query("order"), Outcome: r.Query("outcome"), Since: r.Query("since"), Until: r.Query("until"),
	}
}

func (p pages) audit(ctx context.Context, r *ui.Request) (templ.Component, error) {
	list, err := audit.List(ctx, p.DB, r.Caller, auditQuery(r), r.Page(50), p.Defs.Plurals())
	refusal, ok := errors.AsType[*fault.Error](err)
	if ok && len(refusal.Problems) == 1 && refusal.Problems[0].Location != "cursor" {
		return auditPage(auditQuery(r), list, refusal.Problems[0]), nil
	}
	return auditPage(auditQuery(r), list, fault.Problem{}), err
}

func (p pages) auditRows(ctx context.Context, r *ui.Request, page postgres.Page) ([][]string, string, error) {
	list, err := audit.List(ctx, p.DB, r.Caller, auditQuery(r), page, p.Defs.Plurals())
	rows := make([][]string, len(list.Items))
	for i, entry := range list.Items {
		rows[i] = entry.Row()
	}
	return rows, list.Next, err
}
