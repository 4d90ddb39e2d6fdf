package rego

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// example is one folder of testdata/cases.txtar: its files, by their paths.
type example map[string]string

func examples(t *testing.T) map[string]example {
	archive, errArchive := txtar.ParseFile("testdata/cases.txtar")
	plan, errPlan := os.ReadFile("testdata/plan.json")
	if err := errors.Join(errArchive, errPlan); err != nil {
		t.Fatal(err)
	}
	all := map[string]example{}
	for _, file := range archive.Files {
		name, within, _ := strings.Cut(file.Name, "/")
		if all[name] == nil {
			all[name] = example{"plan.json": string(plan)}
		}
		all[name][strings.Replace(within, "input.json", "plan.json", 1)] = string(file.Data)
	}
	return all
}

func (e example) program() Program {
	program := Program{Name: "p", Rego: Files{}, Data: Files{}}
	for name, text := range e {
		if folder, within, _ := strings.Cut(name, "/"); folder == "policy" && path.Ext(name) == ".rego" {
			program.Rego[within] = text
		} else if folder == "data" {
			program.Data[within] = text
		}
	}
	flags := strings.Fields(e["flags"])
	for i, flag := range flags {
		switch flag {
		case "--all-namespaces":
			program.Namespaces = []string{"*"}
		case "--namespace":
			program.Namespaces = append(program.Namespaces, flags[i+1])
		}
	}
	return program
}

const fails = "fails\n"

func sorted(lines []string) string {
	slices.Sort(lines)
	return strings.Join(lines, "\n") + "\n"
}

// ours gives cmpd's verdict, and why it failed if it did.
func (e example) ours(t *testing.T) (verdict, failure string) {
	outcome := run(t, e.program(), e["plan.json"])
	if outcome.Failure != "" {
		return fails, outcome.Failure
	}
	return verdictOf(outcome), ""
}

func verdictOf(outcome Outcome) string {
	var lines []string
	for _, result := range outcome.Results {
		lines = append(lines, map[bool]string{false: "deny: ", true: "warn: "}[result.IsWarning]+result.Message)
	}
	return sorted(lines)
}

var reachesOut = regexp.MustCompile(`http\.send|net\.lookup_ip_addr|://`)

// theirs gives conftest's.
func (e example) theirs(t *testing.T) (verdict, failure string) {
	dir := t.TempDir()
	for name, text := range e {
		if reachesOut.MatchString(text) {
			t.Fatalf("%s could reach the network, and conftest would let it; try it on cmpd alone", name)
		}
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	args := append([]string{"test", "plan.json", "--output", "json", "--no-fail"}, strings.Fields(e["flags"])...)
	if len(e.program().Data) > 0 {
		args = append(args, "--data", "data")
	}
	program, _ := filepath.Abs("../../../.tools/conftest/bin/conftest")
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fails, string(exit.Stderr)
	}
	var namespaces []struct{ Failures, Warnings []struct{ Msg string } }
	if err := cmp.Or(err, json.Unmarshal(out, &namespaces)); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, namespace := range namespaces {
		for _, result := range namespace.Failures {
			lines = append(lines, "deny: "+result.Msg)
		}
		for _, result := range namespace.Warnings {
			lines = append(lines, "warn: "+result.Msg)
		}
	}
	return sorted(lines), ""
}

func TestEachExampleSaysWhatItShould(t *testing.T) {
	for name, e := range examples(t) {
		if got, failure := e.ours(t); got != e["says"] {
			t.Errorf("%s says\n%s%s", name, got, failure)
		}
	}
}

func TestBothEnginesGiveTheSameVerdicts(t *testing.T) {
	for name, e := range examples(t) {
		ours, ourFailure := e.ours(t)
		if theirs, theirFailure := e.theirs(t); ours != theirs {
			t.Errorf("%s: cmpd says\n%s%s\nand conftest\n%s%s", name, ours, ourFailure, theirs, theirFailure)
		}
	}
}
