package driver

import (
	"context"
	"errors"
	"strings"
)

// Place is where the runs of a request happen. The zero value is the worker's own machine.
// It may hold a credential in clear, so it is stored only encrypted.
type Place struct {
	// Pool names the agents that take the runs.
	Pool string `json:"pool,omitempty"`
	// Address is the URL of a host or a service that runs the engine, and Credential has the fields that sign in there.
	Address    string            `json:"address,omitempty"`
	Credential map[string]string `json:"credential,omitempty"`
	// Organization is set for a service, and is the part of it that has the stack.
	Organization string `json:"organization,omitempty"`
}

// IsWorker reports whether it is the worker's own machine.
func (p Place) IsWorker() bool { return p.Pool == "" && p.Address == "" }

// IsHost reports whether it is a machine that cmpd reaches over SSH.
func (p Place) IsHost() bool { return IsHostAddress(p.Address) }

// IsHostAddress reports whether an address is written as that of an SSH host.
func IsHostAddress(address string) bool { return strings.HasPrefix(address, "ssh://") }

// Home says what holds a run while it goes on, and so what becomes of it without its worker.
type Home string

// The homes. The driver of a run that is not OnWorker is a Resumer.
const (
	// OnWorker is for a run that stops when its worker does, and leaves its last state on that worker's disk.
	OnWorker Home = ""
	// OnNode is for one that goes on, on an agent or a host. Until its end has been read, only that machine has its
	// last state, so its stack waits for it.
	OnNode Home = "node"
	// InService is for one that goes on in a service, which keeps the state and refuses a second run beside it.
	InService Home = "service"
)

// SecretFiles gives, by name, the files that a run finds beside its template, such as a short-lived token. It is asked
// again every few seconds while the run goes on, and what has changed is replaced.
type SecretFiles func(ctx context.Context) (map[string]string, error)

// SecretsFolder stands for the folder of the SecretFiles, in a run's environment and in those files themselves. Only
// the run's machine knows that path.
const SecretsFolder = "{the run's secret files}"

// TokenVariable names the file of a run's identity token. It is the only variable of cmpd's that an engine gets.
const TokenVariable = "CMPD_IDENTITY_TOKEN_FILE"

var (
	// ErrInterrupted is in the error of a run whose machine has stopped, or is out of reach. Its order ends as
	// interrupted, and no undo runs.
	ErrInterrupted = errors.New("the run was interrupted")
	// ErrTryElsewhere is in the error of a run that has changed nothing, because its agent has left. Its order waits
	// for another.
	ErrTryElsewhere = errors.New("the run's agent has left")
)
