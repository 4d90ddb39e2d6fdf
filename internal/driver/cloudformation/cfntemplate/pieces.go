package cfntemplate

import (
	"slices"
	"strings"

	"cmpd/internal/driver/cloudformation/intrinsic"
	"cmpd/internal/format/jsonval"
)

// Pieces lists the texts that the template's Fn::Split can cut out of a parameter's value.
func (t *Template) Pieces(parameter string, value any) []any {
	return cut(value, t.delimiters(parameter))
}

// Pieces adds those that the nested templates cut, where the parameter is passed on to them.
func (b *Bundle) Pieces(parameter string, value any) []any {
	type use struct {
		bundle    *Bundle
		parameter string
	}
	var delimiters []string
	uses := []use{{b, parameter}}
	for i := 0; i < len(uses); i++ {
		in, name := uses[i].bundle, uses[i].parameter
		delimiters = append(delimiters, in.delimiters(name)...)
		for logicalID, nested := range in.Nested {
			for passedAs, passed := range asObject(asObject(in.Resources[logicalID].Properties)["Parameters"]) {
				if next := (use{nested, passedAs}); in.refersTo(passed, name) && !slices.Contains(uses, next) {
					uses = append(uses, next)
				}
			}
		}
	}
	return cut(value, delimiters)
}

// delimiters lists that of each Fn::Split whose text is made of a parameter.
func (t *Template) delimiters(parameter string) []string {
	var found []string
	for _, call := range callsOf("Fn::Split", []any{t.body["Resources"], t.body["Outputs"]}) {
		if pair := asList(call); len(pair) == 2 && t.refersTo(pair[1], parameter) {
			found = append(found, jsonval.Text(pair[0]))
		}
	}
	return found
}

func (t *Template) refersTo(value any, parameter string) bool {
	return slices.Contains(t.Scope(nil).References(value), intrinsic.Reference{Name: parameter})
}

// cut splits a value at each delimiter alone, and at all of them, as one Fn::Split inside another does.
func cut(value any, delimiters []string) []any {
	var pieces []any
	var atAll []string
	for _, item := range asList(value) {
		atAll = append(atAll, jsonval.Text(item))
	}
	whole := atAll
	for _, delimiter := range slices.Compact(slices.Sorted(slices.Values(delimiters))) {
		if delimiter == "" {
			continue
		}
		atAll = splitEach(atAll, delimiter)
		for _, piece := range append(splitEach(whole, delimiter), atAll...) {
			pieces = append(pieces, piece)
		}
	}
	return pieces
}

func splitEach(texts []string, delimiter string) []string {
	var pieces []string
	for _, text := range texts {
		pieces = append(pieces, strings.Split(text, delimiter)...)
	}
	return pieces
}
