package expr

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	maxDepth = 32
	spaces   = " \t\r\n"
)

// SyntaxError says where a text stops making sense.
type SyntaxError struct {
	// Column counts characters from 1.
	Column  int
	Message string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("%s (at character %d)", e.Message, e.Column) }

// Parse reads text with expressions in it.
func Parse(source string) (Text, error) {
	p := &parser{source: source}
	text := p.text("")
	if p.err != nil {
		return nil, p.err
	}
	return text, nil
}

// parser keeps its first error and jumps to the end, so that its methods need not pass errors up.
type parser struct {
	source string
	pos    int
	depth  int
	err    *SyntaxError
}

func (p *parser) failAt(pos int, format string, args ...any) {
	if p.err == nil {
		p.err = &SyntaxError{Column: utf8.RuneCountInString(p.source[:pos]) + 1, Message: fmt.Sprintf(format, args...)}
	}
	p.pos = len(p.source)
}

func (p *parser) done() bool { return p.pos >= len(p.source) }

// accept takes c, if it is next after any spaces.
func (p *parser) accept(c byte) bool {
	rest := strings.TrimLeft(p.source[p.pos:], spaces)
	if rest == "" || rest[0] != c {
		return false
	}
	p.pos = len(p.source) - len(rest) + 1
	return true
}

// closerOf gives the bracket that closes the expression at the start of text, or 0 if none starts there.
func closerOf(text string) byte {
	switch {
	case strings.HasPrefix(text, "${"):
		return '}'
	case strings.HasPrefix(text, "$("):
		return ')'
	case strings.HasPrefix(text, "$<parameter."):
		return '>'
	}
	return 0
}

// text reads up to one of the stop characters. Inside an expression, a stop within a pair of
// brackets doesn't count, so that an alias may be aws_instance.web["a"].
func (p *parser) text(stops string) Text {
	var text Text
	var literal strings.Builder
	var open []byte
	flush := func() {
		if literal.Len() > 0 {
			text = append(text, Part{Literal: literal.String()})
			literal.Reset()
		}
	}
	for !p.done() {
		rest := p.source[p.pos:]
		c := rest[0]
		switch {
		case c == '$' && closerOf(rest[1:]) != 0:
			literal.WriteString(rest[1:3])
			open = track(open, rest[2])
			p.pos += 3
		case closerOf(rest) != 0:
			flush()
			text = append(text, Part{Expr: p.expression()})
		case len(open) == 0 && strings.IndexByte(stops, c) >= 0:
			flush()
			return text
		default:
			open = track(open, c)
			literal.WriteByte(c)
			p.pos++
		}
	}
	flush()
	return text
}

// track keeps the stack of closing brackets that are still due. Only square ones count: a name
// may well hold a lone "(".
func track(open []byte, c byte) []byte {
	switch {
	case c == '[':
		return append(open, ']')
	case len(open) > 0 && c == open[len(open)-1]:
		return open[:len(open)-1]
	}
	return open
}

// trimmed is text without the spaces that the author put round it.
func (p *parser) trimmed(stops string) Text {
	text := p.text(stops)
	if len(text) > 0 && text[0].Expr == nil {
		if text[0].Literal = strings.TrimLeft(text[0].Literal, spaces); text[0].Literal == "" {
			text = text[1:]
		}
	}
	if last := len(text) - 1; last >= 0 && text[last].Expr == nil {
		if text[last].Literal = strings.TrimRight(text[last].Literal, spaces); text[last].Literal == "" {
			text = text[:last]
		}
	}
	return text
}
