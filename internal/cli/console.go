package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"cmpd/internal/format/textfile"
)

// Console is what a command has of its surroundings.
type Console struct {
	In       io.Reader
	Out, Err io.Writer
	Env      func(name string) (string, bool)
	// Environ is the whole environment, for the programs that a command starts.
	Environ []string

	// interrupted is closed by Ctrl-C.
	interrupted <-chan struct{}
}

func (c Console) env(name string) string {
	value, _ := c.Env(name)
	return value
}

// terminal gives the descriptor of standard input, if a person is at it.
func (c Console) terminal() (int, bool) {
	file, ok := c.In.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// printsToTerminal reports whether a person reads standard output, and not a script.
func (c Console) printsToTerminal() bool { return isTerminal(c.Out) }

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// await gives what read does, unless Ctrl-C comes first. A read of standard input can't be cancelled, so it is left
// behind.
func (c Console) await(read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-c.interrupted:
		return nil, errInterrupted
	}
}

// asker reads answers: at a terminal after a prompt, or else as the lines of standard input.
type asker struct {
	console Console
	lines   *bufio.Reader
}

func (c Console) asker() asker { return asker{c, bufio.NewReader(io.LimitReader(c.In, 1<<16))} }

func (a asker) line() (string, error) {
	line, err := a.console.await(func() ([]byte, error) { return a.lines.ReadBytes('\n') })
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return strings.TrimRight(string(textfile.Clean(line)), "\r\n"), nil
}

// secret does not show what is typed.
func (a asker) secret(prompt string) (string, error) {
	fd, attended := a.console.terminal()
	if !attended {
		return a.line()
	}
	before, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(a.console.Err, prompt+": ")
	defer fmt.Fprintln(a.console.Err)
	secret, err := a.console.await(func() ([]byte, error) { return term.ReadPassword(fd) })
	// After Ctrl-C, ReadPassword has not switched the echo on again.
	return string(secret), errors.Join(err, term.Restore(fd, before))
}
