package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// collectSooner lets garbage grow to a quarter of what is in use, and not to as much again, until done is called.
// A large state passes through several copies, each of which is soon garbage.
func collectSooner() (done func()) {
	// This is never touched, so it takes no memory. It keeps the collector from running often while the heap is small.
	ballast := make([]byte, 64<<20)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(25)
	}
	return func() { runtime.KeepAlive(ballast) }
}
