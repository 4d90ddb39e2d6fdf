package filetree

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"cmpd/internal/format/textfile"
)

// ignoreFile lists what is not to be uploaded from its folder and below, in the syntax of a .gitignore.
const ignoreFile = ".terraformignore"

// ignoreRules are those of several such files, the outer ones first.
type ignoreRules []gitignore.Pattern

func (r *ignoreRules) add(dir string, file []byte) {
	var domain []string
	if dir != "." {
		domain = strings.Split(dir, "/")
	}
	for line := range strings.Lines(string(textfile.Clean(file))) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			*r = append(*r, gitignore.ParsePattern(line, domain))
		}
	}
}

func (r ignoreRules) match(name string, isDir bool) bool {
	return name != "." && gitignore.NewMatcher(r).Match(strings.Split(name, "/"), isDir)
}

// rulesAbove gives those of the folders that a folder is in, up to the top of its repository, and its path from there.
// Rules that leave out the folder itself are meant for an upload of something else.
func rulesAbove(dir string) (rules ignoreRules, prefix string) {
	top, _ := filepath.Abs(dir) // without a working folder, it finds no rules
	var parts []string
	for ; !exists(filepath.Join(top, ".git")); top = filepath.Dir(top) {
		if top == filepath.Dir(top) {
			return nil, "."
		}
		parts = slices.Insert(parts, 0, filepath.Base(top))
	}
	prefix = "."
	for _, part := range parts {
		own, _ := os.ReadFile(filepath.Join(top, prefix, ignoreFile)) // most have none
		rules.add(prefix, own)
		prefix = path.Join(prefix, part)
	}
	if rules.match(prefix, true) {
		return nil, "."
	}
	return rules, prefix
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// ForUpload is FromFolder, without what .terraformignore files name.
func ForUpload(dir string) (*Tree, error) {
	return ForUploadWithout(dir, func(string) bool { return false })
}

// ForUploadWithout is ForUpload, without some more files.
func ForUploadWithout(dir string, isLeftOut func(file string) bool) (*Tree, error) {
	files := os.DirFS(dir)
	rules, prefix := rulesAbove(dir)
	return fromFS(files, func(name string, isDir bool) bool {
		fromTop := path.Join(prefix, name)
		// A folder that is left out is entered all the same, since a later rule may take back a file in it.
		if isDir && !rules.match(fromTop, true) {
			own, _ := fs.ReadFile(files, path.Join(name, ignoreFile))
			rules.add(fromTop, own)
		}
		return name != "." && (rules.match(fromTop, isDir) || isLeftOut(name))
	})
}

// DropIgnored removes what the tree's own .terraformignore files name.
func (s *Tree) DropIgnored() error {
	var rules ignoreRules
	for _, dir := range s.Folders() {
		own, _, _ := s.File(path.Join(dir, ignoreFile))
		rules.add(dir, own)
	}
	for name := range s.files {
		if rules.match(name, false) {
			delete(s.files, name)
		}
	}
	return s.Finish()
}
