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
)

func TestLimitsRefuseClearly(t *testing.T) {
	s := start(t, "--rate-limit", "1")
	dana := s.user("dana", "requester")
	s.expect(413, "POST /login", strings.Repeat(" ", 1<<20+1), "larger than 1 MB")
	s.expect(422, "POST /orders", `{"parameters":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"}", "nested more than 100 deep")
	equal(t, s.send("GET /me", nil, "X-Padding", strings.Repeat("x", 300<<10)).status, "431")
	equal(t, dana.send("POST api/now/table/cmdb_ci", object{}, "X-Forwarded-For", "192.0.2.9").status, "403")
	contains(t, s.auditLines(), "dana|127.0.0.1|denied|POST /api/now/table/cmdb_ci: ")
	for as, reason := range map[*server]string{dana: "one user is 1 a second", s.with("wrong"): "not signed in is 0.1 a second"} {
		var reply response
		eventually(t, "the rate is refused", func() bool {
			reply = as.send("GET /me", nil)
			return reply.status == 429
		})
		contains(t, reply.body, reason, "try again in "+reply.header.Get("Retry-After")+"s")
	}
	s.get("/me")
}

func TestOnlyATrustedProxySaysWhereARequestIsFrom(t *testing.T) {
	s := start(t, "--trusted-proxy", "127.0.0.1,10.0.0.0/8")
	s.send("POST /users/admin/tokens", nil, "X-Forwarded-For", "203.0.113.1, 192.0.2.7, 10.1.1.1")
	contains(t, s.auditLines(), "admin|192.0.2.7|issue token")
	contains(t, newBrowser().do("POST", s.url+"/auth/logout", "", "X-Forwarded-Proto", "https").header.Get("Set-Cookie"), "Secure")
}

func TestTLSTakesARenewedCertificate(t *testing.T) {
	t.Parallel()
	dir, roots := t.TempDir(), x509.NewCertPool()
	renew := func(serial int64) {
		public, private, _ := ed25519.GenerateKey(rand.Reader)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
		der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
		roots.AddCert(must(x509.ParseCertificate(der)))
		rewrite(t, dir, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
			"key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})))
	}
	s := newServer(t, "--offline", "--tls-cert", filepath.Join(dir, "cert"), "--tls-key", filepath.Join(dir, "key"))
	s.databaseURL = pgtest.URL(t)
	equal(t, s.tryLaunch(), "false")
	contains(t, s.log(), "reading --tls-cert")
	renew(1)
	s.launch()
	served := func() string {
		connection := must(tls.Dial("tcp", strings.TrimPrefix(s.url, "https://"), &tls.Config{RootCAs: roots}))
		defer connection.Close()
		return connection.ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	equal(t, served(), "1")
	rewrite(t, dir, "key", "half written")
	equal(t, served(), "1")
	renew(2)
	equal(t, served(), "2")
	b := newBrowser()
	b.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	defer b.CloseIdleConnections()
	contains(t, b.do("POST", s.url+"/auth/logout", "").header.Get("Set-Cookie"), "Secure")
	contains(t, b.do("GET", s.url+"/api/now/table/sys_user?sysparm_offset=1", "", "Authorization", "Bearer "+token).header.Get("Link"), "<"+s.url+"/api/now/")
}
