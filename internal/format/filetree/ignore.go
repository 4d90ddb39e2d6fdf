package filetree

import (
	"io/fs"
	"os"
	"path"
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

// ForUpload is FromFolder, without what the folder's .terraformignore files name.
func ForUpload(dir string) (*Tree, error) {
	files := os.DirFS(dir)
	var rules ignoreRules
	return fromFS(files, func(name string, isDir bool) bool {
		// A folder that is left out is entered all the same, since a later rule may take back a file in it.
		if isDir && !rules.match(name, true) {
			own, _ := fs.ReadFile(files, path.Join(name, ignoreFile)) // most have none
			rules.add(name, own)
		}
		return rules.match(name, isDir)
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
