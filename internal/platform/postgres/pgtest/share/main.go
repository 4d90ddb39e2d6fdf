// Share runs a command, such as go test, with one PostgreSQL for all its test processes.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"

	"cmpd/internal/platform/postgres/pgtest"
)

func main() {
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(program string, args []string) error {
	// Ctrl-C reaches the command too. This process stays to clean up after it.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	defer pgtest.Stop()
	if err := pgtest.Share(); err != nil {
		return err
	}
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
