package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cmpd/internal/format/manifest"
)

// readPolicyFiles reads what a policy's rego or data names: a file, or those of a folder that have one of the endings.
func (l *loader) readPolicyFiles(root string, endings []string) (files []manifest.File, err error) {
	l.policyPaths = append(l.policyPaths, root)
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		data, err := readFile(l.console, root)
		return []manifest.File{{Shown: root, Data: data}}, err
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), "."):
			return nil
		}
		shown := filepath.Join(root, name)
		if slices.Contains(endings, path.Ext(name)) {
			data, err := readFile(l.console, shown)
			files = append(files, manifest.File{Name: name, Shown: shown, Data: data})
			return err
		} else if info, err := os.Stat(shown); err == nil && info.IsDir() {
			// To pass it over would lose its rules in silence.
			return fmt.Errorf("%s is a link to a folder; name that folder itself, in a list of {file: PATH}", shown)
		}
		return nil
	})
	if err == nil && files == nil {
		err = fmt.Errorf("%s has no file whose name ends in %s", root, strings.Join(endings, " or "))
	}
	return files, err
}

// isOfAPolicy reports whether a file is one that a policy names, or is in a folder that one does.
func (l *loader) isOfAPolicy(file string) bool {
	return slices.ContainsFunc(l.policyPaths, func(root string) bool {
		below, err := filepath.Rel(root, file)
		return err == nil && filepath.IsLocal(below)
	})
}
