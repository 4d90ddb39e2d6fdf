package tfconfig

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// walk goes through a root module and the local modules that it calls.
type walk struct {
	*Reader
	module *Module
	// missing are the problems that leave the rest of the module readable.
	problems, missing hcl.Diagnostics
	hasQuotedTypes    bool
	// forInit holds the variables of each folder that init needs.
	forInit map[*folder][]string
	// feeds holds the result for each folder visited, and nil while it is being visited.
	feeds map[string][]feed
}

func (r *Reader) walk(dir string) *walk {
	root := r.folder(dir)
	m := &Module{
		root: root, byName: map[string]*Variable{}, providers: map[string]string{}, Repairs: map[string][]byte{},
		callees: map[moduleCall]*folder{}, constraints: map[string][]string{}, Encrypts: len(root.encryption) > 0,
	}
	w := &walk{Reader: r, module: m, feeds: map[string][]feed{}, forInit: map[*folder][]string{}}
	root.repairEncryption(m.Repairs)
	m.feeds = w.visit(root)
	m.Incomplete = describe(w.missing)
	for name, values := range root.files {
		if isOwnValues(name) {
			m.Named = append(m.Named, (&folder{path: dir, expressions: [][]byte{values}}).namedPaths(dir)...)
		}
	}
	slices.Sort(m.Named)
	m.Named = slices.Compact(m.Named)
	if m.MayNameAnything = slices.Contains(m.Named, anywhere); m.MayNameAnything {
		m.Named = slices.DeleteFunc(m.Named, func(name string) bool { return name == anywhere })
	}
	if i := slices.IndexFunc(m.Named, isOutside); i >= 0 {
		m.ReachesOutside = true
		m.Warnings = append(m.Warnings, fmt.Sprintf("it names %s, which is above the top of the source, "+
			"so a run finds nothing there: make the source a folder that holds both", m.Named[i]))
	}
	return w
}

// registryModule matches [HOST/]NAMESPACE/NAME/PROVIDER[//FOLDER].
var registryModule = regexp.MustCompile(`^(?:[\w.-]+\.[\w.:-]+/)?[\w-]+/[\w-]+/(\w+)(?://.*)?$`)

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
	w.hasQuotedTypes = f.repairQuotedTypes(m.Repairs) || w.hasQuotedTypes
	m.folders, m.Named = append(m.folders, f), append(m.Named, f.namedPaths(m.root.path)...)
	for _, name := range f.usedProviders {
		m.useProvider(f.providerType(name), f.providerSources[name])
	}
	feeds := f.ownFeeds()
	for _, b := range f.calls {
		child := w.called(f, b)
		if m.callees[moduleCall{f, b.name}] = child; child != nil {
			feeds = append(feeds, f.feedsThrough(b, w.visit(child))...)
		}
		w.neededByInit(f, b, slices.Concat([]string{"source", "version"}, w.forInit[child]))
	}
	for _, b := range f.providers {
		w.neededByInit(f, b, []string{"for_each"})
	}
	w.feeds[f.path] = feeds
	return feeds
}

// neededByInit notes the variables that some of a block's attributes are made of.
func (w *walk) neededByInit(f *folder, b *block, attributes []string) {
	for _, name := range attributes {
		if attribute := b.attributes[name]; attribute != nil {
			w.forInit[f] = append(w.forInit[f], f.dependencies(attribute.Expr, map[string]bool{})...)
		}
	}
	slices.Sort(w.forInit[f])
	w.forInit[f] = slices.Compact(w.forInit[f])
}

// called gives the folder of a local module.
func (w *walk) called(f *folder, call *block) *folder {
	if source := call.attributes["source"]; source != nil && len(source.Expr.Variables()) > 0 {
		w.module.HasComputedSource = true
		return nil
	}
	source := call.text("source")
	if strings.HasPrefix(source, `.\`) || strings.HasPrefix(source, `..\`) { // as written on Windows
		source = strings.ReplaceAll(source, `\`, "/")
	}
	if !strings.HasPrefix(source, "./") && !strings.HasPrefix(source, "../") && source != "." && source != ".." {
		if provider := registryProvider(source); provider != "" {
			w.module.useProvider(provider, "")
		}
		if source != "" && !slices.Contains(w.module.Remote, source) {
			w.module.Remote = append(w.module.Remote, source)
		}
		w.module.constraints[source] = append(w.module.constraints[source], call.text("version"))
		return nil
	}
	dir := path.Join(f.path, source)
	if isOutside(dir) {
		w.module.ReachesOutside = true
		w.problems = append(w.problems, problemAt(call.where,
			"the module %q is at %s, outside the source: make the source a folder that holds both",
			call.name, source)...)
		return nil
	}
	child := w.folder(dir)
	if len(moduleFiles(child.files, w.Tofu))+len(child.problems) == 0 {
		w.missing = append(w.missing, problemAt(call.where,
			"the module %q is at %s, which has no Terraform files", call.name, source)...)
		return nil
	}
	return child
}
