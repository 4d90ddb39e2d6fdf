package definitions

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/cmdbsync"
	"cmpd/internal/format/jsonval"
	"cmpd/web/ui"
)

var syncTones = map[cmdbsync.State]string{
	cmdbsync.Current: ui.Good, cmdbsync.Throttled: ui.Warn, cmdbsync.Paused: ui.Warn, cmdbsync.Failing: ui.Bad,
}

func (p pages) syncStatus(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.entry(ctx, r, "cmdb-syncs")
	if err != nil {
		return nil, err
	}
	status, err := p.Syncs.Status(ctx, r.Caller, e.name())
	if err != nil {
		return nil, err
	}
	refusals, err := p.Syncs.Refusals(ctx, r.Caller, e.name(), r.Page(50))
	return syncPage(e, status, refusals), err
}

func resend(e entry, button string, what cmdbsync.Resend) ui.Action {
	body, _ := jsonval.Marshal(what) // it has only text and a flag
	return ui.Action{API: "POST " + e.route() + "/resend", Body: string(body), Button: button}
}
