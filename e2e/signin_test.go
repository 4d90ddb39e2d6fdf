package e2e

import (
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

func basic(s *Server, user, password string, headers ...string) int {
	s.T.Helper()
	pair := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	return s.Send("GET api/now/table/cmdb_ci", nil, append(headers, "Authorization", "Basic "+pair)...).Status
}

func TestPasswords(t *testing.T) {
	s := StartProcess(t)
	s.WithDana()
	Equal(t, s.Get("/users/dana").At("password"), `{"set":true}`)
	for _, same := range []string{", password: " + DanasPassword, ", password: {set: true}", ""} {
		Contains(t, s.Apply("{kind: User, name: dana, roles: [requester]"+same+"}"), "unchanged")
	}
	s.Refused("{kind: User, name: eve, password: short}", "8 to 256 characters")
	s.Refused("{kind: User, name: eve, password: {set: true}}", "there is none")
	key := Must(seal.ParseKey(string(Must(os.ReadFile(filepath.Join(s.DataDir(), "secret.key"))))))
	sealed := Must(base64.StdEncoding.DecodeString(s.Column(`SELECT encode(sealed_body, 'base64') FROM definition_versions WHERE name = 'dana'`)))
	Contains(t, string(Must(key.Open("definition User dana", sealed))), `"password":"$argon2id$`)

	Equal(t, s.Login("dana", "wrong").Body, s.Login("nobody", "wrong").Body)
	Equal(t, []int{s.Login("admin", "").Status, basic(s, "dana", "wrong"), basic(s, "dana", DanasPassword)}, "[401,401,200]")
	dana := s.With("")
	out, _, _ := dana.Run(DanasPassword+"\r\n", "login", "--user", "dana")
	Contains(t, out, "as dana")
	_, refusal, _ := dana.Run("wrong\na newer password\n", "password")
	Contains(t, refusal, "not the present password")
	_, refusal, _ = dana.Run("a newer password\n", "password", "admin")
	Contains(t, refusal, "you may not")
	out, _, _ = dana.Run(DanasPassword+"\na newer password\n", "password")
	Contains(t, out, "is set")
	Equal(t, []int{basic(s, "dana", DanasPassword), basic(s, "dana", "a newer password")}, "[401,200]")
	s.Expect(204, "PUT /users/dana/password", Object{"password": "set by an admin"})
	Equal(t, s.With(s.Login("dana", "set by an admin").Text("token")).Get("/me").At("roles"), `["requester"]`)
	s.Apply("{kind: User, name: dana, password: {set: false}}")
	Equal(t, s.Login("dana", "set by an admin").Status, "401")

	Contains(t, s.AuditLines(), "dana|127.0.0.1|sign in|password", "dana|127.0.0.1|sign-in failed|", "\n|127.0.0.1|sign-in failed|password: there is no such user",
		"dana|127.0.0.1|denied|PUT /api/v1/users/admin/password: you may not")
	s.Get("/users/dana/versions")
	if all := s.Replies.String() + s.Log() + s.AuditLines(); strings.Contains(all, DanasPassword) || strings.Contains(all, "argon2") {
		t.Error("a password or its hash was shown")
	}
}

func TestWrongPasswordsAreThrottledAcrossServers(t *testing.T) {
	s := StartProcess(t, "--trusted-proxy", "127.0.0.1")
	s.WithDana()
	other := NewProcess(t, "--offline", "--workers", "0", "--trusted-proxy", "127.0.0.0/8")
	other.DatabaseURL, other.Env = s.DatabaseURL, []string{"CMPD_SECRET_KEY=" + string(Must(os.ReadFile(filepath.Join(s.DataDir(), "secret.key"))))}
	other.Launch()
	from := func(address string) []string { return []string{"X-Forwarded-For", address} }
	atOnce := func(n int, try func(i int) int) map[int]int {
		var lock sync.Mutex
		var running sync.WaitGroup
		statuses := map[int]int{}
		for i := range n {
			running.Go(func() {
				status := try(i)
				lock.Lock()
				defer lock.Unlock()
				statuses[status]++
			})
		}
		running.Wait()
		return statuses
	}
	Equal(t, atOnce(30, func(int) int { return basic(s, "dana", DanasPassword, from("192.0.2.1")...) }), `{"200":30}`)
	Equal(t, strings.Count(s.AuditLines(), "with Basic"), "1")
	Equal(t, atOnce(16, func(i int) int { return []*Server{s, other}[i%2].Login("dana", "wrong", from("192.0.2.1")...).Status }), `{"401":10,"429":6}`)
	barred := s.Login("dana", DanasPassword, from("192.0.2.1")...)
	if barred.Status != 429 || barred.Header.Get("Retry-After") == "" {
		t.Errorf("got %d with %v", barred.Status, barred.Header)
	}
	Equal(t, basic(s, "dana", DanasPassword, from("192.0.2.1")...), "429")
	Equal(t, s.Login("dana", DanasPassword, from("192.0.2.2")...).Status, "201")

	// Guesses from many addresses bar only those that the user has not signed in from.
	s.Column(`INSERT INTO password_attempts SELECT n, sha256('dana'), 'elsewhere' || n FROM generate_series(1, 40) n`)
	Equal(t, []int{s.Login("dana", DanasPassword, from("192.0.2.3")...).Status, s.Login("dana", DanasPassword, from("192.0.2.2")...).Status}, "[429,201]")
	s.Column(`INSERT INTO password_attempts SELECT n, sha256(n::text::bytea), '2001:db8::/64' FROM generate_series(101, 200) n`)
	Equal(t, s.Login("anyone", "wrong", from("2001:db8::7")...).Status, "429")
	s.Column(`UPDATE password_attempts SET at = at - interval '5 minutes'`)
	Equal(t, s.Login("dana", DanasPassword, from("192.0.2.1")...).Status, "201")
}

func TestTokensExpireAndCanBeRevoked(t *testing.T) {
	s := StartProcess(t)
	dana := s.User("dana", "requester", "web")
	Equal(t, dana.Get("/me").At("groups"), `["web"]`)
	short := s.With(strings.TrimSpace(dana.CLI("token", "create", "short", "--expires-in", "1h")))
	short.Expect(422, "POST /users/dana/tokens", Object{"expires_in": "2h"}, "can't outlive")
	Equal(t, short.Expect(201, "POST /users/dana/tokens", nil).At("expires_at"), short.Get("/me").Text("expires_at"))
	dana.Expect(422, "POST /users/dana/tokens", Object{"expires_in": "400d"}, "only an admin")
	dana.Expect(422, "POST /users/dana/tokens", Object{"expires_in": "soon"}, "expires_in")
	long := s.Expect(201, "POST /users/dana/tokens", Object{"name": "long", "expires_in": "800d"})
	admins := s.Get("/users/admin/tokens").At("items.0")
	for _, spec := range []string{"GET /users/admin/tokens", "POST /users/admin/tokens", "DELETE /users/admin/tokens/" + admins.Text("id")} {
		dana.Expect(403, spec, nil)
	}
	dana.Expect(404, "DELETE /users/dana/tokens/"+admins.Text("id"), nil)
	Equal(t, []bool{admins.Text("last_used_at") != "", dana.Get("/users/dana/tokens").Text("items.0.last_used_at") != ""}, "[true,false]")
	Contains(t, dana.CLI("token", "list"), "short", "long", long.Text("id"))
	dana.CLI("token", "revoke", "long")
	s.With(long.Text("token")).Expect(401, "GET /me", nil)
	s.Column(`UPDATE tokens SET expires_at = now() WHERE name = 'short'`)
	short.Expect(401, "GET /me", nil, "the token expired at")
	Contains(t, s.AuditLines(), "dana|127.0.0.1|revoke token|dana, token "+long.Text("id"), "admin|127.0.0.1|issue token|dana")

	s.Column(`DELETE FROM tokens`)
	s.Stop()
	s.Launch()
	s.Expect(401, "GET /me", nil)
}

func TestDisablingOrDeletingAUserEndsTheirAccessForGood(t *testing.T) {
	s := StartProcess(t, "--workers", "0")
	s.Item("text")
	dana := s.User("dana", "requester")
	order := dana.Place("text", "waits", Object{"text": "x"})
	request := Must(http.NewRequest("GET", s.URL+"/api/v1/orders/"+order.Text("id")+"/log", nil))
	request.Header = http.Header{"Authorization": {"Bearer " + dana.ClientEnv["CMPD_TOKEN"]}, "Accept": {"text/event-stream"}}
	stream, err := http.DefaultClient.Do(request)
	if err != nil || stream.StatusCode != 200 {
		t.Fatal(stream, err)
	}
	defer stream.Body.Close()
	s.Apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	dana.Expect(401, "GET /me", nil)
	s.Expect(409, "POST /users/dana/tokens", nil, "disabled")
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("the stream ended as if it were whole")
	}
	s.Apply("{kind: User, name: dana, roles: [requester]}")
	dana.Expect(401, "GET /me", nil)

	eve := s.User("eve", "requester")
	s.CLI("delete", "user", "eve")
	s.User("eve", "requester")
	eve.Expect(401, "GET /me", nil)
}

func TestTheLastAdminStays(t *testing.T) {
	s := StartProcess(t)
	s.Refused("{kind: User, name: admin, roles: [admin], disabled: true}", "last enabled admin")
	s.Refused("{kind: User, name: admin, roles: [auditor]}", "last enabled admin")
	s.Apply("{kind: Group, name: root, roles: [admin]}\n---\n{kind: User, name: admin, groups: [root]}")
	s.Refused("{kind: Group, name: root}", "last enabled admin")
	s.Expect(409, "DELETE /users/admin", nil, "last enabled admin")
	second := s.User("second", "admin")
	second.Refused("{kind: User, name: second}\n---\n{kind: User, name: admin}", "last enabled admin")
	second.Apply("{kind: User, name: admin, disabled: true}")
	second.Expect(409, "DELETE /users/second", nil, "last enabled admin")
}

var linkCode = regexp.MustCompile(`/auth/first\?code=(\w+)`)

func TestTheFirstLinkSessionsAndRecovery(t *testing.T) {
	t.Parallel()
	s := NewProcess(t, "--offline")
	s.Env = []string{"CMPD_BOOTSTRAP_TOKEN="}
	s.Launch()
	link, b := linkCode.FindStringSubmatch(s.Log()), NewBrowser()
	for range 2 {
		Contains(t, b.Do("GET", s.URL+link[0], "").Body, "Sign in as admin")
	}
	Equal(t, []int{b.Me(s).Status, s.With(link[1]).Send("GET /me", nil).Status}, "[401,401]")
	Equal(t, b.Do("POST", s.URL+"/auth/first", "code="+link[1], "Sec-Fetch-Site", "cross-site").Status, "403")
	cookie := b.Do("POST", s.URL+"/auth/first", "code="+link[1], "X-Forwarded-Proto", "https").Header.Get("Set-Cookie")
	if !regexp.MustCompile(`^cmpd_session=\w+; Path=/; Max-Age=\d+; HttpOnly; SameSite=Lax$`).MatchString(cookie) {
		t.Errorf("the cookie is %s", cookie)
	}
	Equal(t, b.Me(s).At("name"), "admin")
	Contains(t, NewBrowser().Do("POST", s.URL+"/auth/first", "code="+link[1]).Body, "has been used")
	tokens := s.URL + "/api/v1/users/admin/tokens"
	Equal(t, []int{b.Do("POST", tokens, "", "Origin", "http://other.example").Status, b.Do("POST", tokens, "", "Origin", s.URL).Status}, "[403,201]")
	b.Do("POST", s.URL+"/auth/logout", "")
	Equal(t, NewBrowser().Do("GET", s.URL+"/api/v1/me", "", "Cookie", strings.Split(cookie, ";")[0]).Status, "401")

	first := s.With(strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(s.DataDir(), "admin.token"))))))
	first.User("second", "admin").Apply("{kind: User, name: admin, disabled: true}")
	s.ClientEnv["CMPD_SECRET_KEY"] = seal.GenerateKey()
	Contains(t, s.CLIFails("recover", "--data-dir", s.DataDir()), "is not the one")
	delete(s.ClientEnv, "CMPD_SECRET_KEY")
	Contains(t, s.CLIFails("recover", "--data-dir", t.TempDir()), "--data-dir")
	recovered, printed, _ := s.Run("", "recover", "--data-dir", s.DataDir())
	admin := s.With(strings.TrimSpace(recovered))
	Equal(t, admin.Get("/me").At("roles"), `["admin"]`)
	b.Do("POST", s.URL+"/auth/first", "code="+linkCode.FindStringSubmatch(printed)[1])
	Equal(t, b.Me(s).Status, "200")
	admin.Expect(204, "PUT /users/admin/password", Object{"password": DanasPassword})
	Equal(t, b.Me(s).Status, "401")

	s.Stop()
	recovered = s.CLI("recover", "--data-dir", s.DataDir())
	s.Launch()
	s.With(strings.TrimSpace(recovered)).Get("/me")
	Equal(t, len(linkCode.FindAllString(s.Log(), -1)), "1")
}
