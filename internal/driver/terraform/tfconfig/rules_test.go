package tfconfig

import (
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
)

func TestAMessageIsTheAuthorsAndNeverQuotesASecret(t *testing.T) {
	const general = "this value breaks a validation rule of the template"
	for message, want := range map[string]string{
		`"${var.open} is wrong."`:                    "shown is wrong.",
		`format("Not %q.", var.open)`:                `Not "shown".`,
		"<<-E\n  Two\n  lines.\n  E":                 "Two\nlines.",
		`"${var.open}, ${var.secret}."`:              "shown, ….",
		`"Has ${length(var.secret)} letters."`:       "Has … letters.",
		`"Not ${local.copy}."`:                       "Not ….",
		`"Not ${var.brief}."`:                        "Not ….",
		`"Not ${nonsensitive(var.secret)}."`:         "Not ….",
		`"Not ${try(upper(var.secret), "none")}."`:   "Not ….",
		`"Is %{if var.secret == "a"}a%{endif} bad."`: "Is … bad.",
		`var.secret`:                    general,
		`format("Not %s.", var.secret)`: general,
		`""`:                            general,
		`null`:                          general,
	} {
		module := read(t, "main.tf", `
variable "open" {}
variable "brief" { ephemeral = true }
locals { copy = var.secret }
variable "secret" {
  sensitive = true
  validation {
    condition     = local.copy == "" || var.brief == ""
    error_message = `+message+`
  }
}`)
		failures := module.Validate(map[string]any{"open": "shown", "secret": "hidden", "brief": "hidden"})
		if len(failures) != 1 || failures[0] != (driver.BrokenRule{Variable: "secret", Message: want}) {
			t.Errorf("%s gives %q, want %q", message, failures, want)
		}
	}
}

func TestCheckShowsNoKeyOfASecretMap(t *testing.T) {
	var problems fault.Problems
	withRules(t, "map(number)\nsensitive = true").Variable("x").
		Check(&problems, "x", map[string]any{"hidden": "hidden"})
	withRules(t, "map(map(any))\nsensitive = true").Variable("x").Check(&problems, "x",
		map[string]any{"hidden": map[string]any{"a": "hidden", "b": []any{}}})
	same(t, problems.Err("bad").Error(),
		"bad: x.*: this must be a number, and is text; x: the items of a list or map here must all be of one type")
}

func TestARuleThatNeedsAnUnknownValueIsLeftToTheEngine(t *testing.T) {
	module := withRules(t, "number", `var.other == "b"`, `can(regex("b", var.other))`, `try(var.other.name, "") != ""`,
		`(var.x > 0 ? var.x : var.other) == "1"`, `var.x == 2 && var.other == "b"`)
	same(t, len(module.Validate(map[string]any{"x": json.Number("1"), "other": driver.UnknownValue{}})), "1")
}

func TestOrdersShareAModule(t *testing.T) {
	module := withRules(t, "list(object({a = string}))", `contains(var.x[*].a, "a")`)
	var orders sync.WaitGroup
	for _, text := range strings.Split("abababab", "") {
		orders.Go(func() {
			for range 50 {
				failures := module.Validate(map[string]any{"x": []any{map[string]any{"a": text}}})
				if (failures == nil) != (text == "a") {
					t.Errorf("%s gives %v", text, failures)
				}
			}
		})
	}
	orders.Wait()
}
