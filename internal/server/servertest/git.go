package servertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Repo is a git repository of a test.
type Repo struct {
	t   *testing.T
	Dir string
}

// NewRepo makes one in a folder of that name, and commits the files.
func NewRepo(t *testing.T, parent, name string, files ...string) Repo {
	r := Repo{t, filepath.Join(parent, name)}
	Rewrite(t, r.Dir, "README.md", name)
	r.Git("init", "--initial-branch", "main")
	r.Commit(files...)
	return r
}

// Git runs git in it, and gives its output.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c",
		"protocol.file.allow=always"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir,
		[]string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files, and gives the new commit.
func (r Repo) Commit(files ...string) string {
	Rewrite(r.t, r.Dir, files...)
	r.Git("add", "--all")
	r.Git("commit", "--message", "Change")
	return r.Git("rev-parse", "HEAD")
}

// URL gives its address.
func (r Repo) URL() string { return "file://" + r.Dir }
