package engine

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cmpd/internal/jsonval"
	"cmpd/internal/process"

	"golang.org/x/sys/unix"
)

// An engine starts a provider anew for each phase of a run, which costs seconds for a large one. So the supervisor
// starts it once for the run, and the engine attaches to that process.
const (
	// attachFile, in a prepared folder, holds the provider's address and program, on two lines.
	attachFile = "attach"
	envAttach  = "CMPD_SUPERVISED_ATTACH"
	// attachable is the one provider that this is tested with.
	attachable = "/hashicorp/aws"
)

// pluginEnv is what a provider expects of the engine that starts it. Its log is not kept.
var pluginEnv = []string{
	"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2", "PLUGIN_PROTOCOL_VERSIONS=5,6",
	"TF_LOG_SDK=off", "TF_LOG_SDK_PROTO=off", "TF_LOG_SDK_MUX=off", "TF_LOG_SDK_FRAMEWORK=off", "TF_LOG_SDK_HELPER_SCHEMA=off",
	"TF_LOG_PROVIDER_AWS=off",
}

var handshake = regexp.MustCompile(`^1\|(\d+)\|unix\|([^|]+)\|grpc\b`)

// attach starts the provider, if there is one to attach, with the engine's own rights and environment. If that fails,
// the engine is left to start it, and to say what is wrong. Call end once the engine has ended.
func (f folder) attach(engine *exec.Cmd) (end func()) {
	address, program, _ := strings.Cut(os.Getenv(envAttach), "\n")
	if program == "" {
		return func() {}
	}
	provider := exec.Command(program)
	// The socket has no authentication, so it is in the run's private folder. Its path is relative, since it has only 100 bytes.
	cwd, errCwd := syscall.Getwd()
	top, errTop := filepath.EvalSymlinks(string(f))
	sockets, errPath := filepath.Rel(cwd, folder(top).home())
	provider.Dir, provider.Env = engine.Dir, slices.Concat(engine.Env, pluginEnv, []string{"PLUGIN_UNIX_SOCKET_DIR=" + sockets})
	provider.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: engine.SysProcAttr.Credential}
	log, errLog := os.CreateTemp(string(f), "")
	held, lifeline, errLifeline := os.Pipe()
	said, says, errSays := os.Pipe()
	if cmp.Or(errCwd, errTop, errPath, errLog, errLifeline, errSays) != nil {
		return func() {}
	}
	os.Remove(log.Name())
	provider.Stdout, provider.Stderr, provider.ExtraFiles = says, log, []*os.File{held}
	exited, err := process.Start(provider)
	if says.Close(); err != nil {
		return func() {}
	}
	end = func() {
		_ = syscall.Kill(-provider.Process.Pid, syscall.SIGKILL)
		<-exited
		lifeline.Close()
		reportCrash(log, engine.Stdout)
	}
	err = errors.Join(dieWithPipe(held, provider.Process.Pid), said.SetReadDeadline(time.Now().Add(orphanGrace/3)))
	line, _ := bufio.NewReader(said).ReadString('\n')
	parts := handshake.FindStringSubmatch(line)
	if err != nil || parts == nil {
		end()
		return func() {}
	}
	type socket struct{ Network, String string }
	type target struct {
		Protocol             string
		ProtocolVersion, Pid int
		// Test keeps the engine from ending the process after each phase.
		Test bool
		Addr socket
	}
	version, _ := strconv.Atoi(parts[1])
	engine.Env = append(engine.Env, "TF_REATTACH_PROVIDERS="+jsonval.Text(map[string]target{
		address: {"grpc", version, provider.Process.Pid, true, socket{"unix", parts[2]}},
	}))
	engine.ExtraFiles = []*os.File{lifeline}
	return end
}

// dieWithPipe has the kernel kill a process once nobody holds the pipe's other end. The supervisor and the engine both do, so
// a provider serves an engine that outlives its supervisor, and outlives neither.
func dieWithPipe(held *os.File, pid int) (err error) {
	for _, setting := range [][2]int{{unix.F_SETOWN, pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
		_, failure := unix.FcntlInt(held.Fd(), setting[0], setting[1])
		err = cmp.Or(err, failure)
	}
	return err
}

// reportCrash passes on the trace of a provider that crashed, as the engine would have.
func reportCrash(log *os.File, output io.Writer) {
	const most = 64 << 10
	size, _ := log.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(log, max(0, size-most), most))
	for _, start := range []string{"\npanic: ", "\nfatal error: "} {
		if _, trace, found := bytes.Cut(append([]byte("\n"), tail...), []byte(start)); found {
			_, _ = output.Write(append([]byte("The provider crashed: "), trace...))
		}
	}
}
