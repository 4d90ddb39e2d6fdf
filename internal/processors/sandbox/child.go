package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"cmpd/internal/platform/child"
)

// Serve is the child's main: it takes calls on standard input until that ends.
func Serve() int {
	debug.SetMaxStack(maxStack)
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
		} else if err != nil {
			return 1
		}
		if err := child.LimitMemory(call.limits().memory); err != nil {
			fmt.Fprintln(os.Stderr, "setting limits:", err)
			return 1
		}
		if out.Encode(run(call, ask)) != nil {
			return 1
		}
	}
}
