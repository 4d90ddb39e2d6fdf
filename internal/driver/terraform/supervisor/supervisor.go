// Package supervisor is the driver's code in the supervisor's process, which stands between a worker and an engine.
//
// Each run starts one, and Go would take longer to initialize all of cmpd's libraries than the rest of that start
// takes. So this package imports little, which makes Go initialize it early, and the supervisor runs from there.
package supervisor

import (
	"fmt"
	"os"
	"slices"

	"cmpd/internal/executor/local"
)

// The notes that a command has for its supervisor.
const (
	// VersionNote has the engine's version. It also marks the command as this driver's.
	VersionNote = "terraform_version"
	// AddressNote and ProgramNote name a provider that is to be started once for the run, if any.
	AddressNote = "attach_address"
	ProgramNote = "attach_program"
)

func init() {
	if local.SupervisorNotes()[VersionNote] != "" {
		os.Exit(local.Supervise(os.Args[1:], local.Hooks{Arguments: arguments, StartHelper: StartProvider}))
	}
}

func arguments(args []string, notes map[string]string) (changed []string, answered bool) {
	if len(args) == 0 {
		return args, false
	}
	switch args[0] {
	case "version":
		// terraform-exec asks before some commands. The answer is known, and the engine takes 60 ms to give it.
		fmt.Printf(`{"terraform_version": %q}`, notes[VersionNote])
		return nil, true
	case "apply", "destroy", "plan":
		// Asked for JSON itself, terraform-exec would start a second supervisor for the version.
		return slices.Insert(args, 1, "-json"), false
	}
	return args, false
}
