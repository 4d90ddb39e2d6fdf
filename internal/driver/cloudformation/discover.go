package cloudformation

import (
	"path"
	"regexp"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/format/filetree"
)

// unlisted matches the folders of tools and libraries.
var unlisted = regexp.MustCompile(`(^|/)(\.[^/]|node_modules/)`)

// Discover finds each file that is a template. Its version covers that file and the local files that it reaches.
func (Driver) Discover(source *filetree.Tree) []driver.Found {
	var all []driver.Found
	isPart := map[string]bool{}
	for _, name := range source.Paths() {
		data, _, ok := source.File(name)
		if !ok || !cfntemplate.Is(name, data) {
			continue
		}
		file := source.Resolve(name)
		found := driver.Found{
			Path: name, RunsAt: file, Engine: Engine, Readme: source.Readme(path.Dir(file)),
			Config: driver.Config{path.Dir(file): {path.Base(file): data}},
		}
		if bundle, err := cfntemplate.Load(source, file); err != nil {
			// The mistake may be in another file, so it is a part of the version.
			found.Error, found.Version = err.Error(), source.DigestOf(err.Error(), []string{file})
		} else {
			found.Warnings, found.Version = bundle.Warnings, source.DigestOf(file, bundle.Files)
			for _, nested := range bundle.Nested {
				isPart[nested.Path] = true
			}
		}
		all = append(all, found)
	}
	for i, found := range all {
		all[i].IsRoot = !isPart[found.RunsAt] && !unlisted.MatchString(found.Path)
	}
	return all
}
