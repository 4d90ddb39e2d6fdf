package child

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"
)

// These are for the child itself. Each call takes the place of the one before.

// LimitMemory lets the process have so many bytes more than it has now. It also turns off core dumps.
func LimitMemory(more int) error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	// The address space is mostly reserved and unused.
	var addressed, resident int
	if _, err := fmt.Sscan(string(statm), &addressed, &resident); err != nil {
		return err
	}
	debug.SetMemoryLimit(int64(resident*os.Getpagesize() + more*3/4))
	if err := setSoftLimit(syscall.RLIMIT_AS, addressed*os.Getpagesize()+more); err != nil {
		return fmt.Errorf("limiting memory: %w", err)
	}
	return setSoftLimit(syscall.RLIMIT_CORE, 0)
}

// LimitCPU lets it compute for so much longer, and up to a second more. A busy machine does not count against that.
func LimitCPU(more time.Duration) error {
	exitAtLimit()
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		return err
	}
	until := time.Duration(used.Utime.Nano()+used.Stime.Nano()) + more
	return setSoftLimit(syscall.RLIMIT_CPU, int(until.Seconds())+1)
}

// WithoutFiles runs work during which the process can open no file and no socket. Those that are open stay usable.
func WithoutFiles(work func()) error {
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before); err != nil {
		return err
	}
	// Go opens its poller for the first timer, and dies if it can't.
	time.Sleep(time.Nanosecond)
	if err := setSoftLimit(syscall.RLIMIT_NOFILE, 0); err != nil {
		return fmt.Errorf("forbidding files: %w", err)
	}
	work()
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)
}

var exitAtLimit = sync.OnceFunc(func() {
	reached := make(chan os.Signal, 1)
	signal.Notify(reached, syscall.SIGXCPU)
	go func() {
		<-reached
		fmt.Fprintln(os.Stderr, ErrCPU)
		os.Exit(1)
	}()
})

func setSoftLimit(resource, value int) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(resource, &limit); err != nil {
		return err
	}
	limit.Cur = min(uint64(value), limit.Max)
	return syscall.Setrlimit(resource, &limit)
}
