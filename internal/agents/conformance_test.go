package agents_test

import (
	"context"
	"testing"
	"time"

	"cmpd/internal/agents"
	"cmpd/internal/defs"
	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

// assigning gives each run's order its agent, as a worker does when it takes the stack lock.
type assigning struct {
	executor.Executor
	server *Server
}

func (a assigning) Start(ctx context.Context, spec executor.Spec) error {
	// The suite has two orders of one stack, and one order on two stacks.
	a.server.SQL(`INSERT INTO assignments SELECT $1, $2, id FROM agents ON CONFLICT (order_id) DO UPDATE SET stack_id = $2`,
		spec.Handle.OrderID, spec.Handle.StackID)
	return a.Executor.Start(ctx, spec)
}

// newWorker gives the executor that another worker of the server has.
func newWorker(t *testing.T, s *Server) executor.Executor {
	pool, hub := s.Pool(), postgres.NewHub()
	ctx, stop := context.WithCancel(context.Background())
	go hub.Run(ctx, pool)
	t.Cleanup(func() {
		stop()
		<-hub.Closed()
	})
	key := Must(seal.ParseKey(s.Key()))
	service := agents.New(defs.NewStore(pool, key), agents.Settings{DB: pool, Key: key, Hub: hub, Timeout: time.Minute})
	return assigning{service.Executor("dc"), s}
}

func startWithAgent(t *testing.T) *Server {
	s := NewServer(t, "--offline", "--workers", "0").StartSeeded()
	a := s.NewAgent("one", s.UsePool("dc"))
	a.Executor = executortest.NewFake(map[string]executortest.Program{executortest.Engine: executortest.ActScript})
	a.Start()
	Eventually(t, "the agent is there", func() bool { return s.Agents() != "" })
	return s
}

func TestAPoolConforms(t *testing.T) {
	t.Parallel()
	executortest.Conformance(t, executortest.Subject{
		New: func(t *testing.T) executor.Executor { return newWorker(t, startWithAgent(t)) },
		Crash: func(t *testing.T, spec executor.Spec) executor.Executor {
			s := startWithAgent(t)
			ctx, die := context.WithCancel(t.Context())
			defer die()
			NoErrors(t, executortest.RunUntilWaiting(ctx, newWorker(t, s), spec))
			return newWorker(t, s)
		},
	})
}
