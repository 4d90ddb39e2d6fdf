package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

// These stand in a page for what is new in each replay.
const (
	shownServer   = "127.0.0.1:8080"
	shownMoto     = "127.0.0.1:5000"
	shownReceiver = "127.0.0.1:9000"
	shownIPAM     = "127.0.0.1:9001"
	shownHome     = "/home/you"
)

// manualShell is the machine of a page's reader: a home, a folder with examples/, and a demo server.
type manualShell struct {
	t   *testing.T
	dir string
	env []string
	// fromPage puts this replay's addresses into a command, and toPage takes them out of its output.
	fromPage, toPage *strings.Replacer
	// localPaths must not get into a page.
	localPaths []string
}

func newManualShell(t *testing.T, page manualPage) manualShell {
	s := NewProcess(t, "--demo")
	home, bin := s.Dir, t.TempDir()
	dir, dataDir := filepath.Join(home, "cmpd"), filepath.Join(home, ".local/share/cmpd")
	// The server takes its settings from variables, so that commands such as cmpd doctor have the same ones.
	s.Env = []string{"CMPD_OFFLINE=true", "CMPD_BOOTSTRAP_TOKEN=", "CMPD_LOG_LEVEL=info"}
	env, addresses, providerDirs := []string{}, []string{}, []string{}
	for _, want := range page.wants {
		switch want {
		case "moto":
			url := startMoto(t).url
			env = append(env, "MOTO_URL="+url, "AWS_ACCOUNT_ID=123456789012", "AWS_ACCESS_KEY_ID=AKIAEXAMPLE",
				"AWS_SECRET_ACCESS_KEY="+awsCanary)
			addresses = append(addresses, shownMoto, strings.TrimPrefix(url, "http://"))
		case "aws-provider":
			providerDirs = append(providerDirs, tool(t, "aws/plugins"))
			storeAWSProvider(s)
		case "small-providers":
			providerDirs = append(providerDirs, tool(t, "providers/plugins"))
		case "shelf-provider":
			providerDirs = append(providerDirs, shelfMirror(t))
		case "tofu":
			s.Args = append(s.Args, "--engine-dir", tool(t, "tofu/bin"))
		case "ipam":
			env = append(env, "IPAM_TOKEN="+IPAMToken)
			addresses = append(addresses, shownIPAM, NewIPAM(t).Listener.Addr().String())
		case "receiver":
			receiver := NewService(t, saveBody(filepath.Join(dir, "received.json")))
			addresses = append(addresses, shownReceiver, receiver.Listener.Addr().String())
		case "sshd":
			host := startHost(t)
			Rewrite(t, dir, "deploy_key", host.PrivateKey)
			NoErrors(t, os.Symlink(tool(t, "openssh/bin/ssh-keyscan"), filepath.Join(bin, "ssh-keyscan")))
			addresses = append(addresses, "127.0.0.1:2222", host.Address,
				"-p 2222", "-p "+strings.TrimPrefix(host.Address, "127.0.0.1:"))
		case "private-database":
		default:
			t.Fatalf("%s asks for %s, which a replay does not have", page.path, want)
		}
	}
	if !page.needs("private-database") {
		s.DatabaseURL = pgtest.URL(t)
	}
	NoErrors(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(InCheckout("examples"))),
		os.MkdirAll(filepath.Dir(dataDir), 0o755))
	if Exists(s.DataDir()) {
		NoErrors(t, os.Rename(s.DataDir(), dataDir))
	}
	s.Env = append(s.Env, "CMPD_PROVIDER_DIR="+strings.Join(providerDirs, ":"))
	s.Args = append(s.Args, "--data-dir", dataDir)
	for _, flag := range page.serveFlags {
		s.Args = append(s.Args, strings.Replace(flag, "~/", home+"/", 1))
	}
	s.Launch()

	NoErrors(t, os.Symlink(s.Cmd.Path, filepath.Join(bin, "cmpd")))
	engines := InCheckout(".tools/aws/bin")
	if Exists(engines) {
		NoErrors(t, os.Symlink(filepath.Join(engines, "terraform"), filepath.Join(bin, "terraform")))
	}
	token := strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(dataDir, "admin.token")))))
	addresses = append(addresses, shownServer, strings.TrimPrefix(s.URL, "http://"), shownHome, home)
	backwards := slices.Clone(addresses)
	slices.Reverse(backwards)
	return manualShell{
		t: t, dir: dir,
		env: slices.Concat(s.Cmd.Env, env, []string{
			"HOME=" + home, "PATH=" + bin + ":" + os.Getenv("PATH"), "CMPD_URL=" + s.URL, "CMPD_TOKEN=" + token,
			"TOOLS=" + InCheckout(".tools"), "TZ=UTC", "LC_ALL=C.UTF-8", "TERM=dumb", "PAGER=cat", "NO_COLOR=1",
			"GIT_CONFIG_NOSYSTEM=1", "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true",
		}),
		fromPage:   strings.NewReplacer(addresses...),
		toPage:     strings.NewReplacer(append(backwards, bin, "/usr/local/bin", engines, "/usr/local/bin")...),
		localPaths: []string{InCheckout(".") + "/", "/.tools/", filepath.Dir(home)},
	}
}

// saveBody gives a handler that keeps the body of the last request in a file.
func saveBody(path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := os.WriteFile(path, Must(io.ReadAll(r.Body)), 0o600); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// stepResult is what a step printed, and its exit status.
type stepResult struct{ output, status string }

var (
	terminalCodes = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]|\r")
	spacesAtEnd   = regexp.MustCompile(`(?m) +$`)
	slowProgress  = regexp.MustCompile(`(?m)^.*: Still \w+\.\.\. .*\n`)
	endOfStep     = regexp.MustCompile("(?s)(.*?)\x1e(\\d+)\x1e")
)

// lines gives the result as a page shows it.
func (r stepResult) lines() (lines []string) {
	text := slowProgress.ReplaceAllString(terminalCodes.ReplaceAllString(r.output, ""), "")
	if text = strings.TrimRight(spacesAtEnd.ReplaceAllString(text, ""), "\n"); text != "" {
		lines = strings.Split(text, "\n")
	}
	if r.status != "0" {
		lines = append(lines, exitStatusLine+r.status+")")
	}
	return lines
}

// run has one bash run all the steps. It prints to a terminal, since some commands print otherwise to a pipe.
func (sh manualShell) run(steps []manualStep) (results []stepResult) {
	script := "trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT\n"
	for _, step := range steps {
		if !step.shown {
			step.script = "set -e\n" + step.script + "\nset +e"
		}
		script += sh.fromPage.Replace(step.script) + "\nprintf '\\036%d\\036' $?\n"
	}
	ctx, cancel := context.WithTimeout(sh.t.Context(), 10*time.Minute)
	defer cancel()
	screen, terminal := openTerminal()
	defer screen.Close()
	cmd := exec.CommandContext(ctx, "bash", filepath.Join(Write(sh.t, "page", script), "page"))
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = sh.dir, sh.env, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	NoErrors(sh.t, cmd.Start(), terminal.Close())
	printed, _ := io.ReadAll(screen) // it ends with an error, once nothing has the terminal open
	err := cmd.Wait()
	for _, match := range endOfStep.FindAllStringSubmatch(sh.toPage.Replace(string(printed)), -1) {
		results = append(results, stepResult{output: match[1], status: match[2]})
	}
	if len(results) < len(steps) {
		sh.t.Fatalf("the shell ended (%v) in:\n%s\nIt printed:\n%s", err, steps[len(results)].script,
			endOfStep.ReplaceAll(printed, nil))
	}
	return results
}

// openTerminal gives a new pseudo-terminal, and the file from which to read what is printed to it.
func openTerminal() (screen, terminal *os.File) {
	screen = Must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	if err := unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		panic(err)
	}
	name := fmt.Sprint("/dev/pts/", Must(unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)))
	return screen, Must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
}
