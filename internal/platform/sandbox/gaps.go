package sandbox

import (
	"fmt"
	"os"

	"cmpd/internal/platform/sandbox/inside"
)

// Gap is a part of the sandbox's promise that does not hold on this machine.
type Gap struct{ Open, Mend string }

// Gaps lists them for a sandbox that is not Off, the worst first.
func (s Sandbox) Gaps() []Gap {
	files := "cmpd's data folder, with the key, and other runs' folders"
	sockets, processes := "the private database, and to other runs' providers", "cmpd and other runs"
	if s.otherUser {
		files, sockets, processes = "other runs' folders", "other runs' providers", "other runs"
	}
	allow := fmt.Sprintf("Let cmpd make namespaces, as docs/sandbox.md shows; the attempt gave: %s.", s.refusal)
	orLinux := func(version string) string { return allow + " Linux " + version + " with Landlock mends it too." }
	landlockAlone := !s.Mounts && s.Landlock > 0
	var gaps []Gap
	add := func(open bool, what, mend string) {
		if open {
			gaps = append(gaps, Gap{"a run " + what, mend})
		}
	}
	add(!s.Confines(), "can read and change "+files, orLinux("5.13"))
	add(s.Landlock == 0 && !s.Users && !s.PIDs, "can read the environment and memory of "+processes, orLinux("5.13"))
	add(!s.Mounts && s.Landlock < inside.LandlockSockets, "can connect to "+sockets, orLinux("7.1"))
	add(landlockAlone && s.Landlock < inside.LandlockTruncate, "can empty files in "+files, orLinux("6.2"))
	add(s.Landlock < inside.LandlockSignals && !s.PIDs, "can signal "+processes, orLinux("6.12"))
	add(landlockAlone, "can change the modes and times of files in "+files, allow)
	add(s.Confines() && !s.Strict && !s.otherUser && os.Geteuid() == 0,
		"is root, so it can get round the sandbox by changing the system",
		"Run cmpd as an ordinary user, or give --engine-user or --sandbox strict.")
	return gaps
}
