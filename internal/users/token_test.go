package users_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTokensExpireAndCanBeRevoked(t *testing.T) {
	s := Start(t)
	dana := s.User("dana", "requester", "web")
	Equal(t, dana.Get("/me").At("groups"), `["web"]`)
	short := s.With(strings.TrimSpace(dana.CLI("token", "create", "short", "--expires-in", "1h")))
	short.Expect(422, "POST /users/dana/tokens", Object{"expires_in": "2h"}, "can't outlive")
	Equal(t, short.Expect(201, "POST /users/dana/tokens", nil).At("expires_at"), short.Get("/me").Text("expires_at"))
	dana.Expect(422, "POST /users/dana/tokens", Object{"expires_in": "400d"}, "only an admin")
	dana.Expect(422, "POST /users/dana/tokens", Object{"expires_in": "soon"}, "expires_in")
	long := s.Expect(201, "POST /users/dana/tokens", Object{"name": "long", "expires_in": "800d"})
	admins := s.Get("/users/admin/tokens").At("items.0")
	for _, spec := range []string{"GET /users/admin/tokens", "POST /users/admin/tokens", "DELETE /users/admin/tokens/" +
		admins.Text("id")} {
		dana.Expect(403, spec, nil)
	}
	dana.Expect(404, "DELETE /users/dana/tokens/"+admins.Text("id"), nil)
	Equal(t, []bool{admins.Text("last_used_at") != "",
		dana.Get("/users/dana/tokens").Text("items.0.last_used_at") != ""}, "[true,false]")
	Contains(t, dana.CLI("token", "list"), "short", "long", long.Text("id"))
	dana.CLI("token", "revoke", "long")
	s.With(long.Text("token")).Expect(401, "GET /me", nil)
	s.Column(`UPDATE tokens SET expires_at = now() WHERE name = 'short'`)
	short.Expect(401, "GET /me", nil, "the token expired at")
	Contains(t, s.AuditLines(), "dana|127.0.0.1|revoke token|dana, token "+long.Text("id"),
		"admin|127.0.0.1|issue token|dana")
}

func TestTheBootstrapTokenCountsOnlyAtTheFirstStart(t *testing.T) {
	s := Start(t)
	s.Column(`DELETE FROM tokens`)
	s.Stop()
	s.Launch()
	s.Expect(401, "GET /me", nil)
}

func TestATokensNameIsNotJustSpaces(t *testing.T) {
	s := Start(t)
	s.Expect(422, "POST /users/admin/tokens", Object{"name": " \u00a0"}, "more than spaces")
	Equal(t, s.Expect(201, "POST /users/admin/tokens", Object{"name": " laptop "}).Text("name"), "laptop")
}
