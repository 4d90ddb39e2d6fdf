package expr

import (
	"maps"
	"slices"
	"strings"

	"cmpd/internal/platform/fault"
)

// shapes shows how each form is written, by its first word.
var shapes = map[string]string{
	"parameter":       "parameter.NAME",
	"ci":              "ci.TABLE[field=value].column",
	"Stack":           "Stack.items[ALIAS].attributes[field] or Stack.items[ALIAS].status",
	"Script":          "Script:scope.Include.function[arg=value]",
	"CloudScript":     "CloudScript.scripts.NAME",
	"capiResolver":    "capiResolver.NodeCredentialResolver#nodeCredentialId=ID",
	"CloudCredential": "CloudCredential.FIELD",
	"Outputs":         "Outputs[ALIAS.OPERATION].ATTRIBUTE",
	"context":         "context.order.COLUMN",
	"randomNumber":    "randomNumber",
}

// formParser reads the inside of one expression.
type formParser struct {
	*parser
	closer string
	expr   *Expr
}

func (p *parser) expression() *Expr {
	start := p.pos
	f := formParser{parser: p, closer: string(closerOf(p.source[start:])), expr: &Expr{}}
	p.depth++
	if p.depth > maxDepth {
		p.failAt(start, "expressions are nested more than %d deep", maxDepth)
		return f.expr
	}
	defer func() { p.depth-- }()
	p.pos += 2

	head := p.trimmed(".:[" + f.closer)
	word, _ := head.Static()
	wellFormed := f.form(word, head)
	switch {
	case wellFormed && p.accept(f.closer[0]):
		f.expr.Source = p.source[start:p.pos]
	case strings.TrimLeft(p.source[p.pos:], spaces) == "":
		p.failAt(start, "the expression is not closed: a %q or \"]\" is missing", f.closer)
	case shapes[word] != "":
		p.failAt(start, "this expression is written as %s", shapes[word])
	default:
		p.failAt(start, "no expression starts with %q (write $%s for the characters themselves)%s",
			word, p.source[start:start+2], fault.Suggest(word, slices.Sorted(maps.Keys(shapes))))
	}
	return f.expr
}

// form reads what follows the first word, and reports whether it has that form's shape.
func (f formParser) form(word string, head Text) bool {
	e := f.expr
	switch word {
	case "parameter":
		e.Form = Parameter
		return f.path() && len(e.Path) > 0
	case "ci":
		e.Form = Lookup
		return f.lookup()
	case "Stack":
		e.Form = StackItem
		return f.word("items") && f.bracketed() && f.path() && isItemPath(e.Path)
	case "Script":
		e.Form = ScriptCall
		return f.scriptCall()
	case "CloudScript":
		e.Form = CloudScript
		return f.word("scripts") && f.accept('.') && f.name(f.closer)
	case "capiResolver":
		e.Form = NodeCredential
		return f.nodeCredential()
	case "CloudCredential":
		e.Form = CloudCredential
		return f.accept('.') && f.name(f.closer)
	case "Outputs":
		e.Form = OperationOutput
		return f.bracketed() && f.path() && len(e.Path) > 0
	case "context":
		e.Form = OrderContext
		return f.word("order") && f.path() && len(e.Path) > 0
	case "randomNumber":
		e.Form = RandomNumber
		return true
	}
	e.Form, e.Name = StepOutput, head
	if len(head) == 0 || !f.path() || len(e.Path) < 2 || !e.Path[1].is("Output") {
		return false
	}
	e.Member, e.Path = e.Path[0], e.Path[2:]
	if len(e.Path) > 0 && e.Path[0].is("resp") {
		e.Path = e.Path[1:]
	}
	return true
}

func isItemPath(path []Text) bool {
	return len(path) == 1 && path[0].is("status") || len(path) > 1 && path[0].is("attributes")
}

// word takes a dot and a fixed word.
func (f formParser) word(want string) bool {
	return f.accept('.') && f.trimmed(".[#"+f.closer).is(want)
}

func (f formParser) name(stops string) bool {
	f.expr.Name = f.trimmed(stops)
	return len(f.expr.Name) > 0
}

func (f formParser) bracketed() bool { return f.accept('[') && f.name("]") && f.accept(']') }

// path reads any number of `.key` and `[key]`.
func (f formParser) path() bool {
	for {
		var segment Text
		switch {
		case f.accept('.'):
			segment = f.trimmed(".[" + f.closer)
		case f.accept('['):
			segment = f.trimmed("]")
			if !f.accept(']') {
				return false
			}
		default:
			return true
		}
		if len(segment) == 0 {
			return false
		}
		f.expr.Path = append(f.expr.Path, segment)
	}
}

// args reads a bracketed list of `name=value` or `value`.
func (f formParser) args(separator byte) bool {
	if !f.accept('[') {
		return false
	}
	if f.accept(']') {
		return true
	}
	stops := "]" + string(separator)
	for {
		arg := Arg{Value: f.trimmed("=" + stops)}
		if f.accept('=') {
			if arg.Name, arg.Value = arg.Value, f.trimmed(stops); len(arg.Name) == 0 {
				return false
			}
		}
		f.expr.Args = append(f.expr.Args, arg)
		if !f.accept(separator) {
			return f.accept(']')
		}
	}
}

func (f formParser) lookup() bool {
	e := f.expr
	if !f.accept('.') || !f.name(".["+f.closer) || !f.args('^') || len(e.Args) == 0 {
		return false
	}
	if len(e.Args) == 1 && e.Args[0].Name == nil {
		e.Args[0].Name = Text{{Literal: "sys_id"}}
	}
	return !slices.ContainsFunc(e.Args, func(arg Arg) bool { return arg.Name == nil }) && f.path()
}

func (f formParser) scriptCall() bool {
	if !f.accept(':') {
		return false
	}
	// Which code runs is the designer's choice alone, so these names hold no expression.
	qualified, _ := f.trimmed("[" + f.closer).Static()
	dot := strings.LastIndexByte(qualified, '.')
	if dot < 1 || dot == len(qualified)-1 {
		return false
	}
	f.expr.Name, f.expr.Member = Text{{Literal: qualified[:dot]}}, Text{{Literal: qualified[dot+1:]}}
	if !strings.HasPrefix(f.source[f.pos:], "[") {
		return true
	}
	return f.args(',')
}

func (f formParser) nodeCredential() bool {
	if !f.word("NodeCredentialResolver") || !f.accept('#') ||
		!f.trimmed("="+f.closer).is("nodeCredentialId") || !f.accept('=') {
		return false
	}
	f.expr.Name = f.trimmed(f.closer)
	return true
}
