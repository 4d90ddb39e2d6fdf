package terraform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
)

// phases holds the types of the engine's messages that are about a change to a resource.
var phases = map[string]driver.Phase{
	"planned_change": driver.Planned, "apply_start": driver.Begun, "provision_start": driver.Begun,
	"apply_complete": driver.Finished, "apply_errored": driver.Failed,
}

type resourceChange struct {
	Resource struct {
		Addr string `json:"addr"`
	} `json:"resource"`
	Action driver.Action `json:"action"`
	ID     string        `json:"id_value"`
}

type message struct {
	Text       string         `json:"@message"`
	Type       string         `json:"type"`
	Hook       resourceChange `json:"hook"`
	Change     resourceChange `json:"change"`
	Diagnostic *diagnostic    `json:"diagnostic"`
}

type diagnostic struct {
	tfjson.Diagnostic
	Address string `json:"address"`
}

// parseEvent reads one line. What is not one of the engine's JSON messages, such as a crash, is text.
func parseEvent(line []byte) (event driver.Event, kind executor.LineKind) {
	var m message
	if !bytes.HasPrefix(line, []byte("{")) || json.Unmarshal(line, &m) != nil || m.Type == "" {
		return driver.Event{Text: string(line)}, executor.QuotingLine
	}
	if m.Diagnostic != nil {
		if m.Diagnostic.Severity == tfjson.DiagnosticSeverityError {
			return driver.Event{Text: m.Diagnostic.String()}, executor.ErrorLine
		}
		return driver.Event{Text: m.Diagnostic.String()}, executor.QuotingLine
	}
	if m.Type == "provision_progress" || m.Type == "action_progress" {
		kind = executor.QuotingLine
	}
	event = driver.Event{Text: m.Text}
	change := m.Hook
	if m.Type == "planned_change" {
		change = m.Change
	}
	if m.Type == "provision_start" {
		change.Action = driver.Provision
	}
	if phase := phases[m.Type]; phase != "" && change.Action != "read" && change.Action != "open" {
		event.Phase, event.Address, event.Action, event.ID = phase, change.Resource.Addr, change.Action, change.ID
	}
	return event, kind
}

// parseText is parseEvent for a plan, which changes nothing and so has only text for the log.
func parseText(line []byte) (driver.Event, executor.LineKind) {
	event, kind := parseEvent(line)
	return driver.Event{Text: event.Text}, kind
}

// aboutTargeting matches the engines' warnings of a run that has a target.
var aboutTargeting = regexp.MustCompile(
	`^Warning: (Resource targeting is in effect|Applied changes may be incomplete)\n`)

type parser = func(line []byte) (driver.Event, executor.LineKind)

// parserFor leaves out the warnings about targeting for an import, whose target is not the user's choice.
func parserFor(request driver.Request, parse parser) parser {
	return func(line []byte) (driver.Event, executor.LineKind) {
		event, kind := parse(line)
		if request.Options.Import != nil && aboutTargeting.MatchString(event.Text) {
			return driver.Event{}, executor.PlainLine
		}
		return event, kind
	}
}

// String writes a diagnostic much as the engine does for people.
func (d *diagnostic) String() string {
	var out strings.Builder
	label := "Warning"
	if d.Severity == tfjson.DiagnosticSeverityError {
		label = "Error"
	}
	fmt.Fprintf(&out, "%s: %s", label, d.Summary)
	if d.Address != "" {
		fmt.Fprintf(&out, "\n  with %s", d.Address)
	}
	// The snippet of a variables file would show a value.
	if d.Range != nil && !strings.Contains(d.Range.Filename, ".tfvars") {
		fmt.Fprintf(&out, "\n  on %s line %d", d.Range.Filename, d.Range.Start.Line)
		if d.Snippet != nil {
			first, _, _ := strings.Cut(d.Snippet.Code, "\n")
			out.WriteString(": " + strings.TrimSpace(first))
		}
	}
	if detail := strings.TrimSpace(d.Detail); detail != "" {
		out.WriteString("\n" + detail)
	}
	return out.String()
}
