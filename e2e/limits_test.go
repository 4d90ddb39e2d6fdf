package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

func TestLimitsRefuseClearly(t *testing.T) {
	s := StartProcess(t, "--rate-limit", "1")
	dana := s.User("dana", "requester")
	s.Expect(413, "POST /login", strings.Repeat(" ", 1<<20+1), "larger than 1 MB")
	s.Expect(422, "POST /orders", `{"parameters":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"}", "nested more than 100 deep")
	Equal(t, s.Send("GET /me", nil, "X-Padding", strings.Repeat("x", 300<<10)).Status, "431")
	Equal(t, dana.Send("POST api/now/table/cmdb_ci", Object{}, "X-Forwarded-For", "192.0.2.9").Status, "403")
	Contains(t, s.AuditLines(), "dana|127.0.0.1|denied|POST /api/now/table/cmdb_ci: ")
	for as, reason := range map[*Server]string{dana: "one user is 1 a second", s.With("wrong"): "not signed in is 0.1 a second"} {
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
	s := StartProcess(t, "--trusted-proxy", "127.0.0.1,10.0.0.0/8")
	s.Send("POST /users/admin/tokens", nil, "X-Forwarded-For", "203.0.113.1, 192.0.2.7, 10.1.1.1")
	Contains(t, s.AuditLines(), "admin|192.0.2.7|issue token")
	Contains(t, NewBrowser().Do("POST", s.URL+"/auth/logout", "", "X-Forwarded-Proto", "https").Header.Get("Set-Cookie"), "Secure")
}

func TestTLSTakesARenewedCertificate(t *testing.T) {
	t.Parallel()
	dir, roots := t.TempDir(), x509.NewCertPool()
	renew := func(serial int64) {
		public, private, _ := ed25519.GenerateKey(rand.Reader)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
		der := Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
		roots.AddCert(Must(x509.ParseCertificate(der)))
		Rewrite(t, dir, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
			"key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(private))})))
	}
	s := NewProcess(t, "--offline", "--tls-cert", filepath.Join(dir, "cert"), "--tls-key", filepath.Join(dir, "key"))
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
	Contains(t, b.Do("GET", s.URL+"/api/now/table/sys_user?sysparm_offset=1", "", "Authorization", "Bearer "+Token).Header.Get("Link"), "<"+s.URL+"/api/now/")
}
