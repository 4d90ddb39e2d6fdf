package admin

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/a-h/templ"

	"cmpd/internal/api/gate"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/users"
	"cmpd/web/ui"
)

// userTokens is a user with their API tokens.
type userTokens struct {
	*users.User
	tokens postgres.List[users.Token]
	// server is the address that the CLI is given.
	server string
}

func (h userTokens) path(parts ...string) string {
	return ui.Path(append([]string{"users", h.Name}, parts...)...)
}

func (p pages) userTokens(ctx context.Context, r *ui.Request, user *users.User) (userTokens, error) {
	tokens, err := p.Users.Tokens(ctx, r.Caller, user.Name, r.Page(20))
	return userTokens{user, tokens, p.Gate.BaseURL(r.Request)}, err
}

var roleMeanings = map[string]string{
	auth.Requester: "Orders from the catalog, and looks after their own stacks.",
	auth.Approver:  "Approves or rejects the orders that ask one of their groups.",
	auth.Designer:  "Makes items, blocks and scripts, which run on the workers.",
	auth.Operator:  "Sees and operates every stack, with its state.",
	auth.Auditor:   "Reads every stack, the definitions and the audit log.",
	auth.Admin:     "Does everything, and keeps users, credentials and policies.",
}

func signsInWith(user *users.User) string {
	switch {
	case user.IdentityProvider != "":
		return "Provider " + user.IdentityProvider
	case user.Password != nil:
		return "Password"
	}
	return "Tokens only"
}

func tokenName(token users.Token) string { return cmp.Or(strings.TrimSpace(token.Name), "Unnamed") }

func sessionEnd(ctx context.Context) time.Time { return gate.SignIn(ctx).ExpiresAt }

func (p pages) account(ctx context.Context, r *ui.Request) (templ.Component, error) {
	user, err := p.Users.Users.Get(ctx, p.DB, r.Caller.Name)
	if err != nil {
		return nil, err
	}
	me, err := p.userTokens(ctx, r, user)
	return accountPage(me, r.Caller), err
}
