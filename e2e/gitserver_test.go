package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"log"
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
)

// repo is a git repository of a test.
type repo struct {
	t   *testing.T
	dir string
}

func newRepo(t *testing.T, parent, name string, files ...string) repo {
	r := repo{t, filepath.Join(parent, name)}
	rewrite(t, r.dir, "README.md", name)
	r.git("init", "--initial-branch", "main")
	r.commit(files...)
	return r
}

func (r repo) git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"}, args...)...)
	cmd.Dir, cmd.Env = r.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit writes files, and gives the new commit.
func (r repo) commit(files ...string) string {
	rewrite(r.t, r.dir, files...)
	r.git("add", "--all")
	r.git("commit", "--message", "Change")
	return r.git("rev-parse", "HEAD")
}

func (r repo) url() string { return "file://" + r.dir }

// gitHost serves the repositories in a folder over HTTPS, to those who have its token. It is a module registry too.
type gitHost struct {
	*httptest.Server
	fetches atomic.Int64
}

const gitToken = "canary-5a6b7c-git-token"

func tlsServer(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// trusting gives the variable with which a server trusts the test's own.
func trusting(t *testing.T, server *httptest.Server) string {
	return "SSL_CERT_FILE=" + filepath.Join(write(t, "ca.pem", certificate(server)), "ca.pem")
}

func certificate(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func serveGitOverHTTPS(t *testing.T, dir string) *gitHost {
	host := &gitHost{}
	backend := &cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	host.Server = tlsServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case r.URL.Path == "/.well-known/terraform.json":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"modules.v1": "/modules/"}`)
		case password != gitToken && r.Header.Get("Authorization") != "Bearer "+gitToken:
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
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
	return host
}

// serveGitOverSSH gives a server's address, its line for known_hosts, and the private key that it lets in.
func serveGitOverSSH(t *testing.T) (address, knownHost, privateKey string) {
	newKey := func() (ed25519.PrivateKey, ssh.Signer) {
		_, key, _ := ed25519.GenerateKey(nil)
		return key, must(ssh.NewSignerFromKey(key))
	}
	_, hostKey := newKey()
	userKey, user := newKey()
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if string(key.Marshal()) != string(user.PublicKey().Marshal()) {
			return nil, os.ErrPermission
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go uploadPacks(conn, config)
		}
	}()
	address = listener.Addr().String()
	return address, knownhosts.Line([]string{address}, hostKey.PublicKey()), string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(userKey, ""))))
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
			in := must(cmd.StdinPipe())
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
