package host

import (
	"encoding/json"
	"errors"
	"time"

	"cmpd/internal/executor"
)

// A server has to read the runs that an earlier release has started, and may have to do so through that release's
// relay. So the routes, their JSON and the files of a run only ever gain fields.

// Marker starts each line that is meant for the server, among whatever a login shell prints. The relay prints one with
// its version, and from then on speaks HTTP/2.
const Marker = "cmpd-host: "

// The routes. Each is a POST of a Request. A failure has the status 409 and a Fault.
const (
	// Reserve gives a Status with a new ticket, and Start starts the Spec with it, once at most.
	Reserve = "/reserve"
	Start   = "/start"
	// Watch gives a Status. It withdraws a run that has not started.
	Watch = "/watch"
	// Read gives an executor.Chunk with no result, State a StateCopy, and Result an executor.Result.
	Read    = "/read"
	State   = "/state"
	Result  = "/result"
	Renew   = "/renew"
	Cancel  = "/cancel"
	Release = "/release"
	// Tidy removes what is old, and Describe gives a text that names the engines.
	Tidy     = "/tidy"
	Describe = "/describe"
)

// MaxLine is the length at which a line of output is cut.
const MaxLine = 16 << 20

// Request has what its route needs.
type Request struct {
	Handle executor.Handle `json:"handle"`
	// Ticket tells a run from the others of its order. Without one, a request is about whichever is there.
	Ticket string `json:"ticket,omitempty"`
	// Settings are for Setup.Open.
	Settings json.RawMessage `json:"settings,omitempty"`
	Spec     *executor.Spec  `json:"spec,omitempty"`
	// Wait is how long Watch waits for the run's end. For Start, it is how long a run that only reads waits for a
	// server that has stopped asking.
	Wait time.Duration `json:"wait,omitempty"`
	// After is the position to Read from. HasEnded asks for an unfinished last line too.
	After    executor.Position `json:"after,omitempty"`
	HasEnded bool              `json:"has_ended,omitempty"`
	// StateDigest is that of the copy which the server has.
	StateDigest string            `json:"state_digest,omitempty"`
	SecretFiles map[string]string `json:"secret_files,omitempty"`
}

// Status says which run a stack has, and whether that is over.
type Status struct {
	Ticket   string `json:"ticket"`
	HasEnded bool   `json:"has_ended,omitempty"`
}

// StateCopy has no State if there is none, or if the server has it.
type StateCopy struct {
	State  []byte `json:"state,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// Fault is an error of the host's. With a Code, it stands for one that the server tells from the others.
type Fault struct {
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

// ErrNoAnswer is for a Start after which the run may or may not have started.
var ErrNoAnswer = errors.New("the run's process gave no answer")

var errorsByCode = map[string]error{
	"stack_busy": executor.ErrStackBusy, "unknown_run": executor.ErrUnknownRun, "not_ended": executor.ErrNotEnded,
	"no_answer": ErrNoAnswer,
}

func (f *Fault) Error() string { return f.Message }

func (f *Fault) Unwrap() error { return errorsByCode[f.Code] }

// faultOf gives nil for nil.
func faultOf(err error) *Fault {
	if err == nil {
		return nil
	}
	fault := &Fault{Message: err.Error()}
	for code, known := range errorsByCode {
		if errors.Is(err, known) {
			fault.Code = code
		}
	}
	return fault
}
