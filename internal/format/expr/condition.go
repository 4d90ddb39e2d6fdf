package expr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// ValuesName is the variable through which a condition's JavaScript reads its unquoted values.
const ValuesName = "$values"

// JavaScript is a condition, ready to run with Values bound to ValuesName.
type JavaScript struct {
	Source string
	Values []any
}

// Condition evaluates the expressions in a step's condition. No value reaches the source as code:
// between quotes each of its characters is an escape, and elsewhere it is read from a variable.
func (t Text) Condition(ctx context.Context, scope Scope) (JavaScript, error) {
	values, err := t.values(ctx, scope)
	if err != nil {
		return JavaScript{}, err
	}
	// Between quotes it would become its mask, and quietly give a wrong result.
	if seal.HasSecret(values) {
		return JavaScript{}, errors.New("a secret can't be given to a script or a condition")
	}
	return t.javaScript(values), nil
}

// ConditionShape is the condition's source with a stand-in for each value, to check its syntax.
func (t Text) ConditionShape() string {
	values := make([]any, len(t))
	for i := range values {
		values[i] = "x"
	}
	return t.javaScript(values).Source
}

func (t Text) javaScript(values []any) JavaScript {
	var js JavaScript
	var source strings.Builder
	var lexer quoteTracker
	for i, part := range t {
		switch {
		case part.Expr == nil:
			lexer.read(part.Literal)
			source.WriteString(part.Literal)
		case lexer.closer == "":
			fmt.Fprintf(&source, "%s[%d]", ValuesName, len(js.Values))
			js.Values = append(js.Values, values[i])
			lexer.last = ']'
		default:
			text := jsonval.Text(values[i])
			if text == "" && lexer.closer == "/" {
				source.WriteString("(?:)") // "//" would start a comment
			}
			for _, unit := range utf16.Encode([]rune(text)) {
				fmt.Fprintf(&source, `\u%04x`, unit)
			}
		}
	}
	js.Source = source.String()
	return js
}

// quoteTracker knows whether JavaScript source has got inside a string, regular expression or comment.
type quoteTracker struct {
	// closer ends what the source is inside of; empty in code.
	closer string
	// last is the last character of code, which tells a regular expression from a division.
	last byte
}

func (q *quoteTracker) read(source string) {
	for i := 0; i < len(source); i++ {
		c, rest := source[i], source[i:]
		switch {
		case q.closer != "" && c == '\\':
			i++
		case q.closer != "":
			if strings.HasPrefix(rest, q.closer) {
				i += len(q.closer) - 1
				q.closer = ""
			}
		case strings.HasPrefix(rest, "//"):
			q.closer = "\n"
		case strings.HasPrefix(rest, "/*"):
			q.closer = "*/"
			i++
		case c == '\'' || c == '"' || c == '`',
			c == '/' && (q.last == 0 || strings.IndexByte("(,=:[!&|?{;", q.last) >= 0):
			q.closer, q.last = string(c), c
		case strings.IndexByte(spaces, c) < 0:
			q.last = c
		}
	}
}
