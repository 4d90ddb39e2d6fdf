// Package sshtest starts a real sshd on loopback, behind a network that a test can break.
package sshtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

// Options say how a host differs from a plain one.
type Options struct {
	// Shell is the text of a program to have as the login shell.
	Shell string
	// Path goes before the system's folders. Env has further variables, as NAME=VALUE.
	Path, Env []string
	// Mounts are tmpfs options by the name of a folder in the home, such as size=1m or noexec.
	Mounts map[string]string
	// HostKey is one more, beside those for ed25519 and ECDSA. With Authority, the first has a certificate.
	HostKey   crypto.Signer
	Authority ssh.Signer
}

// Host has the user deploy, with a home of their own. It shares the machine's other files.
type Host struct {
	*Network
	Home string
	// PrivateKey signs in, and Keys are the host's own.
	PrivateKey string
	Keys       []ssh.PublicKey

	t   testing.TB
	dir string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// NewKey gives a private key, and the same in OpenSSH's format.
func NewKey() (ed25519.PrivateKey, string) {
	_, key, _ := ed25519.GenerateKey(nil) // the system's randomness never fails
	return key, encode(key)
}

func encode(key crypto.Signer) string {
	return string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))))
}

// Start starts one, which lasts as long as the test.
func Start(t testing.TB, options Options) *Host {
	t.Helper()
	program := filepath.Join(checkout(), ".tools/openssh/bin/sshd")
	if !fsutil.Exists(program) {
		t.Fatalf("%s is missing: scripts/test installs it", program)
	}
	h := &Host{t: t, dir: t.TempDir()}
	h.Home = filepath.Join(h.dir, "home")
	h.write("home/.profile", "")
	h.configure(options)
	// sshd needs a user that the machine lacks, or as root a user and a folder. So it gets its own /etc/passwd.
	script := "mount --bind passwd /etc/passwd"
	for name, flags := range options.Mounts {
		script += fmt.Sprintf(" && mkdir -p home/%s && mount -t tmpfs -o %s none home/%[1]s", name, flags)
	}
	script += ` && exec unshare --map-user=1000 --map-group=1000 "$0" -i -E "$PWD/log" -f "$PWD/config"`
	h.Network = newNetwork(t, func(conn *os.File) error {
		cmd := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", script, program)
		cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = h.dir, conn, conn, os.Stderr
		return cmd.Run()
	})
	t.Cleanup(func() {
		h.Cut()
		h.KillAll()
		if log, _ := os.ReadFile(filepath.Join(h.dir, "log")); t.Failed() {
			t.Logf("sshd's log:\n%s", log)
		}
	})
	return h
}

func checkout() string {
	dir := must(os.Getwd())
	for !fsutil.Exists(filepath.Join(dir, "go.mod")) && dir != "/" {
		dir = filepath.Dir(dir)
	}
	return dir
}

// write gives the file's path.
func (h *Host) write(name, text string) string {
	path := filepath.Join(h.dir, name)
	if err := fsutil.Write(path, []byte(text)); err != nil {
		h.t.Fatal(err)
	}
	return path
}

func (h *Host) configure(options Options) {
	shell := "/bin/sh"
	if options.Shell != "" {
		// Through install, so that no child of this process holds the file open for writing when it is started.
		shell = filepath.Join(h.dir, "shell")
		must(exec.Command("install", h.write("shell.text", options.Shell), shell).Output())
	}
	h.write("passwd", "root:x:0:0::/:/bin/sh\ndeploy:x:1000:1000::"+h.Home+":"+shell+"\n")
	user, privateKey := NewKey()
	h.PrivateKey = privateKey
	h.write("home/.ssh/authorized_keys", string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(user.Public())))))

	path := "PATH=" + strings.Join(append(options.Path, "/usr/bin", "/bin"), ":")
	config := "StrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nLogLevel ERROR\n" +
		"SetEnv GORACE=atexit_sleep_ms=0 " + strings.Join(append(options.Env, path), " ") + "\n"
	first, _ := NewKey()
	for i, key := range []crypto.Signer{first, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), options.HostKey} {
		if key != nil {
			config += "HostKey " + h.write(fmt.Sprint("key-", i), encode(key)) + "\n"
			h.Keys = append(h.Keys, must(ssh.NewPublicKey(key.Public())))
		}
	}
	if options.Authority != nil {
		certificate := &ssh.Certificate{
			Key: h.Keys[0], CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"},
			ValidBefore: ssh.CertTimeInfinity,
		}
		must(0, certificate.SignCert(rand.Reader, options.Authority))
		config += "HostCertificate " + h.write("certificate", string(ssh.MarshalAuthorizedKey(certificate))) + "\n"
	}
	h.write("config", config)
}

// URL is the host's, as a config provider has it.
func (h *Host) URL() string { return "ssh://deploy@" + h.Address }

// KnownHosts gives the line for its first key.
func (h *Host) KnownHosts() string { return knownhosts.Line([]string{h.Address}, h.Keys[0]) }

// Place gives where its runs happen.
func (h *Host) Place() driver.Place {
	return driver.Place{
		Address: h.URL(), Credential: map[string]string{"private_key": h.PrivateKey, "known_hosts": h.KnownHosts()},
	}
}

// DataDir is cmpd's folder there.
func (h *Host) DataDir() string { return filepath.Join(h.Home, ".local/share/cmpd-host") }

// Processes lists those that work in the home, which are all that its sessions have started.
func (h *Host) Processes() []int { return process.In(h.Home, func(process.Info) bool { return true }) }

// KillAll ends the Processes at once, as a power cut would.
func (h *Host) KillAll() {
	// Or some would see the others die, and tidy up.
	for _, pid := range h.Processes() {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended
	}
	process.End(h.Home, func(process.Info) bool { return true }, 0)
}

// FilesWith lists the files in the home that hold a text, but for the copies of cmpd.
func (h *Host) FilesWith(text string) (paths []string) {
	_ = filepath.WalkDir(h.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Base(filepath.Dir(path)) != "bin" {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), text) {
				paths = append(paths, path)
			}
		}
		return nil // a file may go meanwhile
	})
	return paths
}

// Preinstall makes this program's own file the host's copy of it, at a path in the DataDir.
func (h *Host) Preinstall(path string) {
	path = filepath.Join(h.DataDir(), path)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.Symlink(must(os.Executable()), path))
}
