package users

import (
	"context"
	"slices"

	"cmpd/internal/defs"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// adminGroups names the groups that make their members admins.
func (s *Service) adminGroups(ctx context.Context, db postgres.DB) (names []string, err error) {
	groups, err := s.Groups.List(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if slices.Contains(group.Roles, auth.Admin) {
			names = append(names, group.Name)
		}
	}
	return names, nil
}

func (u *User) isAdmin(adminGroups []string) bool {
	return !u.Disabled && (slices.Contains(u.Roles, auth.Admin) || auth.Caller{Groups: u.Groups}.InAny(adminGroups))
}

func (u *User) hasSameAccess(other *User) bool {
	return u.Disabled == other.Disabled && slices.Equal(u.Roles, other.Roles) && slices.Equal(u.Groups, other.Groups)
}

// requireAdmin is a Conflict unless some enabled user, other than except, is an admin.
func (s *Service) requireAdmin(ctx context.Context, db postgres.DB, except string) error {
	groups, err := s.adminGroups(ctx, db)
	if err != nil {
		return err
	}
	all, err := s.Users.List(ctx, db)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(user *User) bool { return user.Name != except && user.isAdmin(groups) }) {
		return nil
	}
	return fault.New(fault.Conflict, "this would take away the last enabled admin: make another user an admin first")
}

// checkAdminRemains reports a change to a user that leaves no admin.
// It reads all users only if this one has stopped being one.
func (s *Service) checkAdminRemains(ctx context.Context, c *defs.Checker, user, previous *User) error {
	if previous == nil || user.hasSameAccess(previous) {
		return nil
	}
	groups, err := s.adminGroups(ctx, c.DB)
	if err != nil || !previous.isAdmin(groups) || user.isAdmin(groups) {
		return err
	}
	location := "roles"
	if user.Disabled {
		location = "disabled"
	}
	c.Fail(location, s.requireAdmin(ctx, c.DB, ""))
	return nil
}
