package rego

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"cmpd/internal/platform/child"
)

const maxStack = 128 << 20

// Serve is the child's main: it takes requests on standard input until that ends.
func Serve() int {
	debug.SetMaxStack(maxStack)
	registerBuiltins()
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	in.UseNumber()
	out.SetEscapeHTML(false)
	for {
		if err := serveOne(in, out); errors.Is(err, io.EOF) {
			return 0
		} else if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
}

func serveOne(in *json.Decoder, out *json.Encoder) error {
	var asked request
	if err := in.Decode(&asked); err != nil {
		return err
	}
	if err := errors.Join(child.LimitMemory(asked.Limits.Memory), child.LimitCPU(asked.Limits.CPU)); err != nil {
		return err
	}
	// OPA has no setting that keeps a JSON schema's $ref from reading a file.
	var answer reply
	if err := child.WithoutFiles(func() { answer = asked.answer() }); err != nil {
		return err
	}
	return out.Encode(answer)
}

func (r request) answer() reply {
	c := compile(r.Program)
	switch {
	case r.OnlyCompile:
		if c.Problems == nil {
			c.lint()
		}
		return reply{Diagnosis: c.Diagnosis}
	case c.Problems != nil:
		first := c.Problems[0]
		failure := fmt.Sprintf("it can't be compiled: %s, line %d: %s", first.Location, first.Line, first.Message)
		return reply{Outcome: Outcome{Failure: failure}}
	}
	return reply{Outcome: c.run(r.Input, r.Order)}
}
