package pullrequests

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
)

// Event is a forge's word that something has happened to a pull request which is not from a fork.
type Event struct {
	// Hook is the webhook's name, and Source the sender's address.
	Hook, Source string
	// IsAt reports whether the request's repository is at an address.
	IsAt          func(address string) bool
	DefaultBranch string
	Number        int
	// Branch is the one that the request is to be merged into.
	Commit, Branch string
	// IsOpen is the request's state, and Ends is set for the event that has merged or closed it.
	IsOpen, Ends bool
}

// Hear makes a request due. It says what will come of that, and whether that is anything.
func (s *Service) Hear(ctx context.Context, hook Webhook, e Event) (message string, isAccepted bool, err error) {
	sources, err := s.sourcesOf(ctx, s.Pool, hook.Caller.Items)
	if err != nil {
		return "", false, err
	}
	i := slices.IndexFunc(sources, func(s source) bool { return e.IsAt(s.provider.Source) })
	if i < 0 {
		return "this repository is the source of none of the webhook's items", false, nil
	}
	// The name is not taken from the event, or whoever has the secret could aim the token at any repository.
	_, path := git.Locate(sources[i].provider.Source)
	r := &row{
		Request: Request{
			Webhook:    e.Hook,
			Repository: hook.Plans.account().Repository(path),
			Number:     e.Number,
			RunAs:      hook.Caller.Name,
		},
		Origin: git.Key(sources[i].provider.Source), DefaultBranch: e.DefaultBranch, Source: e.Source,
		Heard: heard{Commit: e.Commit, IsOpen: e.IsOpen},
	}
	// One that is known may have been turned to another branch. An edit of one that was merged long ago is no merge.
	isFollowed := slices.ContainsFunc(sources,
		func(s source) bool { return s.follows(r.Origin, e.Branch, e.DefaultBranch) })
	isAccepted, err = storeEvent(ctx, s.Pool, r, isFollowed && (e.IsOpen || e.Ends))
	switch {
	case isAccepted:
		return "cmpd will report on " + r.Name(), true, err
	case isFollowed:
		return "the request has ended before this event", false, err
	}
	return "none of the webhook's items follows the branch that the request is into", false, err
}

// Refresh has the forge asked about a request at once, and told all of it again. One that is open is planned anew.
func (s *Service) Refresh(ctx context.Context, caller auth.Caller, id string) error {
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		r, err := find(ctx, tx, caller, id)
		if err != nil {
			return err
		} else if !r.CanBeRefreshedBy(caller) {
			return caller.RequireTo(auth.OperateAll, "refresh a pull request")
		}
		if err := storeRefresh(ctx, tx, r.ID); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "refresh pull request", r.auditTarget())
	})
}

// Forget removes the requests of a webhook that is deleted. Their orders stay.
func Forget(ctx context.Context, db postgres.DB, hook string) error {
	return deleteOfHook(ctx, db, hook)
}

// Prune forgets the requests that ended long ago.
func (s *Service) Prune(ctx context.Context) error { return deleteOld(ctx, s.Pool) }
