// Package manifest reads YAML and JSON files into JSON values, and remembers the line of each field.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/fault"
)

// MaxSize is the largest file that is read.
const MaxSize = 16 << 20

// Outside reads what {env: NAME} and {file: PATH} stand for. Without it they are plain objects.
type Outside struct {
	Env func(name string) (string, bool)
	// File gives the content of a file, and its name as a message should show it.
	File func(path string) (data []byte, shown string, err error)
	// Endings has the top-level fields that hold several files, each with how their names end. There, PATH may be a
	// folder, and a list of them may be given. Files reads each: a folder's files, or one file, which then has no Name.
	Endings map[string][]string
	Files   func(path string, endings []string) ([]File, error)
}

// Document is one value of a file.
type Document struct {
	File   string
	Value  any
	places map[string]place
}

// place is where a field stands.
type place struct {
	line int
	// text is set if the lines of the field's text are lines of a file.
	text *textStart
}

// textStart is the line before the first line of a text. The file of a text that was typed has no name.
type textStart struct {
	file string
	line int
}

// Locate gives FILE:LINE for a problem: the line of its field, or of the nearest one round it.
func (d Document) Locate(problem fault.Problem) string {
	file, line := d.Place(problem)
	return fmt.Sprintf("%s:%d", file, line)
}

// Place is Locate, with the two parts apart.
func (d Document) Place(problem fault.Problem) (file string, line int) {
	path := problem.Location
	at, ok := d.places[path]
	if ok && problem.Line > 0 && at.text != nil {
		return at.text.file, at.text.line + problem.Line
	}
	for !ok && path != "" {
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
		at, ok = d.places[path]
	}
	return d.File, at.line
}

// LineError is a mistake at one line of a file.
type LineError struct {
	File    string
	Line    int
	Message string
}

func (e *LineError) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

var parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// Parse reads every document of a file. Empty ones are left out, and a list stands for its items.
func Parse(file string, data []byte, outside *Outside) ([]Document, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: the file is larger than %d MB", file, MaxSize>>20)
	}
	data = textfile.Clean(data)
	notJSON := json.Unmarshal(data, new(json.RawMessage))
	if notJSON == nil {
		data = jsonAsYAML(data)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var documents []Document
	budget := maxNodes
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			if syntax, ok := errors.AsType[*json.SyntaxError](notJSON); ok && strings.HasSuffix(file, ".json") {
				line := bytes.Count(data[:syntax.Offset], []byte("\n")) + 1
				return nil, &LineError{file, line, "this is not valid JSON: " + syntax.Error()}
			}
			return nil, syntaxError(file, data, err)
		}
		for _, node := range topNodes(&root, outside) {
			c := converter{
				file: file, outside: outside, places: map[string]place{"": {line: node.Line}}, budget: &budget,
			}
			value, err := c.value("", node, 0)
			if err != nil {
				return nil, err
			}
			if value != nil {
				documents = append(documents, Document{File: file, Value: value, places: c.places})
			}
		}
	}
}

var jsonStringOrTab = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\t`)

// jsonAsYAML respells what JSON allows and the YAML parser does not: tabs, \/ and surrogate pairs.
// Lines stay where they are.
func jsonAsYAML(data []byte) []byte {
	return jsonStringOrTab.ReplaceAllFunc(data, func(token []byte) []byte {
		var text string
		if json.Unmarshal(token, &text) != nil {
			return []byte(" ")
		}
		return strconv.AppendQuoteToASCII(nil, text)
	})
}

func topNodes(root *yaml.Node, outside *Outside) []*yaml.Node {
	if len(root.Content) != 1 {
		return root.Content
	}
	top := root.Content[0]
	// A list as the API gives it.
	if outside != nil && top.Kind == yaml.MappingNode && len(top.Content) >= 2 && len(top.Content) <= 4 &&
		top.Content[0].Value == "items" {
		top = top.Content[1]
	}
	if top.Kind == yaml.SequenceNode {
		return top.Content
	}
	return root.Content
}

func syntaxError(file string, data []byte, err error) error {
	message := parserPrefix.ReplaceAllString(err.Error(), "")
	// The anchor is not named: it may be a secret that starts with a star.
	if strings.Contains(message, "unknown anchor '") {
		message = "there is no such anchor; quote a value that starts with *"
	}
	if strings.Contains(message, "cannot start any token") || strings.Contains(message, "tab character") {
		message += " (indent with spaces, and quote a value that starts with @, ` or %)"
	}
	return &LineError{file, failingLine(data), "this is not valid YAML: " + message}
}

// failingLine finds the line of a syntax error: the first by which the text fails as the whole of it does.
// The parser's own number won't do. It is where the value or the block round the error starts, and often one less.
func failingLine(data []byte) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		ends = append(ends, end)
	}
	whole := failureOf(data)
	return 1 + sort.Search(len(ends)-1, func(i int) bool { return failureOf(data[:ends[i]]) == whole })
}

// failureOf gives the parser's complaint about a text, or EOF.
func failureOf(data []byte) string {
	// Of a block that starts on the first line, the parser would name the end, which differs with the text's length.
	decoder := yaml.NewDecoder(io.MultiReader(strings.NewReader("\n"), bytes.NewReader(data)))
	for {
		if err := decoder.Decode(new(yaml.Node)); err != nil {
			return err.Error()
		}
	}
}
