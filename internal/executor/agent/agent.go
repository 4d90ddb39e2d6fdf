// Package agent is the process that carries out runs in another network. It only dials out, and has no database and no
// key. It runs each spec on an executor of its own machine, and sends the stream to the server until that has all of
// it. The package agents is the server's side.
package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/platform/keylock"
)

// Settings say whom an agent works for.
type Settings struct {
	// URL is the server's, with no slash at its end. Token is that of a pool.
	URL, Token string
	// Key is secret, and stays the same for as long as the machine's disk does.
	Key           string
	Name, Version string
	Engines       []string
	// Slots is how many orders it works for at once. With Once, it works for one, and stops.
	Slots int
	Once  bool
	// StopGrace is how long its orders get to finish when it is told to stop.
	StopGrace time.Duration
}

// Machine is where its runs happen.
type Machine interface {
	executor.Executor
	executor.Disk
}

type agent struct {
	Settings
	machine Machine
	server  client
	log     *slog.Logger

	// runs and calls are those that it is working on, by their ids. Only the main loop uses them.
	runs  map[string]*run
	calls map[string]bool
	// finished takes the id of each run and call that is over.
	finished chan string
	// stacks lets a stack's next run wait until its last has been cleared away.
	stacks keylock.Locks
	// stopping ends when its runs have to stop.
	stopping context.Context
	stopRuns context.CancelFunc
}

// Run works until ctx ends, the server turns it away or, with Once, its order is over. Its runs have then ended.
// Whatever the server has not got of them stays on the machine's disk, for the next start.
func Run(ctx context.Context, settings Settings, machine Machine, log *slog.Logger) error {
	leftovers, err := machine.Leftovers()
	if err != nil {
		return fmt.Errorf("listing the work folders: %w", err)
	}
	a := &agent{
		Settings: settings, machine: machine, server: newClient(settings, rand.Text()), log: log,
		runs: map[string]*run{}, calls: map[string]bool{}, finished: make(chan string),
	}
	a.stopping, a.stopRuns = context.WithCancel(context.Background())
	defer a.stopRuns()
	defer a.server.web.CloseIdleConnections()

	polling, stopPolling := context.WithCancel(context.Background())
	answers := make(chan answer)
	var poller sync.WaitGroup
	poller.Go(func() { a.poll(polling, ctx, answers) })
	err = a.work(ctx, answers, leftovers)
	stopPolling()
	poller.Wait()

	lastWord, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	_ = a.server.post(lastWord, "/poll", a.hello(Hello{IsLeaving: true, IsGone: true}), &Work{}) // or it counts as lost
	return err
}

func (a *agent) hello(hello Hello) Hello {
	hello.Name, hello.Engines, hello.Slots, hello.Once = a.Name, a.Engines, a.Slots, a.Once
	return hello
}

// answer is the server's, or its refusal of the agent.
type answer struct {
	Work
	err error
}

// poll asks for work until ctx ends. Once staying has ended, it asks for no more orders.
func (a *agent) poll(ctx, staying context.Context, answers chan<- answer) {
	hello := a.hello(Hello{IsFirst: true})
	for failures := 0; ctx.Err() == nil; {
		hello.IsLeaving = staying.Err() != nil
		got := a.ask(ctx, staying, hello)
		if got.err != nil && statusOf(got.err) == 0 {
			if failures == 0 && !errors.Is(got.err, context.Canceled) {
				a.log.Warn("the server is out of reach; runs go on, and the agent keeps trying", "error", got.err)
			}
			pause(ctx, failures)
			failures++
			continue
		}
		if got.err == nil && (hello.IsFirst || failures > 0 && !hello.IsLeaving) {
			a.log.Info("ready", "pool", got.Pool, "name", a.Name, "version", a.Version)
		}
		select {
		case answers <- got:
		case <-ctx.Done():
		}
		if got.err != nil {
			return
		}
		hello.IsFirst, hello.Seen, failures = false, got.Digest, 0
	}
}

// ask gives up on its question once the agent has to say that it is leaving.
func (a *agent) ask(ctx, staying context.Context, hello Hello) (got answer) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if !hello.IsLeaving {
		defer context.AfterFunc(staying, cancel)()
	}
	got.err = a.server.post(ctx, "/poll", hello, &got.Work)
	return got
}

// work is the main loop. It gives why the server has turned the agent away, if it has.
func (a *agent) work(ctx context.Context, answers <-chan answer, leftovers []executor.Handle) (turnedAway error) {
	var last Work
	var graceOver <-chan time.Time
	toldToStop := ctx.Done()
	for {
		select {
		case <-toldToStop:
			toldToStop, graceOver = nil, time.After(a.StopGrace)
			if last.Pool == "" {
				a.stopRuns() // it has never reached the server, so that has nothing for it
			}
		case <-graceOver:
			a.stopRuns()
		case id := <-a.finished:
			delete(a.runs, id)
			delete(a.calls, id)
		case got := <-answers:
			if got.err != nil {
				turnedAway = explainRefusal(got.err)
				a.stopRuns()
				break
			}
			if last = got.Work; last.Refusal != "" && turnedAway == nil {
				turnedAway = errors.New(last.Refusal)
				a.log.Error("taking no more runs", "error", turnedAway)
			}
			a.setAsideUnknown(leftovers, last.Runs)
			leftovers = nil
			a.takeOn(last)
		}
		isIdle := len(a.runs)+len(a.calls) == 0
		if isIdle && (a.stopping.Err() != nil || turnedAway != nil || last.IsLeaving && last.Orders == 0) {
			return turnedAway
		}
	}
}

func explainRefusal(err error) error {
	if statusOf(err) == http.StatusNotFound {
		return fmt.Errorf("the server takes no agents, so it may be of an earlier release: %w", err)
	}
	return err
}

// takeOn starts what is new in the work, and stops what is no longer in it.
func (a *agent) takeOn(work Work) {
	for id, r := range a.runs {
		if !slices.ContainsFunc(work.Runs, func(offer Offer) bool { return offer.ID == id }) {
			r.cancel()
		}
	}
	for _, offer := range work.Runs {
		r := a.runs[offer.ID]
		if r == nil && (offer.IsTaken || work.Refusal == "") && a.stopping.Err() == nil {
			r = a.newRun(offer)
			a.runs[offer.ID] = r
			go func() {
				r.carryOut()
				a.finished <- offer.ID
			}()
		}
		if r != nil {
			r.update(offer)
		}
	}
	for _, id := range work.Calls {
		if !a.calls[id] && a.stopping.Err() == nil {
			a.calls[id] = true
			go func() {
				a.relay(id)
				a.finished <- id
			}()
		}
	}
}

// setAsideUnknown keeps the folders of an earlier process that the server does not ask for. Its database may have been
// restored from before their runs, and then they have the only record of what those made.
func (a *agent) setAsideUnknown(leftovers []executor.Handle, offers []Offer) {
	for _, handle := range leftovers {
		if !slices.ContainsFunc(offers, func(offer Offer) bool { return offer.Handle == handle && offer.IsTaken }) {
			a.setAside(handle)
		}
	}
}

func (a *agent) setAside(handle executor.Handle) {
	place, err := a.machine.SetAside(handle)
	if errors.Is(err, executor.ErrUnknownRun) {
		err = a.machine.Release(handle) // it never came as far as its engine
	} else if err == nil {
		a.log.Warn("a work folder holds the state of a run that the server does not take; it is set aside",
			"stack", handle.StackID, "folder", place)
	}
	if err != nil {
		a.log.Error("setting a work folder aside", "stack", handle.StackID, "error", err)
	}
}
