package cli_test

import (
	"fmt"
	"path/filepath"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestValuesAreReadAsPeopleWriteThem(t *testing.T) {
	s := Start(t)
	s.Publish("v", FakeTemplate(t, `
variables:
  - {name: a, type: string}
  - {name: b, type: string}
  - {name: c, type: string}
  - {name: n, type: number}
  - {name: "on", type: bool}
  - {name: list, type: list}
  - {name: map, type: map}
---
outputs: {all: [{{json .a}}, {{json .b}}, {{json .c}}, {{json .n}}, {{json .on}}, {{json .list}}, {{json .map}}]}`))
	const want = `["007","1.10","no",7,true,["é","08"],{"k":"1.0"}]`
	yaml := "\n---\n# values\na: 007\nb: 1.10\nc: no\nn: 007\non: True\nlist:\n  - é\n  - 08\nmap: {k: 1.0}\n---\n"
	tfvars := "a = \"007\"\nb = \"1.10\"\n\nc = \"no\"\nn = 7\non = true\nlist = [\"é\", \"08\"]\nmap = { k = \"1.0\" }\n"
	json := "{\n\t\"a\": \"007\", \"b\": 1.10, \"c\": \"no\", \"n\": 7, \"on\": true,\n\t\"list\": [\"\\u00e9\", \"08\"], \"map\": {\"k\": 1.0}\n}"
	dir := Write(t, "v.yaml", SavedOnWindows(yaml), "v.tfvars", InUTF16(tfvars), "v.tfvars.json", SavedOnWindows(json),
		"vars.txt", tfvars, "bad.tfvars", "a = \"x\"\nb = var.c")
	sets := []string{"--set=a=007", "--set=b=1.10", "--set=c=no", "--set=n=007", "--set=on=true"}
	for i, args := range [][]string{
		{"--var-file", filepath.Join(dir, "v.yaml")},
		{"--var-file", filepath.Join(dir, "v.tfvars")},
		{"--var-file", filepath.Join(dir, "v.tfvars.json")},
		{"--var-file", filepath.Join(dir, "vars.txt"), "--set", `map={k = "1.0"}`, "--set", "list=[é, 08]"},
		append(sets, "--set=list=é,08", "--set=map={k: 1.0}"),
	} {
		s.CLI(append([]string{"order", "v", "--stack", fmt.Sprint("v", i)}, args...)...)
		Equal(t, s.Stack(fmt.Sprint("v", i)).At("outputs.all"), want)
	}
	Contains(t, s.CLIFails("order", "v", "--stack", "x", "--var-file", filepath.Join(dir, "bad.tfvars")),
		"bad.tfvars:2")
}

func TestStacksThatAreBehindAreMovedUntilOneFails(t *testing.T) {
	s := Start(t)
	const first = "variables: [{name: fails, type: bool, default: false}]\n---\n"
	dir := FakeTemplate(t, first)
	s.Publish("app", dir)
	for _, name := range []string{"a", "b", "c"} {
		s.Order("app", name, Object{"fails": name == "b"}, "succeeded")
	}
	Contains(t, s.CLI("update", "--item", "app", "--all"), "No stack of app is behind")
	Rewrite(t, dir, FakeFile, first+"resources: [{name: x{{if .fails}}, fails: as it was told{{end}}}]")
	s.Publish("app", dir)
	behind := func() (names []string) {
		for _, stack := range s.Get("/stacks?behind=true").List("items") {
			names = append(names, stack.Text("name")+" "+stack.Text("behind"))
		}
		return names
	}
	Equal(t, behind(), `["c true","b true","a true"]`)
	Contains(t, s.CLIFails("update", "--item", "app", "--all", "--parallel", "1"), "stopped at b; not started: c")
	Equal(t, behind(), `["c true","b true"]`)
	Contains(t, s.CLI("get", "stacks"), "behind")
	s.CLI("update", "--item", "app", "--all", "--set", "fails=false")
	Equal(t, behind(), "null")
}
