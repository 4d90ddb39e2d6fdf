// Package sandbox runs JavaScript in a child process. goja has no cap on memory, and can't interrupt
// its own built-ins, so only a process of its own keeps a bad script from taking the server with it.
package sandbox

import (
	"encoding/json"
	"fmt"
)

// Role is the role of the child process.
const Role = "scripts"

// Mode is what a call does with its source.
type Mode string

// The modes.
const (
	// Compile only checks the syntax.
	Compile Mode = "compile"
	// Function runs the source, then calls the function that it defines.
	Function Mode = "function"
	// Method calls a function of the include that the call names.
	Method Mode = "method"
	// Truth gives whether the source's value is truthy, with the arguments bound to the name in Function.
	Truth Mode = "truth"
)

// Call is one piece of work. Each gets a new JavaScript runtime.
type Call struct {
	Mode     Mode   `json:"mode"`
	Name     string `json:"name"`
	Source   string `json:"source"`
	Function string `json:"function"`
	Args     []any  `json:"args"`
	// User is the requester.
	User string `json:"user"`
	// Includes are the names of the script includes, whose source the child asks for when one is used.
	Includes []string `json:"includes"`
}

// Place is a line in a script.
type Place struct {
	Script string `json:"script"`
	Line   int    `json:"line"`
}

// Error is a script's failure.
type Error struct {
	Message string `json:"message"`
	// Place is in the script that was called, and Inner in an include that it had reached. Either may have no line.
	Place Place `json:"place"`
	Inner Place `json:"inner"`
}

func (e *Error) Error() string {
	where := ""
	if e.Place.Line > 0 {
		where = fmt.Sprintf(" at line %d", e.Place.Line)
	}
	if e.Inner.Line > 0 {
		where += fmt.Sprintf(", in %q at line %d", e.Inner.Script, e.Inner.Line)
	}
	return fmt.Sprintf("the script %q failed%s: %s", e.Place.Script, where, e.Message)
}

// message is one line from the child: a request to its parent, or the end of the call.
type message struct {
	Request string   `json:"request,omitempty"`
	Args    []string `json:"args,omitempty"`

	Result json.RawMessage `json:"result,omitempty"`
	Error  *Error          `json:"error,omitempty"`
}

// reply answers a request.
type reply struct {
	Text  string `json:"text"`
	Error string `json:"error,omitempty"`
}
