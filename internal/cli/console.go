package cli

import (
	"bufio"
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

func (c Console) readLine() string {
	line, _ := bufio.NewReader(io.LimitReader(c.In, 1<<16)).ReadBytes('\n')
	return strings.TrimSpace(string(textfile.Clean(line)))
}

// secretAsker gives a function that reads one secret: at a prompt that does not show it,
// or else as a line of standard input.
func (c Console) secretAsker() func(prompt string) string {
	lines := bufio.NewReader(io.LimitReader(c.In, 1<<16))
	return func(prompt string) string {
		fd, ok := c.terminal()
		if !ok {
			line, _ := lines.ReadBytes('\n')
			return strings.TrimRight(string(textfile.Clean(line)), "\r\n")
		}
		fmt.Fprint(c.Err, prompt+": ")
		defer fmt.Fprintln(c.Err)
		secret, _ := term.ReadPassword(fd)
		return string(secret)
	}
}
