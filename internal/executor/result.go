package executor

import (
	"encoding/json"
	"errors"

	"cmpd/internal/format/filetree"
)

// Result is how a run ended. Like a Spec, it is plain data.
type Result struct {
	// Failure is nil if the run succeeded.
	Failure *Failure `json:"failure,omitempty"`
	// Value is in the driver's own format. Artifacts are for what is large, such as a plan.
	Value     json.RawMessage   `json:"value,omitempty"`
	Artifacts map[string][]byte `json:"artifacts,omitempty"`
	// Downloads is the code that the run has fetched for its version of the files, if any.
	Downloads *filetree.Tree `json:"downloads,omitempty"`
	// HasGaps is set if some of what the run has printed may be lost.
	HasGaps bool `json:"has_gaps,omitempty"`
}

// Cause gives that of the failure; empty if there is none.
func (r Result) Cause() Cause {
	if r.Failure == nil {
		return ""
	}
	return r.Failure.Cause
}

// Failure is why a run did not succeed.
type Failure struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

func (f *Failure) Error() string { return f.Message }

// Cause is a kind of Failure.
type Cause string

// The causes.
const (
	// ProgramFailed has a message that says it all.
	ProgramFailed Cause = "program_failed"
	// EngineFailed has little more than an exit status. The reason is in the output.
	EngineFailed Cause = "engine_failed"
	// NeedsFiles is for a run that did nothing, because the executor does not have its version of the files.
	NeedsFiles Cause = "needs_files"
	// NoRoom is for one that was stopped because its disk could not be written. Some of its output may be lost.
	NoRoom Cause = "no_room"
	// Orphaned is for one whose worker or agent stopped before its result was known.
	Orphaned Cause = "orphaned"
	// Withdrawn is for one that has changed nothing and never will, because its agent has left, or it has not
	// reached its host.
	Withdrawn Cause = "withdrawn"
)

// Causes lists them.
var Causes = []Cause{ProgramFailed, EngineFailed, NeedsFiles, NoRoom, Orphaned, Withdrawn}

// The failures that need no more words.
var (
	ErrNeedsFiles = &Failure{NeedsFiles, "the executor does not have the template's files"}
	ErrOrphaned   = &Failure{Orphaned, "the run's worker died"}
)

// FailureOf gives the Failure for a program's error, which may be nil.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Cause: CauseOf(err), Message: err.Error()}
}

// CauseOf gives the cause of the Failure in an error. With none, it is ProgramFailed, and for nil it is empty.
func CauseOf(err error) Cause {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Cause
	}
	if err != nil {
		return ProgramFailed
	}
	return ""
}
