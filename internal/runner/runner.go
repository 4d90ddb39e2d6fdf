// Package runner carries out orders: a worker takes the stack lock, runs the operation's steps, stores what they
// bring, and ends the order. It also recovers the orders of a worker that has died.
package runner

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/adopt"
	"cmpd/internal/agents"
	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/costs"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/notify"
	"cmpd/internal/orders"
	"cmpd/internal/orders/orderlog"
	"cmpd/internal/orders/plans"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/policy/checks"
	"cmpd/internal/stacks"
	"cmpd/internal/stacks/state"
)

// Runner is what it takes to carry out an order.
type Runner struct {
	Pool     *pgxpool.Pool
	Key      *seal.Key
	Log      *slog.Logger
	Orders   *orders.Service
	Stacks   *stacks.Service
	States   state.Store
	Plans    plans.Store
	Drivers  driver.Set
	Scripts  driver.ScriptFormat
	Catalog  *catalog.Service
	Blocks   *blocks.Service
	Creds    *creds.Service
	Agents   *agents.Service
	Policies *policy.Service
	Costs    *costs.Service
	Checks   checks.Runner
	CMDB     *cmdb.Service
	Notify   notify.Publish

	Adoptions *adopt.Service
}

// attempt is one start of an order. An order has several if it is suspended, or if its worker dies.
type attempt struct {
	*Runner
	order    *orders.Order
	redactor *seal.Redactor
	log      *orderlog.Writer

	// worker has the stack lock, and nodes are those that it serves. It is empty while a dead worker's order is
	// recovered, and where an order is only looked at.
	worker string
	nodes  []string

	// requester is who placed the order, as they are today. It is set for an order that is to run.
	requester auth.Caller
	// aborts is set for one of which only the undos are left.
	aborts bool
	// rechecks is set for one that has had no effect yet, and so has to pass today's rules.
	rechecks bool
	// task and inputs are set by request.
	task   orders.Task
	inputs *catalog.Inputs
	// hasNewInputs is set if this start of an adoption has made them, so that no policy has seen them yet.
	hasNewInputs bool
	// gate is set by govern.
	gate *gate
	// runs is set for an order that has had an effect before this start.
	runs openRuns

	// pool is that of the order's account; empty if it has none. It is set by request.
	pool string
	// home is that of the order's last run.
	home driver.Home
	// hasRun is set once this start has recorded a run, and runIsOver once nothing more can come from the order's runs.
	// Of runs that are OnNode, the database says that.
	hasRun, runIsOver bool
	// setAside says why the last state did not become the stack's; nil if it did.
	setAside error
}

// outlivesWorker reports whether the order has a run that another worker would resume.
func (a *attempt) outlivesWorker() bool { return a.home != driver.OnWorker }

func (r *Runner) newAttempt(order *orders.Order) *attempt {
	return r.newAttemptWith(order, &seal.Redactor{})
}

func (r *Runner) newAttemptWith(order *orders.Order, redactor *seal.Redactor) *attempt {
	return &attempt{Runner: r, order: order, redactor: redactor, log: orderlog.NewWriter(r.Pool, order.ID, redactor)}
}

// AsLastOrdered gives the order that made a stack's state, as its steps saw it, for trying scripts and expressions.
// The redactor learns the stack's secrets. No credential is fetched from outside, and no role is assumed.
func (r *Runner) AsLastOrdered(
	ctx context.Context, stack *stacks.Stack, redactor *seal.Redactor,
) (blocks.Request, error) {
	order, err := orders.LastWithState(ctx, r.Pool, stack.ID)
	if err != nil {
		return blocks.Request{}, fmt.Errorf("reading the stack's last order: %w", err)
	} else if order == nil {
		return blocks.Request{}, fault.New(fault.NotFound, "the stack %s has no state yet", stack.Name)
	}
	request, err := r.newAttemptWith(order, redactor).request(ctx)
	// For an order that is yet to come, the steps of every order so far are past.
	request.Recorder = recorder{r.newAttempt(&orders.Order{StackID: stack.ID, Fence: stack.Fence})}
	return request, err
}
