package pullrequests

import (
	"context"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Query narrows a list of requests. Empty fields don't.
type Query struct {
	Webhook string `query:"webhook"`
	Number  int    `query:"number" minimum:"0" maximum:"2147483647" doc:"The request's own, at its forge."`
	State   string `query:"state" enum:"open,closed,merged"`
	Status  string `query:"status" enum:"running,awaiting_approval,succeeded,failed,cancelled,skipped"`
	Stack   string `query:"stack" doc:"Only those that change the stack with this id or name."`
}

// Requests lists those that the caller sees, newest first.
func (s *Service) Requests(
	ctx context.Context, caller auth.Caller, query Query, page postgres.Page,
) (postgres.List[Request], error) {
	all, err := selectPage(ctx, s.Pool, caller, query, page)
	return postgres.Cut(page, all, func(r Request) string { return r.ID }), err
}

// find reads a request without its stacks. It is seen by the webhook's user, and by whoever sees one of those stacks.
func find(ctx context.Context, db postgres.DB, caller auth.Caller, id string) (*Request, error) {
	found, err := selectByID(ctx, db, caller, id)
	if err != nil {
		return nil, err
	} else if len(found) == 0 {
		return nil, fault.New(fault.NotFound, "there is no pull request %q", id)
	}
	return &found[0], nil
}

// Request reads one, with those of its stacks that the caller sees.
func (s *Service) Request(ctx context.Context, caller auth.Caller, id string) (*Request, error) {
	r, err := find(ctx, s.Pool, caller, id)
	if err != nil {
		return nil, err
	}
	members, err := selectMembers(ctx, s.Pool, caller, r.ID)
	r.Plans, r.Updates = []Member{}, []Member{}
	for _, member := range members {
		if member.Phase == planning {
			r.Plans = append(r.Plans, *member)
		} else {
			r.Updates = append(r.Updates, *member)
		}
	}
	return r, err
}
