package admin

import (
	"context"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/users"
	"cmpd/web/ui"
)

// directory is every user and group, by name.
type directory struct {
	users  []*users.User
	groups []*users.Group
}

func (p pages) directory(ctx context.Context, caller auth.Caller) (d directory, err error) {
	if d.users, err = defs.All[*users.User](ctx, p.Defs, caller, "User"); err == nil {
		d.groups, err = defs.All[*users.Group](ctx, p.Defs, caller, "Group")
	}
	return d, err
}

// groupsGiving names the user's groups that give a role.
func (d directory) groupsGiving(user *users.User, role string) (names []string) {
	for _, group := range d.groups {
		if slices.Contains(group.Roles, role) && slices.Contains(user.Groups, group.Name) {
			names = append(names, group.Name)
		}
	}
	return names
}

// roles gives the user's own and their groups'.
func (d directory) roles(user *users.User) []string {
	return slices.DeleteFunc(slices.Clone(auth.Roles), func(role string) bool {
		return !slices.Contains(user.Roles, role) && d.groupsGiving(user, role) == nil
	})
}

// canOwnStacks reports whether stacks may be handed to the user.
func (d directory) canOwnStacks(user *users.User) bool {
	return !user.Disabled && auth.Caller{Roles: d.roles(user)}.Can(auth.PlaceOrders)
}

func state(user *users.User) string {
	if user.Disabled {
		return "disabled"
	}
	return "enabled"
}

func (p pages) users(ctx context.Context, r *ui.Request) (templ.Component, error) {
	d, err := p.directory(ctx, r.Caller)
	if err != nil {
		return nil, err
	}
	page := r.Page(50)
	after, err := page.After()
	if err != nil {
		return nil, err
	}
	search := strings.ToLower(r.Query("search"))
	role := r.Query("role")
	group := r.Query("group")
	status := r.Query("status")
	found := slices.DeleteFunc(slices.Clone(d.users), func(user *users.User) bool {
		return user.Name <= after ||
			!strings.Contains(strings.ToLower(user.Name+"\n"+user.Email+"\n"+user.Description), search) ||
			role != "" && !slices.Contains(d.roles(user), role) ||
			group != "" && !slices.Contains(user.Groups, group) ||
			status != "" && status != state(user)
	})
	return usersPage(d, postgres.Cut(page, found, func(user *users.User) string { return user.Name })), nil
}

// profile is what a user's page shows.
type profile struct {
	userTokens
	directory
	version int
	stacks  postgres.List[*stacks.Stack]
}

// stored gives the definition that a change is laid over. What it leaves out, a PUT keeps.
func (u profile) stored() string {
	user := *u.User
	user.Password, user.IdentityProvider = nil, ""
	return jsonval.Text(user)
}

func (p pages) user(ctx context.Context, r *ui.Request) (templ.Component, error) {
	found, err := p.Defs.Get(ctx, r.Caller, p.Users.Users.Ref(r.Param("name")))
	if err != nil {
		return nil, err
	}
	u := profile{userTokens: userTokens{User: found.Definition.(*users.User)}, version: found.Version}
	if u.directory, err = p.directory(ctx, r.Caller); err != nil {
		return nil, err
	}
	if r.Caller.Can(auth.Administer) {
		if u.userTokens, err = p.userTokens(ctx, r, u.User); err != nil {
			return nil, err
		}
	}
	u.stacks, err = p.Stacks.Stacks(ctx, r.Caller, stacks.StackQuery{Owner: u.Name, Live: true},
		postgres.Page{Limit: 5})
	return userPage(u), err
}
