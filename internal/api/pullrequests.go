package api

import (
	"context"
	"net/http"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/pullrequests"
)

// PullRequestID is the pull request in a route.
type PullRequestID struct {
	ID string `path:"id" doc:"cmpd's own, and not the request's number."`
}

func (r *routes) pullRequestRoutes() {
	handle(r, route{spec: "GET /pull-requests", summary: "List the pull requests that webhooks plan, newest first"},
		func(ctx context.Context, caller auth.Caller, in *struct {
			pullrequests.Query
			Paging
		},
		) (*Reply[postgres.List[pullrequests.Request]], error) {
			return reply(r.PullRequests.Requests(ctx, caller, in.Query, in.page()))
		})
	handle(r, route{spec: "GET /pull-requests/{id}", summary: "Read a pull request, with its plans and updates"},
		func(ctx context.Context, caller auth.Caller, in *PullRequestID) (*Reply[*pullrequests.Request], error) {
			return reply(r.PullRequests.Request(ctx, caller, in.ID))
		})
	handle(r, route{
		spec: "POST /pull-requests/{id}/refresh", summary: "Plan a pull request again, and report to its forge at once",
		status: http.StatusAccepted,
	},
		func(ctx context.Context, caller auth.Caller, in *PullRequestID) (*Reply[*pullrequests.Request], error) {
			if err := r.PullRequests.Refresh(ctx, caller, in.ID); err != nil {
				return nil, err
			}
			return reply(r.PullRequests.Request(ctx, caller, in.ID))
		})
}
