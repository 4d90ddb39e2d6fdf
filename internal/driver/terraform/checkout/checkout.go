// Package checkout reads a repository that has been run with plain Terraform or OpenTofu: its root modules, their
// values, and their states. It runs on the user's own machine, with their engine and credentials, and writes nothing
// into the repository or a backend.
package checkout

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/filetree"
	"cmpd/internal/format/textfile"
)

// Options say what to read, and how the repository has been run.
type Options struct {
	Dir string
	// Only and Exclude are patterns for the folders of root modules, below Dir.
	Only, Exclude []string
	// Engine is empty to go by each module's files.
	Engine string
	// BackendConfig and VarFiles are as for the engine's flags, with placeholders.
	BackendConfig, VarFiles []string
	// Workspaces, if set, are the only ones that are wanted.
	Workspaces []string
	// Env is the user's environment, as NAME=VALUE.
	Env []string
}

func (o Options) getenv(name string) string {
	value, _ := o.lookupEnv(name)
	return value
}

func (o Options) lookupEnv(name string) (string, bool) {
	for _, entry := range slices.Backward(o.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Checkout is a folder with root modules. Paths in it count from Top.
type Checkout struct {
	// Top is the folder that holds all that the modules reach. It is Dir, or one above.
	Top string
	// Roots are those that the options choose.
	Roots []*Root
	// Modules and Examples are the folders that were left out as such.
	Modules, Examples []string

	options Options
	// dir is the path of Dir, and files lists what is below it.
	dir   string
	files []string
	// allRoots has those too that the options leave out, so that an upload does not depend on them.
	allRoots []*Root
	// linksAbove is set if a link among the files leads above Top.
	linksAbove bool
}

// Open finds the root modules in a folder. Top is the top of its repository if the source is to be that, and else
// empty.
func Open(ctx context.Context, options Options, top string) (*Checkout, error) {
	dir, err := filepath.Abs(options.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, errStat := os.Stat(dir); err != nil || errStat != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", options.Dir)
	}
	const furthestUp = 4
	for up, from := 0, cmp.Or(top, dir); ctx.Err() == nil; up, from = up+1, filepath.Dir(from) {
		c := &Checkout{Top: from, options: options}
		c.dir = c.relative(dir)
		if err := c.listFiles(); err != nil {
			return nil, err
		}
		c.findRoots()
		_, notTop := os.Stat(filepath.Join(from, ".git"))
		if top != "" || notTop == nil || up == furthestUp || filepath.Dir(from) == "/" || !c.reachesAbove() {
			return c, c.choose()
		}
	}
	return nil, ctx.Err()
}

func (c *Checkout) reachesAbove() bool {
	return c.linksAbove || slices.ContainsFunc(c.allRoots, func(r *Root) bool {
		return r.module != nil && r.module.ReachesOutside
	})
}

func (c *Checkout) onDisk(name string) string { return filepath.Join(c.Top, name) }

// relative gives the path of a file on the disk. It starts with .. for one above Top.
func (c *Checkout) relative(file string) string {
	name, _ := filepath.Rel(c.Top, file) // both are absolute
	return name
}

// resolve follows the links in a path. One that leads nowhere stays as it is.
func (c *Checkout) resolve(name string) string {
	if target, err := filepath.EvalSymlinks(c.onDisk(name)); err == nil {
		return c.relative(target)
	}
	return name
}

// belowDir gives a path as the user thinks of it.
func (c *Checkout) belowDir(name string) string {
	below, _ := filepath.Rel(c.dir, name) // both count from Top
	return below
}

// listFiles leaves out hidden folders, and what tools leave behind.
func (c *Checkout) listFiles() error {
	return filepath.WalkDir(c.onDisk(c.dir), func(file string, entry fs.DirEntry, err error) error {
		name := c.relative(file)
		isHidden := strings.HasPrefix(path.Base(name), ".") || path.Base(name) == "node_modules"
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != c.dir && (isHidden || filetree.Ignored(name)):
			return fs.SkipDir
		case entry.IsDir() || filetree.Ignored(name):
			return nil
		case entry.Type()&fs.ModeSymlink != 0:
			target, _ := os.Readlink(file) // it has just been listed
			c.linksAbove = c.linksAbove || !path.IsAbs(target) && strings.HasPrefix(c.resolve(name), "../")
		}
		c.files = append(c.files, name)
		return nil
	})
}

// config is the tfconfig.Source of the files on the disk.
func (c *Checkout) config(dir string) map[string][]byte {
	files := map[string][]byte{}
	entries, _ := os.ReadDir(c.onDisk(dir)) // a call of a folder that is not there is reported as such
	for _, entry := range entries {
		name := entry.Name()
		if !tfconfig.IsModuleFile(name) {
			continue
		}
		if data, err := textfile.Read(c.onDisk(path.Join(dir, name))); err == nil {
			files[name] = data
		} else {
			files[name+filetree.AbsentSuffix] = []byte("file can't be read")
		}
	}
	return files
}

// choose keeps the roots that the options name. A pattern that matches nothing is a slip of the user's.
func (c *Checkout) choose() error {
	matchesAny := func(patterns []string, r *Root) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, r.Folder) })
	}
	for _, pattern := range slices.Concat(c.options.Only, c.options.Exclude) {
		if !slices.ContainsFunc(c.allRoots, func(r *Root) bool { return matches(pattern, r.Folder) }) {
			return fmt.Errorf("no root module below %s matches %s", c.options.Dir, pattern)
		}
	}
	for _, r := range c.allRoots {
		if (c.options.Only == nil || matchesAny(c.options.Only, r)) && !matchesAny(c.options.Exclude, r) {
			c.Roots = append(c.Roots, r)
		}
	}
	if len(c.Roots) == 0 {
		return fmt.Errorf("there is no root module in %s", c.options.Dir)
	}
	return nil
}

// matches reports whether a pattern names a folder, or one that it is in.
func matches(pattern, folder string) bool {
	for {
		if is, _ := path.Match(path.Clean(pattern), folder); is {
			return true
		} else if folder = path.Dir(folder); folder == "." {
			return false
		}
	}
}
