package checks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// planFile is an engine's plan as a check gets it. A tool says where a problem is only by its line, and an engine
// writes all on one. So it has a line for each value, in the engine's own order.
type planFile struct {
	text []byte
	// resources are in the order of their last lines, so one that is within another comes before that.
	resources []object
}

// object is one in the JSON. It describes a resource if, like a change, it has an address and a type.
type object struct {
	firstLine, lastLine int
	address             string
	hasType             bool
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func newPlanFile(plan []byte, credentials *seal.Redactor) (file planFile, err error) {
	var indented bytes.Buffer
	if err := json.Indent(&indented, plan, "", "  "); err != nil {
		return file, fmt.Errorf("formatting the plan for its checks: %w", err)
	}
	var open []object
	number := 0
	for line := range bytes.Lines(indented.Bytes()) {
		number++
		line = quoted.ReplaceAllFunc(line, func(literal []byte) []byte { return mask(literal, credentials) })
		file.text = append(file.text, line...)
		// No text has a line break in it, so a line's first and last characters tell what it is.
		switch line, last := bytes.Trim(line, " ,\n"), len(open)-1; {
		case bytes.HasSuffix(line, []byte("{")):
			open = append(open, object{firstLine: number})
		case bytes.HasPrefix(line, []byte("}")):
			if open[last].lastLine = number; open[last].address != "" && open[last].hasType {
				file.resources = append(file.resources, open[last])
			}
			open = open[:last]
		case bytes.HasPrefix(line, []byte(`"address": "`)):
			open[last].address = unquote(line[len(`"address": `):])
		case bytes.HasPrefix(line, []byte(`"type": "`)):
			open[last].hasType = true
		}
	}
	return file, nil
}

func unquote(literal []byte) (text string) {
	if !bytes.ContainsRune(literal, '\\') {
		return string(literal[1 : len(literal)-1])
	}
	_ = json.Unmarshal(literal, &text) // it is a part of valid JSON
	return text
}

func mask(literal []byte, secrets *seal.Redactor) []byte {
	text := unquote(literal)
	if masked := secrets.Text(text); masked != text {
		return []byte(jsonval.Quote(masked))
	}
	return literal
}

// addressAt gives that of the resource which a line belongs to; empty if none. Of several, the outermost counts, since
// a resource's attributes may be named address and type too.
func (f planFile) addressAt(line int) (address string) {
	for _, resource := range f.resources {
		if resource.firstLine <= line && line <= resource.lastLine {
			address = resource.address
		}
	}
	return address
}
