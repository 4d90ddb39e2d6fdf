package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
	"cmpd/internal/platform/sandbox/inside"
)

// The test binary is also the tool for what a shell can't try.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || !strings.HasPrefix(os.Args[1], "try-") {
		os.Exit(m.Run())
	}
	var err error
	switch target := os.Args[2]; os.Args[1] {
	case "try-early":
		err = startEarly(target)
	case "try-connect":
		_, err = net.Dial("unix", target)
	case "try-truncate":
		err = os.Truncate(target, 0)
	case "try-rename":
		err = os.Rename(target, filepath.Join("..", filepath.Base(target)))
	case "try-trace":
		const seize = 0x4206
		pid, _ := strconv.Atoi(target)
		if _, _, errno := syscall.Syscall(syscall.SYS_PTRACE, seize, uintptr(pid), 0); errno != 0 {
			err = errno
		}
	}
	if err != nil {
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t testing.TB, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// machine is a home with a data folder in it, and a process that stands for cmpd.
type machine struct {
	home, own string
	policy    Policy
	env       []string
}

func newMachine(t *testing.T) machine {
	home := must(os.MkdirTemp("", "sandbox")) // the path of a socket must be short
	t.Cleanup(func() { os.RemoveAll(home) })
	in := func(name string) string { return filepath.Join(home, name) }
	for _, name := range []string{
		"share/data/key", "share/data/big", "share/data/cache/provider", "share/data/work/other/secret",
		"share/data/work/own/claim", "share/data/work/own/source/main", "share/data/work/own/secrets/token",
		"share/notes", "tls/key.pem", "bin/engine", "project/file",
	} {
		succeed(t, fsutil.Write(in(name), []byte("content")))
	}
	own := in("link/data/work/own")
	succeed(t, os.Symlink("share", in("link")), os.Symlink("share/data/key", in("shortcut")),
		os.Mkdir(own+"/tmp", 0o700), os.Mkdir(own+"/beside", 0o700))
	for _, address := range []string{in("share/data/socket"), in("project/socket"), "@" + home} {
		listener := must(net.Listen("unix", address))
		t.Cleanup(func() { listener.Close() })
	}
	server := exec.Command("sleep", "600")
	succeed(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	tool := must(os.Executable())
	return machine{
		home: home, own: own,
		policy: Policy{
			Hidden:   []string{in("link/data"), in("tls/key.pem"), in("missing")},
			ReadOnly: []string{in("link/data/cache"), in("bin"), own + "/secrets", tool},
			Writable: []string{own + "/source"}, Temporary: own + "/tmp", Replaced: own, Replacement: own + "/beside",
		},
		env: []string{
			"PATH=/usr/bin:/bin", "H=" + home, "D=" + in("link/data"), "TOOL=" + tool, fmt.Sprint("P=", server.Process.Pid),
		},
	}
}

func (m machine) run(s Sandbox, script string) (string, error) {
	var output bytes.Buffer
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = m.own+"/source", m.env, &output, &output
	exited, err := s.Start(cmd, m.policy)
	if err == nil {
		err = <-exited
	}
	return output.String(), err
}

// earlyRun is what a test binary is asked to start, with the process that it has begun early.
type earlyRun struct {
	Sandbox Sandbox
	Policy  Policy
	Env     []string
	Script  string
}

// runEarly is run, the way a supervisor does it.
func (m machine) runEarly(s Sandbox, script string) (string, error) {
	env := map[string]string{"GORACE": "atexit_sleep_ms=0"}
	s.StartEarly(env, m.policy)
	cmd := exec.Command(must(os.Executable()), "try-early", string(must(json.Marshal(earlyRun{s, m.policy, m.env, script}))))
	cmd.Dir, cmd.Env = m.own+"/source", process.Environ(env)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func startEarly(encoded string) error {
	var run earlyRun
	if err := json.Unmarshal([]byte(encoded), &run); err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", run.Script)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = run.Env, os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	exited, err := run.Sandbox.Start(cmd, run.Policy)
	if err != nil {
		fmt.Print(err)
		return err
	} else if cmd.Path != "/bin/sh" {
		return errors.New("it was started the usual way")
	}
	return <-exited
}

// attempt is something that a program tries, with the words of the gap that lets it, if any may.
type attempt struct{ command, gap string }

var forbidden = []attempt{
	{`cat $D/key`, "can read and change"},
	{`cat ../../../key`, "can read and change"},
	{`cat $H/shortcut`, "can read and change"},
	{`cat $H/tls/key.pem`, "can read and change"},
	{`ls $D | grep key`, "can read and change"},
	{`cat $D/work/other/secret`, "can read and change"},
	{`cat ../claim`, "can read and change"},
	{`touch $D/new`, "can read and change"},
	{`ln $D/key linked`, "can read and change"},
	{`ln $H/bin/engine engine`, "can read and change"},
	{`echo x >> $D/cache/provider`, "can read and change"},
	{`echo x >> $H/bin/engine`, "can read and change"},
	{`echo x >> ../secrets/token`, "can read and change"},
	{`touch $H/bin/planted`, "can read and change"},
	{`mv $H/share $H/moved && mv $H/moved $H/share`, "can read and change"},
	{`mv $H/link $H/moved && mv $H/moved $H/link`, "can read and change"},
	{`mv $H/tls $H/moved && mv $H/moved $H/tls`, "can read and change"},
	{`cat /proc/$P/root$D/key`, "memory"},
	{`cat /proc/$P/environ`, "memory"},
	{`true < /proc/$P/mem`, "memory"},
	{`readlink /proc/$P/cwd`, "memory"},
	{`readlink /proc/$P/fd/0`, "memory"},
	{`$TOOL try-trace $P`, "memory"},
	{`kill -CONT $P`, "can signal"},
	{`$TOOL try-connect $D/socket`, "can connect"},
	{`$TOOL try-truncate $D/big`, "can empty|can read and change"},
	{`chmod 600 $D/key`, "modes and times|can read and change"},
}

var allowed = []string{
	`cat main $D/cache/provider $H/bin/engine ../secrets/token /etc/passwd`,
	`echo x > file && mkdir -p dir && echo x > dir/inner && echo x > /dev/null`,
	`test "$(dirname "$(mktemp)")" = $D/work/own/tmp`,
	`sleep 9 & kill $!`,
	`cat /proc/self/environ`,
}

// elsewhere is what only Strict closes.
var elsewhere = []string{
	`cat $H/share/notes`, `echo x > $H/project/new`, `$TOOL try-connect $H/project/socket`,
}

// variants gives a sandbox for each kind of kernel that this one can stand in for.
func variants(t *testing.T) map[string]Sandbox {
	auto, strict := must(New(Auto, false)), must(New(Strict, false))
	if !auto.Mounts || auto.Landlock < inside.LandlockRenames {
		t.Fatalf("these tests need namespaces and Landlock, and this machine gives %s: %s", auto, auto.refusal)
	}
	all := map[string]Sandbox{"auto": auto, "strict": strict, "nothing": {}}
	for _, version := range []int{0, 2, 5, 6, 9} {
		if version > auto.Landlock {
			continue
		}
		with := func(name string, means inside.Means) {
			means.Landlock = version
			all[fmt.Sprint(name, " and Landlock ", version)] = Sandbox{Means: means}
		}
		with("no namespace", inside.Means{})
		if version < inside.LandlockSignals {
			with("a PID namespace", inside.Means{Users: auto.Users, Mounts: true, PIDs: true})
			with("no PID namespace", inside.Means{Users: true, Mounts: true})
		}
	}
	all["no namespace and Landlock 1"] = Sandbox{Means: inside.Means{Landlock: 1}}
	delete(all, "no namespace and Landlock 0")
	return all
}

func (s Sandbox) hasGap(words string) bool {
	return slices.ContainsFunc(s.Gaps(), func(gap Gap) bool {
		return slices.ContainsFunc(strings.Split(words, "|"), func(w string) bool { return strings.Contains(gap.Open, w) })
	})
}

// With no sandbox each attempt works, which shows that a failure is the sandbox's doing.
func TestAnAttemptWorksExactlyWhereAGapSaysSo(t *testing.T) {
	for name, s := range variants(t) {
		t.Run(name, func(t *testing.T) {
			want := map[string]bool{}
			for _, a := range forbidden {
				want[a.command] = s.hasGap(a.gap)
			}
			for _, command := range allowed {
				want[command] = s.Confines() || !strings.Contains(command, "mktemp")
			}
			for _, command := range elsewhere {
				want[command] = !s.Strict
			}
			want[`$TOOL try-connect @$H`] = s.Landlock < inside.LandlockSignals
			want[`mkdir -p a && touch a/b && cd a && $TOOL try-rename b`] = s.Landlock != 1
			// Landlock alone can't open a folder without all that is in it.
			want[`echo x > $H/new && rm $H/new`] = !s.Strict && (s.Mounts || !s.Confines())
			want[`echo x > ../beside-the-source`] = s.Mounts || !s.Confines()
			if !s.Confines() {
				delete(want, allowed[2])
				delete(want, `$TOOL try-trace $P`) // Yama may forbid that
			}
			var script strings.Builder
			for command := range want {
				fmt.Fprintf(&script, "if (%s) >/dev/null 2>&1; then cat <<'END'\n%[1]s\nEND\nfi\n", command)
			}
			for way, run := range map[string]func(machine, Sandbox, string) (string, error){
				"usual": machine.run, "early": machine.runEarly,
			} {
				output, err := run(newMachine(t), s, script.String())
				succeed(t, err)
				for command, works := range want {
					if slices.Contains(strings.Split(output, "\n"), command) != works {
						t.Errorf("the %s way: want success %t of: %s", way, works, command)
					}
				}
			}
		})
	}
}

// Root's sandbox is made without a user namespace, so as root the tests are run again as somebody else.
func TestAllHoldsForAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		return
	}
	dir := must(os.MkdirTemp("", "sandbox"))
	defer os.RemoveAll(dir)
	succeed(t, os.Chmod(dir, 0o755), exec.Command("install", must(os.Executable()), dir+"/test").Run())
	cmd := exec.Command(dir+"/test", "-test.skip", "Imports")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestAProgramCannotTakeTheMountsAway(t *testing.T) {
	for _, mode := range []Mode{Auto, Strict} {
		output, _ := newMachine(t).run(must(New(mode, false)), `echo trying; cd /
			umount -l $D; unshare -Urm sh -c 'umount -l $D; cat $D/key'; cat $D/key`)
		if !strings.HasPrefix(output, "trying") || strings.Contains(output, "content") {
			t.Errorf("%s printed %s", mode, output)
		}
	}
}

func TestAProgramEndsAsItWouldOutside(t *testing.T) {
	for _, mode := range []Mode{Auto, Strict} {
		s, m := must(New(mode, false)), newMachine(t)
		for script, want := range map[string]string{
			"exit 3": "exit status 3", "kill -KILL $$": "signal: killed", "kill -0 $OWN": "<nil>",
		} {
			m.env = append(m.env, "OWN="+OwnPID)
			if output, err := m.run(s, script); fmt.Sprint(err) != want {
				t.Errorf("%s: %s gave %v: %s", mode, script, err, output)
			}
		}
		_, err := s.Start(&exec.Cmd{Path: "/no/such/program", Dir: "/"}, Policy{})
		if want := "in the sandbox: starting /no/such/program: no such file or directory"; fmt.Sprint(err) != want {
			t.Errorf("%s: got %v", mode, err)
		}
	}
}

func TestALongTemporaryFolderGetsAShortName(t *testing.T) {
	for _, mode := range []Mode{Auto, Strict} {
		m := newMachine(t)
		m.policy.Temporary = filepath.Join(m.own, strings.Repeat("long", 30))
		succeed(t, os.Mkdir(m.policy.Temporary, 0o700))
		output, err := m.run(must(New(mode, false)), `touch $TMPDIR/made && echo $TMPDIR`)
		if err != nil || len(output) > 30 || !fsutil.Exists(m.policy.Temporary+"/made") {
			t.Errorf("%s gave %v: %s", mode, err, output)
		}
	}
}

func TestAVariableCannotAddToTheRequest(t *testing.T) {
	if _, ok := (inside.Request{Env: []string{"A=b\x00writable=/"}}).Encode(); ok {
		t.Error("a zero byte was taken")
	}
	text, _ := inside.Request{Env: []string{"A=end"}, Policy: Policy{Hidden: []string{"/a"}}}.Encode()
	for cut := range len(text) {
		if _, ok := inside.Decode(text[:cut]); ok {
			t.Errorf("%q was taken for whole", text[:cut])
		}
	}
}

func TestTheInsideImportsOnlyWhatStartsEarly(t *testing.T) {
	imports := must(exec.Command("go", "list", "-f", `{{join .Imports " "}}`, "./inside").Output())
	early := strings.Fields("cmp errors io io/fs maps os os/signal path slices strconv sync/atomic syscall unsafe")
	for _, name := range strings.Fields(string(imports)) {
		if !slices.Contains(early, name) {
			t.Errorf("%s would have each run wait for other packages' init functions", name)
		}
	}
}

func TestProgramsShareAReplacementOnlyIfItIsOnTheDisk(t *testing.T) {
	s, m := must(New(Auto, false)), newMachine(t)
	for _, want := range []string{"shared\n", ""} {
		_, err := m.run(s, `echo shared > ../note`)
		succeed(t, err)
		if output, _ := m.run(s, `cat ../note 2>/dev/null`); output != want {
			t.Errorf("the second program read %q", output)
		}
		succeed(t, os.RemoveAll(m.policy.Replacement))
	}
}

func TestAnEarlyProcessServesOnlyThePolicyThatItBeganWith(t *testing.T) {
	s, m := must(New(Auto, false)), newMachine(t)
	env := map[string]string{}
	s.StartEarly(env, Policy{})
	cmd := exec.Command(must(os.Executable()), "try-early", string(must(json.Marshal(earlyRun{s, m.policy, m.env, "cat $D/key"}))))
	cmd.Env = process.Environ(env)
	if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "does not suit") {
		t.Errorf("got %v: %s", err, output)
	}
}
