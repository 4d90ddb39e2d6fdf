package terraform

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
)

var (
	hiddenFolder = regexp.MustCompile(`(^|/)\.[^/]`)
	// A module that only its examples and tests call is still meant to be used on its own.
	showsUse = regexp.MustCompile(`(^|/)(_?examples?|samples?|demos?|docs?|tests?|fixtures|wrappers)(/|$)`)
)

func hasFile(files map[string][]byte, test func(name string) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(files)), func(name string) bool {
		return test(strings.TrimSuffix(name, filetree.AbsentSuffix))
	})
}

// discovery is the reading of one source.
type discovery struct {
	*coverage
	terraform, tofu *tfconfig.Reader
	hasTofu         bool
	// called holds the folders that another module calls.
	called map[string]bool
}

// Discover reads every folder with Terraform files.
func (Driver) Discover(source *filetree.Tree) []driver.Found {
	d := discovery{
		coverage: newCoverage(source), called: map[string]bool{},
		terraform: &tfconfig.Reader{Source: source.Config}, tofu: &tfconfig.Reader{Source: source.Config, Tofu: true},
	}
	d.hasTofu = slices.ContainsFunc(d.paths, isTofuFile)
	var all []driver.Found
	byDir := map[string]driver.Found{}
	for _, dir := range source.Folders() {
		if files := source.Config(dir); hasFile(files, tfconfig.IsModuleFile) {
			byDir[dir] = d.read(dir, files)
			all = append(all, byDir[dir])
		}
	}
	for _, name := range d.paths {
		if linked, ok := byDir[source.Resolve(name)]; ok {
			linked.Path = name
			all = append(all, linked)
		}
	}
	for i, t := range all {
		all[i].IsRoot = !d.called[t.RunsAt] && !hiddenFolder.MatchString(t.Path)
	}
	return all
}

func (d discovery) read(dir string, files map[string][]byte) driver.Found {
	module, err := d.terraform.Read(dir)
	// A version is the same for both engines.
	readings := []*tfconfig.Module{module}
	if d.hasTofu {
		asTofu, errAsTofu := d.tofu.Read(dir)
		readings = append(readings, asTofu)
		if hasFile(files, isTofuFile) {
			module, err = asTofu, errAsTofu
		}
	}
	if err == nil {
		module.Schema().Try()
		err = cmp.Or(checkLockFile(dir, files), module.Incomplete)
	}
	covered := d.filesOf(readings)
	t := driver.Found{
		Path: dir, RunsAt: dir, Engine: binaries.Terraform, Version: d.source.DigestOf(dir, covered),
		Warnings: append(module.Warnings, d.absentAmong(covered)...), Config: driver.Config{},
		Readme: d.source.Readme(dir),
	}
	if module.Encrypts || !hasFile(files, isTerraformFile) {
		t.Engine = binaries.Tofu
	}
	if err != nil {
		t.Error = err.Error()
	}
	for _, reading := range readings {
		for _, folder := range reading.Folders {
			t.Config[folder] = d.source.Config(folder)
			if folder = d.source.Resolve(folder); folder != dir && folder != "." && !showsUse.MatchString(dir) {
				d.called[folder] = true
			}
		}
	}
	return t
}

// checkLockFile parses the template's own, as a worker will.
func checkLockFile(dir string, files map[string][]byte) error {
	name := path.Join(dir, lockfile.Name)
	err := driver.Enter(name)
	if err == nil {
		_, err = lockfile.Parse(string(files[lockfile.Name]))
	}
	return fault.Wrap(err, name)
}

func isTerraformFile(name string) bool { return tfconfig.IsModuleFile(name) && !isTofuFile(name) }

func isTofuFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".json"), ".tofu")
}
