package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
	"cmpd/internal/platform/sandbox"
	. "cmpd/internal/server/servertest"
)

// waitingTemplate has a secret and a provider, and waits until it is cancelled.
const waitingTemplate = `
variable "password" { sensitive = true }
resource "null_resource" "wait" {
  provisioner "local-exec" { command = "echo waiting; sleep 300" }
}`

// tryingTemplate runs a script in its plan, and another in its apply.
const tryingTemplate = `
variable "script" {}
variable "key" {}
data "external" "plan" { program = ["sh", "-c", "printf '{\"key\": \"%s\"}' $(cat '${var.key}' 2>/dev/null | wc -c)"] }
resource "terraform_data" "apply" {
  provisioner "local-exec" {
    command     = "sh -c \"$SCRIPT\""
    environment = { SCRIPT = var.script }
  }
}
output "key_bytes" { value = "${data.external.plan.result.key} ${try(length(file(var.key)), 0)}" }
output "path" { value = abspath(path.root) }`

// home is a server whose data folder, program, engine and tools are all its user's own, in one home.
type home struct {
	*Server
	t *testing.T
}

// newHome gives one that is not root, also where the tests are. It is not started yet.
func newHome(t *testing.T) home {
	t.Parallel()
	s := NewProcess(t)
	in := func(name string) string { return filepath.Join(s.Dir, name) }
	Rewrite(t, s.Dir, ".config/cmpd/login.json", "{}", "project/notes", "notes", "greet", "#!/bin/sh\necho hello\n")
	NoErrors(t, os.Mkdir(in("bin"), 0o755), os.Chmod(filepath.Dir(s.Dir), 0o711))
	// Another program writes them: a file that this process had open for writing could be busy when it is run.
	copyIn := func(args ...string) { NoErrors(t, exec.Command(args[0], args[1:]...).Run()) }
	copyIn("install", in("greet"), tool(t, "terraform-1.5/bin/terraform"), in("bin"))
	copyIn("cp", "-rL", tool(t, "providers/plugins"), in("mirror"))
	s.Args = []string{"--offline", "--provider-dir", in("mirror")}
	s.Env = []string{"HOME=" + s.Dir, "PATH=" + in("bin") + ":" + in("missing") + ":/usr/bin:/bin"}
	s.StartWith = func(cmd *exec.Cmd) (<-chan error, error) {
		if !Exists(in("cmpd")) {
			copyIn("install", cmd.Path, in("cmpd"))
		}
		cmd.Path, cmd.Dir = in("cmpd"), s.Dir
		if os.Geteuid() == 0 {
			const nobody = 65534
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
			NoErrors(t, filepath.WalkDir(s.Dir, func(path string, _ fs.DirEntry, _ error) error {
				return os.Lchown(path, nobody, nobody)
			}))
		}
		return process.Start(cmd)
	}
	return home{s, t}
}

func (h home) start() {
	h.Launch()
	h.Apply("{kind: ServiceAccount, name: local, cloud: local}")
	for name, text := range map[string]string{"waiting": waitingTemplate, "trying": tryingTemplate} {
		h.CLI("publish", filepath.Join(Write(h.t, name+"/main.tf", text), name))
	}
}

// try runs the commands in a provisioner, and gives those that succeed.
func (h home) try(stack string, commands ...string) (worked []string) {
	script := fmt.Sprintf("H='%s' D='%s' P=%d\n", h.Dir, h.DataDir(), h.Cmd.Process.Pid)
	for i, command := range commands {
		script += fmt.Sprintf("if (%s) >/dev/null 2>&1; then echo worked-%d.; fi\n", command, i)
	}
	log := h.OrderLog(h.Order("trying", stack, Object{"script": script, "key": h.DataDir() + "/secret.key"}, "succeeded"))
	for i, command := range commands {
		if strings.Contains(log, fmt.Sprintf(": worked-%d.", i)) {
			worked = append(worked, command)
		}
	}
	return worked
}

// forbidden starts another run, and gives what no run may do, to that or to cmpd.
func (h home) forbidden(stack string) (other Value, commands []string) {
	other = h.Place("waiting", stack, Object{"password": "of-another-run"})
	h.AwaitLog(other, "(local-exec): waiting")
	folder := workFolder(h.Server, other)
	engine := process.In(folder, func(p process.Info) bool { return p.Name == "terraform" })[0]
	commands = []string{
		`cat $D/secret.key`, `ls $D | grep key`, `touch $D/new`, `ls $D/prepared/*/source`,
		`touch $D/providers/new`, `mv $D $D.moved && mv $D.moved $D`, `cat $H/.config/cmpd/login.json`,
		`cat /proc/$P/environ`, `true < /proc/$P/mem`, `cat /proc/$P/root$D/secret.key`, `kill -CONT $P`,
		`chmod 755 $H/cmpd && mv $H/cmpd $H/old && mv $H/old $H/cmpd`, `touch $H/bin/tofu`, `touch $H/mirror/new`,
		`echo $PATH | grep missing`, `test -s ../claim.json && cat ../claim.json`,
		"cat " + folder + "/secrets.tfvars.json", "touch " + folder + "/state/new",
		fmt.Sprintf("cat /proc/%d/environ", engine), fmt.Sprintf("ls /proc/%d/cwd/", engine),
		fmt.Sprint("kill -CONT ", engine),
	}
	// curl gives 7 if it can't connect.
	connect := "cd %s && { curl -s -m 1 --unix-socket %s http://localhost; test $? != 7; }"
	commands = append(commands, fmt.Sprintf(connect, "$D/postgres", ".s.PGSQL.5432"))
	for _, socket := range fsutil.Glob(folder, "tmp/plugin*") {
		commands = append(commands, fmt.Sprintf(connect, filepath.Dir(socket), filepath.Base(socket)))
	}
	return other, commands
}

func (h home) cancel(order Value) {
	h.CLI("cancel", order.Text("id"))
	Contains(h.t, h.OrderLog(h.Await(order, "cancelled")), "Interrupt received")
}

var (
	// ownWork is what each sandbox allows.
	ownWork = []string{`greet`, `touch file $HOME/file && mktemp`, `cat /etc/passwd`, `sleep 9 & kill $!`}
	// elsewhere is what only a strict one forbids, and besideData what Landlock alone forbids too.
	elsewhere  = []string{`cat $H/project/notes`, `touch $H/project/new`}
	besideData = []string{`rm $(mktemp /tmp/cmpd-XXXXXX)`, `rm $(mktemp $H/XXXXXX)`}
)

func TestEnginesOfAServerWithNoRootAreSandboxed(t *testing.T) {
	h := newHome(t)
	h.start()
	Contains(t, h.Log(), `"msg":"runs are sandboxed","sandbox":"auto","with":"a user namespace, a mount namespace`)
	open := slices.Concat(ownWork, elsewhere, besideData)
	other, forbidden := h.forbidden("other")
	Equal(t, len(fsutil.Glob(workFolder(h.Server, other), "tmp/plugin*")), "1")
	Equal(t, fmt.Sprint(h.try("auto", append(forbidden, open...)...)), fmt.Sprint(open))
	Equal(t, h.Stack("auto").At("outputs.key_bytes"), "0 0")
	h.cancel(other)

	h.Restart("--sandbox", "strict")
	other, forbidden = h.forbidden("other-strict")
	Equal(t, fmt.Sprint(h.try("strict", append(forbidden, open...)...)), fmt.Sprint(ownWork))
	Equal(t, h.Stack("strict").At("outputs.key_bytes"), "0 0")
	h.cancel(other)
	// The path of a stack's files is the same in each sandbox.
	preview := h.Preview("auto", nil)
	Equal(t, ChangesOf(preview, "changes"), "[]")
	Equal(t, h.Stack("auto").At("outputs.path"), filepath.Join(workFolder(h.Server, preview), "source"))

	// With no sandbox, each attempt works. So a failure above is the sandbox's doing.
	h.Restart("--sandbox", "off")
	Contains(t, h.Log(), "the sandbox is off")
	other, forbidden = h.forbidden("other-off")
	Equal(t, fmt.Sprint(h.try("off", forbidden...)), fmt.Sprint(forbidden))
	h.cancel(other)
}

// A sandbox lets nothing in it make a namespace, and so stands for a container.
func TestEnginesAreSandboxedByLandlockAloneWhereNamespacesAreRefused(t *testing.T) {
	h := newHome(t)
	h.StartWith = func(cmd *exec.Cmd) (<-chan error, error) {
		return Must(sandbox.New(sandbox.Auto, false)).Start(cmd, sandbox.Policy{})
	}
	h.Args = append(h.Args, "--sandbox", "strict")
	Equal(t, h.TryLaunch(), "false")
	Contains(t, h.Log(), "--sandbox strict: on this machine a run can", "modes and times", "Let cmpd make namespaces")

	h.Args = append(h.Args, "--sandbox", "auto")
	h.start()
	Contains(t, h.Log(), `"msg":"the sandbox has a gap","sandbox":"auto","with":"Landlock `, "modes and times")
	other, forbidden := h.forbidden("other")
	// An older Landlock leaves more gaps.
	for program, gap := range map[string]string{"curl": "can connect", "kill": "can signal"} {
		if strings.Contains(h.Log(), gap) {
			forbidden = slices.DeleteFunc(forbidden, func(command string) bool { return strings.Contains(command, program) })
		}
	}
	open := slices.Concat(ownWork, elsewhere)
	Equal(t, fmt.Sprint(h.try("s", append(forbidden, open...)...)), fmt.Sprint(open))
	Equal(t, h.Stack("s").At("outputs.key_bytes"), "0 0")
	h.cancel(other)
}

func TestEnginesAreSandboxedInInitAndWhenAskedForTheirVersion(t *testing.T) {
	t.Parallel()
	s, seen := NewProcess(t), t.TempDir()
	bin, script := t.TempDir(), fmt.Sprintf(`#!/bin/sh
if cat '%s/secret.key' >/dev/null 2>&1; then key=open; else key=closed; fi
echo "$1 $key" >> '%s/log'
exec '%s' "$@"
`, s.DataDir(), seen, tool(t, "terraform-1.5/bin/terraform"))
	NoErrors(t, exec.Command("install", filepath.Join(Write(t, "terraform", script), "terraform"), bin).Run())
	s.Args = []string{"--offline", "--engine-dir", bin, "--provider-dir", tool(t, "providers/plugins")}
	s.Env = []string{"PATH=/usr/bin:/bin"}
	s.StartSeeded()
	s.Publish("it", Write(t, "main.tf", `resource "null_resource" "it" {}`))
	s.Order("it", "s", nil, "succeeded")
	s.Preview("s", nil)
	log := string(Must(os.ReadFile(filepath.Join(seen, "log"))))
	Contains(t, log, "version closed", "init closed", "providers closed", "apply closed", "plan closed", "show closed")
	Lacks(t, "what the engine saw", log, "open")
}

func TestDoctorSaysWhatTheSandboxHolds(t *testing.T) {
	t.Parallel()
	s := NewProcess(t, "--offline")
	for mode, want := range map[string]string{
		"auto": `sandbox +ok +auto, with .*a mount namespace`, "strict": `sandbox +ok +strict, with .*a PID namespace`,
		"off": `sandbox +warning +it is off`,
	} {
		if out := runDoctor(s, "", "--sandbox", mode); !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("with %s, it printed:\n%s", mode, out)
		}
	}
	Contains(t, runDoctor(s, "settings", "--sandbox", "tight"), "--sandbox must be auto, strict or off")
}
