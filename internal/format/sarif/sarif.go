// Package sarif reads the results of a static analysis from a file in the format SARIF 2.1.
package sarif

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"cmpd/internal/format/textfile"
)

// Result is one problem that a tool reports.
type Result struct {
	Rule, Message string
	// IsSerious is set for a failure of the level error or warning. The rest are notes, or ask for a review.
	IsSerious bool
	// IsSkippedInSource is set where a comment in the analysed code suppresses it.
	IsSkippedInSource bool
	// File and Line say where it is. Either may be missing.
	File string
	Line int
	// Names are those of the things that it is about, the fullest first.
	Names []string
}

// Log is what a file says.
type Log struct {
	// Results leaves out what has passed, and what the tool's own configuration suppresses.
	Results []Result
	// Failures has a text for each run of a tool that says it did not do all its work.
	Failures []string
}

// ErrNoRuns is for JSON that is something else.
var ErrNoRuns = errors.New("it has no runs")

type run struct {
	Tool struct {
		Driver     component
		Extensions []component
	}
	Invocations []struct {
		ExecutionSuccessful        *bool
		ToolExecutionNotifications []struct{ Message message }
	}
	Artifacts        []struct{ Location artifactLocation }
	LogicalLocations []logicalLocation
	Results          []result
}

type component struct {
	Name                 string
	Rules                []rule
	GlobalMessageStrings map[string]message
}

type rule struct {
	ID                   string
	ShortDescription     message
	MessageStrings       map[string]message
	DefaultConfiguration struct{ Level string }
}

type message struct {
	Text, Markdown, ID string
	Arguments          []string
}

type result struct {
	RuleID    string
	RuleIndex *int
	Rule      struct {
		ID            string
		Index         *int
		ToolComponent struct{ Index *int }
	}
	Kind, Level, BaselineState string
	Message                    message
	Suppressions               []struct{ Kind, Status string }
	Locations                  []struct {
		PhysicalLocation struct {
			ArtifactLocation artifactLocation
			Region           struct{ StartLine int }
		}
		LogicalLocations []logicalLocation
	}
}

type artifactLocation struct {
	URI   string
	Index *int
}

type logicalLocation struct {
	Name, FullyQualifiedName string
	Index                    *int
}

// Parse reads a file, with all its runs.
func Parse(data []byte) (log Log, err error) {
	var file struct{ Runs []run }
	if err := json.Unmarshal(textfile.Clean(data), &file); err != nil {
		return log, err
	} else if file.Runs == nil {
		return log, ErrNoRuns
	}
	for _, run := range file.Runs {
		if failure := run.failure(); failure != "" {
			log.Failures = append(log.Failures, failure)
		}
		for _, result := range run.Results {
			if result.isProblem() && !result.isSuppressed("external") {
				log.Results = append(log.Results, run.read(result))
			}
		}
	}
	return log, nil
}

// failure is empty for a run that did all its work.
func (r run) failure() string {
	tool := cmp.Or(r.Tool.Driver.Name, "the tool")
	for _, invocation := range r.Invocations {
		if succeeded := invocation.ExecutionSuccessful; succeeded != nil && !*succeeded {
			text := tool + " says that its run failed"
			for _, notification := range invocation.ToolExecutionNotifications {
				text += "\n" + notification.Message.Text
			}
			return text
		}
	}
	// A tool that has found nothing writes an empty list.
	if r.Results == nil {
		return tool + " wrote no list of results"
	}
	return ""
}

func (r result) isProblem() bool {
	return r.BaselineState != "absent" && !slices.Contains([]string{"pass", "notApplicable", "informational"}, r.Kind)
}

// isSuppressed is false while any of its suppressions is under review or rejected.
func (r result) isSuppressed(kind string) (is bool) {
	for _, suppression := range r.Suppressions {
		if suppression.Status != "" && suppression.Status != "accepted" {
			return false
		}
		is = is || suppression.Kind == kind
	}
	return is
}

// at gives the item with an index, which may be missing or out of range.
func at[T any](items []T, index *int) (item T, ok bool) {
	if index == nil || *index < 0 || *index >= len(items) {
		return item, false
	}
	return items[*index], true
}

func (r run) read(given result) Result {
	owner, inExtension := at(r.Tool.Extensions, given.Rule.ToolComponent.Index)
	if !inExtension {
		owner = r.Tool.Driver
	}
	id := cmp.Or(given.RuleID, given.Rule.ID)
	described, isKnown := at(owner.Rules, cmp.Or(given.RuleIndex, given.Rule.Index))
	if !isKnown {
		described, _ = at(owner.Rules, new(slices.IndexFunc(owner.Rules, func(r rule) bool { return r.ID == id })))
	}
	level, text := cmp.Or(given.Level, described.DefaultConfiguration.Level), given.Message
	read := Result{
		Rule: cmp.Or(id, described.ID),
		Message: fillIn(cmp.Or(text.Text, described.MessageStrings[text.ID].Text,
			owner.GlobalMessageStrings[text.ID].Text, text.Markdown, described.ShortDescription.Text), text.Arguments),
		IsSerious:         given.Kind != "review" && given.Kind != "open" && level != "note" && level != "none",
		IsSkippedInSource: given.isSuppressed("inSource"),
	}
	if len(given.Locations) == 0 {
		return read
	}
	place := given.Locations[0]
	artifact, _ := at(r.Artifacts, place.PhysicalLocation.ArtifactLocation.Index)
	read.File = cmp.Or(place.PhysicalLocation.ArtifactLocation.URI, artifact.Location.URI)
	read.Line = place.PhysicalLocation.Region.StartLine
	if decoded, err := url.PathUnescape(read.File); err == nil {
		read.File = decoded
	}
	for _, logical := range place.LogicalLocations {
		listed, _ := at(r.LogicalLocations, logical.Index)
		name := cmp.Or(logical.FullyQualifiedName, listed.FullyQualifiedName, logical.Name, listed.Name)
		if name != "" {
			read.Names = append(read.Names, name)
		}
	}
	return read
}

var placeholder = regexp.MustCompile(`\{\{|\}\}|\{\d+\}`)

// fillIn leaves a text with no arguments as it is, since most tools don't double the braces in those.
func fillIn(text string, arguments []string) string {
	const longest = 1 << 20
	if len(arguments) == 0 {
		return text
	}
	added := 0
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		index, err := strconv.Atoi(found[1 : len(found)-1])
		switch {
		case len(found) == 2:
			return found[:1]
		case err != nil || index >= len(arguments) || added > longest:
			return found
		}
		added += len(arguments[index])
		return arguments[index]
	})
}

// Place gives its file and line, as main.tf:12; empty if it names no file.
func (r Result) Place() string {
	if r.File == "" || r.Line < 1 {
		return r.File
	}
	return fmt.Sprintf("%s:%d", r.File, r.Line)
}
