package servertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"cmpd/internal/driver/drivertest"
	"cmpd/internal/executor/agent"
	"cmpd/internal/executor/executortest"
)

// UsePool stores an agent pool, sends the runs of the account local to it, and gives a token of it.
func (s *Server) UsePool(pool string) (token string) {
	s.T.Helper()
	s.Apply(fmt.Sprintf("{kind: AgentPool, name: %s}\n---\n"+
		"{kind: ServiceAccount, name: local, cloud: local, agent_pool: %[1]s}", pool))
	return s.PoolToken(pool)
}

// PoolToken makes a token of a pool.
func (s *Server) PoolToken(pool string) string {
	s.T.Helper()
	return s.Expect(201, "POST /agent-pools/"+pool+"/tokens", nil).Text("token")
}

// AgentProcess makes an agent that runs as a process, with the real engines. It is not started yet.
func (s *Server) AgentProcess(url, token string, args ...string) *Server {
	process := NewProcess(s.T, append(args, "--url", url, "--offline")...)
	process.isAgent, process.Env = true, []string{"CMPD_AGENT_TOKEN=" + token}
	return process
}

// Agent is one in the test's own process, whose runs change its server's Cloud.
// What it is told takes effect at the next Start.
type Agent struct {
	agent.Settings
	Link     *Link
	Executor *executortest.Fake

	stop   context.CancelFunc
	exited chan error
}

// NewAgent makes one that is not started yet.
func (s *Server) NewAgent(name, token string) *Agent {
	link := s.NewLink()
	a := &Agent{Link: link, Executor: s.Cloud.NewExecutor(), Settings: agent.Settings{
		URL: link.URL, Token: token, Key: rand.Text(), Name: name, Version: s.Get("/me").Text("server_version"),
		Engines: []string{drivertest.FakeEngine, executortest.Engine}, Slots: 2,
	}}
	s.T.Cleanup(func() {
		if a.exited != nil {
			s.Cloud.Release()
			_ = a.Stop() // a test that cares has asked
		}
	})
	return a
}

// AddAgent starts a new agent, and waits until the server lists it.
func (s *Server) AddAgent(name, token string) *Agent {
	s.T.Helper()
	a := s.NewAgent(name, token)
	a.Start()
	Eventually(s.T, "the agent is listed", func() bool { return strings.Contains(s.Agents(), name+" ") })
	return a
}

// Agents gives the name and the status of each.
func (s *Server) Agents() string {
	s.T.Helper()
	var all []string
	for _, one := range s.Get("/agents").List("items") {
		all = append(all, one.Text("name")+" "+one.Text("status"))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}

// Start runs it in the background.
func (a *Agent) Start() {
	ctx, stop := context.WithCancel(context.Background())
	settings, machine, exited := a.Settings, a.Executor, make(chan error, 1)
	a.stop, a.exited = stop, exited
	go func() { exited <- agent.Run(ctx, settings, machine, slog.New(slog.DiscardHandler)) }()
}

// Wait gives what it has exited with, once it has.
func (a *Agent) Wait() error {
	defer func() { a.exited = nil }()
	return <-a.exited
}

// Stop is Wait after a SIGTERM.
func (a *Agent) Stop() error {
	a.stop()
	return a.Wait()
}

// Kill ends it as kill -9 would. Its runs are stopped, and stay on its disk.
func (a *Agent) Kill() {
	a.Link.Cut()
	a.Executor = a.Executor.Crash()
	_ = a.Stop() // nobody hears of it
	a.Link.Mend()
}
