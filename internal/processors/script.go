// Package processors runs admins' JavaScript: response processors, which turn a step's response
// into CIs, and the includes and cloud scripts that expressions call.
package processors

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/processors/sandbox"
)

// ScriptType says what a script is for, and so how cmpd calls it.
type ScriptType string

// The types of script.
const (
	ResponseProcessor ScriptType = "response_processor"
	Include           ScriptType = "include"
	CloudScript       ScriptType = "cloud_script"
	StepScript        ScriptType = "step"
)

const maxSource = 1 << 20

// entryPoints names the function that cmpd calls in each type of script.
var entryPoints = map[ScriptType]string{
	ResponseProcessor: "processResponse", CloudScript: "evaluateTemplate", StepScript: "execute",
}

// Script is a piece of JavaScript.
type Script struct {
	defs.Header
	Type   ScriptType `json:"type" enum:"response_processor,include,cloud_script,step"`
	Source string     `json:"source"`
}

// Service keeps scripts and resource mappings.
type Service struct {
	Scripts  defs.Table[*Script]
	Mappings defs.Table[*Mapping]
	// States is the form in which scripts read a state.
	States driver.ScriptFormat

	cmdb *cmdb.Service
}

// New registers the kinds Script and ResourceMapping.
func New(store *defs.Store, cis *cmdb.Service, states driver.ScriptFormat) *Service {
	s := &Service{States: states, cmdb: cis}
	s.Scripts = defs.Register(store, defs.Kind[*Script]{
		Name: "Script", Plural: "scripts", Write: auth.Design, Check: checkScript,
	})
	s.Mappings = defs.Register(store, defs.Kind[*Mapping]{
		Name: "ResourceMapping", Plural: "resource-mappings", Write: auth.Design, Check: s.checkMapping,
	})
	return s
}

var includeName = regexp.MustCompile(`^([A-Za-z_$][\w$]*\.)?[A-Za-z_$][\w$]*$`)

func checkScript(ctx context.Context, c *defs.Checker, script *Script) error {
	defs.CheckChoice(c, "type", script.Type, ResponseProcessor, Include, CloudScript, StepScript)
	c.Require("source", strings.TrimSpace(script.Source))
	if script.Type == Include && !includeName.MatchString(script.Name) {
		c.Add("name", "an include is named after the class that it defines, as Name or scope.Name")
	}
	if previous, ok := c.Previous.(*Script); ok && previous.Type != script.Type {
		c.Add("type", "the script of this name is of type %s, and what calls it counts on that: use another name",
			previous.Type)
	}
	if len(script.Source) > maxSource {
		c.Add("source", "the script is larger than %d MB", maxSource>>20)
		return nil
	}
	if err := CheckSyntax(ctx, c, "source", script.Source); err != nil {
		return err
	}
	defines := entryPoints[script.Type]
	if script.Type == Include {
		defines = script.Name[strings.IndexByte(script.Name, '.')+1:]
	}
	if !strings.Contains(script.Source, defines) {
		c.Add("source", "this %s must define %s", script.Type, defines)
	}
	return nil
}

// Draft gives a script that is not stored, if it passes the checks of one that is.
func Draft(ctx context.Context, name string, scriptType ScriptType, source string) (*Script, error) {
	script, c := &Script{Header: defs.Header{Name: name}, Type: scriptType, Source: source}, &defs.Checker{}
	if err := checkScript(ctx, c, script); err != nil {
		return nil, err
	}
	return script, c.Err("the script can't run")
}

// CheckSyntax reports JavaScript that doesn't parse.
// Even the parser runs in the sandbox, since deep nesting overflows its stack.
func CheckSyntax(ctx context.Context, c *defs.Checker, location, source string) error {
	var box sandbox.Sandbox
	defer box.Close()
	_, err := box.Run(ctx, sandbox.Call{Mode: sandbox.Compile, Source: source}, nil)
	if failure, ok := errors.AsType[*sandbox.Error](err); ok {
		line := min(failure.Place.Line, strings.Count(strings.TrimRight(source, "\n"), "\n")+1)
		c.Problems = append(c.Problems, fault.Problem{Location: location, Message: failure.Message, Line: line})
		return nil
	}
	return err
}

// Find gives the script of a name and type. An include's scope may be left out of its definition's name.
func (s *Service) Find(ctx context.Context, db postgres.DB, name string, scriptType ScriptType) (*Script, error) {
	script, err := s.Scripts.Get(ctx, db, name)
	_, short, scoped := strings.Cut(name, ".")
	if scoped && scriptType == Include && fault.CodeOf(err) == fault.NotFound {
		if unscoped, errShort := s.Scripts.Get(ctx, db, short); errShort == nil {
			script, err = unscoped, nil
		}
	}
	if err == nil && script.Type != scriptType {
		return nil, fault.New(fault.Invalid, "the script %q is of type %s, and must be of type %s here",
			script.Name, script.Type, scriptType)
	}
	return script, err
}

// Use reports a script that is missing or of another type, and keeps it from being deleted.
func (s *Service) Use(ctx context.Context, c *defs.Checker, location, name string, scriptType ScriptType) {
	script, err := s.Find(ctx, c.DB, name, scriptType)
	if fault.CodeOf(err) == fault.NotFound {
		err = s.noSuchScript(ctx, c.DB, name, scriptType)
	}
	c.Fail(location, err)
	if err == nil {
		s.Scripts.Use(ctx, c, location, script.Name)
	}
}

// noSuchScript suggests only the scripts of the type that is needed.
func (s *Service) noSuchScript(ctx context.Context, db postgres.DB, name string, scriptType ScriptType) error {
	scripts, err := s.Scripts.List(ctx, db)
	if err != nil {
		return err
	}
	var names []string
	for _, script := range scripts {
		if script.Type == scriptType {
			names = append(names, script.Name)
		}
	}
	return fault.New(fault.NotFound, "there is no Script %q%s", name, fault.Suggest(name, names))
}
