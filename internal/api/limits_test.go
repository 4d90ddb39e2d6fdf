package api_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestLimitsRefuseClearly(t *testing.T) {
	s := Start(t, "--rate-limit", "1")
	dana := s.User("dana", "requester")
	s.Expect(413, "POST /login", strings.Repeat(" ", 1<<20+1), "larger than 1 MB")
	s.Expect(422, "POST /orders", `{"parameters":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"}",
		"nested more than 100 deep")
	Equal(t, s.Send("GET /me", nil, "X-Padding", strings.Repeat("x", 300<<10)).Status, "431")
	Equal(t, dana.Send("POST api/now/table/cmdb_ci", Object{}, "X-Forwarded-For", "192.0.2.9").Status, "403")
	Contains(t, s.AuditLines(), "dana|127.0.0.1|denied|POST /api/now/table/cmdb_ci: ")
	for as, reason := range map[*Server]string{dana: "one user is 1 a second",
		s.With("wrong"): "not signed in is 0.1 a second"} {
		var reply Response
		Eventually(t, "the rate is refused", func() bool {
			reply = as.Send("GET /me", nil)
			return reply.Status == 429
		})
		Contains(t, reply.Body, reason, "try again in "+reply.Header.Get("Retry-After")+"s")
	}
	s.Get("/me")
}

func TestOnlyATrustedProxySaysWhereARequestIsFrom(t *testing.T) {
	s := Start(t, "--trusted-proxy", "127.0.0.1,10.0.0.0/8")
	s.Send("POST /users/admin/tokens", nil, "X-Forwarded-For", "203.0.113.1, 192.0.2.7, 10.1.1.1")
	Contains(t, s.AuditLines(), "admin|192.0.2.7|issue token")
	Contains(t, NewBrowser().Do("POST", s.URL+"/auth/logout", "", "X-Forwarded-Proto",
		"https").Header.Get("Set-Cookie"), "Secure")
}
