package processors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/expr"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors/sandbox"
)

// maxLogged is how much one call may write to the order's log.
const maxLogged = 1 << 20

// Scope is what scripts are told of the order that they run for.
type Scope struct {
	StackID, Requester string
	Place              cmdb.Place
	DB                 postgres.DB
	// Redactor masks what scripts are given.
	Redactor *seal.Redactor
	Log      func(line string)
	// Draft, if set, takes the place of the stored script of its name.
	Draft *Script
}

// Session runs the scripts of one order, one at a time.
type Session struct {
	service *Service
	order   Scope
	box     sandbox.Sandbox
	// includes holds the source of each include; nil until a script runs.
	includes map[string]string
	names    []string

	current string
	logged  int
	gone    []cmdb.Resource
}

// NewSession makes a session. Close it when the order ends.
func (s *Service) NewSession(order Scope) *Session { return &Session{service: s, order: order} }

// Close gives up the session's child process.
func (s *Session) Close() { s.box.Close() }

func (s *Session) find(ctx context.Context, name string, scriptType ScriptType) (*Script, error) {
	if draft := s.order.Draft; draft != nil && draft.Name == name && draft.Type == scriptType {
		return draft, nil
	}
	return s.service.Find(ctx, s.order.DB, name, scriptType)
}

func (s *Session) run(ctx context.Context, call sandbox.Call) (json.RawMessage, error) {
	if s.includes == nil {
		scripts, err := s.service.Scripts.List(ctx, s.order.DB)
		if err != nil {
			return nil, err
		}
		if draft := s.order.Draft; draft != nil {
			scripts = append(slices.DeleteFunc(scripts, func(stored *Script) bool { return stored.Name == draft.Name }),
				draft)
		}
		s.includes = map[string]string{}
		for _, script := range scripts {
			if script.Type == Include {
				s.includes[script.Name], s.names = script.Source, append(s.names, script.Name)
			}
		}
	}
	call.Includes, call.User, s.current, s.logged = s.names, s.order.Requester, call.Name, 0
	return s.box.Run(ctx, call, s.answer)
}

func (s *Session) value(ctx context.Context, call sandbox.Call) (any, error) {
	// Masked, it would quietly give a wrong result.
	if seal.HasSecret(call.Args) {
		return nil, errors.New("a secret can't be given to a script or a condition")
	}
	call.Args, _ = s.order.Redactor.Value(call.Args).([]any)
	result, err := s.run(ctx, call)
	if err != nil || result == nil {
		return nil, err
	}
	return jsonval.Decode(result)
}

// CallInclude calls a function of a script include.
func (s *Session) CallInclude(ctx context.Context, name, function string, args []any) (any, error) {
	script, err := s.find(ctx, name, Include)
	if err != nil {
		return nil, err
	}
	return s.value(ctx, sandbox.Call{Mode: sandbox.Method, Name: script.Name, Function: function, Args: args})
}

// EvaluateTemplate gives what a cloud script returns.
func (s *Session) EvaluateTemplate(ctx context.Context, name string) (any, error) {
	script, err := s.find(ctx, name, CloudScript)
	if err != nil {
		return nil, err
	}
	return s.value(ctx, sandbox.Call{
		Mode: sandbox.Function, Name: name, Source: script.Source, Function: entryPoints[CloudScript],
	})
}

// Execute runs the script of a step, and gives what it returns, redacted.
func (s *Session) Execute(ctx context.Context, name string, parameters map[string]any) (any, error) {
	script, err := s.find(ctx, name, StepScript)
	if err != nil {
		return nil, err
	}
	value, err := s.value(ctx, sandbox.Call{
		Mode: sandbox.Function, Name: name, Source: script.Source, Function: entryPoints[StepScript],
		Args: []any{jsonval.ForScript(parameters)},
	})
	return s.order.Redactor.Value(value), err
}

// Holds reports whether a step's condition is true.
func (s *Session) Holds(ctx context.Context, condition expr.JavaScript) (bool, error) {
	value, err := s.value(ctx, sandbox.Call{
		Mode: sandbox.Truth, Name: "condition", Source: condition.Source,
		Function: expr.ValuesName, Args: condition.Values,
	})
	return value == true, err
}

// Response is what a response processor is told of a step.
type Response struct {
	// JSON is redacted already.
	JSON          string
	CorrelationID string
	Step          string
	UserID        string
	GroupID       string
}

// Process runs one response processor, and adds its entries and retirements to the report.
func (s *Session) Process(ctx context.Context, name string, response Response, report *cmdb.Report) error {
	script, err := s.find(ctx, name, ResponseProcessor)
	if err != nil {
		return err
	}
	s.gone = nil
	requester := jsonval.Text(map[string]string{"userId": response.UserID, "groupId": response.GroupID})
	result, err := s.run(ctx, sandbox.Call{
		Mode: sandbox.Function, Name: name, Source: script.Source, Function: entryPoints[ResponseProcessor],
		Args: []any{
			response.JSON, s.order.Place.AccountID, s.order.Place.Location, response.CorrelationID,
			response.Step, requester, s.order.StackID,
		},
	})
	if err != nil {
		return err
	}
	if result == nil {
		return fmt.Errorf("the script %q returned nothing; it must return a JSON list of entries, such as '[]'", name)
	}
	// The contract asks for JSON text. A list that was not stringified says the same.
	var text string
	if json.Unmarshal(result, &text) == nil && string(result) != "null" {
		result = []byte(text)
	}
	schema, err := s.service.cmdb.Schema(ctx, s.order.DB)
	if err != nil {
		return err
	}
	entries, err := schema.ParseEntries(result)
	if err != nil {
		return fmt.Errorf("the script %q returned something that is no list of entries: %w", name, err)
	}
	for i := range entries {
		entries[i].Source = name
	}
	report.Entries, report.Gone = append(report.Entries, entries...), append(report.Gone, s.gone...)
	return nil
}

var requestArgs = map[string]int{
	"log": 2, "include": 1, "find": 1, "aggregate": 1, "record": 1, "columns": 1, "map": 3, "retire": 3,
}

func (s *Session) answer(ctx context.Context, request string, args []string) (string, error) {
	if want, known := requestArgs[request]; !known || want != len(args) {
		return "", fmt.Errorf("unknown request %q", request)
	}
	switch request {
	case "log":
		s.log(args[0], args[1])
		return "", nil
	case "include":
		return s.includes[args[0]], nil
	case "find", "aggregate", "record", "columns":
		return s.read(ctx, request, args[0])
	case "map":
		return s.mapState(ctx, args[0], args[1], args[2])
	}
	return s.retire(ctx, args[0], args[1], args[2])
}

func (s *Session) log(level, text string) {
	if s.logged > maxLogged {
		return
	}
	line := fmt.Sprintf("[%s] %s: %s", s.current, level, s.order.Redactor.Text(text))
	if s.logged += len(line); s.logged > maxLogged {
		line = fmt.Sprintf("[%s] has logged more than %d MB; the rest is left out", s.current, maxLogged>>20)
	}
	s.order.Log(line)
}

func (s *Session) retire(ctx context.Context, stackID, beforeText, afterText string) (string, error) {
	if stackID != s.order.StackID {
		return "", errors.New("a script may retire the CIs of its own order's stack only")
	}
	before, err := s.service.States.Read(beforeText)
	if err != nil {
		return "", err
	}
	after, err := s.service.States.Read(afterText)
	if err != nil {
		return "", err
	}
	left, hasCIs, err := cmdb.Left(ctx, s.order.DB, stackID, Resources(before), Resources(after))
	s.gone = append(s.gone, left...)
	return strconv.FormatBool(hasCIs), err
}
