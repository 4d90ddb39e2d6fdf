package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	. "cmpd/internal/server/servertest"
)

// gitHost serves the repositories in a folder over HTTPS, to those who have its token. It is a module registry too.
type gitHost struct {
	*httptest.Server
	fetches  atomic.Int64
	hasNewer atomic.Bool
	// redirectTo is the server that addresses below /short lead to. At first it is this one.
	redirectTo atomic.Value
}

const gitToken = "canary-5a6b7c-git-token"

// trusting gives the variable with which a server trusts the test's own.
func trusting(t *testing.T, server *httptest.Server) string {
	return "SSL_CERT_FILE=" + filepath.Join(Write(t, "ca.pem", Certificate(server)), "ca.pem")
}

func serveGitOverHTTPS(t *testing.T, dir string) *gitHost {
	host := &gitHost{}
	backend := &cgi.Handler{
		Path: Must(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	host.Server = TLSServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/.well-known/terraform.json":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"modules.v1": "/modules/"}`)
		case strings.HasPrefix(r.URL.Path, "/short/"): // as GitLab does for an address without .git
			http.Redirect(w, r, host.redirectTo.Load().(string)+strings.TrimPrefix(r.RequestURI, "/short"), http.StatusMovedPermanently)
		case password != gitToken && r.Header.Get("Authorization") != "Bearer "+gitToken:
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/versions") && host.hasNewer.Load():
			_, _ = io.WriteString(w, `{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "1.1.0"}]}]}`)
		case strings.HasSuffix(r.URL.Path, "/versions"):
			_, _ = io.WriteString(w, `{"modules": [{"versions": [{"version": "1.0.0"}]}]}`)
		case strings.HasSuffix(r.URL.Path, "/download"):
			w.Header().Set("X-Terraform-Get", "git::"+host.URL+"/"+strings.Split(r.URL.Path, "/")[3])
			w.WriteHeader(http.StatusNoContent)
		default:
			host.fetches.Add(1)
			backend.ServeHTTP(w, r)
		}
	}))
	host.redirectTo.Store(host.URL)
	return host
}

// serveGitOverSSH gives a server's address, its line for known_hosts, and the private key that it lets in.
func serveGitOverSSH(t *testing.T) (address, knownHost, privateKey string) {
	newKey := func() (ed25519.PrivateKey, ssh.Signer) {
		_, key, _ := ed25519.GenerateKey(nil)
		return key, Must(ssh.NewSignerFromKey(key))
	}
	_, hostKey := newKey()
	userKey, user := newKey()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions,
		error) {
		if string(key.Marshal()) != string(user.PublicKey().Marshal()) {
			return nil, os.ErrPermission
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go uploadPacks(conn, config)
		}
	}()
	address = listener.Addr().String()
	return address, knownhosts.Line([]string{address}, hostKey.PublicKey()),
		string(pem.EncodeToMemory(Must(ssh.MarshalPrivateKey(userKey, ""))))
}

func uploadPacks(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, others, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(others)
	for offered := range channels {
		channel, requests, _ := offered.Accept()
		for request := range requests {
			if _ = request.Reply(request.Type == "exec", nil); request.Type != "exec" {
				continue
			}
			cmd := exec.Command("git", "upload-pack", strings.Split(string(request.Payload[4:]), "'")[1])
			in := Must(cmd.StdinPipe())
			go func() {
				_, _ = io.Copy(in, channel)
				in.Close()
			}()
			cmd.Stdout = channel
			_ = cmd.Run()
			_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
			channel.Close()
		}
	}
}
