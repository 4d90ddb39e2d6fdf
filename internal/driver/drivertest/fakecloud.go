package drivertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"cmpd/internal/driver"
	"cmpd/internal/executor/executortest"
)

// The points at which Hold can stop a run, besides an address.
const (
	// Planning is in the middle of a plan.
	Planning = "planning"
	// Starting is just before a run of the FakeService reaches its service.
	Starting = "starting"
)

// Cloud is where the fakes make their things. A test looks into it, changes it behind cmpd's back, and makes it slow
// or stubborn. Stacks are named by their names.
type Cloud struct {
	// service runs the applies of the FakeService. No crash reaches it.
	service *executortest.Fake

	mu       sync.Mutex
	things   map[string]cloudThing // by id
	made     int
	calls    []string
	outside  map[string]string
	refusals map[string]string
	holds    map[string]chan struct{}
	waiting  map[string]int
	deaf     bool
}

type cloudThing struct {
	stack, address string
	input          any
}

// NewCloud makes an empty one.
func NewCloud() *Cloud {
	c := &Cloud{
		things: map[string]cloudThing{}, outside: map[string]string{}, refusals: map[string]string{},
		holds: map[string]chan struct{}{}, waiting: map[string]int{},
	}
	c.service = c.NewExecutor()
	return c
}

// Things gives the address of each thing that was made for a stack and still exists, sorted. One that was made twice
// is there twice.
func (c *Cloud) Things(stack string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	addresses := []string{}
	for _, thing := range c.things {
		if thing.stack == stack {
			addresses = append(addresses, thing.address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// Input gives the input that a thing has now; nil if there is no such thing.
func (c *Cloud) Input(stack, address string) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.things[c.idOf(stack, address)].input
}

// SetInput changes a thing behind cmpd's back.
func (c *Cloud) SetInput(stack, address string, input any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id := c.idOf(stack, address); id != "" {
		c.things[id] = cloudThing{stack, address, input}
	}
}

// Delete removes a thing behind cmpd's back.
func (c *Cloud) Delete(stack, address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.things, c.idOf(stack, address))
}

// idOf needs the lock to be held.
func (c *Cloud) idOf(stack, address string) string {
	for id, thing := range c.things {
		if thing.stack == stack && thing.address == address {
			return id
		}
	}
	return ""
}

// TakeCalls gives what the drivers were asked since it was last called: plan, discard, apply or resume, each with the
// stack's name.
func (c *Cloud) TakeCalls() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	calls := append([]string{}, c.calls...)
	c.calls = nil
	return calls
}

func (c *Cloud) note(call string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, call)
}

// SetOutside sets what {{outside NAME}} gives. It stands for what an engine reads from the world as it plans.
func (c *Cloud) SetOutside(name, value string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outside[name] = value
}

func (c *Cloud) outsideValue(name string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, ok := c.outside[name]
	if !ok {
		return "", fmt.Errorf("there is no outside value %s", name)
	}
	return value, nil
}

// Refuse makes each change at an address fail with the message, and leave all as it is. An empty one ends that.
func (c *Cloud) Refuse(address, message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals[address] = message
}

// Hold makes each run wait when it makes or changes the thing at an address, or comes to another point, until that is
// released or the run is stopped.
func (c *Cloud) Hold(point string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holds[point] == nil {
		c.holds[point] = make(chan struct{})
	}
}

// IgnoreStops makes each run that comes to a Hold from now on wait there even if it is told to stop.
func (c *Cloud) IgnoreStops() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deaf = true
}

// Release lets the runs go on that wait at these points or, if none is named, anywhere.
func (c *Cloud) Release(points ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.holds, func(point string, hold chan struct{}) bool {
		released := len(points) == 0 || slices.Contains(points, point)
		if released {
			close(hold)
		}
		return released
	})
}

// Waiting counts the runs that wait at a point.
func (c *Cloud) Waiting(point string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waiting[point]
}

func (c *Cloud) pass(ctx context.Context, point string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	hold := c.holds[point]
	if hold == nil {
		return nil
	}
	if c.deaf {
		ctx = context.WithoutCancel(ctx)
	}
	c.waiting[point]++
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		c.waiting[point]--
	}()
	select {
	case <-hold:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("it was stopped: %w", context.Cause(ctx))
	}
}

// change takes one step of a plan, and gives the thing as it is afterwards.
func (c *Cloud) change(stack string, step fakeStep) (fakeThing, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if message := c.refusals[step.Address]; message != "" {
		return fakeThing{}, errors.New(message)
	}
	var thing fakeThing
	if step.Before != nil {
		thing.ID = step.Before.ID
		delete(c.things, thing.ID)
	}
	if step.After == nil {
		return thing, nil
	}
	if thing.fakeResource = *step.After; step.Action != driver.Update {
		c.made++
		thing.ID = fmt.Sprintf("thing-%04d", c.made)
	}
	c.things[thing.ID] = cloudThing{stack, step.Address, thing.Input}
	return thing, nil
}

// refresh gives a state with its things as they are now, and how those have drifted.
func (c *Cloud) refresh(state fakeState) (refreshed fakeState, drift []fakeStep) {
	c.mu.Lock()
	defer c.mu.Unlock()
	refreshed = state
	refreshed.Resources = nil
	for _, known := range state.Resources {
		found, exists := c.things[known.ID]
		if !exists {
			drift = append(drift, fakeStep{driver.Delete, known.address(), &known, nil})
			continue
		}
		now := known
		if now.Input = found.input; asJSON(now.Input) != asJSON(known.Input) {
			drift = append(drift, fakeStep{driver.Update, known.address(), &known, &now.fakeResource})
		}
		refreshed.Resources = append(refreshed.Resources, now)
	}
	return refreshed, drift
}
