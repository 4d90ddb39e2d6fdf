// Package expr parses and evaluates the expressions in a step's parameters and condition.
//
// Only the designer's text is parsed. A value is put in once, is never parsed again, and can't
// change the shape of the expression, JSON or JavaScript round it.
package expr

// Text is literal text with expressions in it.
type Text []Part

// Part is a literal, or an expression if Expr is set.
type Part struct {
	Literal string
	Expr    *Expr
}

// Expr is one ${…} or $(…).
type Expr struct {
	// Source is the expression as its author wrote it.
	Source string
	Form   Form
	// Name is the table, alias, include, cloud script, credential or interface that the form starts from.
	Name Text
	// Member is the include's function, or the interface's method.
	Member Text
	// Args are a lookup's conditions, or a call's arguments.
	Args []Arg
	// Path is what follows: columns, keys or attributes.
	Path []Text
}

// Arg is `name=value`, or a value alone.
type Arg struct {
	Name, Value Text
}

// Form is a kind of expression.
type Form int

// The forms.
const (
	Parameter Form = iota
	Lookup
	StackItem
	ScriptCall
	CloudScript
	NodeCredential
	CloudCredential
	StepOutput
	OperationOutput
	OrderContext
	RandomNumber
)

// Static gives the text, if it has no expression in it.
func (t Text) Static() (string, bool) {
	switch {
	case len(t) == 0:
		return "", true
	case len(t) == 1 && t[0].Expr == nil:
		return t[0].Literal, true
	}
	return "", false
}

// IsWhole reports whether the text is one expression and nothing else.
func (t Text) IsWhole() bool { return len(t) == 1 && t[0].Expr != nil }

// Walk visits every expression in the text, inner ones too.
func (t Text) Walk(visit func(*Expr)) {
	for _, part := range t {
		e := part.Expr
		if e == nil {
			continue
		}
		visit(e)
		e.Name.Walk(visit)
		e.Member.Walk(visit)
		for _, arg := range e.Args {
			arg.Name.Walk(visit)
			arg.Value.Walk(visit)
		}
		for _, segment := range e.Path {
			segment.Walk(visit)
		}
	}
}

func (t Text) is(word string) bool {
	text, ok := t.Static()
	return ok && text == word
}
