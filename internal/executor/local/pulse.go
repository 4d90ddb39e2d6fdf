package local

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/platform/fsutil"
)

// A worker that is frozen can't stop its runs when it loses their locks. So it touches a file of each run for as long
// as it works, and the supervisor stops the engine when that ends.

const pulseEvery = time.Second

// everyPulse does work again and again, until the function that it gives is called.
func everyPulse(work func()) (stop func()) {
	ticker, done := time.NewTicker(pulseEvery), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				work()
			}
		}
	}()
	return func() { close(done) }
}

// showSignsOfLife is the worker's half.
func (f Folder) showSignsOfLife() (stop func()) {
	return everyPulse(func() { fsutil.Touch(f.File(supervisorFile)) })
}

// watchWorker is the supervisor's half. It counts its own ticks and reads no clock, so a pause of the whole machine
// stops nothing.
func (s *supervisor) watchWorker() (stop func()) {
	var last time.Time
	var silent time.Duration
	return everyPulse(func() {
		info, err := os.Stat(s.Folder.File(supervisorFile))
		if err == nil && !info.ModTime().Equal(last) {
			last, silent = info.ModTime(), 0
		} else if silent += pulseEvery; silent == executor.UnattendedFor {
			fmt.Fprintf(s.output, "The worker has given no sign of life for %s, so the engine is stopped.\n", silent)
			s.stop <- syscall.SIGINT
		}
	})
}
