// Package users keeps users and groups, and knows who is behind a token.
package users

import (
	"context"
	"fmt"
	"slices"

	"cmpd/internal/auth"
	"cmpd/internal/defs"
	"cmpd/internal/fault"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5/pgxpool"
)

// User is a person, or the identity of a CI job.
type User struct {
	defs.Header
	Email    string   `json:"email,omitempty"`
	Roles    []string `json:"roles,omitempty" enum:"admin,designer,operator,approver,requester,auditor"`
	Groups   []string `json:"groups,omitempty"`
	Disabled bool     `json:"disabled,omitempty" doc:"Ends their sign-ins, tokens and webhooks at once."`
}

// Group is those who share stacks, grants, quotas and approvals.
type Group struct {
	defs.Header
	Roles []string `json:"roles,omitempty" enum:"admin,designer,operator,approver,requester,auditor" doc:"What each member has, besides their own."`
}

// Service keeps users, groups and tokens.
type Service struct {
	Users  defs.Table[*User]
	Groups defs.Table[*Group]

	pool *pgxpool.Pool
}

// New registers the kinds User and Group.
func New(pool *pgxpool.Pool, store *defs.Store) *Service {
	s := &Service{pool: pool}
	s.Users = defs.Register(store, defs.Kind[*User]{Name: "User", Plural: "users", Check: s.checkUser})
	s.Groups = defs.Register(store, defs.Kind[*Group]{Name: "Group", Plural: "groups", Check: func(_ context.Context, c *defs.Checker, group *Group) error {
		checkRoles(c, group.Roles)
		return nil
	}})
	return s
}

func checkRoles(c *defs.Checker, roles []string) {
	for i, role := range roles {
		c.OneOf(fmt.Sprintf("roles[%d]", i), role, auth.Roles...)
	}
}

func (s *Service) checkUser(ctx context.Context, c *defs.Checker, user *User) error {
	if user.Name == auth.Server.Name {
		c.Add("name", "%s is the name under which the server acts", user.Name)
	}
	checkRoles(c, user.Roles)
	s.UseGroups(ctx, c, "groups", user.Groups)
	return nil
}

// UseGroups reports each of a definition's groups that does not exist.
func (s *Service) UseGroups(ctx context.Context, c *defs.Checker, location string, names []string) {
	for i, name := range names {
		s.Groups.Use(ctx, c, fmt.Sprintf("%s[%d]", location, i), name)
	}
}

// Caller gives a user as they are now. One who is disabled or gone is an Unauthenticated error.
func (s *Service) Caller(ctx context.Context, db postgres.DB, name string) (auth.Caller, error) {
	user, err := s.Users.Get(ctx, db, name)
	if fault.CodeOf(err) == fault.NotFound || err == nil && user.Disabled {
		return auth.Caller{}, fault.New(fault.Unauthenticated, "the user %s is disabled or gone", name)
	} else if err != nil {
		return auth.Caller{}, err
	}
	caller := auth.Caller{Name: name, Roles: user.Roles, Groups: user.Groups}
	for _, name := range user.Groups {
		group, err := s.Groups.Get(ctx, db, name)
		if err != nil {
			return auth.Caller{}, err
		}
		caller.Roles = append(caller.Roles, group.Roles...)
	}
	slices.Sort(caller.Roles)
	caller.Roles = slices.Compact(caller.Roles)
	return caller, nil
}
