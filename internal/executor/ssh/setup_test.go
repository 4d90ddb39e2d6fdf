package ssh_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"cmpd/internal/driver"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/executor/ssh"
	"cmpd/internal/executor/ssh/sshtest"
	"cmpd/internal/platform/fsutil"
)

func try(t *testing.T, place driver.Place) error {
	_, err := newWorker(t, time.Minute).Try(t.Context(), place)
	return err
}

func newSigner(t *testing.T) gossh.Signer {
	key, _ := sshtest.NewKey()
	signer, err := gossh.NewSignerFromKey(key)
	succeed(t, err)
	return signer
}

func TestTheHostKeyIsAlwaysChecked(t *testing.T) {
	t.Parallel()
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	succeed(t, err)
	authority, stranger := newSigner(t), newSigner(t).PublicKey()
	h := startHost(t, sshtest.Options{HostKey: rsaKey, Authority: authority})
	name := knownhosts.Normalize(h.Address)
	line := func(names string, key gossh.PublicKey) string {
		return names + " " + string(gossh.MarshalAuthorizedKey(key))
	}
	keyscan := "ssh-keyscan -p " + strings.TrimPrefix(h.Address, "127.0.0.1:") + " 127.0.0.1"
	for what, c := range map[string]struct{ knownHosts, refusal string }{
		"ECDSA, with a comment": {"# a comment\r\n" + line(name, h.Keys[1]), ""},
		"RSA, among others":     {line("other", stranger) + line("other,"+name, h.Keys[2]), ""},
		"hashed":                {line(knownhosts.HashHostname(name), h.Keys[0]), ""},
		"an authority":          {line("@cert-authority "+name, authority.PublicKey()), ""},
		"another authority":     {line("@cert-authority "+name, stranger), "is not one that"},
		"another key":           {line(name, stranger), gossh.FingerprintSHA256(h.Keys[0])},
		"the mend":              {line(name, stranger), keyscan},
		"another port":          {line("127.0.0.1", h.Keys[0]), "has no key for " + name + ": add what `" + keyscan},
		"none":                  {"", "has no key for"},
		"revoked":               {line(name, h.Keys[0]) + line("@revoked *", h.Keys[0]), "has revoked"},
		"a private key":         {"\n" + h.PrivateKey, "line 2 of the credential's known_hosts is not"},
	} {
		place := h.Place()
		place.Credential["known_hosts"] = c.knownHosts
		if err := try(t, place); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestAKeyThatCannotSignInIsExplained(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	key, err := gossh.ParseRawPrivateKey([]byte(h.PrivateKey))
	succeed(t, err)
	locked, err := gossh.MarshalPrivateKeyWithPassphrase(key, "", []byte("open"))
	succeed(t, err)
	place := h.Place()
	_, place.Credential["private_key"] = sshtest.NewKey()
	failSaying(t, try(t, place), "does not let deploy sign in", "authorized_keys")
	place.Credential["private_key"] = "ssh-ed25519 AAAA"
	failSaying(t, try(t, place), "is no private key")
	place.Credential["private_key"] = string(pem.EncodeToMemory(locked))
	failSaying(t, try(t, place), "passphrase is missing or wrong")
	place.Credential["passphrase"] = "open"
	succeed(t, try(t, place))
}

func TestAnOrderDoesNotWaitForAHostThatItNeverReached(t *testing.T) {
	t.Parallel()
	h, o := startHost(t, sshtest.Options{}), &order{}
	h.Cut()
	_, err := o.follower(newWorker(t, time.Hour).Executor(h.Place())).Run(t.Context(), command(h, "true"))
	if failSaying(t, err, "the host "+h.Address); errors.Is(err, driver.ErrInterrupted) {
		t.Errorf("got %v", err)
	}
	o.has(t, "", "")
}

func TestCmpdIsCopiedOnceThroughAnyLoginShell(t *testing.T) {
	t.Parallel()
	// It prints, ends no line, and understands nothing but the name of a program.
	h := sshtest.Start(t, sshtest.Options{
		Shell: "#!/bin/sh\nseq 20000; echo careful >&2; printf 'cmpd-host'; exec \"$2\"\n",
	})
	place := h.Place()
	place.Address += h.Home + "/it's%20$HOME/"
	succeed(t, try(t, place))
	copied := filepath.Join(h.Home, "it's $HOME/cmpd-host", ssh.ProgramPath())
	info, err := os.Stat(copied)
	succeed(t, err)
	succeed(t, try(t, place))
	if h.Sent.Load() > info.Size()*3/2 {
		t.Errorf("%d bytes were sent for a program of %d", h.Sent.Load(), info.Size())
	}
	eventually(t, "nothing runs", func() bool { return len(h.Processes()) == 0 })
	succeed(t, os.Truncate(copied, 1000))
	succeed(t, try(t, place))
}

func TestAHostThatCannotRunCmpdSaysWhy(t *testing.T) {
	t.Parallel()
	h := sshtest.Start(t, sshtest.Options{Mounts: map[string]string{"full": "size=1m", "noexec": "noexec"}})
	for folder, parts := range map[string][]string{
		"full":     {"No space left", "make room for"},
		"noexec":   {"Permission denied", "mounted noexec"},
		".profile": {"a folder of its own", "Not a directory"},
	} {
		place := h.Place()
		place.Address += filepath.Join(h.Home, folder)
		failSaying(t, try(t, place), parts...)
	}
	h = sshtest.Start(t, sshtest.Options{Shell: "#!/bin/sh\necho This account is not available.; exit 1\n"})
	failSaying(t, try(t, h.Place()), "This account is not available.")
}

func TestAHostOfAnotherArchitectureNeedsTheSameVersionOnItsPath(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	h := sshtest.Start(t, sshtest.Options{Path: []string{bin}})
	succeed(t, exec.Command("sh", "-c", `printf '#!/bin/sh\necho Linux s390x\n' >$0; chmod +x $0`, bin+"/uname").Run())
	failSaying(t, try(t, h.Place()), "it is s390x", "put cmpd 1.0 for s390x on the user's PATH")
	self, err := os.Executable()
	succeed(t, errors.Join(err, os.Symlink(self, bin+"/cmpd")))
	spec, o := command(h, untilGo+`; printf '{}' >$STATE`), &order{position: "0"}
	succeed(t, executortest.RunUntilWaiting(t.Context(), executorOn(t, h), spec))

	// An upgraded server finishes the run, and starts no other.
	upgraded := ssh.New(ssh.Settings{Version: "2.0", Timeout: time.Minute, Log: slog.New(slog.DiscardHandler)})
	defer upgraded.Close()
	letGo(t, h)
	_, err = o.follower(upgraded.Executor(h.Place())).Resume(t.Context(), o.run(spec), nil)
	succeed(t, err)
	o.has(t, "waiting", "{}")
	failSaying(t, upgraded.Executor(h.Place()).Start(t.Context(), spec), "put cmpd 2.0", "Its PATH has cmpd 1.0")
}

func TestAnEarlierCopyHandsInItsRunWhenTheNewOneCannotBeStored(t *testing.T) {
	t.Parallel()
	h, worker := startHost(t, sshtest.Options{}), newWorker(t, time.Minute)
	spec, o := command(h, untilGo+`; printf '{}' >$STATE`), &order{position: "0"}
	succeed(t, executortest.RunUntilWaiting(t.Context(), worker.Executor(h.Place()), spec))
	worker.Close()
	copies := filepath.Join(h.DataDir(), "bin")
	succeed(t, errors.Join(os.Rename(filepath.Join(h.DataDir(), ssh.ProgramPath()), copies+"/cmpd-earlier"),
		os.Chmod(copies, 0o500)))
	defer func() { succeed(t, os.Chmod(copies, 0o700)) }()
	letGo(t, h)
	on := executorOn(t, h)
	_, err := o.follower(on).Resume(t.Context(), o.run(spec), nil)
	succeed(t, err)
	o.has(t, "waiting", "{}")
	failSaying(t, on.Start(t.Context(), spec), "could not be copied there")
}

func TestOldCopiesGoAtOnceAndOldCachesWhenNothingRuns(t *testing.T) {
	t.Parallel()
	h := startHost(t, sshtest.Options{})
	spec, on := command(h, untilGo), executorOn(t, h)
	succeed(t, executortest.RunUntilWaiting(t.Context(), on, spec))
	names := []string{"bin/cmpd-old", "bin/part-1", "bin/cmpd-of-another-server", "old-cache", "scratch/half-made"}
	for i, name := range names {
		path := filepath.Join(h.DataDir(), name)
		if succeed(t, fsutil.Write(path, nil)); i < 2 {
			succeed(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, 0, -2)))
		}
	}
	leaves := func(count int) {
		t.Helper()
		succeed(t, try(t, h.Place()))
		for i, name := range names {
			if exists := fsutil.Exists(filepath.Join(h.DataDir(), name)); exists != (i >= 2 && i < 2+count) {
				t.Errorf("%s is there: %t", name, exists)
			}
		}
	}
	leaves(3)
	letGo(t, h)
	_, err := (&order{}).follower(on).Resume(t.Context(), (&order{position: "0"}).run(spec), nil)
	succeed(t, err)
	leaves(1)
}
