package sandbox

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"cmpd/internal/format/jsonval"
)

const (
	apiName  = "(cmpd)"
	maxCalls = 2000
	tooDeep  = "it recursed too deep"
)

var (
	//go:embed api.js
	apiSource string
	//go:embed glide.js
	glideSource string
)

// api is the function that starts a call. Each file's value is a function, and ends in a semicolon.
var api = sync.OnceValues(func() (*goja.Program, error) {
	return compile(apiName, "(() => { const start =\n"+apiSource+"\nconst glide =\n"+glideSource+
		"\nreturn (call) => start(call, glide); })()")
})

// compile turns source maps off: a sourceMappingURL comment would make the parser open a file of the host.
func compile(name, source string) (*goja.Program, error) {
	tree, err := parser.ParseFile(nil, name, source, 0, parser.WithDisableSourceMaps)
	if err != nil {
		return nil, err
	}
	return goja.CompileAST(tree, false)
}

type asker func(request string, args ...string) (string, error)

func run(call Call, ask asker) message {
	result, err := evaluate(call, ask)
	if err != nil {
		return message{Error: describe(call, err)}
	}
	return message{Result: result}
}

func evaluate(call Call, ask asker) (json.RawMessage, error) {
	program, err := compile(call.Name, call.Source)
	if err != nil || call.Mode == Compile {
		return nil, err
	}
	vm := goja.New()
	vm.SetParserOptions(parser.WithDisableSourceMaps)
	vm.SetMaxCallStackSize(maxCalls)
	defer time.AfterFunc(call.limits().time, func() { vm.Interrupt(nil) }).Stop()

	setUp, err := api()
	if err != nil {
		return nil, err
	}
	value, err := vm.RunProgram(setUp)
	if err != nil {
		return nil, err
	}
	execute := func(program *goja.Program) goja.Value {
		value, err := vm.RunProgram(program)
		if err != nil {
			panic(err) // goja carries it on through the script that called
		}
		return value
	}
	// A string goes in as it is, since a state may be megabytes long.
	args := make([]any, len(call.Args))
	for i, arg := range call.Args {
		if _, isText := arg.(string); isText {
			args[i] = arg
		} else {
			args[i] = map[string]any{"json": jsonval.Text([]any{jsonval.ForScript(arg)})}
		}
	}
	start, _ := goja.AssertFunction(value)
	value, err = start(goja.Undefined(), vm.ToValue(map[string]any{
		"mode": string(call.Mode), "name": call.Name, "functionName": call.Function,
		"args": args, "includes": call.Includes,
		"own": ownValue(call), "user": call.User, "ask": ask,
		"runSource": func() goja.Value { return execute(program) },
		"loadInclude": func(name, source string) (goja.Value, error) {
			// On one line, so that the include's line numbers hold.
			program, err := compile(name, "(function () { "+source+"\n;return "+valueOf(name)+"; })()")
			if err != nil {
				return nil, err
			}
			return execute(program), nil
		},
	}))
	if err != nil || goja.IsUndefined(value) {
		return nil, err
	}
	return json.RawMessage(value.String()), nil
}

var identifier = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)

// valueOf is JavaScript for the variable that has the last part of a script's name, if there is one.
func valueOf(name string) string {
	if name = name[strings.LastIndexByte(name, '.')+1:]; identifier.MatchString(name) {
		return fmt.Sprintf("(typeof %s === 'undefined' ? undefined : %[1]s)", name)
	}
	return "undefined"
}

// ownValue is JavaScript for what a script defines: its function or, failing that, the class of its name.
func ownValue(call Call) string {
	return "[" + valueOf(call.Function) + ", " + valueOf(call.Name) + "]"
}

func describe(call Call, err error) *Error {
	script := call.Name
	failure := &Error{Place: Place{Script: script}}
	var frames []goja.StackFrame
	if e, ok := errors.AsType[*goja.InterruptedError](err); ok {
		failure.Message, frames = call.limits().tooLong(), e.Stack()
	} else if e, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		failure.Message, frames = tooDeep, e.Stack()
	} else if e, ok := errors.AsType[*goja.Exception](err); ok {
		failure.Message, frames = strings.TrimPrefix(thrown(e), "GoError: "), e.Stack()
	} else if list, ok := errors.AsType[parser.ErrorList](err); ok {
		failure.Message = "SyntaxError: " + list[0].Message
		failure.Place.Line = list[0].File.Position(list[0].Offset).Line
	} else if e, ok := errors.AsType[*goja.CompilerSyntaxError](err); ok && e.File != nil {
		failure.Message, failure.Place.Line = "SyntaxError: "+e.Message, e.File.Position(e.Offset).Line
	} else {
		failure.Message = err.Error()
	}
	for _, frame := range frames {
		at := Place{frame.SrcName(), frame.Position().Line}
		if at.Script == script {
			failure.Place = at
			break
		}
		if failure.Inner.Line == 0 && at.Script != apiName && !strings.HasPrefix(at.Script, "<") {
			failure.Inner = at
		}
	}
	return failure
}

// thrown gives the text of what a script threw, whose toString may itself throw.
func thrown(e *goja.Exception) (text string) {
	const maxLength = 2000
	defer func() {
		if recover() != nil {
			text = "it threw a value that can't be shown"
		}
	}()
	text = e.Value().String()
	if object, ok := e.Value().(*goja.Object); ok && text == "[object Object]" {
		if data, err := object.MarshalJSON(); err == nil {
			text = string(data)
		}
	}
	return text[:min(len(text), maxLength)]
}
