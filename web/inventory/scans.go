package inventory

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/scans"
	"cmpd/web/ui"
)

// scanList is a page of scans, with the accounts that one can be started in.
type scanList struct {
	postgres.List[scans.Scan]
	accounts []*creds.Account
}

func (p pages) scans(ctx context.Context, r *ui.Request) (_ templ.Component, err error) {
	var l scanList
	query := scans.Query{Account: r.Query("account"), Status: orders.Status(r.Query("status"))}
	if l.List, err = p.Scans.Scans(ctx, r.Caller, query, r.Page(50)); err != nil {
		return nil, err
	}
	l.accounts, err = defs.All[*creds.Account](ctx, p.Defs, r.Caller, "ServiceAccount")
	return scansPage(l), err
}

func (p pages) scan(ctx context.Context, r *ui.Request) (templ.Component, error) {
	scan, err := p.Scans.Scan(ctx, r.Caller, r.Param("id"), 0)
	if err != nil {
		return nil, err
	}
	// Of an account that has been deleted since, the page links to all that is unowned.
	accountID := ""
	if account, err := p.Creds.Accounts.Get(ctx, p.DB, scan.Account); err == nil {
		accountID = account.AccountID
	}
	return scanPage(scan, accountID), nil
}

// startScan is the action that scans an account, and leads to that scan's page.
func startScan(account, button string) ui.Action {
	return ui.Action{API: "POST " + ui.Path("service-accounts", account, "scan"), Then: "/scans/{id}", Button: button}
}
