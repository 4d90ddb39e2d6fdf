package checkout

import (
	"bytes"
	"errors"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/backends"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/fsutil"
)

// Root is a root module.
type Root struct {
	// Path counts from the top of the source, and Folder from the folder that the user has named.
	Path, Folder string
	Engine       string
	// Schema is nil if there is an Err, which says why it can't be brought in.
	Schema *driver.Schema
	Err    error

	module *tfconfig.Module
	// files are those in its folder and below, but not in another module's.
	files []string
}

func (r *Root) isTofu() bool { return r.Engine == binaries.Tofu }

var (
	// A folder named test or demo is not among these, since it is often a real environment.
	exampleFolder  = regexp.MustCompile(`(^|/)(_?examples?|samples?|fixtures|testdata)(/|$)`)
	modulesFolder  = regexp.MustCompile(`(^|/)_?modules?(/|$)`)
	tofuFile       = regexp.MustCompile(`\.tofu(\.json)?$`)
	terragruntFile = regexp.MustCompile(`(^|/)terragrunt(\.stack)?\.hcl(\.json)?$`)
	// terragruntSource captures the end of a local source's path, after all that leads up or is computed.
	terragruntSource = regexp.MustCompile(`(?m)^\s*source\s*=\s*"(?:.*\})?[./]*([^"?]*)`)

	errTerragrunt = errors.New("this is run by Terragrunt, which is not supported: " +
		"cmpd can't tell its backend or its inputs. Leave it out with --exclude")
)

func (c *Checkout) findRoots() {
	folders := c.readFolders()
	units, unitSources := c.terragrunt()
	called := map[string]bool{}
	for _, r := range folders {
		for _, callee := range r.module.Folders[1:] {
			called[c.resolve(callee)] = called[c.resolve(callee)] || !exampleFolder.MatchString(r.Folder)
		}
	}
	for _, r := range folders {
		isUnitSource := slices.ContainsFunc(unitSources, func(end string) bool {
			return strings.HasSuffix("/"+r.Path, "/"+end)
		})
		switch {
		case slices.Contains(units, r.Path):
		case exampleFolder.MatchString(r.Folder):
			c.Examples = append(c.Examples, r.Folder)
		case c.isRoot(r, called[r.Path] || isUnitSource):
			c.allRoots = append(c.allRoots, r)
		default:
			c.Modules = append(c.Modules, r.Folder)
		}
	}
	for _, unit := range units {
		c.allRoots = append(c.allRoots, &Root{Path: unit, Folder: c.belowDir(unit), Err: errTerragrunt})
	}
	slices.SortFunc(c.allRoots, func(a, b *Root) int { return strings.Compare(a.Path, b.Path) })
}

// readFolders reads each folder with Terraform's files as if it were a root module, and gives it its files.
func (c *Checkout) readFolders() (folders []*Root) {
	readers := map[bool]*tfconfig.Reader{false: {Source: c.config}, true: {Source: c.config, Tofu: true}}
	byPath := map[string]*Root{}
	for _, name := range c.files {
		dir := path.Dir(name)
		if byPath[dir] != nil || !tfconfig.IsModuleFile(path.Base(name)) {
			continue
		}
		r := &Root{Path: dir, Folder: c.belowDir(dir), Engine: c.engineOf(dir, readers[true])}
		if r.module, r.Err = readers[r.isTofu()].Read(dir); r.Err == nil {
			r.Err = r.module.Incomplete
		}
		if r.Err == nil {
			r.Schema = r.module.Schema()
		}
		byPath[dir], folders = r, append(folders, r)
	}
	for _, name := range c.files {
		dir := path.Dir(name)
		for byPath[dir] == nil && dir != "." {
			dir = path.Dir(dir)
		}
		if r := byPath[dir]; r != nil {
			r.files = append(r.files, name)
		}
	}
	return folders
}

// engineOf takes OpenTofu for a module that shows signs of it, and where the machine has no other.
func (c *Checkout) engineOf(dir string, asTofu *tfconfig.Reader) string {
	if c.options.Engine != "" {
		return c.options.Engine
	}
	lock, _ := os.ReadFile(c.onDisk(path.Join(dir, lockfile.Name))) // many have none
	hasTofuFile := slices.ContainsFunc(c.files, func(name string) bool {
		return path.Dir(name) == dir && tofuFile.MatchString(name)
	})
	if hasTofuFile || bytes.Contains(lock, []byte("registry.opentofu.org")) || asTofu.Reach(dir).Encrypts ||
		c.nearest(dir, ".opentofu-version") != "" ||
		c.program(binaries.Terraform) == "" && c.program(binaries.Tofu) != "" {
		return binaries.Tofu
	}
	return binaries.Terraform
}

// nearest gives the file of a name in a folder or above it, on the disk; empty if there is none.
func (c *Checkout) nearest(dir, name string) string {
	for dir = c.onDisk(dir); dir != "/"; dir = path.Dir(dir) {
		if file := path.Join(dir, name); fsutil.Exists(file) {
			return file
		}
	}
	return ""
}

// isRoot goes by a state first. A module that others call may have an empty backend block, which says nothing.
func (c *Checkout) isRoot(r *Root, isCalled bool) bool {
	backend, _ := r.module.OwnBackend(nil, r.isTofu())
	_, _, unplaced := backends.Locate(backend, r.Path)
	switch {
	case backend.Type == "local" && len(c.localStates(r, backend)) > 0:
		return true
	case r.module.HasBackend():
		return !isCalled || backend.Type != "local" && unplaced == nil
	case isCalled || modulesFolder.MatchString(r.Folder):
		return false
	}
	return r.Err != nil || len(r.module.Configurations()) > 0
}

// terragrunt gives the folders that Terragrunt runs, and the ends of the paths of the modules that it runs there.
func (c *Checkout) terragrunt() (units, sources []string) {
	for _, name := range c.files {
		if terragruntFile.MatchString(name) && !exampleFolder.MatchString(c.belowDir(name)) {
			units = append(units, path.Dir(name))
		} else if path.Ext(name) != ".hcl" {
			continue
		}
		text, _ := textfile.Read(c.onDisk(name)) // its folder is reported either way
		for _, match := range terragruntSource.FindAllSubmatch(text, -1) {
			sources = append(sources, path.Clean(string(match[1])))
		}
	}
	if units == nil {
		return nil, nil
	}
	return slices.Compact(units), sources
}
