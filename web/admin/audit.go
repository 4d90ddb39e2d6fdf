package admin

import (
	"context"
	"encoding/csv"
	"errors"
	"net/http"
	"time"

	"github.com/a-h/templ"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/web/ui"
)

func auditQuery(r *ui.Request) audit.Query {
	return audit.Query{
		Actor: r.Query("actor"), Action: r.Query("action"), Target: r.Query("target"),
		Source: r.Query("source"), Since: r.Query("since"), Until: r.Query("until"),
	}
}

func exportLink(q audit.Query) string {
	return ui.Link("/audit.csv", "actor", q.Actor, "action", q.Action, "target", q.Target, "source", q.Source, "since",
		q.Since, "until", q.Until)
}

func (p pages) audit(ctx context.Context, r *ui.Request) (templ.Component, error) {
	list, err := audit.List(ctx, p.DB, r.Caller, auditQuery(r), r.Page(50))
	refusal, ok := errors.AsType[*fault.Error](err)
	if ok && len(refusal.Problems) == 1 && refusal.Problems[0].Location != "cursor" {
		return auditPage(auditQuery(r), list, refusal.Problems[0]), nil
	}
	return auditPage(auditQuery(r), list, fault.Problem{}), err
}

// exportAudit writes every entry that the filters find, and holds only one page of them at a time.
func (p pages) exportAudit(w http.ResponseWriter, request *http.Request) {
	ctx, r, page := request.Context(), ui.NewRequest(request), postgres.Page{Limit: 1000}
	list, err := audit.List(ctx, p.DB, r.Caller, auditQuery(r), page)
	if err != nil {
		p.Refuse(w, request, err)
		return
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="audit-`+time.Now().UTC().Format(time.DateOnly)+`.csv"`)
	for rows := [][]string{audit.Columns}; ; rows = nil {
		for _, entry := range list.Items {
			rows = append(rows, entry.Row())
		}
		if csv.NewWriter(w).WriteAll(rows) != nil || list.Next == "" {
			return
		}
		page.Cursor = list.Next
		if list, err = audit.List(ctx, p.DB, r.Caller, auditQuery(r), page); err != nil {
			if ctx.Err() == nil {
				p.Log.Error("exporting the audit log", "error", err)
			}
			// A broken connection fails the download. A clean end would pass a part off as the whole.
			panic(http.ErrAbortHandler)
		}
	}
}
