package terraform

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/filetree"
)

// coverage tells which files of a source a module may read. Its version is made of those, so that a change to
// any other makes no new one.
type coverage struct {
	source *filetree.Tree
	paths  []string
	// leadsUp holds, for each file that has been looked at, whether it may name others above it.
	leadsUp map[string]bool
}

func newCoverage(source *filetree.Tree) *coverage {
	return &coverage{source: source, paths: source.Paths(), leadsUp: map[string]bool{}}
}

// forPeople matches the files of a repository that are for its forge, its tools and its readers.
var forPeople = regexp.MustCompile(`(^|/)(\.(github|gitlab|gitea|forgejo|circleci|vscode|idea)/.*|CODEOWNERS|` +
	`(CHANGELOG|CONTRIBUTING|LICENSE)(\.md|\.txt)?|renovate\.json|atlantis\.yaml|\.terraformignore|\.tflint\.hcl|` +
	`\.git(ignore|attributes|modules|lab-ci\.yml)|\.editorconfig|\.pre-commit-config\.yaml)$`)

// topOfRepository is in the command by which a script finds that.
const topOfRepository = "--show-toplevel"

// filesOf takes one module, as each engine reads it.
func (c *coverage) filesOf(readings []*tfconfig.Module) []string {
	var starts []string
	own, whole, computed := map[string]bool{}, false, false
	for _, module := range readings {
		starts = slices.Concat(starts, module.Folders, module.Named)
		whole, computed = whole || c.mayReadAnything(module), computed || module.HasComputedSource
		for _, dir := range module.Folders {
			own[c.source.Resolve(dir)] = true
			for name := range c.source.Config(dir) {
				own[c.source.Resolve(path.Join(dir, name))] = true
			}
		}
	}
	mentioned := map[string]bool{}
	mentions := func(text string) bool {
		if _, known := mentioned[text]; !known {
			mentioned[text] = slices.ContainsFunc(readings, func(m *tfconfig.Module) bool { return m.Mentions(text) })
		}
		return mentioned[text]
	}
	isUnread := func(name string) bool {
		base := path.Base(name)
		ofAnother := !computed && (filetree.IsConfig(base) || base == "README.md") && !own[name] && !own[path.Dir(name)]
		ext := path.Ext(base)
		return (ofAnother || forPeople.MatchString(name)) && !mentions(base) &&
			(ext == "" || !mentions("*"+ext) && !mentions("}"+ext+`"`))
	}
	files := c.below(starts)
	if !mentions("fileset(") && !mentions("source_dir") {
		files = slices.DeleteFunc(files, isUnread) // it reads no folder as a whole
	}
	if whole || computed || slices.ContainsFunc(files, c.mayLeadUp) {
		files = append(slices.DeleteFunc(slices.Clone(c.paths), isUnread), files...)
		slices.Sort(files)
	}
	return slices.Compact(files)
}

// mayReadAnything is true too of a module that names what the source lacks: the name may have been cut at a space.
func (c *coverage) mayReadAnything(module *tfconfig.Module) bool {
	isLacking := func(name string) bool {
		inside := c.source.Resolve(name)
		return inside != "" && len(c.within(inside)) == 0
	}
	return module.MayNameAnything || module.Mentions(topOfRepository) || slices.ContainsFunc(module.Named, isLacking)
}

// below lists, in order, what is at some paths and below them, and what the links among that lead to.
func (c *coverage) below(starts []string) []string {
	found, seen := map[string]bool{}, map[string]bool{"": true}
	for ; len(starts) > 0; starts = starts[1:] {
		start := c.source.Resolve(starts[0])
		if _, isListed := slices.BinarySearch(c.paths, starts[0]); isListed {
			found[starts[0]] = true
		}
		if seen[start] {
			continue
		}
		seen[start] = true
		for _, name := range c.within(start) {
			if found[name] = true; c.source.IsLink(name) {
				starts = append(starts, name)
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// within gives a file, or those in a folder and below it.
func (c *coverage) within(name string) []string {
	if name == "." {
		return c.paths
	}
	if i, isFile := slices.BinarySearch(c.paths, name); isFile {
		return c.paths[i : i+1]
	}
	from, _ := slices.BinarySearch(c.paths, name+"/")
	to, _ := slices.BinarySearch(c.paths, name+"0") // the character after the slash
	return c.paths[from:to]
}

// mayLeadUp reports whether a script, or a file of data, may name others outside the module's folders.
func (c *coverage) mayLeadUp(name string) bool {
	if _, known := c.leadsUp[name]; !known {
		data, _, _ := c.source.File(name)
		c.leadsUp[name] = !filetree.IsConfig(name) && !strings.HasSuffix(name, ".md") && slices.ContainsFunc(
			[]string{"../", `..\`, "/..", "cd ..", topOfRepository},
			func(sign string) bool { return bytes.Contains(data, []byte(sign)) })
	}
	return c.leadsUp[name]
}

// absentAmong warns of the first few files that a run will not find.
func (c *coverage) absentAmong(files []string) (warnings []string) {
	for _, name := range files {
		if why := c.source.WhyAbsent(name); why != "" && len(warnings) < 5 {
			warnings = append(warnings, fmt.Sprintf("a run does not find %s: it %s", name, why))
		}
	}
	return warnings
}
