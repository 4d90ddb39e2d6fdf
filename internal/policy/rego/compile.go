package rego

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"cmpd/internal/platform/fault"
)

// ruleName matches the rules that count. It is compiled when first needed, which is only in the child.
var ruleName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(deny|violation|warn)(_[a-zA-Z0-9]+)*$`)
})

// mainNamespace is the one that conftest asks unless it is told otherwise.
const mainNamespace = "main"

// compiled is a program that is ready to run, unless it has problems.
type compiled struct {
	Program
	Diagnosis
	compiler *ast.Compiler
	data     map[string]any
	// rules are those that are asked, and unasked the namespaces that have others.
	rules   []rule
	unasked []string
}

// rule stands for all definitions of one name in one namespace.
type rule struct {
	namespace, name string
	first           *ast.Rule
	// results is the query for its value, and exception the one that holds if it is excepted.
	results, exception query
}

func (r rule) String() string { return r.namespace + "." + r.name }

type query struct {
	body     ast.Body
	compiler ast.QueryCompiler
}

// resultsVariable is what the query for a rule's value binds.
const resultsVariable = "results"

func compile(program Program) *compiled {
	c := &compiled{Program: program}
	// A file may be valid in both syntaxes, and still call a function that only the old one has.
	if c.compileFiles(ast.RegoV1); c.Problems != nil {
		c.Problems = nil
		c.compileFiles(ast.RegoV0)
	}
	if c.Problems == nil {
		c.chooseRules(c.findRules())
	}
	c.loadData()
	return c
}

// fileName gives the name by which OPA's messages speak of a file.
func (c *compiled) fileName(name string) string {
	if name == "" {
		return c.Name + ".rego"
	}
	return name
}

// addAt notes a problem at a place in the Rego, which may be nil.
func (c *compiled) addAt(at *ast.Location, format string, args ...any) {
	problem := fault.Problem{Location: regoField, Message: fmt.Sprintf(format, args...)}
	if at != nil {
		problem.Line = at.Row
		if _, isNamed := c.Rego[at.File]; isNamed {
			problem.Location = location(regoField, at.File)
		}
	}
	if !slices.Contains(c.Problems, problem) {
		c.Problems = append(c.Problems, problem)
	}
}

func (c *compiled) compileFiles(preferred ast.RegoVersion) {
	modules := map[string]*ast.Module{}
	for _, name := range c.Rego.names() {
		if err := checkEnding(regoField, name); err != nil {
			c.Problems.Add(location(regoField, name), "%s", err)
		} else if module, mistake := parse(c.fileName(name), c.Rego[name], preferred); mistake != nil {
			c.Problems = append(c.Problems,
				fault.Problem{Location: location(regoField, name), Message: mistake.Message, Line: lineOf(mistake)})
		} else {
			modules[c.fileName(name)] = module
		}
	}
	if c.Problems != nil {
		return
	}
	capabilities := ast.CapabilitiesForThisVersion()
	capabilities.AllowNet = []string{} // nil would allow every host
	c.compiler = ast.NewCompiler().WithCapabilities(capabilities).WithEnablePrintStatements(true)
	c.compiler.Compile(modules)
	for _, mistake := range c.compiler.Errors {
		c.addAt(mistake.Location, "%s", describe(mistake))
	}
}

// describe adds to a type error what was found and what was wanted.
func describe(mistake *ast.Error) string {
	if mistake.Code != ast.TypeErr || mistake.Details == nil {
		return mistake.Message
	}
	details := strings.Join(strings.Fields(strings.Join(mistake.Details.Lines(), " ")), " ")
	return mistake.Message + " (" + details + ")"
}

// parse reads a file in whichever syntax it is in. If it is in neither, it gives the first mistake.
func parse(name, text string, preferred ast.RegoVersion) (*ast.Module, *ast.Error) {
	mistakes := map[ast.RegoVersion]*ast.Error{}
	for _, version := range []ast.RegoVersion{preferred, ast.RegoV1, ast.RegoV0} {
		if mistakes[version] != nil {
			continue
		}
		options := ast.ParserOptions{RegoVersion: version, ProcessAnnotation: true}
		module, err := ast.ParseModuleWithOpts(name, text, options)
		if err == nil {
			return module, nil
		}
		mistakes[version] = firstOf(err)
	}
	// The syntax that got further is the one that was meant, unless the file only lacks a keyword of the new one.
	inOld, inNew := mistakes[ast.RegoV0], mistakes[ast.RegoV1]
	if lineOf(inOld) > lineOf(inNew) && !strings.Contains(inNew.Message, "keyword is required") {
		return nil, inOld
	}
	return nil, inNew
}

func firstOf(err error) *ast.Error {
	if all, ok := errors.AsType[ast.Errors](err); ok && len(all) > 0 {
		return all[0]
	} else if one, ok := errors.AsType[*ast.Error](err); ok {
		return one
	}
	return &ast.Error{Message: err.Error()}
}

func lineOf(mistake *ast.Error) int {
	if mistake.Location == nil {
		return 0
	}
	return mistake.Location.Row
}

// modules gives the compiled files in the order of their names.
func (c *compiled) modules() (modules []*ast.Module) {
	for _, name := range slices.Sorted(maps.Keys(c.compiler.Modules)) {
		modules = append(modules, c.compiler.Modules[name])
	}
	return modules
}

// findRules gives the deny, violation and warn rules of every namespace.
func (c *compiled) findRules() (rules []rule) {
	seen := map[string]bool{}
	for _, module := range c.modules() {
		namespace := strings.TrimPrefix(module.Package.Path.String(), "data.")
		for _, definition := range module.Rules {
			head := definition.Head
			found := rule{namespace: namespace, name: head.Ref()[0].String(), first: definition}
			switch {
			case !ruleName().MatchString(found.name):
			case len(head.Ref()) > 1 && head.Value != nil && head.Value.Equal(ast.BooleanTerm(true)):
				c.addAt(head.Location,
					"with if, %[1]s[…] makes an object, which says nothing; write %[1]s contains … if", found.name)
			case len(head.Ref()) == 1 && !seen[found.String()]:
				seen[found.String()] = true
				rules = append(rules, found)
			}
		}
	}
	return rules
}

// chooseRules prepares those of the program's namespaces. If it names none, that is main, or all where main has none.
func (c *compiled) chooseRules(all []rule) {
	if len(all) == 0 {
		if c.Problems == nil {
			c.Problems.Add(regoField, "it has no rule named deny, violation or warn, so it would never say anything")
		}
		return
	}
	var namespaces []string
	for _, r := range all {
		if !slices.Contains(namespaces, r.namespace) {
			namespaces = append(namespaces, r.namespace)
		}
	}
	asked := c.askedNamespaces(namespaces)
	for _, r := range all {
		if slices.Contains(asked, r.namespace) {
			r.results = c.prepare(r, fmt.Sprintf("%s = data.%s", resultsVariable, r))
			r.exception = c.prepare(r, fmt.Sprintf("data.%s.exception[_][_] == %q", r.namespace, exceptionName(r.name)))
			c.rules = append(c.rules, r)
		}
	}
	c.unasked = slices.DeleteFunc(namespaces, func(namespace string) bool { return slices.Contains(asked, namespace) })
}

func (c *compiled) askedNamespaces(namespaces []string) (asked []string) {
	switch {
	case len(c.Namespaces) > 0:
	case slices.Contains(namespaces, mainNamespace):
		return []string{mainNamespace}
	default:
		return slices.Clone(namespaces)
	}
	for i, pattern := range c.Namespaces {
		before := len(asked)
		for _, namespace := range namespaces {
			if matches, _ := path.Match(pattern, namespace); matches || pattern == namespace {
				asked = append(asked, namespace)
			}
		}
		if len(asked) == before {
			c.Problems.Add(fmt.Sprintf("%s[%d]", namespacesField, i),
				"%q matches no package with a deny, violation or warn rule%s",
				pattern, fault.Suggest(pattern, namespaces))
		}
	}
	return asked
}

// exceptionName gives the name by which an exception speaks of a rule: public for deny_public, and none for deny.
func exceptionName(name string) string {
	if !strings.Contains(name, "_") {
		return ""
	}
	for _, prefix := range []string{"violation_", "deny_", "warn_"} {
		name = strings.TrimPrefix(name, prefix)
	}
	return name
}

func (c *compiled) prepare(r rule, text string) query {
	prepared := query{compiler: c.compiler.QueryCompiler()}
	body, err := ast.ParseBody(text)
	if err == nil {
		prepared.body, err = prepared.compiler.Compile(body)
	}
	if err != nil {
		c.addAt(r.first.Location, "%s can't be asked: %s", r.name, firstOf(err).Message)
	}
	return prepared
}
