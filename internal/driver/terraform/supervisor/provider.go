package supervisor

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"cmpd/internal/executor/local"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/process"
	"cmpd/internal/platform/sandbox"
)

// pluginEnv is what a provider expects of the engine that starts it. Its log is not kept.
var pluginEnv = []string{
	"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
	"PLUGIN_PROTOCOL_VERSIONS=5,6", "TF_LOG_SDK=off", "TF_LOG_SDK_PROTO=off", "TF_LOG_SDK_MUX=off",
	"TF_LOG_SDK_FRAMEWORK=off", "TF_LOG_SDK_HELPER_SCHEMA=off", "TF_LOG_PROVIDER_AWS=off",
}

// handshake matches the first line that a provider prints, with its protocol's version and its socket.
var handshake = regexp.MustCompile(`^1\|(\d+)\|unix\|([^|]+)\|grpc\b`)

var errStoppedEarly = errors.New("it was stopped before it started")

// running is a provider that the supervisor has started.
type running struct {
	pid    int
	exited <-chan error
	// lifeline is held by the supervisor and the engine. So the provider serves an engine that outlives its
	// supervisor, and outlives neither.
	lifeline  *os.File
	log       *os.File
	firstLine chan string
}

// target is a provider as TF_REATTACH_PROVIDERS names it.
type target struct {
	Protocol        string
	ProtocolVersion int
	// Pid is a process that the engine keeps sending the signal 0. If that fails, it takes the provider for dead.
	Pid json.Number
	// Test keeps the engine from ending the process after each phase.
	Test bool
	Addr struct{ Network, String string }
}

// StartProvider starts the provider that the notes name, if any, and tells the engine of it.
// If that fails, the engine is left to start it, and to say what is wrong.
func StartProvider(
	folder local.Folder, starter local.Starter, engine *exec.Cmd, notes map[string]string, stop <-chan os.Signal,
) (func(), error) {
	if notes[ProgramNote] == "" {
		return func() {}, nil
	}
	provider, err := start(folder, starter, notes[ProgramNote], engine)
	if err != nil {
		return func() {}, nil
	}
	end := func() { provider.end(engine.Stdout) }
	var parts []string
	select {
	case <-stop:
		return end, errStoppedEarly
	case <-time.After(time.Minute):
	case line := <-provider.firstLine:
		parts = handshake.FindStringSubmatch(line)
	}
	if parts == nil {
		return end, nil
	}
	version, _ := strconv.Atoi(parts[1]) // the pattern takes only digits
	to := target{Protocol: "grpc", ProtocolVersion: version, Pid: json.Number(strconv.Itoa(provider.pid)), Test: true}
	if starter.Confines() {
		to.Pid = sandbox.OwnPID
	}
	to.Addr.Network, to.Addr.String = "unix", parts[2]
	engine.Env = append(engine.Env, "TF_REATTACH_PROVIDERS="+jsonval.Text(map[string]target{notes[AddressNote]: to}))
	engine.ExtraFiles = []*os.File{provider.lifeline}
	return end, nil
}

// socketDir is in the run's private folder, since a provider's socket has no authentication. The path is relative,
// since that of a socket has only 100 bytes.
func socketDir(folder local.Folder) (string, error) {
	cwd, err := syscall.Getwd()
	if err != nil {
		return "", err
	}
	top, err := filepath.EvalSymlinks(string(folder))
	if err != nil {
		return "", err
	}
	return filepath.Rel(cwd, local.Folder(top).Home())
}

// start gives the provider the engine's own rights, sandbox and environment. What it opens is left for the
// supervisor's exit to close.
func start(folder local.Folder, starter local.Starter, program string, engine *exec.Cmd) (*running, error) {
	sockets, err := socketDir(folder)
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(string(folder), "")
	if err != nil {
		return nil, err
	}
	os.Remove(log.Name())
	providersEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	cmd := exec.Command(program)
	cmd.Dir, cmd.Env = engine.Dir, slices.Concat(engine.Env, pluginEnv, []string{"PLUGIN_UNIX_SOCKET_DIR=" + sockets})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: engine.SysProcAttr.Credential}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = stdout, log, []*os.File{providersEnd}
	exited, err := starter.Start(cmd)
	if err != nil {
		return nil, err
	}
	p := &running{pid: cmd.Process.Pid, exited: exited, lifeline: lifeline, log: log, firstLine: make(chan string, 1)}
	if err := process.SignalOnHangUp(providersEnd, -p.pid, syscall.SIGKILL); err != nil {
		p.end(io.Discard)
		return nil, err
	}
	go func() {
		line, _ := bufio.NewReader(output).ReadString('\n')
		p.firstLine <- line
		_, _ = io.Copy(io.Discard, output)
	}()
	return p, nil
}

func (p *running) end(output io.Writer) {
	_ = syscall.Kill(-p.pid, syscall.SIGKILL)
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
