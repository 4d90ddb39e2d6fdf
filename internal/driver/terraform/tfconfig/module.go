// Package tfconfig reads what cmpd needs to know of a Terraform module, with no engine and no
// provider: its variables and their rules, which variables feed its providers, and what it calls.
package tfconfig

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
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
	// ReachesOutside is set if it calls a module, or names a file, above the top of the source.
	ReachesOutside bool
	// Repairs holds, by path, the files that today's engines take only once rewritten.
	Repairs map[string][]byte

	root      *folder
	byName    map[string]*Variable
	providers map[string]string
	feeds     []feed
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
	root := r.folder(dir)
	m := &Module{
		root: root, byName: map[string]*Variable{}, providers: map[string]string{}, Repairs: map[string][]byte{},
	}
	if len(moduleFiles(root.files, r.Tofu)) == 0 {
		return m, fmt.Errorf("%s has no .tf files; .tofu files need engine: tofu", dir)
	}
	w := walk{Reader: r, module: m, feeds: map[string][]feed{}}
	m.feeds = w.visit(root)
	for _, b := range root.variables {
		variable, problems := readVariable(b)
		w.problems = append(w.problems, problems...)
		m.Variables, m.byName[b.name] = append(m.Variables, variable), variable
	}
	if !w.problems.HasErrors() {
		w.problems = m.readOwnValues()
	}
	m.readMetadata()
	if root.backend != "" {
		m.Warnings = append(m.Warnings, fmt.Sprintf(
			"its %s block is overridden: cmpd keeps the state, not the template's backend", root.backend))
	}
	if len(m.Repairs) > 0 {
		m.Warnings = append(m.Warnings,
			`it has types in quotes, such as "string", from before Terraform 0.12; cmpd runs it without the quotes`)
	}
	return m, describe(w.problems)
}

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

type walk struct {
	*Reader
	module   *Module
	problems hcl.Diagnostics
	// feeds holds the result for each folder visited, and nil while it is being visited.
	feeds map[string][]feed
}

// registryModule matches [HOST/]NAMESPACE/NAME/PROVIDER[//FOLDER].
var registryModule = regexp.MustCompile(`^(?:[\w.-]+\.[\w.:-]+/)?[\w-]+/[\w-]+/(\w+)(?://.*)?$`)

var fileAbove = regexp.MustCompile(`\$\{path\.module\}/((?:\.\./)+)`)

// registryProvider gives the provider that a registry's module is for; empty for a module from elsewhere.
func registryProvider(source string) string {
	match := registryModule.FindStringSubmatch(source)
	if match == nil || strings.HasPrefix(source, "github.com/") || strings.HasPrefix(source, "bitbucket.org/") {
		return ""
	}
	return match[1]
}

// useProvider notes a provider. Unless some folder gives its source, it is HashiCorp's.
func (m *Module) useProvider(providerType, source string) {
	m.providers[providerType] = cmp.Or(source, m.providers[providerType], "hashicorp/"+providerType)
}

// visit takes in a folder and those that it calls, and gives the variables of that folder that feed providers.
func (w *walk) visit(f *folder) []feed {
	if feeds, seen := w.feeds[f.path]; seen {
		return feeds
	}
	w.feeds[f.path] = nil
	m := w.module
	m.Folders = append(m.Folders, f.path)
	m.RequiredVersions = append(m.RequiredVersions, f.requiredVersions...)
	w.problems = append(w.problems, f.problems...)
	f.repairQuotedTypes(m.Repairs)
	for _, text := range f.files {
		for _, up := range fileAbove.FindAllSubmatch(text, -1) {
			m.ReachesOutside = m.ReachesOutside || strings.HasPrefix(path.Join(f.path, string(up[1]))+"/", "../")
		}
	}
	for _, name := range f.usedProviders {
		m.useProvider(f.providerType(name), f.providerSources[name])
	}
	feeds := f.ownFeeds()
	for _, call := range f.calls {
		if child := w.called(f, call); child != nil {
			feeds = append(feeds, f.feedsThrough(call, w.visit(child))...)
		}
	}
	w.feeds[f.path] = feeds
	return feeds
}

// called gives the folder of a local module.
func (w *walk) called(f *folder, call *block) *folder {
	source := call.text("source")
	if !strings.HasPrefix(source, "./") && !strings.HasPrefix(source, "../") && source != "." && source != ".." {
		if provider := registryProvider(source); provider != "" {
			w.module.useProvider(provider, "")
		}
		if source != "" && !slices.Contains(w.module.Remote, source) {
			w.module.Remote = append(w.module.Remote, source)
		}
		return nil
	}
	dir := path.Join(f.path, source)
	if dir == ".." || strings.HasPrefix(dir, "../") {
		w.module.ReachesOutside = true
		w.problems = append(w.problems, problemAt(call.where,
			"the module %q is at %s, outside the source: make the source a folder that holds both",
			call.name, source)...)
		return nil
	}
	child := w.folder(dir)
	if len(moduleFiles(child.files, w.Tofu)) == 0 {
		w.problems = append(w.problems, problemAt(call.where,
			"the module %q is at %s, which has no Terraform files", call.name, source)...)
		return nil
	}
	return child
}

// Variable gives a variable by name, or nil.
func (m *Module) Variable(name string) *Variable { return m.byName[name] }

// Declares reports whether the module has the variable, and whether it may be left out.
func (m *Module) Declares(name string) (declared, hasDefault bool) {
	v := m.byName[name]
	return v != nil, v != nil && v.HasDefault
}
