// Package users keeps users and groups, and knows who is behind a password, a token or a session.
package users

import (
	"cmp"
	"context"
	"fmt"
	"net/mail"
	"reflect"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// User is a person, or the identity of a CI job.
type User struct {
	defs.Header
	Email    string   `json:"email,omitempty"`
	Roles    []string `json:"roles,omitempty" enum:"admin,designer,operator,approver,requester,auditor"`
	Groups   []string `json:"groups,omitempty"`
	Disabled bool     `json:"disabled,omitempty" doc:"Ends their sign-ins, tokens and webhooks at once."`
	// These two are kept when a document leaves them out, since they are seldom set by whoever keeps the files.
	Password         *SignInSecret `json:"password,omitempty" doc:"Only its hash is stored. Left out, it stays as it is; {set: false} removes it."`
	IdentityProvider string        `json:"identity_provider,omitempty" doc:"Where they sign in, and get their groups and roles. Left out, it stays as it is, unless password is given."`
}

// Group is those who share stacks, grants, quotas and approvals.
type Group struct {
	defs.Header
	Roles []string `json:"roles,omitempty" enum:"admin,designer,operator,approver,requester,auditor" doc:"What each member has, besides their own."`
}

// Service keeps users, groups, identity providers, tokens and sessions.
type Service struct {
	Users  defs.Table[*User]
	Groups defs.Table[*Group]

	providers  defs.Table[*IdentityProvider]
	pool       *pgxpool.Pool
	store      *defs.Store
	release    Release
	passwords  *passwordCache
	discovered discoveries
}

// Release is asked before a user or a group is deleted, in that transaction, about what they hold.
type Release func(ctx context.Context, db postgres.DB, holder defs.Ref) error

// New registers the kinds User, Group and IdentityProvider.
func New(pool *pgxpool.Pool, store *defs.Store, release Release) *Service {
	s := &Service{pool: pool, store: store, release: release, passwords: newPasswordCache()}
	s.Users = defs.Register(store, defs.Kind[*User]{
		Name: "User", Plural: "users", Prepare: prepareUser, Stored: userStored,
		Check: s.checkUser, Deleted: s.userDeleted,
		Mask: func(_ context.Context, _ postgres.DB, user *User) { user.Password = user.Password.masked() },
	})
	s.Groups = defs.Register(store, defs.Kind[*Group]{
		Name: "Group", Plural: "groups", Check: s.checkGroup, Deleted: s.groupDeleted,
	})
	s.providers = defs.Register(store, defs.Kind[*IdentityProvider]{
		Name: "IdentityProvider", Plural: "identity-providers", Prepare: prepareProvider,
		Check: s.checkProvider, Deleted: deleteTokensOfProvider,
		Mask: func(_ context.Context, _ postgres.DB, p *IdentityProvider) { p.ClientSecret = p.ClientSecret.masked() },
	})
	return s
}

func prepareUser(c *defs.Checker, user, previous *User) {
	previous = cmp.Or(previous, &User{})
	if user.Password == nil && user.IdentityProvider == "" {
		user.Password, user.IdentityProvider = previous.Password, previous.IdentityProvider
		return
	}
	user.Password = user.Password.toStore(c, "password", previous.Password, func(password string) string {
		return hashToStore(c, password, previous.Password.value())
	})
}

func checkRoles(c *defs.Checker, location string, roles []string) {
	for i, role := range roles {
		c.OneOf(fmt.Sprintf("%s[%d]", location, i), role, auth.Roles...)
	}
}

func (s *Service) checkUser(ctx context.Context, c *defs.Checker, user *User) error {
	if user.Name == auth.Server.Name {
		c.Add("name", "%s is the name under which the server acts", user.Name)
	}
	previous, _ := c.Previous.(*User)
	// What an identity provider says is taken as it is.
	if _, err := mail.ParseAddress(user.Email); err != nil && user.Email != "" && user.IdentityProvider == "" {
		c.Add("email", "this is not a mail address")
	}
	checkRoles(c, "roles", user.Roles)
	s.UseGroups(ctx, c, "groups", user.Groups)
	if user.IdentityProvider != "" && user.Password != nil {
		c.Add("password", "a user who signs in at an identity provider has no password here")
	}
	// A provider's users don't keep it from being deleted, so only a new mention of it is checked.
	if user.IdentityProvider != "" && (previous == nil || previous.IdentityProvider != user.IdentityProvider) {
		_, err := s.providers.Get(ctx, c.DB, user.IdentityProvider)
		c.Fail("identity_provider", err)
	}
	return s.checkAdminRemains(ctx, c, user, previous)
}

func (s *Service) checkGroup(ctx context.Context, c *defs.Checker, group *Group) error {
	checkRoles(c, "roles", group.Roles)
	previous, ok := c.Previous.(*Group)
	if ok && slices.Contains(previous.Roles, auth.Admin) && !slices.Contains(group.Roles, auth.Admin) {
		c.Fail("roles", s.requireAdmin(ctx, c.DB, ""))
	}
	return nil
}

// updateUser stores a change that cmpd makes to a user, whose rights the caller has checked. change gets a blank user
// if there is none, and runs again if someone else changes the user meanwhile. An empty password leaves it as it is.
func (s *Service) updateUser(
	ctx context.Context, by auth.Caller, name, password string, change func(user *User, exists bool) error,
) error {
	by.Roles = []string{auth.Admin}
	for {
		before, err := s.find(ctx, s.pool, name)
		if err != nil {
			return err
		}
		user := *cmp.Or(before, &User{Header: defs.Header{Kind: "User", Name: name}})
		if err := change(&user, before != nil); err != nil {
			return err
		}
		if password == "" && before != nil && jsonval.Text(user) == jsonval.Text(before) {
			return nil
		}
		user.Password = nil
		document := jsonval.Of(user).(map[string]any)
		if password != "" {
			document["password"] = password
		}
		_, err = s.store.Apply(ctx, by, defs.Batch{Documents: []any{document}, If: func(now defs.Found) bool {
			current, _ := now.Definition.(*User)
			return reflect.DeepEqual(current, before)
		}})
		if fault.CodeOf(err) != fault.Stale {
			return err
		}
	}
}

// find gives nil if there is no such user.
func (s *Service) find(ctx context.Context, db postgres.DB, name string) (*User, error) {
	user, err := s.Users.Get(ctx, db, name)
	if fault.CodeOf(err) == fault.NotFound {
		return nil, nil
	}
	return user, err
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
