package ui

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"cmpd/internal/blocks"
)

// The tones of a badge or a notice.
const (
	Plain = ""
	Good  = "good"
	Warn  = "warn"
	Bad   = "bad"
	Info  = "info"
)

var tones = map[string]string{
	"succeeded": Good, "active": Good, "approved": Good, "live": Good, "queued": "busy",
	"running": "busy", "processing": "busy", "busy": "busy", "idle": Good, "lost": Bad,
	"awaiting_approval": Warn, "interrupted": Bad, "failed": Bad, "error": Bad, "rejected": Bad, "undone": Warn,
	"blocked": Warn, "paused": Warn, "held_back": Warn, "undelivered": Bad,
}

// ToneOf gives that of a status.
func ToneOf(status string) string { return tones[status] }

// Sentence gives text, or a name such as awaiting_approval, a capital.
func Sentence[S ~string](words S) string {
	text := string(words)
	if !strings.Contains(text, " ") {
		text = strings.ReplaceAll(text, "_", " ")
	}
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// Count writes a number with its noun.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Span writes a length of time in its largest unit.
func Span(d time.Duration) string {
	switch d = d.Abs(); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f hours", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

func relative(at time.Time) string {
	switch ago := time.Since(at); {
	case ago.Abs() < 10*time.Second:
		return "just now"
	case ago > 60*24*time.Hour:
		return at.UTC().Format(time.DateOnly)
	case ago < 0:
		return "in " + Span(ago)
	default:
		return Span(ago) + " ago"
	}
}

// Words gives statuses, or the like, as plain text.
func Words[S ~string](all ...S) []string {
	words := make([]string, len(all))
	for i, one := range all {
		words[i] = string(one)
	}
	return words
}

var engineNames = map[string]string{"terraform": "Terraform", "tofu": "OpenTofu", "cloudformation": "CloudFormation"}

// EngineName gives an engine's name as its makers write it.
func EngineName(engine string) string { return cmp.Or(engineNames[engine], engine) }

var verbs = map[string]string{
	blocks.CreateStack: "Create", blocks.UpdateStack: "Update",
	blocks.DeleteStack: "Destroy", blocks.CheckDrift: "Check drift",
	blocks.ImportStack: "Import", blocks.AbandonStack: "Abandon",
	blocks.MoveResource: "Move a resource", blocks.ForgetResource: "Forget a resource",
	blocks.ImportResource: "Import a resource", blocks.RestoreState: "Restore a state",
}

// Verb gives an operation in plain words. One of a block's own keeps its name.
func Verb(operation string) string { return cmp.Or(verbs[operation], operation) }
