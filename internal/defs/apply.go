package defs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

const maxName = 200

// Action is what Apply did with a definition.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	Pruned    Action = "deleted"
)

// Batch is definitions to store, all or none.
type Batch struct {
	// Documents are JSON values, in any order.
	Documents []any
	DryRun    bool
	// If, where set, must hold of each definition as it is now.
	If Precondition
	// OnlyNew refuses a name that is taken. The error is Stale, and has the definition's other problems too.
	OnlyNew bool
	// Set names the definitions as a whole. Prune deletes those that it had, and that the batch lacks.
	Set   string
	Prune bool
}

// Applied is the outcome for one definition.
type Applied struct {
	Ref
	Action   Action     `json:"action" enum:"created,updated,unchanged,deleted"`
	Version  int        `json:"version"`
	Before   Definition `json:"before,omitempty" doc:"The definition that was replaced, without its secrets."`
	After    Definition `json:"after" doc:"The definition as it now reads back."`
	Warnings []string   `json:"warnings,omitempty" doc:"What it takes away or breaks, such as an operation of a block."`
}

type entry struct {
	Applied
	def     Definition
	checker *Checker
	// isTaken is set for one that had to be new, and is not.
	isTaken bool
}

// Apply stores a batch. The location of each problem starts with the index of its document: [2].fields.
func (s *Store) Apply(ctx context.Context, caller auth.Caller, batch Batch) ([]Applied, error) {
	if err := s.requireWriting(caller, batch.Documents); err != nil {
		return nil, err
	} else if err := batch.checkSet(); err != nil {
		return nil, err
	}
	work := make([]outsideWork, len(batch.Documents))
	for {
		applied, err := s.tryApply(ctx, caller, batch, work)
		if !errors.Is(err, errWorkOutside) {
			return applied, err
		}
		for i := range work {
			if w := &work[i]; w.pending() {
				w.result, w.err = w.run(ctx)
				w.done = true
			}
		}
	}
}

var errWorkOutside = errors.New("there is work to do outside the lock")

func (w outsideWork) pending() bool { return w.run != nil && !w.done }

// tryApply stores the batch in one transaction.
// It gives errWorkOutside, and stores nothing, if slow work must come first.
func (s *Store) tryApply(ctx context.Context, caller auth.Caller, batch Batch, work []outsideWork) ([]Applied, error) {
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback(ctx) //nolint:errcheck // it fails only after the commit, or with the connection
	if err := lockForWriting(ctx, tx); err != nil {
		return nil, err
	}
	entries := s.readAll(tx, batch.Documents, work)
	write := func(last bool) func(*entry) error {
		return func(e *entry) error {
			if s.kinds[e.Kind].isWrittenLast() != last {
				return nil
			}
			return s.write(ctx, tx, caller, e, batch)
		}
	}
	phases := []func(*entry) error{
		write(false),
		func(e *entry) error { return s.kinds[e.Kind].stored(ctx, e.checker, e.def) },
		write(true),
		func(e *entry) error { return s.verify(ctx, tx, e) },
	}
	for _, phase := range phases {
		for _, e := range entries {
			if e.def == nil {
				continue
			}
			if err := phase(e); err != nil {
				return nil, err
			}
			if e.checker.err != nil {
				return nil, e.checker.err
			}
		}
		if slices.ContainsFunc(work, outsideWork.pending) {
			return nil, errWorkOutside
		}
	}
	applied, err := outcome(entries)
	if err == nil {
		applied, err = s.keepSet(ctx, tx, caller, batch, applied)
	}
	if err != nil || batch.DryRun {
		return applied, err
	}
	return applied, tx.Commit(ctx)
}

func outcome(entries []*entry) ([]Applied, error) {
	var problems fault.Problems
	applied := make([]Applied, len(entries))
	for i, e := range entries {
		applied[i] = e.Applied
		applied[i].Warnings = e.checker.Warnings
		seen := map[string]bool{}
		for _, problem := range e.checker.Problems {
			// A field that could not be decoded is empty, which its check would report again.
			if !seen[problem.Location] {
				seen[problem.Location] = true
				problem.Location = Join(fmt.Sprintf("[%d]", i), problem.Location)
				problems = append(problems, problem)
			}
		}
	}
	if i := slices.IndexFunc(entries, func(e *entry) bool { return e.isTaken }); i >= 0 {
		return nil, &fault.Error{Code: fault.Stale, Message: entries[i].takenMessage(), Problems: problems}
	}
	return applied, problems.Err("nothing was stored")
}

func (e *entry) takenMessage() string { return e.String() + " exists already: choose another name" }

func (s *Store) readAll(tx pgx.Tx, documents []any, work []outsideWork) []*entry {
	entries := make([]*entry, len(documents))
	seen := map[Ref]bool{}
	for i, document := range documents {
		e := &entry{checker: &Checker{DB: tx, uses: map[Ref]bool{}, outside: &work[i]}}
		entries[i] = e
		e.def = s.read(e.checker, document)
		if e.def == nil {
			continue
		}
		e.Ref = Ref{e.def.Head().Kind, e.def.Head().Name}
		if seen[e.Ref] {
			e.checker.Add("name", "%s is defined twice", e.Ref)
			e.def = nil
		}
		seen[e.Ref] = true
	}
	return entries
}

// read decodes a document as far as it can. It gives nil if it has no usable kind and name.
func (s *Store) read(c *Checker, document any) Definition {
	object, ok := document.(map[string]any)
	if !ok {
		c.Add("", "a definition is an object with kind and name, and this is %s", jsonval.Describe(document))
		return nil
	}
	name, _ := Scalar(object["kind"])
	k, ok := s.kinds[name]
	if !ok {
		c.Add("kind", "unknown kind %q%s", name, fault.Suggest(name, Keys(s.kinds)))
		return nil
	}
	def := k.blank()
	Decode(&c.Problems, "", object, def)
	if !validName(def.Head().Name) {
		c.Add("name",
			"a name is required: 1 to %d characters, with no slash, no control character, and no space at either end",
			maxName)
		return nil
	}
	return def
}

func validName(name string) bool {
	return strings.Trim(name, ".") != "" && utf8.ValidString(name) && utf8.RuneCountInString(name) <= maxName &&
		name == strings.TrimSpace(name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '/' || unicode.IsControl(r) })
}

func (s *Store) write(ctx context.Context, tx pgx.Tx, caller auth.Caller, e *entry, batch Batch) error {
	previous, err := s.find(ctx, tx, e.Ref)
	if err != nil {
		return err
	}
	if err := checkVersion(e.Ref, previous, batch.If); err != nil {
		return err
	}
	if batch.OnlyNew && previous.Definition != nil {
		e.checker.Add("name", "%s", e.takenMessage())
		e.isTaken, previous = true, Found{}
	}
	e.checker.Previous = previous.Definition
	s.kinds[e.Kind].prepare(e.checker, e.def, previous.Definition)
	if err := s.kinds[e.Kind].complete(ctx, tx, e.def); err != nil {
		return err
	}
	sealed, err := s.key.SealJSON(label(e.Ref), e.def)
	if err != nil {
		return err
	}
	next, err := s.effective(e.Ref, row{Sealed: sealed})
	if err != nil {
		return err
	}
	e.After, e.Action, e.Version = next.Definition, Created, previous.Version
	switch {
	case sameJSON(previous.Definition, next.Definition):
		e.Action = Unchanged
		return nil
	case previous.Definition != nil:
		e.Action, e.Before = Updated, previous.Definition
	}
	note := changedFields(previous.Definition, next.Definition)
	if e.Version, err = addVersion(ctx, tx, caller, e.Ref, sealed, note); err != nil {
		return err
	}
	return setCurrentVersion(ctx, tx, e.Ref, e.Version)
}

func sameJSON(a, b any) bool {
	left, errLeft := jsonval.Marshal(a)
	right, errRight := jsonval.Marshal(b)
	return errLeft == nil && errRight == nil && bytes.Equal(left, right)
}

// changedFields names, for the audit log, the fields in which a definition differs from the one before.
func changedFields(before, after Definition) string {
	if before == nil {
		return ""
	}
	old, _ := jsonval.Of(before).(map[string]any)
	fields, _ := jsonval.Of(after).(map[string]any)
	names := slices.Compact(slices.Sorted(slices.Values(append(Keys(old), Keys(fields)...))))
	return ": " + strings.Join(slices.DeleteFunc(names, func(name string) bool {
		return sameJSON(old[name], fields[name])
	}), ", ")
}

// Precondition is asked about a definition before it is changed. Its Definition is nil if there is none.
type Precondition func(Found) bool

func checkVersion(ref Ref, found Found, holds Precondition) error {
	if holds != nil && !holds(found) {
		return fault.New(fault.Stale, "%s has changed since it was read: read it again", ref)
	}
	return nil
}

// addVersion adds to the history, and to the audit log. A nil body is a deletion.
func addVersion(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, ref Ref, sealed []byte, note string,
) (version int, err error) {
	version, err = insertVersion(ctx, tx, ref, sealed, caller.Name)
	if err != nil {
		return 0, err
	}
	action := "store"
	if sealed == nil {
		action = "delete"
	}
	return version, audit.Record(ctx, tx, caller, action, fmt.Sprintf("%s, version %d%s", ref, version, note))
}

// verify checks a definition that has been written, and records what it uses.
func (s *Store) verify(ctx context.Context, tx pgx.Tx, e *entry) error {
	if err := s.kinds[e.Kind].check(ctx, e.checker, e.def); err != nil || e.checker.err != nil {
		return err
	}
	s.kinds[e.Kind].mask(ctx, tx, e.Before)
	s.kinds[e.Kind].mask(ctx, tx, e.After)
	var uses []Ref
	for ref := range e.checker.uses {
		uses = append(uses, ref)
	}
	return SetUses(ctx, tx, e.Ref, uses)
}
