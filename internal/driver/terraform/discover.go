package terraform

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/filetree"
)

var (
	hiddenFolder = regexp.MustCompile(`(^|/)\.[^/]`)
	// A module that only its examples and tests call is still meant to be used on its own.
	showsUse = regexp.MustCompile(`(^|/)(_?examples?|samples?|demos?|docs?|tests?|fixtures|wrappers)(/|$)`)
)

func hasFile(files map[string][]byte, test func(name string) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(files)), test)
}

// Discover reads every folder with Terraform files.
func (Driver) Discover(source *filetree.Tree) []driver.Found {
	terraform, tofu := &tfconfig.Reader{Source: source.Config}, &tfconfig.Reader{Source: source.Config, Tofu: true}
	paths := source.Paths()
	hasTofu := slices.ContainsFunc(paths, isTofuFile)
	var all []driver.Found
	called := map[string]bool{}
	for _, dir := range source.Folders() {
		files := source.Config(dir)
		if !hasFile(files, tfconfig.IsModuleFile) {
			continue
		}
		module, err := terraform.Read(dir)
		reached := module.Folders
		if hasTofu {
			asTofu, errAsTofu := tofu.Read(dir)
			reached = append(reached, asTofu.Folders...)
			if hasFile(files, isTofuFile) {
				module, err = asTofu, errAsTofu
			}
		}
		t := driver.Found{
			Path: dir, RunsAt: dir, Engine: binaries.Terraform, Warnings: module.Warnings, Config: driver.Config{},
			Readme: source.Readme(dir),
		}
		if !hasFile(files, isTerraformFile) {
			t.Engine = binaries.Tofu
		}
		if err != nil {
			t.Error = err.Error()
		}
		for _, folder := range reached {
			t.Config[folder] = source.Config(folder)
			folder = source.Resolve(folder)
			called[folder] = called[folder] || folder != dir && folder != "." && !showsUse.MatchString(dir)
		}
		t.Version = source.DigestOf(dir, slices.DeleteFunc(slices.Clone(paths), ignorer(source, t.Config)))
		all = append(all, t)
	}
	byDir := map[string]driver.Found{}
	for _, t := range all {
		byDir[t.RunsAt] = t
	}
	for _, name := range paths {
		if linked, ok := byDir[source.Resolve(name)]; ok {
			linked.Path = name
			all = append(all, linked)
		}
	}
	for i, t := range all {
		all[i].IsRoot = !called[t.RunsAt] && !hiddenFolder.MatchString(t.Path)
	}
	return all
}

func isTerraformFile(name string) bool { return tfconfig.IsModuleFile(name) && !isTofuFile(name) }

func isTofuFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tofu")
}

// ignorer tells the files that can't matter to the template, so that a change to another template,
// or to a README, makes no new version of this one. Any other file may be read by it.
func ignorer(source *filetree.Tree, config driver.Config) func(name string) bool {
	reached, readsReadme := map[string]bool{}, false
	for dir, files := range config {
		reached[source.Resolve(dir)] = true
		for name, text := range files {
			reached[source.Resolve(path.Join(dir, name))] = true
			readsReadme = readsReadme || bytes.Contains(text, []byte("/README.md\""))
		}
	}
	return func(name string) bool {
		base := path.Base(name)
		return !reached[name] && !reached[path.Dir(name)] &&
			(tfconfig.IsModuleFile(base) || base == ".terraform.lock.hcl" || base == "README.md" && !readsReadme)
	}
}
