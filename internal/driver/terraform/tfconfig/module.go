// Package tfconfig reads what cmpd needs to know of a Terraform module, with no engine and no
// provider: its variables and their rules, which variables feed its providers, and what it calls.
package tfconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// Source gives the configuration files of a folder, by name.
type Source func(dir string) map[string][]byte

// Reader reads the modules of one source, each folder once.
type Reader struct {
	Source Source
	// Tofu reads as OpenTofu does.
	Tofu    bool
	folders map[string]*folder
}

// Module is a root module.
type Module struct {
	// Variables are in the author's order.
	Variables []*Variable
	// RequiredVersions are the constraints on the engine, those of local modules too.
	RequiredVersions []string
	// Folders are the root and the local modules that it reaches.
	Folders []string
	// Remote lists the sources of the modules that have to be downloaded.
	Remote   []string
	Warnings []string
	// Named lists the further files and folders that it names by way of a parent folder.
	Named []string
	// ReachesOutside is set if it calls a module, or names a file, above the top of the source.
	ReachesOutside bool
	// MayNameAnything is set if it has a path that goes up from a place which is only known in a run.
	MayNameAnything bool
	// HasComputedSource is set if it is only known in a run which module a call means.
	HasComputedSource bool
	// InitVariables are those that init needs, since they decide what it installs.
	InitVariables []string
	// Encrypts is set if it has OpenTofu's encryption block.
	Encrypts bool
	// Incomplete names the local modules that the source lacks.
	Incomplete error
	// Repairs holds, by path, the files that are rewritten for a run.
	Repairs map[string][]byte

	root    *folder
	folders []*folder
	// callees holds the folder of each call; nil unless it is a local one.
	callees map[moduleCall]*folder
	// constraints holds the version of each call of a remote module, by its source.
	constraints map[string][]string
	byName      map[string]*Variable
	providers   map[string]string
	feeds       []feed
}

// moduleCall is a module block, by its folder and name.
type moduleCall struct {
	in   *folder
	name string
}

func (r *Reader) folder(dir string) *folder {
	if r.folders == nil {
		r.folders = map[string]*folder{}
	}
	if r.folders[dir] == nil {
		r.folders[dir] = readFolder(dir, r.Source(dir), r.Tofu)
	}
	return r.folders[dir]
}

// Read reads the root module in a folder. With an error, the module still lists the folders that it reached.
func (r *Reader) Read(dir string) (*Module, error) {
	w := r.walk(dir)
	m, root := w.module, w.module.root
	if len(moduleFiles(root.files, r.Tofu))+len(root.problems) == 0 {
		return m, fmt.Errorf("%s has no .tf files; .tofu files need engine: tofu", dir)
	}
	for _, b := range root.variables {
		variable, problems := readVariable(b)
		w.problems = append(w.problems, problems...)
		m.Variables, m.byName[b.name] = append(m.Variables, variable), variable
		if b.flag("const", false) || slices.Contains(w.forInit[root], b.name) {
			m.InitVariables = append(m.InitVariables, b.name)
		}
	}
	if !w.problems.HasErrors() {
		w.problems = m.readOwnValues()
	}
	m.readMetadata()
	if root.backend != "" {
		m.Warnings = append(m.Warnings, fmt.Sprintf(
			"its %s block is overridden: cmpd keeps the state, not the template's backend", root.backend))
	}
	if m.Encrypts {
		m.Warnings = append(m.Warnings,
			"its encryption of the state and plans is left out: cmpd reads them, and stores them under its own key")
	}
	if w.hasQuotedTypes {
		m.Warnings = append(m.Warnings,
			`it has types in quotes, such as "string", from before Terraform 0.12; cmpd runs it without the quotes`)
	}
	return m, describe(w.problems)
}

// Reach is Read, as far as it takes to know the module's Folders, what it has Named, and whether it ReachesOutside.
func (r *Reader) Reach(dir string) *Module { return r.walk(dir).module }

func describe(problems hcl.Diagnostics) error {
	const shown = 5
	var lines []string
	for _, problem := range problems {
		if problem.Severity != hcl.DiagError || len(lines) == shown {
			continue
		}
		line := strings.TrimSuffix(problem.Summary+": "+problem.Detail, ": ")
		if problem.Subject != nil {
			line = fmt.Sprintf("%s:%d: %s", problem.Subject.Filename, problem.Subject.Start.Line, line)
		}
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}

// Variable gives a variable by name, or nil.
func (m *Module) Variable(name string) *Variable { return m.byName[name] }

// Declares reports whether the module has the variable, and whether it may be left out.
func (m *Module) Declares(name string) (declared, hasDefault bool) {
	v := m.byName[name]
	return v != nil, v != nil && v.HasDefault
}

// Constraints gives the version that each call of a registry's module asks for, which may be empty.
func (m *Module) Constraints(source string) []string { return m.constraints[source] }
