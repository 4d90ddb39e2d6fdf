// Package inside is the process that sets a sandbox up around itself, and then becomes the program that was asked for.
//
// Each run starts one, and Go would take 10 ms to initialize cmpd's libraries. So it runs from an init function, and
// imports only what Go initializes before those: not fmt, strings, encoding/json or x/sys/unix.
package inside

import (
	"slices"
	"strconv"
)

const (
	// Name is the process's first argument. Its second is the number of a socket, which brings a Request.
	Name = "cmpd-sandbox"
	// EarlyVariable holds a quoted Request with no program. With it, a cmpd starts this process before all else.
	EarlyVariable = "CMPD_SANDBOX_EARLY"
	// Ready is the whole answer on that socket if the program has started. Anything else says why not.
	Ready = "\n"
	// KilledBy plus the number of a signal is its exit code if, in a PID namespace, the signal has ended the program.
	KilledBy = 128
	// OwnPID is a number that no process has. In the program's environment, it is replaced by the id of a process that
	// the program may signal, and that lives as long as it does.
	OwnPID = "4194304000000000001"
)

// The versions of Landlock's interface from which it controls each thing.
const (
	LandlockRenames  = 2
	LandlockTruncate = 3
	LandlockSignals  = 6
	LandlockSockets  = 9
)

// Means are what a sandbox is made of.
type Means struct {
	// Strict opens only the system and what the Policy names.
	Strict bool `json:"strict,omitempty"`
	// Landlock is the version of its interface; 0 for none.
	Landlock int `json:"landlock,omitempty"`
	// Users, Mounts and PIDs are the namespaces that a program gets.
	Users  bool `json:"users,omitempty"`
	Mounts bool `json:"mounts,omitempty"`
	PIDs   bool `json:"pids,omitempty"`
}

// Policy says what a program may do with files. Its paths are absolute, and those that don't exist are passed over.
// Each holds for all that is below it, up to a path that is named itself.
type Policy struct {
	Hidden   []string `json:"hidden,omitempty"`
	ReadOnly []string `json:"read_only,omitempty"`
	Writable []string `json:"writable,omitempty"`
	// Replaced is a folder that is hidden too. With a mount namespace, the program finds an empty one there, which it
	// may write in. That is the Replacement if there is such a folder, and is otherwise kept in memory.
	Replaced    string `json:"replaced,omitempty"`
	Replacement string `json:"replacement,omitempty"`
	// Temporary, if set, is a writable folder that becomes the program's TMPDIR.
	Temporary string `json:"temporary,omitempty"`
}

// Request is what the process is to do. With no Path, it only sets the sandbox up.
type Request struct {
	Means
	Policy
	Path      string
	Args, Env []string
	// User, if set, has the id of another user to run the program as, that of their group, and their other groups'.
	User []int
}

// fields gives each field by the name under which it is sent.
func (r *Request) fields() map[string]any {
	return map[string]any{
		"strict": &r.Strict, "landlock": &r.Landlock, "users": &r.Users, "mounts": &r.Mounts, "pids": &r.PIDs,
		"hidden": &r.Hidden, "read-only": &r.ReadOnly, "writable": &r.Writable,
		"replaced": &r.Replaced, "replacement": &r.Replacement, "temporary": &r.Temporary,
		"path": &r.Path, "argument": &r.Args, "variable": &r.Env, "user": &r.User,
	}
}

// lastEntry tells a whole request from one whose sender has died.
const lastEntry = "end\x00"

// Encode gives NAME=VALUE and a zero byte for each value. It fails if a value has such a byte itself.
func (r Request) Encode() (text string, ok bool) {
	var entries []byte
	ok = true
	for name, field := range r.fields() {
		add := func(value string) {
			entries, ok = append(entries, name+"="+value+"\x00"...), ok && !slices.Contains([]byte(value), 0)
		}
		switch field := field.(type) {
		case *bool:
			add(strconv.FormatBool(*field))
		case *int:
			add(strconv.Itoa(*field))
		case *string:
			add(*field)
		case *[]int:
			for _, value := range *field {
				add(strconv.Itoa(value))
			}
		case *[]string:
			for _, value := range *field {
				add(value)
			}
		}
	}
	return string(entries) + lastEntry, ok
}

// Decode reads what Encode has given, and fails if that is cut short.
func Decode(text string) (r Request, ok bool) {
	text, _, ok = cut(text, "\x00"+lastEntry)
	fields := r.fields()
	for _, entry := range split(text, "\x00") {
		name, value, _ := cut(entry, "=")
		number, _ := strconv.Atoi(value) // it counts only for a field that is a number
		switch field := fields[name].(type) {
		case *bool:
			*field = value == "true"
		case *int:
			*field = number
		case *string:
			*field = value
		case *[]int:
			*field = append(*field, number)
		case *[]string:
			*field = append(*field, value)
		}
	}
	return r, ok
}
