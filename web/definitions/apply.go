package definitions

import (
	"context"
	"regexp"
	"strconv"

	"github.com/a-h/templ"

	"cmpd/internal/api"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/web/ui"
)

func (p pages) apply(_ context.Context, r *ui.Request) (templ.Component, error) {
	return applyPage(), r.Caller.Require(auth.Design)
}

// batchReading is a draft of several definitions as REST takes it, or its problems with their lines in the text.
type batchReading struct {
	// Batch is JSON as text, since a browser would respell its numbers.
	Batch    string          `json:"batch"`
	Problems []fault.Problem `json:"problems"`
}

var indexAndField = regexp.MustCompile(`(?s)^\[(\d+)\]\.?(.*)`)

// readBatch is readYAML for any number of definitions, of any kinds.
func (p pages) readBatch(_ context.Context, r *ui.Request) (any, error) {
	if err := r.Caller.Require(auth.Design); err != nil {
		return nil, err
	}
	var d draft
	if err := r.Decode(&d); err != nil {
		return nil, err
	}
	documents, problem := d.documents()
	if problem != nil {
		return batchReading{Problems: []fault.Problem{*problem}}, nil
	}
	var batch api.Batch
	for _, document := range documents {
		batch.Definitions = append(batch.Definitions, document.Value)
	}
	for i, problem := range d.Problems {
		index := 0
		if match := indexAndField.FindStringSubmatch(problem.Location); match != nil {
			index, _ = strconv.Atoi(match[1]) // it is digits
			problem.Location = match[2]
		}
		d.Problems[i] = placed(problem, documents[min(index, len(documents)-1)])
	}
	return batchReading{jsonval.Text(batch), d.Problems}, nil
}
