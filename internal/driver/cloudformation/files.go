package cloudformation

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"cmpd/internal/driver/cloudformation/cfntemplate"
	"cmpd/internal/format/filetree"
)

// IsTemplate reports whether a file is meant as a template, though it may be a broken one.
func IsTemplate(name string, data []byte) bool { return cfntemplate.Is(name, data) }

// HasExtension reports whether a file of this name may be a template.
func HasExtension(name string) bool { return cfntemplate.HasExtension(name) }

// Gather reads a template on this machine, with the local files that it reaches and the README.md beside it. Top is the
// smallest folder that holds them all and the ways to them, and the tree's paths start there.
func Gather(file string) (source *filetree.Tree, top string, err error) {
	g := gatherer{files: map[string]localFile{}, folders: map[string]bool{}}
	if err := g.addTemplate(file, true); err != nil {
		return nil, "", err
	}
	top = filepath.Dir(file)
	if err := g.addFile(filepath.Join(top, "README.md")); err != nil && !os.IsNotExist(err) {
		return nil, "", err
	}
	for dir := range g.folders {
		for !strings.HasPrefix(dir+"/", strings.TrimSuffix(top, "/")+"/") {
			top = filepath.Dir(top)
		}
	}
	source = filetree.New()
	for name, f := range g.files {
		within := strings.TrimPrefix(name[len(top):], "/")
		if err := source.AddFile(within, int64(len(f.data)), f.executable, bytes.NewReader(f.data)); err != nil {
			return nil, "", err
		}
	}
	return source, top, source.Finish()
}

// gatherer holds files by their absolute path.
type gatherer struct {
	files map[string]localFile
	// folders holds the highest one that each path passes through: for ../app/a.yaml, the one above app.
	folders map[string]bool
}

var leadingUp = regexp.MustCompile(`^(\.\./)*`)

type localFile struct {
	data       []byte
	executable bool
}

// addTemplate leaves out a nested one that is missing or broken. Discovery then names the mistake, with its line.
func (g gatherer) addTemplate(file string, isRoot bool) error {
	if _, added := g.files[file]; added {
		return nil
	}
	if err := g.addFile(file); err != nil && (isRoot || !os.IsNotExist(err)) {
		return err
	}
	if isRoot && !cfntemplate.Is(file, g.files[file].data) {
		return fmt.Errorf("%s is no CloudFormation template, which is a .yaml, .yml, .json, .template or .cfn file "+
			"with Resources; for a Terraform module, give its folder", filepath.Base(file))
	}
	template, err := cfntemplate.Parse(filepath.Base(file), g.files[file].data)
	if err != nil {
		return nil //nolint:nilerr // as above
	}
	nested, others := template.LocalFiles()
	for i, name := range append(nested, others...) {
		if filepath.IsAbs(name) {
			continue
		}
		g.folders[filepath.Join(filepath.Dir(file), leadingUp.FindString(name+"/"))] = true
		name = filepath.Join(filepath.Dir(file), name)
		switch info, errStat := os.Stat(name); {
		case errStat != nil:
			continue
		case info.IsDir():
			err = g.addFolder(name)
		case i < len(nested):
			err = g.addTemplate(name, false)
		default:
			err = g.addFile(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (g gatherer) addFile(name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > filetree.MaxBytes {
		return fmt.Errorf("%s is not a plain file of at most %d MB", name, filetree.MaxBytes>>20)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	g.files[name] = localFile{data, info.Mode()&0o100 != 0}
	return nil
}

func (g gatherer) addFolder(dir string) error {
	folder, err := filetree.FromFolder(dir)
	if err != nil {
		return fmt.Errorf("reading %s: %w", dir, err)
	}
	for _, name := range folder.Paths() {
		if why := folder.WhyAbsent(name); why != "" {
			return fmt.Errorf("reading %s: %s %s", dir, name, why)
		}
		if data, executable, isFile := folder.File(name); isFile {
			g.files[filepath.Join(dir, name)] = localFile{data, executable}
		}
	}
	return nil
}
