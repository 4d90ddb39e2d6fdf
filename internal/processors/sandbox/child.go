package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"syscall"
)

// Serve is the child's main: it takes calls on standard input until that ends.
func Serve() int {
	if err := limitSelf(); err != nil {
		fmt.Fprintln(os.Stderr, "setting limits:", err)
		return 1
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	in.UseNumber()
	out.SetEscapeHTML(false)
	ask := func(request string, args ...string) (string, error) {
		var answer reply
		if err := out.Encode(message{Request: request, Args: args}); err != nil {
			os.Exit(1)
		}
		if err := in.Decode(&answer); err != nil {
			os.Exit(1)
		}
		if answer.Error != "" {
			return "", errors.New(answer.Error)
		}
		return answer.Text, nil
	}
	for {
		var call Call
		if err := in.Decode(&call); errors.Is(err, io.EOF) {
			return 0
		} else if err != nil || out.Encode(run(call, ask)) != nil {
			return 1
		}
	}
}

// limitSelf caps the address space at what the process has now, which is mostly reserved and unused, plus the limit.
func limitSelf() error {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	debug.SetMemoryLimit(MemoryLimit * 3 / 4)
	debug.SetMaxStack(MemoryLimit / 8)
	size := pages*uint64(os.Getpagesize()) + MemoryLimit
	if err := syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: size, Max: size}); err != nil {
		return fmt.Errorf("limiting memory: %w", err)
	}
	return syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
}
