package definitions

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/manifest"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

// asYAML writes a definition as cmpd get does. A deletion, which is nil, is empty.
func asYAML(def any) (string, error) {
	if def == nil {
		return "", nil
	}
	data, err := jsonval.Marshal(def)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = manifest.WriteYAML(&text, data)
	return text.String(), err
}

// draft is the editor's text.
type draft struct {
	Text string `json:"text"`
	// Name is the one that the text must have; empty for a new definition.
	Name string `json:"name"`
	// Problems are what REST has said of it, if it has been sent.
	Problems []fault.Problem `json:"problems"`
}

// reading is a draft as REST takes it, or its problems with their lines in the text.
type reading struct {
	Name string `json:"name"`
	// Definition is JSON as text, since a browser would respell its numbers: 1.0 as 1.
	Definition string          `json:"definition"`
	Problems   []fault.Problem `json:"problems"`
}

// documents parses the text. It gives at least one, or else a problem with its line.
func (d draft) documents() ([]manifest.Document, *fault.Problem) {
	documents, err := manifest.Parse("", []byte(d.Text), nil)
	switch mistake, hasLine := errors.AsType[*manifest.LineError](err); {
	case hasLine:
		return nil, &fault.Problem{Line: mistake.Line, Message: mistake.Message}
	case err != nil:
		return nil, &fault.Problem{Line: 1, Message: strings.TrimPrefix(err.Error(), ": ")}
	case len(documents) == 0:
		return nil, &fault.Problem{Line: 1, Message: "there is no definition here"}
	}
	return documents, nil
}

// readYAML stores nothing, and reads no {env: …} or {file: …}.
func (p pages) readYAML(_ context.Context, r *ui.Request) (any, error) {
	if err := r.Caller.Require(auth.Design); err != nil {
		return nil, err
	}
	k, err := p.kind(r.Param("plural"))
	if err != nil {
		return nil, err
	}
	var d draft
	if err := r.Decode(&d); err != nil {
		return nil, err
	}
	documents, problem := d.documents()
	switch {
	case problem != nil:
		return reading{Problems: []fault.Problem{*problem}}, nil
	case len(documents) > 1:
		_, line := documents[1].Place(fault.Problem{})
		return reading{Problems: []fault.Problem{{
			Line:    line,
			Message: "a second definition starts here; for several, use Apply a file, under Definitions",
		}}}, nil
	}
	name, problems := identify(documents[0].Value, k, d.Name)
	problems = append(problems, d.Problems...)
	for i, problem := range problems {
		problems[i] = placed(problem, documents[0])
	}
	return reading{name, jsonval.Text(documents[0].Value), problems}, nil
}

// placed gives a problem with its line in the editor. REST starts the message of a script's problem with the line
// within that script, which is dropped where the editor marks that very line.
func placed(problem fault.Problem, document manifest.Document) fault.Problem {
	_, fieldLine := document.Place(fault.Problem{Location: problem.Location})
	_, line := document.Place(problem)
	if line != fieldLine {
		problem.Message = strings.TrimPrefix(problem.Message, fmt.Sprintf("line %d: ", problem.Line))
	}
	problem.Line = line
	return problem
}

// identify gives a document's name, which its route needs, and what keeps it from being the one that the page edits.
func identify(document any, k kind, want string) (name string, problems fault.Problems) {
	object, ok := document.(map[string]any)
	if !ok {
		problems.Add("", "a definition is an object with kind and name, and this is %s", jsonval.Describe(document))
		return "", problems
	}
	if given, _ := defs.Scalar(object["kind"]); given != k.Name {
		problems.Add("kind", "on this page it must be %s", k.Name)
	}
	switch name, _ = defs.Scalar(object["name"]); {
	case want != "" && name != want:
		problems.Add("name", "it must stay %q; for another name, press Duplicate", want)
	case strings.Trim(name, ".") == "" || strings.Contains(name, "/"):
		problems.Add("name", "a name is required, with no slash, and not of dots alone")
	}
	return name, problems
}
