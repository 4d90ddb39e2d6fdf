// Package csvcell writes a value so that a spreadsheet shows it, and never runs it.
package csvcell

import (
	"encoding/json"
	"regexp"

	"cmpd/internal/format/jsonval"
)

// A spreadsheet may pass over white space before a formula, and takes the full-width signs too.
var formulaStart = regexp.MustCompile(`^[\s\p{Z}\p{C}]*[=+\-@＝＋－＠]|^[\t\r\n]`)

// Of keeps text from being taken for a formula. A number stays a number.
func Of(value any) string {
	text := jsonval.Text(value)
	if _, isNumber := value.(json.Number); !isNumber && formulaStart.MatchString(text) {
		text = "'" + text
	}
	// Where the list separator is a semicolon or a tab, a cell may be split there.
	return afterSeparator.ReplaceAllString(text, "$1'$2")
}

var afterSeparator = regexp.MustCompile(`([;\t\n]["\s]*)([=+@]|-\D)`)
