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

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/process"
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

// attached is a provider that the supervisor has started.
type attached struct {
	*exec.Cmd
	exited <-chan error
	// lifeline is held by the supervisor and the engine. So the provider serves an engine that outlives its supervisor, and outlives neither.
	lifeline, log *os.File
	said          chan string
}

var errStoppedEarly = errors.New("it was stopped before it started")

// attach starts the provider, if there is one to attach, and tells the engine of it. If that fails, the engine is left
// to start it, and to say what is wrong. Call end once the engine has ended.
func (f folder) attach(engine *exec.Cmd, stop <-chan os.Signal) (end func(), err error) {
	address, program, _ := strings.Cut(os.Getenv(envAttach), "\n")
	if program == "" {
		return func() {}, nil
	}
	provider, err := f.startProvider(program, engine)
	if err != nil {
		return func() {}, nil
	}
	end = func() { provider.end(engine.Stdout) }
	var parts []string
	select {
	case <-stop:
		return end, errStoppedEarly
	case <-time.After(time.Minute):
	case line := <-provider.said:
		parts = handshake.FindStringSubmatch(line)
	}
	if parts == nil {
		return end, nil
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
	engine.ExtraFiles = []*os.File{provider.lifeline}
	return end, nil
}

// startProvider gives it the engine's own rights and environment. What it opens is left for the supervisor's exit to close.
func (f folder) startProvider(program string, engine *exec.Cmd) (*attached, error) {
	// The socket has no authentication, so it is in the run's private folder. Its path is relative, since it has only 100 bytes.
	cwd, errCwd := syscall.Getwd()
	top, errTop := filepath.EvalSymlinks(string(f))
	sockets, errPath := filepath.Rel(cwd, folder(top).home())
	log, errLog := os.CreateTemp(string(f), "")
	held, lifeline, errLifeline := os.Pipe()
	said, says, err := os.Pipe()
	if err = cmp.Or(errCwd, errTop, errPath, errLog, errLifeline, err); err != nil {
		return nil, err
	}
	os.Remove(log.Name())
	defer says.Close()
	p := &attached{Cmd: exec.Command(program), lifeline: lifeline, log: log, said: make(chan string, 1)}
	p.Dir, p.Env = engine.Dir, slices.Concat(engine.Env, pluginEnv, []string{"PLUGIN_UNIX_SOCKET_DIR=" + sockets})
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: engine.SysProcAttr.Credential}
	p.Stdout, p.Stderr, p.ExtraFiles = says, log, []*os.File{held}
	if p.exited, err = process.Start(p.Cmd); err != nil {
		return nil, err
	}
	if err := process.KillOnHangUp(held, p.Process.Pid); err != nil {
		p.end(io.Discard)
		return nil, err
	}
	go func() {
		line, _ := bufio.NewReader(said).ReadString('\n')
		p.said <- line
		_, _ = io.Copy(io.Discard, said)
	}()
	return p, nil
}

func (p *attached) end(output io.Writer) {
	_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
	<-p.exited
	p.lifeline.Close()
	reportCrash(p.log, output)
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
