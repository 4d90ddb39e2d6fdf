package drivertest

import (
	"context"
	"errors"
	"maps"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// fakeRead is a state that a template reads. Its outputs become a value of the template, as an object. If they are not
// another stack's, the value is "backend", "own" or "last".
//
//	reads: {net: {path: a/b, outputs: [vpc]}}
//	---
//	outputs: {got: {{json .net}}}
type fakeRead struct {
	Path    string   `json:"path"`
	Server  string   `json:"server"`
	Doubt   string   `json:"doubt"`
	Outputs []string `json:"outputs"`
	All     bool     `json:"all"`
}

// Locate takes a backend of any type, with the settings path and server.
func (Fake) Locate(backend driver.Backend, _ string) (driver.StateAddress, driver.Backend, error) {
	address := driver.StateAddress{
		Path: jsonval.Text(backend.Config["path"]), Server: jsonval.Text(backend.Config["server"]),
	}
	if address.Path == "" {
		return address, backend, errors.New("the backend needs path in its config")
	}
	backend.Config = map[string]any{"path": address.Path}
	return address, backend, nil
}

// withReads gives a request's variables, and what its template reads.
func withReads(ctx context.Context, request driver.Request) (map[string]any, error) {
	declared := request.Template.Rules.(*fakeTemplate).reads
	if len(declared) == 0 {
		return request.Variables, nil
	}
	var reads []driver.StateRead
	for _, name := range sortedKeys(declared) {
		read := declared[name]
		reads = append(reads, driver.StateRead{
			By: name, Doubt: read.Doubt, Address: driver.StateAddress{Path: read.Path, Server: read.Server},
			Outputs: read.Outputs, TakesAll: read.All,
		})
	}
	all, err := request.TakeOutputs(ctx, reads)
	values := map[string]any{}
	maps.Copy(values, request.Variables)
	for i, taken := range all {
		outputs := map[string]any{}
		for name, output := range taken.Outputs {
			outputs[name] = output.Value
		}
		values[reads[i].By] = map[driver.OutputSource]any{
			driver.FromStack: outputs, driver.FromBackend: "backend", driver.FromOwnState: "own",
			driver.FromLastRead: "last",
		}[taken.Source]
	}
	return values, err
}
