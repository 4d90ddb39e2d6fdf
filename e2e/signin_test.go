package e2e

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
)

const danasPassword = "correct horse battery"

func (s *server) withDana() {
	s.apply("{kind: User, name: dana, roles: [requester], password: " + danasPassword + "}")
}

func (s *server) login(user, password string, headers ...string) response {
	s.t.Helper()
	return s.send("POST /login", object{"user": user, "password": password}, append(headers, "Authorization", "")...)
}

func (s *server) basic(user, password string, headers ...string) int {
	s.t.Helper()
	pair := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	return s.send("GET api/now/table/cmdb_ci", nil, append(headers, "Authorization", "Basic "+pair)...).status
}

// column runs SQL that gives one column of text, or nothing.
func (s *server) column(sql string) string {
	db := must(pgx.Connect(s.t.Context(), s.databaseURL))
	defer db.Close(s.t.Context())
	return strings.Join(must(postgres.Column[string](s.t.Context(), db, sql)), "\n")
}

func (s *server) auditLines() string {
	return s.column(`SELECT concat_ws('|', actor, source, action, target) FROM audit ORDER BY id`)
}

// browser keeps cookies, and follows no redirect.
type browser struct{ *http.Client }

func newBrowser() browser {
	return browser{&http.Client{Jar: must(cookiejar.New(nil)), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

func (b browser) do(method, address, body string, headers ...string) response {
	request := must(http.NewRequest(method, address, strings.NewReader(body)))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := b.Do(request)
	if err != nil {
		panic(err)
	}
	defer reply.Body.Close()
	text := must(io.ReadAll(reply.Body))
	decoded, _ := jsonval.Decode(text)
	return response{value{decoded}, reply.StatusCode, reply.Header, string(text)}
}

func (b browser) me(s *server) response { return b.do("GET", s.url+"/api/v1/me", "") }

func TestPasswords(t *testing.T) {
	s := start(t)
	s.withDana()
	equal(t, s.get("/users/dana").at("password"), `{"set":true}`)
	for _, same := range []string{", password: " + danasPassword, ", password: {set: true}", ""} {
		contains(t, s.apply("{kind: User, name: dana, roles: [requester]"+same+"}"), "unchanged")
	}
	s.refused("{kind: User, name: eve, password: short}", "8 to 256 characters")
	s.refused("{kind: User, name: eve, password: {set: true}}", "there is none")
	key := must(seal.ParseKey(string(must(os.ReadFile(filepath.Join(s.dataDir(), "secret.key"))))))
	sealed := must(base64.StdEncoding.DecodeString(s.column(`SELECT encode(sealed_body, 'base64') FROM definition_versions WHERE name = 'dana'`)))
	contains(t, string(must(key.Open("definition User dana", sealed))), `"password":"$argon2id$`)

	equal(t, s.login("dana", "wrong").body, s.login("nobody", "wrong").body)
	equal(t, []int{s.login("admin", "").status, s.basic("dana", "wrong"), s.basic("dana", danasPassword)}, "[401,401,200]")
	dana := s.with("")
	out, _, _ := dana.run(danasPassword+"\r\n", "login", "--user", "dana")
	contains(t, out, "as dana")
	_, refusal, _ := dana.run("wrong\na newer password\n", "password")
	contains(t, refusal, "not the present password")
	_, refusal, _ = dana.run("a newer password\n", "password", "admin")
	contains(t, refusal, "you may not")
	out, _, _ = dana.run(danasPassword+"\na newer password\n", "password")
	contains(t, out, "is set")
	equal(t, []int{s.basic("dana", danasPassword), s.basic("dana", "a newer password")}, "[401,200]")
	s.expect(204, "PUT /users/dana/password", object{"password": "set by an admin"})
	equal(t, s.with(s.login("dana", "set by an admin").text("token")).get("/me").at("roles"), `["requester"]`)
	s.apply("{kind: User, name: dana, password: {set: false}}")
	equal(t, s.login("dana", "set by an admin").status, "401")

	contains(t, s.auditLines(), "dana|127.0.0.1|sign in|password", "dana|127.0.0.1|sign-in failed|", "\n|127.0.0.1|sign-in failed|password: there is no such user",
		"dana|127.0.0.1|denied|PUT /api/v1/users/admin/password: you may not")
	s.get("/users/dana/versions")
	if all := s.replies.String() + s.log() + s.auditLines(); strings.Contains(all, danasPassword) || strings.Contains(all, "argon2") {
		t.Error("a password or its hash was shown")
	}
}

func TestWrongPasswordsAreThrottledAcrossServers(t *testing.T) {
	s := start(t, "--trusted-proxy", "127.0.0.1")
	s.withDana()
	other := newServer(t, "--offline", "--workers", "0", "--trusted-proxy", "127.0.0.0/8")
	other.databaseURL, other.env = s.databaseURL, []string{"CMPD_SECRET_KEY=" + string(must(os.ReadFile(filepath.Join(s.dataDir(), "secret.key"))))}
	other.launch()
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
	equal(t, atOnce(30, func(int) int { return s.basic("dana", danasPassword, from("192.0.2.1")...) }), `{"200":30}`)
	equal(t, strings.Count(s.auditLines(), "with Basic"), "1")
	equal(t, atOnce(16, func(i int) int { return []*server{s, other}[i%2].login("dana", "wrong", from("192.0.2.1")...).status }), `{"401":10,"429":6}`)
	barred := s.login("dana", danasPassword, from("192.0.2.1")...)
	if barred.status != 429 || barred.header.Get("Retry-After") == "" {
		t.Errorf("got %d with %v", barred.status, barred.header)
	}
	equal(t, s.basic("dana", danasPassword, from("192.0.2.1")...), "429")
	equal(t, s.login("dana", danasPassword, from("192.0.2.2")...).status, "201")

	// Guesses from many addresses bar only those that the user has not signed in from.
	s.column(`INSERT INTO password_attempts SELECT n, sha256('dana'), 'elsewhere' || n FROM generate_series(1, 40) n`)
	equal(t, []int{s.login("dana", danasPassword, from("192.0.2.3")...).status, s.login("dana", danasPassword, from("192.0.2.2")...).status}, "[429,201]")
	s.column(`INSERT INTO password_attempts SELECT n, sha256(n::text::bytea), '2001:db8::/64' FROM generate_series(101, 200) n`)
	equal(t, s.login("anyone", "wrong", from("2001:db8::7")...).status, "429")
	s.column(`UPDATE password_attempts SET at = at - interval '5 minutes'`)
	equal(t, s.login("dana", danasPassword, from("192.0.2.1")...).status, "201")
}

func TestTokensExpireAndCanBeRevoked(t *testing.T) {
	s := start(t)
	dana := s.user("dana", "requester", "web")
	equal(t, dana.get("/me").at("groups"), `["web"]`)
	short := s.with(strings.TrimSpace(dana.cli("token", "create", "short", "--expires-in", "1h")))
	short.expect(422, "POST /users/dana/tokens", object{"expires_in": "2h"}, "can't outlive")
	equal(t, short.expect(201, "POST /users/dana/tokens", nil).at("expires_at"), short.get("/me").text("expires_at"))
	dana.expect(422, "POST /users/dana/tokens", object{"expires_in": "400d"}, "only an admin")
	dana.expect(422, "POST /users/dana/tokens", object{"expires_in": "soon"}, "expires_in")
	long := s.expect(201, "POST /users/dana/tokens", object{"name": "long", "expires_in": "800d"})
	admins := s.get("/users/admin/tokens").at("items.0")
	for _, spec := range []string{"GET /users/admin/tokens", "POST /users/admin/tokens", "DELETE /users/admin/tokens/" + admins.text("id")} {
		dana.expect(403, spec, nil)
	}
	dana.expect(404, "DELETE /users/dana/tokens/"+admins.text("id"), nil)
	equal(t, []bool{admins.text("last_used_at") != "", dana.get("/users/dana/tokens").text("items.0.last_used_at") != ""}, "[true,false]")
	contains(t, dana.cli("token", "list"), "short", "long", long.text("id"))
	dana.cli("token", "revoke", "long")
	s.with(long.text("token")).expect(401, "GET /me", nil)
	s.column(`UPDATE tokens SET expires_at = now() WHERE name = 'short'`)
	short.expect(401, "GET /me", nil, "the token expired at")
	contains(t, s.auditLines(), "dana|127.0.0.1|revoke token|dana, token "+long.text("id"), "admin|127.0.0.1|issue token|dana")

	s.column(`DELETE FROM tokens`)
	s.stop()
	s.launch()
	s.expect(401, "GET /me", nil)
}

func TestDisablingOrDeletingAUserEndsTheirAccessForGood(t *testing.T) {
	s := start(t, "--workers", "0")
	s.item("text")
	dana := s.user("dana", "requester")
	order := dana.place("text", "waits", object{"text": "x"})
	request := must(http.NewRequest("GET", s.url+"/api/v1/orders/"+order.text("id")+"/log", nil))
	request.Header = http.Header{"Authorization": {"Bearer " + dana.clientEnv["CMPD_TOKEN"]}, "Accept": {"text/event-stream"}}
	stream, err := http.DefaultClient.Do(request)
	if err != nil || stream.StatusCode != 200 {
		t.Fatal(stream, err)
	}
	defer stream.Body.Close()
	s.apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	dana.expect(401, "GET /me", nil)
	s.expect(409, "POST /users/dana/tokens", nil, "disabled")
	if _, err := io.ReadAll(stream.Body); err == nil {
		t.Error("the stream ended as if it were whole")
	}
	s.apply("{kind: User, name: dana, roles: [requester]}")
	dana.expect(401, "GET /me", nil)

	eve := s.user("eve", "requester")
	s.cli("delete", "user", "eve")
	s.user("eve", "requester")
	eve.expect(401, "GET /me", nil)
}

func TestTheLastAdminStays(t *testing.T) {
	s := start(t)
	s.refused("{kind: User, name: admin, roles: [admin], disabled: true}", "last enabled admin")
	s.refused("{kind: User, name: admin, roles: [auditor]}", "last enabled admin")
	s.apply("{kind: Group, name: root, roles: [admin]}\n---\n{kind: User, name: admin, groups: [root]}")
	s.refused("{kind: Group, name: root}", "last enabled admin")
	s.expect(409, "DELETE /users/admin", nil, "last enabled admin")
	second := s.user("second", "admin")
	second.refused("{kind: User, name: second}\n---\n{kind: User, name: admin}", "last enabled admin")
	second.apply("{kind: User, name: admin, disabled: true}")
	second.expect(409, "DELETE /users/second", nil, "last enabled admin")
}

var linkCode = regexp.MustCompile(`/auth/first\?code=(\w+)`)

func TestTheFirstLinkSessionsAndRecovery(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--offline")
	s.env = []string{"CMPD_BOOTSTRAP_TOKEN="}
	s.launch()
	link, b := linkCode.FindStringSubmatch(s.log()), newBrowser()
	for range 2 {
		contains(t, b.do("GET", s.url+link[0], "").body, "Sign in as admin")
	}
	equal(t, []int{b.me(s).status, s.with(link[1]).send("GET /me", nil).status}, "[401,401]")
	equal(t, b.do("POST", s.url+"/auth/first", "code="+link[1], "Sec-Fetch-Site", "cross-site").status, "403")
	cookie := b.do("POST", s.url+"/auth/first", "code="+link[1], "X-Forwarded-Proto", "https").header.Get("Set-Cookie")
	if !regexp.MustCompile(`^cmpd_session=\w+; Path=/; Max-Age=\d+; HttpOnly; SameSite=Lax$`).MatchString(cookie) {
		t.Errorf("the cookie is %s", cookie)
	}
	equal(t, b.me(s).at("name"), "admin")
	contains(t, newBrowser().do("POST", s.url+"/auth/first", "code="+link[1]).body, "has been used")
	tokens := s.url + "/api/v1/users/admin/tokens"
	equal(t, []int{b.do("POST", tokens, "", "Origin", "http://other.example").status, b.do("POST", tokens, "", "Origin", s.url).status}, "[403,201]")
	b.do("POST", s.url+"/auth/logout", "")
	equal(t, newBrowser().do("GET", s.url+"/api/v1/me", "", "Cookie", strings.Split(cookie, ";")[0]).status, "401")

	first := s.with(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.dataDir(), "admin.token"))))))
	first.user("second", "admin").apply("{kind: User, name: admin, disabled: true}")
	s.clientEnv["CMPD_SECRET_KEY"] = seal.GenerateKey()
	contains(t, s.cliFails("recover", "--data-dir", s.dataDir()), "is not the one")
	delete(s.clientEnv, "CMPD_SECRET_KEY")
	contains(t, s.cliFails("recover", "--data-dir", t.TempDir()), "--data-dir")
	recovered, printed, _ := s.run("", "recover", "--data-dir", s.dataDir())
	admin := s.with(strings.TrimSpace(recovered))
	equal(t, admin.get("/me").at("roles"), `["admin"]`)
	b.do("POST", s.url+"/auth/first", "code="+linkCode.FindStringSubmatch(printed)[1])
	equal(t, b.me(s).status, "200")
	admin.expect(204, "PUT /users/admin/password", object{"password": danasPassword})
	equal(t, b.me(s).status, "401")

	s.stop()
	recovered = s.cli("recover", "--data-dir", s.dataDir())
	s.launch()
	s.with(strings.TrimSpace(recovered)).get("/me")
	equal(t, len(linkCode.FindAllString(s.log(), -1)), "1")
}
