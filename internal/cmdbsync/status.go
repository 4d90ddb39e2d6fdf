package cmdbsync

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const maxResent = 1000

// State is how a sync stands, in a word.
type State string

// The states.
const (
	Current   State = "current"
	Sending   State = "sending"
	Throttled State = "throttled"
	Failing   State = "failing"
	Paused    State = "paused"
)

// Status is how a sync stands.
type Status struct {
	Name         string     `json:"name"`
	URL          string     `json:"url"`
	State        State      `json:"state" enum:"current,sending,throttled,failing,paused"`
	Sent         int        `json:"sent" doc:"The CIs that the instance has."`
	Waiting      int        `json:"waiting" doc:"The CIs that may have something to send."`
	WaitingSince *time.Time `json:"waiting_since,omitempty" doc:"The time of the oldest change that waits."`
	Refused      int        `json:"refused" doc:"The CIs and relations that the instance has refused."`
	LastSentAt   *time.Time `json:"last_sent_at,omitempty"`
	Error        string     `json:"error,omitempty" doc:"Why it is failing or throttled."`
	RetryAt      *time.Time `json:"retry_at,omitempty"`
}

// Statuses gives that of every sync.
func (s *Service) Statuses(ctx context.Context, caller auth.Caller) ([]Status, error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return nil, err
	}
	return selectStatuses(ctx, s.pool, "")
}

// require is an error unless the caller has the right and the sync exists.
func (s *Service) require(ctx context.Context, caller auth.Caller, right auth.Right, name string) error {
	if err := caller.Require(right); err != nil {
		return err
	}
	_, err := s.Syncs.Get(ctx, s.pool, name)
	return err
}

// Status says how one sync stands.
func (s *Service) Status(ctx context.Context, caller auth.Caller, name string) (Status, error) {
	if err := s.require(ctx, caller, auth.SeeAll, name); err != nil {
		return Status{}, err
	}
	statuses, err := selectStatuses(ctx, s.pool, name)
	if err != nil {
		return Status{}, err
	} else if len(statuses) == 0 {
		return Status{}, fault.New(fault.NotFound, "the CMDBSync %s has been deleted", name)
	}
	return statuses[0], nil
}

// Refusal is a CI, or a relation of it, that the instance did not take.
type Refusal struct {
	CI        string    `json:"ci"`
	Name      string    `json:"name"`
	Class     string    `json:"class"`
	Relation  string    `json:"relation,omitempty" doc:"Its type, if what was refused is a relation of which the CI is the parent."`
	Child     string    `json:"child,omitempty"`
	ChildName string    `json:"child_name,omitempty"`
	Message   string    `json:"message"`
	At        time.Time `json:"at"`
}

// Refusals lists what stands refused, by CI.
func (s *Service) Refusals(
	ctx context.Context, caller auth.Caller, name string, page postgres.Page,
) (list postgres.List[Refusal], err error) {
	if err := s.require(ctx, caller, auth.SeeAll, name); err != nil {
		return list, err
	}
	after, err := page.After()
	if err != nil {
		return list, err
	}
	refusals, err := selectRefusals(ctx, s.pool, name, after, page.Limit)
	return postgres.Cut(page, refusals, func(r Refusal) string { return r.CI + r.Child + r.Relation }), err
}

// Resend says what to send again. Left empty, it is what was refused.
type Resend struct {
	CIs []string `json:"cis,omitempty" doc:"The ids of up to 1,000 CIs, each with the relations of which it is the parent."`
	All bool     `json:"all,omitempty" doc:"Everything, as after the instance was cloned or restored."`
}

// Describe says it in words.
func (r Resend) Describe() string {
	switch {
	case r.All:
		return "everything"
	case len(r.CIs) == 1:
		return "the CI " + r.CIs[0]
	case len(r.CIs) > 1:
		return fmt.Sprintf("%d CIs, the first %s", len(r.CIs), r.CIs[0])
	}
	return "what was refused"
}

// Resend has CIs sent although they have not changed. It does not wait for that.
func (s *Service) Resend(ctx context.Context, caller auth.Caller, name string, what Resend) (Status, error) {
	if err := s.require(ctx, caller, auth.OperateAll, name); err != nil {
		return Status{}, err
	}
	switch {
	case what.All && len(what.CIs) > 0:
		return Status{}, fault.At("cis", "give either CIs or all")
	case len(what.CIs) > maxResent:
		return Status{}, fault.At("cis", "up to %d CIs may be named: send all again instead", maxResent)
	}
	for i, id := range what.CIs {
		what.CIs[i] = postgres.Text(id)
	}
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		unknown, err := unknownAmong(ctx, tx, name, what.CIs)
		if err != nil {
			return err
		} else if len(unknown) > 0 {
			return fault.At("cis", "there is no CI with the id %.60q", unknown[0])
		}
		if err := noteResend(ctx, tx, name, what); err != nil {
			return err
		}
		return audit.Record(ctx, tx, caller, "resend", s.Syncs.Ref(name).String()+": "+what.Describe())
	})
	if err != nil {
		return Status{}, err
	}
	return s.Status(ctx, caller, name)
}
