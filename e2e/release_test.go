package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/platform/process"
	. "cmpd/internal/server/servertest"
)

// succeeds runs a program in a folder, with more variables, and gives its output.
func succeeds(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// freshClone has what git would, if all in the working tree were committed.
func freshClone(t *testing.T) string {
	origin, clone := t.TempDir(), t.TempDir()
	env := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}
	succeeds(t, origin, env, "git", "init", "--quiet", "--bare")
	git := []string{"git", "--git-dir", origin, "--work-tree", ".", "-c", "user.name=test", "-c",
		"user.email=test@example.com"}
	Rewrite(t, origin, "info/exclude", ".tools\n")
	succeeds(t, "..", env, append(git, "add", "--all")...)
	succeeds(t, "..", env, append(git, "commit", "--quiet", "--message", "All")...)
	succeeds(t, clone, env, "git", "clone", "--quiet", origin, ".")
	return clone
}

// withoutCgo lets a build take from the cache what scripts/test has compiled, since it inherits that script's flags.
const withoutCgo = "CGO_ENABLED=0"

// ordersTheDemo does what the README says, as a user whose home and working folder are empty.
func ordersTheDemo(t *testing.T, program string) {
	home, empty, s := t.TempDir(), t.TempDir(), &Server{T: t, Dir: t.TempDir()}
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	if Exists("../.tools/aws/bin") {
		env[1] += ":" + tool(t, "aws/bin")
	}
	log := Must(os.Create(filepath.Join(s.Dir, "log")))
	defer log.Close()
	s.Cmd = exec.Command(program, "serve", "--demo", "--offline", "--listen", "127.0.0.1:0")
	s.Cmd.Dir, s.Cmd.Env, s.Cmd.Stderr, s.Cmd.SysProcAttr = empty, env, log,
		&syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s.Exited = Must(process.Start(s.Cmd))
	defer s.Stop()
	Eventually(t, "the server is ready", func() bool { return ReadyLine.MatchString(s.Log()) || len(s.Exited) > 0 })
	ready := ReadyLine.FindStringSubmatch(s.Log())
	if ready == nil {
		t.Fatalf("the server did not start:\n%s", s.Log())
	}
	Contains(t, succeeds(t, empty, nil,
		slices.Concat([]string{"env", "-i", "CMPD_URL=" + ready[1]}, env, []string{"sh", "-ec", `
		"$0" login < ~/.local/share/cmpd/admin.token
		"$0" order hello --stack first --set name=world
		"$0" get stacks`, program})...), "Order 1 succeeded", "world", "active")
	Equal(t, len(Must(os.ReadDir(empty))), "0")
}

func TestAReleaseAndAFreshCloneEachRunTheDemo(t *testing.T) {
	t.Parallel()
	clone, dist, bin := freshClone(t), t.TempDir(), t.TempDir()
	build := []string{"GOBIN=" + bin, withoutCgo}
	succeeds(t, clone, build, "scripts/release", "--version", "v1.2.3", "--out", dist, "linux/"+runtime.GOARCH)
	succeeds(t, clone, build, "go", "install", "./cmd/cmpd")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	name := "cmpd_v1.2.3_linux_" + runtime.GOARCH
	Equal(t, succeeds(t, dist, nil, "sha256sum", "--check", "cmpd_v1.2.3_SHA256SUMS"), name+".tar.gz: OK\n")
	Contains(t, succeeds(t, dist, nil, "tar", "-xvzf", name+".tar.gz"), name+"/LICENSE", name+"/cmpd.service", name+
		"/docs/operations.md")
	Contains(t, string(Must(os.ReadFile(filepath.Join(dist, name, "THIRD_PARTY_LICENSES")))),
		"github.com/hashicorp/hcl/v2@", "Mozilla Public License")
	released := filepath.Join(dist, name, "cmpd")
	Equal(t, succeeds(t, dist, nil, released, "version"), "cmpd v1.2.3\n")
	file := Must(elf.Open(released))
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the released binary is not static")
	}
	for from, program := range map[string]string{"archive": released, "clone": filepath.Join(bin, "cmpd")} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			ordersTheDemo(t, program)
		})
	}
}

func TestAReleaseRefusesWhatItCannotBuild(t *testing.T) {
	for want, args := range map[string][]string{"windows/amd64 is no target": {"windows/amd64"},
		"a version has letters": {"--version", "1 2"}, "usage": {"--version"}} {
		out, err := exec.Command("../scripts/release", args...).CombinedOutput()
		if Contains(t, string(out), want); err == nil {
			t.Errorf("scripts/release %s succeeded", args)
		}
	}
}
