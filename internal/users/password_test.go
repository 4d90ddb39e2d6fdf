package users_test

import (
	"encoding/base64"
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

func showsNoPassword(s *Server) {
	s.T.Helper()
	s.Get("/users/dana/versions")
	Lacks(s.T, "a reply or a log", s.Replies.String()+s.Log()+s.AuditLines(), DanasPassword, "argon2")
}

func TestAPasswordIsStoredAsAHashAndNeverShown(t *testing.T) {
	s := Start(t)
	s.WithDana()
	Equal(t, s.Get("/users/dana").At("password"), `{"set":true}`)
	for _, same := range []string{", password: " + DanasPassword, ", password: {set: true}", ""} {
		Contains(t, s.Apply("{kind: User, name: dana, roles: [requester]"+same+"}"), "unchanged")
	}
	s.Refused("{kind: User, name: eve, password: short}", "8 to 256 characters")
	s.Refused("{kind: User, name: eve, password: {set: true}}", "there is none")
	key := Must(seal.ParseKey(s.Key()))
	sealed := Must(base64.StdEncoding.DecodeString(s.Column(`SELECT encode(sealed_body, 'base64') FROM definition_versions WHERE name = 'dana'`)))
	Contains(t, string(Must(key.Open("definition User dana", sealed))), `"password":"$argon2id$`)
	showsNoPassword(s)
}

func TestAPasswordSignsInAndCanBeChanged(t *testing.T) {
	s := Start(t)
	s.WithDana()
	Equal(t, s.Login("dana", "wrong").Body, s.Login("nobody", "wrong").Body)
	Equal(t, []int{s.Login("admin", "").Status, basic(s, "dana", "wrong"), basic(s, "dana", DanasPassword)},
		"[401,401,200]")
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

	Contains(t, s.AuditLines(), "dana|127.0.0.1|sign in|password", "dana|127.0.0.1|sign-in failed|",
		"\n|127.0.0.1|sign-in failed|password: there is no such user",
		"dana|127.0.0.1|denied|PUT /api/v1/users/admin/password: you may not")
	showsNoPassword(s)
}

func TestWrongPasswordsAreThrottledAcrossServers(t *testing.T) {
	s := Start(t, "--trusted-proxy", "127.0.0.1")
	s.WithDana()
	other := s.AddWorker("--workers", "0", "--trusted-proxy", "127.0.0.0/8")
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
	Equal(t, atOnce(16, func(i int) int {
		return []*Server{s, other}[i%2].Login("dana", "wrong",
			from("192.0.2.1")...).Status
	}), `{"401":10,"429":6}`)
	barred := s.Login("dana", DanasPassword, from("192.0.2.1")...)
	if barred.Status != 429 || barred.Header.Get("Retry-After") == "" {
		t.Errorf("got %d with %v", barred.Status, barred.Header)
	}
	Equal(t, basic(s, "dana", DanasPassword, from("192.0.2.1")...), "429")
	Equal(t, s.Login("dana", DanasPassword, from("192.0.2.2")...).Status, "201")

	// Guesses from many addresses bar only those that the user has not signed in from.
	s.Column(`INSERT INTO password_attempts SELECT n, sha256('dana'), 'elsewhere' || n FROM generate_series(1, 40) n`)
	Equal(t, []int{s.Login("dana", DanasPassword, from("192.0.2.3")...).Status,
		s.Login("dana", DanasPassword, from("192.0.2.2")...).Status}, "[429,201]")
	s.Column(`INSERT INTO password_attempts SELECT n, sha256(n::text::bytea), '2001:db8::/64' FROM generate_series(101, 200) n`)
	Equal(t, s.Login("anyone", "wrong", from("2001:db8::7")...).Status, "429")
	s.Column(`UPDATE password_attempts SET at = at - interval '5 minutes'`)
	Equal(t, s.Login("dana", DanasPassword, from("192.0.2.1")...).Status, "201")
}

func TestANameIsTakenWithSpacesRoundItAndInAnotherCase(t *testing.T) {
	s := Start(t)
	s.WithDana()
	for _, typed := range []string{"dana ", " Dana", "DANA"} {
		Equal(t, s.Login(typed, DanasPassword).Text("user"), "dana")
	}
	// Where two users differ only in case, each has to be spelt as it is.
	s.Apply("{kind: User, name: Dana, password: " + DanasPassword + "}")
	Equal(t, s.Login("Dana ", DanasPassword).Text("user"), "Dana")
	Equal(t, s.Login("DANA", DanasPassword).Status, "401")
	s.CLI("delete", "user", "Dana")

	// Each spelling counts towards the same limit, whether or not there is such a user.
	for _, name := range []string{"dana", "nobody"} {
		s.SQL(`INSERT INTO password_attempts (id, user_hash, address)
			SELECT md5(random()::text), sha256($1::text::bytea), '127.0.0.1' FROM generate_series(1, 10)`, name)
		Equal(t, s.Login(strings.ToUpper(name)+" ", DanasPassword).Status, "429")
	}
}
