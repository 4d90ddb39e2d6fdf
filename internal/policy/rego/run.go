package rego

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"
	opaprint "github.com/open-policy-agent/opa/v1/topdown/print"
	"github.com/open-policy-agent/opa/v1/version"

	"cmpd/internal/format/jsonval"
)

// The documents below data that no file has to give. They take the place of any that does.
const (
	orderKey    = "cmpd"
	conftestKey = "conftest"
)

// maxPrinted is how many bytes of print are kept.
const maxPrinted = 64 << 10

// evaluation is one run of a program.
type evaluation struct {
	Outcome
	compiler *ast.Compiler
	store    storage.Store
	txn      storage.Transaction
	now      time.Time
	printed  int
}

func (c *compiled) run(input []byte, order any) Outcome {
	c.data[orderKey] = order
	c.data[conftestKey] = map[string]any{"file": map[string]any{"name": "plan.json", "dir": "/"}}
	e := &evaluation{compiler: c.compiler, store: inmem.NewFromObject(c.data), now: time.Now()}
	if err := e.askAll(c.rules, input); err != nil {
		e.Results, e.Failure = nil, err.Error()
		if failure, ok := errors.AsType[*topdown.Error](err); ok {
			e.Failure = placed(failure.Location, failure.Message)
		}
	}
	return e.Outcome
}

func (e *evaluation) askAll(rules []rule, input []byte) error {
	documents, err := documentsOf(input)
	if err != nil {
		return fmt.Errorf("reading the plan: %w", err)
	}
	if e.txn, err = e.store.NewTransaction(context.Background()); err != nil {
		return err
	}
	for _, r := range rules {
		// A rule that reads only data says the same of each document.
		said := map[string]bool{}
		for _, document := range documents {
			results, err := e.ask(r, document)
			if err != nil {
				return err
			}
			results = slices.DeleteFunc(results, func(result Result) bool { return said[fmt.Sprint(result)] })
			for _, result := range results {
				said[fmt.Sprint(result)] = true
			}
			e.Results = append(e.Results, results...)
		}
	}
	return nil
}

// documentsOf gives the inputs to ask about. As in conftest, a list stands for its items. Where there is none, the
// rules are still asked once, since they may read the order.
func documentsOf(input []byte) ([]*ast.Term, error) {
	var items []any
	if len(input) > 0 {
		value, err := jsonval.Decode(input)
		if err != nil {
			return nil, err
		}
		var isList bool
		if items, isList = value.([]any); !isList {
			items = []any{value}
		}
	}
	if len(items) == 0 {
		return []*ast.Term{ast.ObjectTerm()}, nil
	}
	documents := make([]*ast.Term, len(items))
	for i, item := range items {
		value, err := ast.InterfaceToValue(item)
		if err != nil {
			return nil, err
		}
		documents[i] = ast.NewTerm(value)
	}
	return documents, nil
}

// ask gives what one rule says, unless an exception covers it.
func (e *evaluation) ask(r rule, input *ast.Term) (results []Result, err error) {
	exceptions, err := e.evaluate(r.exception, input)
	if err != nil {
		return nil, err
	}
	answers, err := e.evaluate(r.results, input)
	if err != nil || len(answers) == 0 {
		return nil, err
	}
	value, err := ast.JSONWithOpt(answers[0][resultsVariable].Value, ast.JSONOpt{SortSets: true})
	if err != nil {
		return nil, err
	}
	items, _ := value.([]any)
	for _, item := range items {
		result, ok := resultOf(item)
		if !ok {
			return nil, errors.New(placed(r.first.Location, r.name+" gave an object without a text under msg"))
		} else if result.Message != "" {
			result.IsWarning = strings.HasPrefix(r.name, "warn")
			results = append(results, result)
		}
	}
	if len(exceptions) > 0 && len(results) > 0 {
		e.keep(fmt.Sprintf("an exception covers %s", r))
		return nil, nil
	}
	return results, nil
}

// resultOf reads a text, or an object with msg. Like conftest, it takes anything else as no message.
func resultOf(item any) (result Result, ok bool) {
	object, isObject := item.(map[string]any)
	if !isObject {
		result.Message, _ = item.(string)
		return result, true
	}
	for _, within := range []any{object, object["details"], object["metadata"]} {
		for _, path := range []string{"address", "resource_address", "resource", "resource.address"} {
			if address, _ := jsonval.At(within, path).(string); address != "" {
				result.Addresses = append(result.Addresses, address)
			}
		}
	}
	result.Message, ok = object["msg"].(string)
	return result, ok
}

func (e *evaluation) evaluate(q query, input *ast.Term) (topdown.QueryResultSet, error) {
	runtime := ast.ObjectTerm(
		ast.Item(ast.StringTerm("env"), ast.ObjectTerm()),
		ast.Item(ast.StringTerm("version"), ast.StringTerm(version.Version)))
	var failedCalls []topdown.Error
	answers, err := topdown.NewQuery(q.body).WithQueryCompiler(q.compiler).WithCompiler(e.compiler).
		WithStore(e.store).WithTransaction(e.txn).WithInput(input).WithRuntime(runtime).WithTime(e.now).
		WithPrintHook(e).WithBuiltinErrorList(&failedCalls).Run(context.Background())
	// A call that fails is only undefined, as in conftest. But a rule must not pass because of what is refused here.
	for _, call := range failedCalls {
		if strings.Contains(call.Message, "remote reference loading disabled") ||
			strings.Contains(call.Message, syscall.EMFILE.Error()) {
			return nil, errors.New(placed(call.Location, "a schema's $ref can't name a file or a URL"))
		}
	}
	return answers, err
}

// Print takes what Rego's print says.
func (e *evaluation) Print(call opaprint.Context, text string) error {
	e.keep(placed(call.Location, text))
	return nil
}

// keep never cuts a line, since what is left of a secret would not be recognized.
func (e *evaluation) keep(line string) {
	if e.printed > maxPrinted {
		return
	}
	if e.printed += len(line) + 1; e.printed > maxPrinted {
		line = fmt.Sprintf("it has printed over %d KB, and the rest is left out", maxPrinted>>10)
	}
	e.Printed = append(e.Printed, line)
}
