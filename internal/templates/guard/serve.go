package guard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"cmpd/internal/driver"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/child"
)

// Serve is the child's main: it takes requests on standard input until that ends.
func Serve(drivers driver.Set) int {
	debug.SetMaxStack(maxStack)
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var asked request
		must(errors.Join(child.LimitMemory(16*filetree.MaxBytes), child.LimitCPU(maxDiscovery)))
		err := in.Decode(&asked)
		if errors.Is(err, io.EOF) {
			return 0
		}
		must(err)
		driver.Enter = watch(asked.Refused, out)
		for _, found := range asked.answer(drivers) {
			must(child.LimitCPU(maxCPU))
			must(out.Encode(message{Found: &found}))
		}
		must(out.Encode(message{}))
	}
}

func (r request) answer(drivers driver.Set) (all []driver.Found) {
	if r.Source != nil {
		for _, d := range drivers {
			all = append(all, d.Discover(r.Source)...)
		}
		return all
	}
	d, err := drivers.For(r.Engine)
	must(err)
	if schema, err := d.Describe(r.Engine, r.Path, r.Config); err == nil {
		schema.Try()
	}
	return nil
}

// watch tells the parent of each file that the work turns to, and starts the limits anew for it.
func watch(refused map[string]string, out *json.Encoder) func(file string) error {
	current := ""
	return func(file string) error {
		if reason := refused[file]; reason != "" {
			return errors.New(reason)
		}
		if file != current && file != "" {
			current = file
			must(out.Encode(message{Entering: file}))
			must(errors.Join(child.LimitMemory(maxMemory), child.LimitCPU(maxCPU)))
		}
		return nil
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
