package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Phases of a change to a resource.
const (
	Planned  = "planned"
	Begun    = "begun"
	Finished = "finished"
	Failed   = "failed"
)

var phases = map[string]string{"planned_change": Planned, "apply_start": Begun, "apply_complete": Finished, "apply_errored": Failed}

// Event is one thing that the engine printed. Nothing in it is redacted.
type Event struct {
	// Text is for the log; empty if there is nothing to show.
	Text    string
	IsError bool
	// Phase is set if the event is about a change to the resource at Address.
	Phase, Address, Action, ID string
}

type resourceChange struct {
	Resource struct {
		Addr string `json:"addr"`
	} `json:"resource"`
	Action string `json:"action"`
	ID     string `json:"id_value"`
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
func parseEvent(line []byte) Event {
	var m message
	if !bytes.HasPrefix(line, []byte("{")) || json.Unmarshal(line, &m) != nil || m.Type == "" {
		return Event{Text: string(line)}
	}
	if m.Diagnostic != nil {
		return Event{Text: m.Diagnostic.String(), IsError: m.Diagnostic.Severity == tfjson.DiagnosticSeverityError}
	}
	event := Event{Text: m.Text}
	change := m.Hook
	if m.Type == "planned_change" {
		change = m.Change
	}
	if phase := phases[m.Type]; phase != "" && change.Action != "read" {
		event.Phase, event.Address, event.Action, event.ID = phase, change.Resource.Addr, change.Action, change.ID
	}
	return event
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
