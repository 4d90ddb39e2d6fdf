// Package sandbox starts a program that can't reach chosen files, nor any process but its own. It needs no root.
//
// A mount namespace covers the files, and Landlock keeps the program from other processes. Where the kernel lacks one
// of those, the other does what it can, helped by a PID namespace. Sandbox.Gaps says what is left open.
//
// Go can run no code between fork and exec. So the child is first this program again, as package inside.
package sandbox

import (
	"fmt"
	"os"
	"strings"

	"cmpd/internal/platform/sandbox/inside"
)

// Mode says how much is closed to a program.
type Mode string

// The modes.
const (
	// Auto closes what a Policy hides or makes read-only, as far as the kernel can.
	Auto Mode = "auto"
	// Strict opens only the system and what a Policy names.
	Strict Mode = "strict"
	Off    Mode = "off"
)

// Policy says what a program may do with files.
type Policy = inside.Policy

// OwnPID stands, in a sandboxed program's environment, for a process that it may signal, and that lives as long.
const OwnPID = inside.OwnPID

// Sandbox is a mode, with the means that this machine has for it. With the zero value, programs start unconfined.
type Sandbox struct {
	inside.Means

	// refusal is why a namespace that was wanted can't be had.
	refusal string
	// otherUser is set if programs run as another user than this process.
	otherUser bool
}

// New finds out by trial what the kernel allows. otherUser says that programs will be started as another user.
// Strict is an error if anything would be left open.
func New(mode Mode, otherUser bool) (Sandbox, error) {
	if mode == Off {
		return Sandbox{}, nil
	}
	means := inside.Means{Strict: mode == Strict, Landlock: landlockVersion()}
	s := Sandbox{Means: means, otherUser: otherUser}.withNamespaces()
	if s.Mounts && s.Landlock < inside.LandlockRenames {
		s.Landlock = 0 // it would add little, and forbid each move between folders
	}
	gaps := s.Gaps()
	if !s.Strict || len(gaps) == 0 {
		return s, nil
	}
	var open []string
	for _, gap := range gaps {
		open = append(open, gap.Open)
	}
	return Sandbox{}, fmt.Errorf("on this machine %s. %s", strings.Join(open, "; "), gaps[0].Mend)
}

// withNamespaces adds the most that work.
func (s Sandbox) withNamespaces() Sandbox {
	// Root needs no user namespace, in which it could not become another user.
	users := []bool{true}
	if s.otherUser {
		users = []bool{false}
	} else if os.Geteuid() == 0 {
		users = []bool{false, true}
	}
	// A PID namespace ends what a run has left in the background, so Auto takes one only if it has to.
	pids := []bool{false}
	if s.Strict || s.Landlock < inside.LandlockSignals {
		pids = []bool{true, false}
	}
	for _, withPIDs := range pids {
		for _, withUsers := range users {
			candidate := s
			candidate.Mounts, candidate.Users, candidate.PIDs = true, withUsers, withPIDs
			err := candidate.try()
			if err == nil {
				return candidate
			}
			s.refusal = err.Error()
		}
	}
	return s
}

// Confines reports whether it does anything.
func (s Sandbox) Confines() bool { return s.Mounts || s.Landlock > 0 }

// String names the means.
func (s Sandbox) String() string {
	var means []string
	if s.Users {
		means = append(means, "a user namespace")
	}
	if s.Mounts {
		means = append(means, "a mount namespace")
	}
	if s.PIDs {
		means = append(means, "a PID namespace")
	}
	if s.Landlock > 0 {
		means = append(means, fmt.Sprint("Landlock ", s.Landlock))
	}
	if means == nil {
		return "nothing"
	}
	return strings.Join(means, ", ")
}
