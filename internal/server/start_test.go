package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

func TestAServerRefusesToStartOnWhatItWouldDamage(t *testing.T) {
	s := Start(t)
	refuses := func(s *Server, cause string) {
		t.Helper()
		if s.TryLaunch() {
			t.Fatalf("it started, and should have said %q", cause)
		}
		Contains(t, s.Log(), cause)
	}
	twin := NewServer(t, "--data-dir", s.DataDir())
	refuses(twin, "another cmpd is using the data folder")
	other := NewServer(t)
	other.DatabaseURL = s.DatabaseURL
	refuses(other, "its key is missing")
	other.Env = []string{"CMPD_SECRET_KEY=" + seal.GenerateKey()}
	refuses(other, "not the one that the database was encrypted with")
	other.Env = []string{"CMPD_SECRET_KEY=short"}
	refuses(other, "32 bytes in base64")
	other.Env = []string{"CMPD_WORKERS=many"}
	refuses(other, "CMPD_WORKERS")
	other.Env = []string{"CMPD_PROVIDER_DIR=/nowhere"}
	refuses(other, "--provider-dir /nowhere is not a folder")
}

func TestServersThatStartAtOnceMigrateOnce(t *testing.T) {
	t.Parallel()
	url, key := pgtest.Empty(t), seal.GenerateKey()
	// They line up behind the lock, so that they really meet.
	servers := []*Server{NewServer(t, "--demo"), NewServer(t, "--demo"), NewServer(t)}
	servers[0].DatabaseURL = url
	lock := servers[0].Database()
	Must(lock.Exec(t.Context(), `SELECT pg_advisory_lock(`+postgres.SchemaLock+`)`))
	var starting sync.WaitGroup
	for _, s := range servers {
		s.DatabaseURL = url
		s.UseKey(key)
	}
	for _, s := range servers {
		starting.Go(func() {
			if !s.TryLaunch() {
				t.Error("a server did not start")
			}
		})
	}
	s := servers[0]
	Eventually(t, "all wait", func() bool {
		return t.Failed() ||
			s.Column(`SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`) == "3"
	})
	lock.Close(t.Context())
	if starting.Wait(); t.Failed() {
		return
	}
	Equal(t, s.Column(`SELECT version_id::text FROM goose_db_version GROUP BY 1 HAVING count(*) > 1`), "")
	Equal(t, s.Column(`SELECT count(*)::text FROM tokens WHERE kind = 'token'`), "1")
	Equal(t, s.Column(`SELECT max(version)::text FROM definition_versions`), "1")
	for _, s := range servers {
		Equal(t, s.Get("/catalog-items/hello").At("name"), "hello")
	}
}

func TestTLSTakesARenewedCertificate(t *testing.T) {
	t.Parallel()
	dir, roots := t.TempDir(), x509.NewCertPool()
	renew := func(serial int64) {
		public, private, _ := ed25519.GenerateKey(rand.Reader)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour),
			IPAddresses: []net.IP{{127, 0, 0, 1}}}
		der := Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
		roots.AddCert(Must(x509.ParseCertificate(der)))
		Rewrite(t, dir, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
			"key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY",
				Bytes: Must(x509.MarshalPKCS8PrivateKey(private))})))
	}
	s := NewServer(t, "--offline", "--tls-cert", filepath.Join(dir, "cert"), "--tls-key", filepath.Join(dir, "key"))
	s.DatabaseURL = pgtest.URL(t)
	Equal(t, s.TryLaunch(), "false")
	Contains(t, s.Log(), "reading --tls-cert")
	renew(1)
	s.Launch()
	served := func() string {
		connection := Must(tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), &tls.Config{RootCAs: roots}))
		defer connection.Close()
		return connection.ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	Equal(t, served(), "1")
	Rewrite(t, dir, "key", "half written")
	Equal(t, served(), "1")
	renew(2)
	Equal(t, served(), "2")
	b := NewBrowser()
	b.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	defer b.CloseIdleConnections()
	Contains(t, b.Do("POST", s.URL+"/auth/logout", "").Header.Get("Set-Cookie"), "Secure")
	Contains(t, b.Do("GET", s.URL+"/api/now/table/sys_user?sysparm_offset=1", "", "Authorization", "Bearer "+
		Token).Header.Get("Link"), "<"+s.URL+"/api/now/")
}

func TestTheFirstLinkSessionsAndRecovery(t *testing.T) {
	t.Parallel()
	s := NewServer(t, "--offline")
	s.Env = []string{"CMPD_BOOTSTRAP_TOKEN="}
	s.Launch()
	link, b := FirstLink.FindStringSubmatch(s.Log()), NewBrowser()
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
	Equal(t, []int{b.Do("POST", tokens, "", "Origin", "http://other.example").Status,
		b.Do("POST", tokens, "", "Origin", s.URL).Status}, "[403,201]")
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
	b.Do("POST", s.URL+"/auth/first", "code="+FirstLink.FindStringSubmatch(printed)[1])
	Equal(t, b.Me(s).Status, "200")
	admin.Expect(204, "PUT /users/admin/password", Object{"password": DanasPassword})
	Equal(t, b.Me(s).Status, "401")

	s.Stop()
	recovered = s.CLI("recover", "--data-dir", s.DataDir())
	s.Launch()
	s.With(strings.TrimSpace(recovered)).Get("/me")
	Equal(t, len(FirstLink.FindAllString(s.Log(), -1)), "1")
}

func TestANewerSchemaIsRefused(t *testing.T) {
	s := Start(t)
	s.Stop()
	refuses := func(cause string) {
		t.Helper()
		before := tableHashes(s)
		if s.TryLaunch() {
			t.Fatalf("it started, and should have said %q", cause)
		}
		Contains(t, s.Log(), cause, "run a newer cmpd")
		Equal(t, tableHashes(s), before)
	}
	s.SQL(`INSERT INTO river_migration (line, version) VALUES ('main', 999)`)
	refuses("the job queue's schema is version 999")
	s.SQL(`DELETE FROM river_migration WHERE version = 999; INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
	refuses("the database's schema is version 999")
	file := filepath.Join(t.TempDir(), "cmpd.backup")
	for _, command := range [][]string{{"backup", file}, {"key", "rotate"}, {"recover"}, {"hold"}} {
		Contains(t, s.CLIFails(s.OnMachine(command...)...), "run a newer cmpd")
	}
	Equal(t, len(Must(filepath.Glob(filepath.Join(filepath.Dir(file), "*")))), "0")
}
