package runs

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/pullrequests"
	"cmpd/web/ui"
)

func (p pages) pullRequests(ctx context.Context, r *ui.Request) (templ.Component, error) {
	query := pullrequests.Query{State: r.Query("state"), Status: r.Query("status"), Stack: r.Query("stack")}
	list, err := p.PullRequests.Requests(ctx, r.Caller, query, r.Page(pageSize))
	return pullRequestsPage(list), err
}

func (p pages) pullRequest(ctx context.Context, r *ui.Request) (templ.Component, error) {
	request, err := p.PullRequests.Request(ctx, r.Caller, r.Param("id"))
	return pullRequestPage(request), err
}
