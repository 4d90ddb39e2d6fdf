package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	. "cmpd/internal/server/servertest"
)

// tunnelTo gives an HTTP proxy that leads every CONNECT to one address, and counts them.
func tunnelTo(t *testing.T, address string, count *atomic.Int32) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", address)
		if err != nil || r.Method != http.MethodConnect {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		count.Add(1)
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// listensOn gives the sockets on which a process accepts connections.
func listensOn(pid int) (sockets []string) {
	tables := string(Must(os.ReadFile("/proc/net/tcp"))) + string(Must(os.ReadFile("/proc/net/tcp6")))
	for _, fd := range Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))) {
		target, _ := os.Readlink(fd) // it may have been closed since
		for line := range strings.Lines(tables) {
			if fields := strings.Fields(line); fields[3] == "0A" && target == "socket:["+fields[9]+"]" {
				sockets = append(sockets, fields[1])
			}
		}
	}
	return sockets
}

func TestAnAgentRunsTerraformThroughAProxyAndOutlastsItsServer(t *testing.T) {
	s := StartProcess(t, "--workers", "0")
	link := s.NewLink()
	front := TLSServer(t, link.Config.Handler)
	var tunnels atomic.Int32
	a := s.AgentProcess("https://cmpd.example.com", s.UsePool("dc"))
	a.Env = append(a.Env, "HTTPS_PROXY="+tunnelTo(t, front.Listener.Addr().String(), &tunnels),
		"SSL_CERT_FILE="+filepath.Join(Write(t, "ca.pem", Certificate(front)), "ca.pem"))
	a.Launch()
	publishGated(s, "gated")

	order, dir := atGate(s, "gated", "a")
	Equal(t, []any{listensOn(a.Cmd.Process.Pid), tunnels.Load() > 0, Exists(workFolder(s, order))}, "[null,true,false]")
	_ = s.Signal(syscall.SIGKILL)
	Rewrite(t, dir, "go", "")
	Eventually(t, "the run has gone on", func() bool { return Exists(filepath.Join(dir, "second")) })
	s.Launch()
	link.Follow(s)
	s.AwaitLog(order, "terraform_data.last[0]: (local-exec): Executing")
	link.Cut()
	Rewrite(t, dir, "end", "")
	Eventually(t, "the engine has ended", func() bool { return len(enginesOf(a, order)) == 0 })
	link.Mend()
	s.Await(order, "succeeded")
	Equal(t, s.CIs("stack=a", "address"), gatedInFull)
	log := s.OrderLog(order)
	Equal(t, []int{strings.Count(log, ": Creating..."), strings.Count(log, ": Creation complete"), strings.Count(log, "The engine ran for")},
		"[4,4,1]")

	preview := s.Preview("a", Object{"more": 0})
	s.Operate("a", Object{"from_preview": preview.Text("id")}, "succeeded")
	Equal(t, s.CIs("stack=a", "address"), `["terraform_data.first"]`)

	order, dir = atGate(s, "gated", "b")
	_ = a.Signal(syscall.SIGKILL)
	Rewrite(t, dir, "go", "", "end", "")
	a.Launch()
	Contains(t, s.Await(order, "interrupted").Text("error"), "its agent was stopped")
	s.Retry(order, "succeeded")
	Equal(t, string(Must(os.ReadFile(filepath.Join(dir, "first")))), "made\n")
	Eventually(t, "the agent has let go of each run", func() bool { return len(Must(os.ReadDir(filepath.Join(a.DataDir(), "work")))) == 0 })
	a.Stop()
	link.Cut()
}

func TestCloudFormationsCallsGoThroughTheAccountsPool(t *testing.T) {
	s := StartProcess(t, "--workers", "0")
	aws := useStandIn(s)
	s.Apply("{kind: AgentPool, name: dc}\n---\n" + s.CLI("get", "account", "dev") + "agent_pool: dc")
	link := s.NewLink()
	var relayed atomic.Int32
	link.LoseAnswers(func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/reply") {
			relayed.Add(1)
		}
		return false
	})
	order := s.Place("app", "jobs", nil)
	a := s.AgentProcess(link.URL, s.PoolToken("dc"), "--once")
	Equal(t, aws.Stacks(), "{}")
	a.Launch()
	s.Await(order, "succeeded")
	NoErrors(t, <-a.Exited)
	a.Cmd = nil
	calls := 0
	for _, action := range []string{"GetCallerIdentity", "CreateChangeSet", "ExecuteChangeSet", "DescribeStacks", "DescribeStackEvents"} {
		calls += len(aws.Calls(action))
	}
	if calls < 4 || int(relayed.Load()) < calls {
		t.Errorf("AWS had %d such calls, and the agent made %d", calls, relayed.Load())
	}
	Lacks(t, "the agent's log", a.Log(), awsCanary)
}

func TestTheManifestsStartAnAgent(t *testing.T) {
	s := StartProcess(t)
	token := s.UsePool("dc")
	for file, path := range map[string]string{
		"packaging/kubernetes/agent.yaml": "spec.template.spec.containers.0.args", "docker-compose.yml": "services.agent.command",
		"packaging/kubernetes/agent-once.yaml": "spec.template.spec.containers.0.args",
	} {
		var manifest map[string]any
		NoErrors(t, yaml.Unmarshal(Must(os.ReadFile(InCheckout(file))), &manifest))
		var args []string
		for _, arg := range ValueOf(manifest).List(path) {
			args = append(args, arg.String())
		}
		Equal(t, args[0], "agent")
		a := s.AgentProcess(s.URL, token, args[1:]...)
		a.Args = append(a.Args, "--data-dir", a.DataDir())
		a.Launch()
		a.Stop()
	}
	for want, args := range map[string][]string{
		"must start with https://": {"--url", "http://cmpd.example.com"}, "that of a server or a worker": {"--data-dir", s.DataDir()},
	} {
		s.Stop()
		a := s.AgentProcess(s.URL, token)
		a.Args = append(a.Args, args...)
		Equal(t, a.TryLaunch(), "false")
		Contains(t, a.Log(), want)
	}
}
