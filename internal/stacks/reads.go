package stacks

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// noOutput stands in the link to a stack from which nothing is taken by its name.
const noOutput = "*"

// Reader is an order whose template reads other states.
type Reader struct {
	// Caller is whose rights count, and Owner the stack's, who keeps what it gets.
	Caller, Owner  auth.Caller
	Stack          *Stack
	ConfigProvider string
	// MayKeepLast is set for an order that goes on with what the stack last read, where it can't have more.
	MayKeepLast bool
}

// Reading is what such an order gets.
type Reading struct {
	// Taken answers each read, in their order.
	Taken   []driver.TakenOutputs
	Sources []catalog.Source
	// Secrets are what is sensitive among the outputs.
	Secrets []any
	// Notes say where the outputs come from, and Warnings where they may not be what is meant.
	Notes, Warnings []Remark
}

// Remark is about one read. Its text follows the address of that.
type Remark struct{ By, Text string }

func (r Remark) String() string { return r.By + " " + r.Text }

// stateReader answers the reads of one order.
type stateReader struct {
	Reader
	Reading
	service *Service
	db      postgres.DB
}

// ReadStates gives a template the outputs of the stacks that have taken over the states which it reads, under the
// rights of an $output. Once a stack has, its former copy is never read in their place without a warning.
func (s *Service) ReadStates(
	ctx context.Context, db postgres.DB, reader Reader, reads []driver.StateRead,
) (Reading, error) {
	r := &stateReader{Reader: reader, service: s, db: db}
	for _, read := range reads {
		read.Address = read.Address.From(reader.ConfigProvider)
		taken, err := r.answer(ctx, read)
		if code := fault.CodeOf(err); err != nil && code != fault.Internal && r.MayKeepLast {
			r.warn(read, "keeps the values that it last read, since %s", err)
			taken = driver.TakenOutputs{Source: driver.FromLastRead}
		} else if err != nil && code != fault.Internal {
			return Reading{}, fault.New(code, "%s is refused: %s", read.By, err)
		} else if err != nil {
			return Reading{}, err
		}
		r.Taken = append(r.Taken, taken)
	}
	return r.Reading, nil
}

func (r *stateReader) note(read driver.StateRead, format string, args ...any) {
	r.Notes = withRemark(r.Notes, Remark{read.By, fmt.Sprintf(format, args...)})
}

func (r *stateReader) warn(read driver.StateRead, format string, args ...any) {
	r.Warnings = withRemark(r.Warnings, Remark{read.By, fmt.Sprintf(format, args...)})
}

// withRemark leaves out one that repeats the last, as those about several outputs of one read do.
func withRemark(remarks []Remark, remark Remark) []Remark {
	if len(remarks) > 0 && remarks[len(remarks)-1] == remark {
		return remarks
	}
	return append(remarks, remark)
}

func (r *stateReader) answer(ctx context.Context, read driver.StateRead) (fromBackend driver.TakenOutputs, err error) {
	if read.Doubt != "" {
		r.warn(read, "may read a stale copy. cmpd can't tell which state it means: %s", read.Doubt)
		return fromBackend, nil
	}
	all, err := selectClaims(ctx, r.db, read.Address.Path)
	if err != nil {
		return fromBackend, fmt.Errorf("looking for the stack of a former backend: %w", err)
	}
	claims := slices.DeleteFunc(slices.Clone(all), func(c claim) bool { return !c.address().Fits(read.Address) })
	switch {
	case len(all) == 0:
		r.note(read, "reads %s, which no stack has taken over", read.Address)
	case len(claims) == 0:
		r.warn(read, "may read a stale copy. It reads %s, and a stack has taken over that path at another server "+
			"or source", read.Address)
	case r.Stack.Service != "":
		r.warn(read, "may read a stale copy. A stack has taken over %s, and cmpd can't give its outputs to a run in %s",
			read.Address, r.Stack.Service)
	case len(claims) > 1 && claims[1].IsLive:
		return fromBackend, fault.New(fault.Conflict,
			"several stacks have taken over a state at %s, at different servers: name one in its config", read.Address)
	case claims[0].StackID == r.Stack.ID:
		r.note(read, "gets this stack's own outputs")
		return driver.TakenOutputs{Source: driver.FromOwnState}, nil
	default:
		return r.answerFrom(ctx, read, claims[0].StackID)
	}
	return fromBackend, nil
}

func (r *stateReader) answerFrom(
	ctx context.Context, read driver.StateRead, sourceID string,
) (fromBackend driver.TakenOutputs, err error) {
	source, err := Get(ctx, r.db, sourceID)
	if err != nil {
		return fromBackend, err
	}
	if source.Status == Unmanaged {
		r.warn(read, "reads %s, whose stack has been abandoned. That is a stale copy unless the stack's state was put "+
			"back there", read.Address)
		return fromBackend, nil
	} else if source.EndedAt != nil {
		return fromBackend, r.destroyed(read, source)
	}
	t := &taking{stateReader: r, read: read, source: source, outputs: map[string]driver.Output{}}
	if err := t.load(ctx); err != nil {
		return fromBackend, err
	}
	for _, name := range t.wanted() {
		if err := t.take(name); err != nil {
			return fromBackend, err
		}
	}
	if len(t.sources) == 0 {
		t.sources = []catalog.Source{{StackID: source.ID, Output: noOutput}}
	}
	r.Sources = append(r.Sources, t.sources...)
	which := "the outputs"
	if !source.CanBeOperatedBy(r.Caller) {
		which = "the outputs that you may read"
	}
	r.note(read, "gets %s of the stack %s, in place of %s", which, source.Name, read.Address)
	return driver.TakenOutputs{Source: driver.FromStack, Outputs: t.outputs}, nil
}

func (r *stateReader) destroyed(read driver.StateRead, source *Stack) error {
	name := "STACK"
	if source.CanBeReadBy(r.Caller) {
		name = source.ID // a live stack may have its name by now
	}
	return fault.New(fault.Conflict, "the stack that took over %s has been destroyed. If the backend has a new state "+
		"there, an operator can run: cmpd amend %s --former-backend none", read.Address, name)
}

// taking is one read of one stack's outputs.
type taking struct {
	*stateReader
	read   driver.StateRead
	source *Stack
	// mayTake is set if the caller sees the source, or has its outputs shared with them.
	mayTake bool
	current map[string]driver.Output
	// held has the digests of what the reader's stack has taken before, by output. Those values need no right.
	held map[string][]string

	outputs map[string]driver.Output
	sources []catalog.Source
}

func (t *taking) load(ctx context.Context) (err error) {
	if _, err = FindSource(ctx, t.db, t.Caller, t.source.ID); err != nil && fault.CodeOf(err) != fault.NotFound {
		return err
	}
	t.mayTake = err == nil
	if t.held, err = selectHeld(ctx, t.db, t.Stack.ID, t.source.ID); err != nil {
		return fmt.Errorf("reading the stack's links: %w", err)
	} else if !t.mayTake && len(t.held) == 0 {
		return t.refusal()
	}
	data, err := t.service.States.Load(ctx, t.db, t.source.Now())
	if err != nil {
		return err
	} else if data == nil {
		return fault.New(fault.Conflict, "the stack %s is taking over %s, and has no outputs yet",
			t.source.Name, t.read.Address)
	}
	snapshot, err := t.service.Drivers.Inspect(t.source.Engine, data)
	if err != nil {
		return err
	}
	t.current = snapshot.Outputs
	return nil
}

func (t *taking) refusal() error {
	return fault.New(fault.Forbidden, "a stack has taken over %s, and its outputs are not shared with %s",
		t.read.Address, t.Caller.Name)
}

func (t *taking) wanted() []string {
	names := slices.Clone(t.read.Outputs)
	if t.read.TakesAll && t.mayTake {
		names = append(names, defs.Keys(t.current)...)
	} else if t.read.TakesAll {
		names = append(names, defs.Keys(t.held)...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == noOutput })
}

// take gives the run one output, or leaves it out. To a caller who only has the outputs shared with them, a sensitive
// one is the same as none, unless their stack has had it.
func (t *taking) take(name string) error {
	output, exists := t.current[name]
	link := catalog.Source{StackID: t.source.ID, Output: name}
	var secrets []any
	if exists {
		link.Digest, secrets = t.service.States.Digest(output.Value), t.source.secretsOf(name, output)
	}
	isWithheld := len(secrets) > 0 && !t.source.CanBeOperatedBy(t.Caller)
	isNamed, seesSource := slices.Contains(t.read.Outputs, name), t.source.CanBeReadBy(t.Caller)
	// Somebody else's order, such as a cascade, would put a secret where the stack's owner can reach it.
	isBeyondOwner := len(secrets) > 0 && t.held[name] == nil && !t.source.CanBeOperatedBy(t.Owner)
	switch {
	case slices.Contains(t.held[name], link.Digest):
	case !t.mayTake:
		return t.refusal()
	case isWithheld && (t.held[name] != nil || isNamed && seesSource):
		return fault.New(fault.Forbidden, "the output %s of the stack %s is sensitive, and %s may not reveal it",
			name, t.source.Name, t.Caller.Name)
	case isWithheld && seesSource:
		t.warn(t.read, "does not get the output %s of the stack %s, which is sensitive", name, t.source.Name)
		return nil
	case (isWithheld || !exists) && !seesSource:
		if isNamed {
			t.warn(t.read, "does not get all that it names: %s", t.source.notShared(name))
		}
		return nil
	case isBeyondOwner && !isNamed && len(t.held) > 0:
		t.note(t.read, "goes on without the sensitive outputs that it does not name, and %s may not reveal",
			t.Owner.Name)
		return nil
	case isBeyondOwner:
		t.warn(t.read, "gets a sensitive output that the stack's owner, %s, may not otherwise reveal", t.Owner.Name)
	}
	if t.sources = append(t.sources, link); exists {
		t.outputs[name], t.Secrets = output, append(t.Secrets, secrets...)
	}
	return nil
}

// RecordReads notes what an order's template takes from other stacks, and refuses one that is about to end. Templates
// that read each other's states have to go on working, so a link that would close a cycle is left out, and named.
func RecordReads(
	ctx context.Context, tx pgx.Tx, stack *Stack, orderID string, sources []catalog.Source,
) (inCycle []string, err error) {
	var ids []string
	for _, source := range sources {
		ids = append(ids, source.StackID)
	}
	if err := insertLinks(ctx, tx, stack.ID, orderID, sources, true); err != nil {
		return nil, fmt.Errorf("recording the order's links: %w", err)
	}
	if inCycle, err = selectDependingOn(ctx, tx, stack.ID, ids); err != nil {
		return nil, fmt.Errorf("looking for a cycle of links: %w", err)
	} else if len(inCycle) > 0 {
		if err := deleteReadsOf(ctx, tx, orderID, inCycle); err != nil {
			return nil, fmt.Errorf("leaving out a cycle of links: %w", err)
		}
	}
	return inCycle, checkNoneEnding(ctx, tx, ids)
}
