package enterprise

import (
	"regexp"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
)

var (
	// decoration matches colours, and the two bytes that mark the start and the end of a log.
	decoration = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]|[\x02\x03]")

	address     = `((?:[\w.-]|\[\d+\]|\["(?:[^"\\]|\\.)*"\])+)`
	provisioner = regexp.MustCompile(`^` + address + ` (\([a-z]+-exec\)): `)
	progress    = regexp.MustCompile(`^` + address + `(?: \(deposed object \w+\))?: ` +
		`(Creating\.\.\.|Modifying\.\.\.|Destroying\.\.\.|Provisioning with|\w+ complete after)(?:.*?\[id=(.*)\]$)?`)
	culprit = regexp.MustCompile(`^\s+with ` + address + `,$`)
	ofData  = regexp.MustCompile(`^(module\.[^.]+\.)*(data|ephemeral)\.`)
)

// steps holds what the engine's words say of a change.
var steps = map[string]driver.Event{
	"Creating...":                  {Phase: driver.Begun, Action: driver.Create},
	"Modifying...":                 {Phase: driver.Begun, Action: driver.Update},
	"Destroying...":                {Phase: driver.Begun, Action: driver.Delete},
	"Provisioning with":            {Phase: driver.Begun, Action: driver.Provision},
	"Creation complete after":      {Phase: driver.Finished, Action: driver.Create},
	"Modifications complete after": {Phase: driver.Finished, Action: driver.Update},
	"Destruction complete after":   {Phase: driver.Finished, Action: driver.Delete},
}

func clean(line string) string {
	return strings.TrimRight(decoration.ReplaceAllString(line, ""), " \r\n")
}

// parser reads a log. That has the engine's JSON messages where the workspace has structured output, and otherwise
// what the engine prints for people.
type parser struct {
	parseJSON func(line []byte) (driver.Event, executor.LineKind)
	// begun holds the action of each change that has begun, by its address.
	begun map[string]driver.Action
	// errors are the engine's, and unframed those that stand in no frame. Beside the others, those only repeat them.
	errors, unframed []string
	// isInError is set from an error's first line to the end of its frame.
	isInError bool
}

// startsError looks at a clean line, and changes nothing.
func (p *parser) startsError(line string) bool {
	if strings.HasPrefix(line, "{") {
		_, kind := p.parseJSON([]byte(line))
		return kind == executor.ErrorLine
	}
	return strings.HasPrefix(strings.TrimPrefix(line, "│ "), "Error: ")
}

// parse takes a clean line.
func (p *parser) parse(line string) driver.Event {
	if strings.HasPrefix(line, "{") {
		event, kind := p.parseJSON([]byte(line))
		if kind == executor.ErrorLine {
			p.errors = append(p.errors, event.Text)
		}
		if event.Phase == driver.Planned {
			return driver.Event{Text: event.Text} // the journal has those from the plan itself
		}
		return event
	}
	if line == "╷" || line == "╵" {
		p.isInError = false
		return driver.Event{}
	}
	p.isInError = p.isInError || p.startsError(line)
	text, isFramed := strings.CutPrefix(line, "│")
	if isFramed {
		text = strings.TrimPrefix(text, " ")
	}
	if p.isInError {
		return p.parseError(text, isFramed)
	}
	return p.parseProgress(text)
}

func (p *parser) parseError(text string, isFramed bool) driver.Event {
	if text != "" && isFramed {
		p.errors = append(p.errors, text)
	} else if text != "" {
		p.unframed = append(p.unframed, text)
	}
	event := driver.Event{Text: text}
	if match := culprit.FindStringSubmatch(text); match != nil && p.begun[match[1]] != "" {
		event.Phase, event.Address, event.Action = driver.Failed, match[1], p.begun[match[1]]
		delete(p.begun, match[1])
	}
	return event
}

func (p *parser) parseProgress(text string) driver.Event {
	match := progress.FindStringSubmatch(text)
	if match == nil || steps[match[2]].Phase == "" || ofData.MatchString(match[1]) {
		// In this form, the line of a provisioner is held back while it may quote a secret.
		return driver.Event{Text: provisioner.ReplaceAllString(text, "$1: $2: ")}
	}
	event := steps[match[2]]
	event.Text, event.Address = text, match[1]
	if event.Phase == driver.Finished {
		event.ID = match[3]
	} else if event.Action != driver.Provision {
		p.begun[event.Address] = event.Action
	}
	return event
}

// failure gives the errors that it has read; empty if there were none.
func (p *parser) failure() string {
	lines := p.errors
	if len(lines) == 0 {
		lines = p.unframed
	}
	return jsonval.Shorten(strings.TrimPrefix(strings.Join(lines, "\n"), "Error: "), 16<<10)
}
