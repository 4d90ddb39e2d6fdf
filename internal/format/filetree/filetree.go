// Package filetree holds the files of a template source in memory. A tree is the same however
// it arrived, and no path in it leaves it. A link that would is kept by its name, and is never followed or written.
package filetree

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/format/textfile"
	"cmpd/internal/platform/fault"
)

// The limits of a source, unpacked.
const (
	MaxBytes = 100 << 20
	MaxFiles = 20_000
)

// file is a regular file, or a link if link is set.
type file struct {
	data       []byte
	executable bool
	link       string
	sum        [sha256.Size]byte
}

// Tree is a set of files, by their slash-separated path.
type Tree struct {
	files map[string]file
	// folders lists the names of the files in each folder that has any.
	folders map[string][]string
	size    int64
}

// New makes an empty tree. Add its files, then call Finish.
func New() *Tree {
	return &Tree{files: map[string]file{}, folders: map[string][]string{}}
}

var (
	// ignored is what tools leave beside templates. A state file must not become part of every stack.
	ignored = regexp.MustCompile(
		`(^|/)(\.git|\.terraform|\.terragrunt-cache|\.venv|terraform\.tfstate\.d|__MACOSX)(/|$)` +
			`|\.tfstate(\.\d+)?(\.backup)?$|(^|/)(\._[^/]*|\.DS_Store)$`)
	// config is what the engine itself parses, and would refuse in another encoding.
	config = regexp.MustCompile(`\.(tf|tofu|tfvars)(\.json)?$|(^|/)(metadata\.snc|\.terraform\.lock\.hcl)$`)
)

// Ignored reports whether a path is left out of every tree.
func Ignored(name string) bool { return ignored.MatchString(name) }

// IgnoredPattern is what Ignored matches, in a syntax that JavaScript reads too.
func IgnoredPattern() string { return ignored.String() }

// IsConfig reports whether a file is one that Config gives.
func IsConfig(name string) bool { return config.MatchString(name) }

func leaves(name string) bool {
	return name == ".." || strings.HasPrefix(name, "../") || path.IsAbs(name)
}

func (s *Tree) put(name string, f file) error {
	clean := path.Clean(name)
	switch {
	case leaves(clean) || clean == "." || strings.ContainsRune(name+f.link, 0):
		return fault.New(fault.Invalid, "the path %q leaves the source", name)
	case len(s.files) >= MaxFiles:
		return fault.New(fault.TooLarge, "the source has more than %d files", MaxFiles)
	}
	f.sum = sha256.Sum256(f.data)
	s.files[clean] = f
	return nil
}

// Reserve counts a file towards the limit on size.
func (s *Tree) Reserve(size int64) error {
	if s.size += size; size > MaxBytes || s.size > MaxBytes {
		return fault.New(fault.TooLarge, "the source is larger than %d MB", MaxBytes>>20)
	}
	return nil
}

// Room gives how many more bytes the tree may have.
func (s *Tree) Room() int64 { return MaxBytes - s.size }

// AddFile reads one file of the given size.
func (s *Tree) AddFile(name string, size int64, executable bool, content io.Reader) error {
	if err := s.Reserve(size); err != nil {
		return err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return fault.New(fault.Invalid, "reading %s: %s", name, err)
	}
	if IsConfig(name) {
		data = textfile.Clean(data)
	}
	return s.put(name, file{data: data, executable: executable})
}

// AddLink adds a symbolic link.
func (s *Tree) AddLink(name, target string) error {
	if target == "" {
		return fault.New(fault.Invalid, "the link %s points nowhere", name)
	}
	return s.put(name, file{link: target})
}

// Finish checks the paths.
func (s *Tree) Finish() error {
	clear(s.folders)
	for _, name := range s.Paths() {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := s.files[dir]; isFile {
				return fault.New(fault.Invalid, "%s is both a folder and a file or link", dir)
			}
		}
		s.folders[path.Dir(name)] = append(s.folders[path.Dir(name)], path.Base(name))
	}
	return nil
}

// resolve follows the links in a path a step at a time, as the kernel will. It fails if a step leaves the tree.
func (s *Tree) resolve(name string) (string, bool) {
	const maxLinks = 40
	at, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		link := s.files[next].link
		if link == "" {
			at = next
		} else {
			links, rest = links+1, append(strings.Split(link, "/"), rest...)
		}
		if leaves(next) || path.IsAbs(link) || links > maxLinks {
			return "", false
		}
	}
	return at, true
}

// Without gives a copy that lacks some of the files.
func (s *Tree) Without(isLeftOut func(name string) bool) *Tree {
	rest := New()
	for _, name := range s.Paths() {
		if !isLeftOut(name) {
			rest.files[name], rest.size = s.files[name], rest.size+int64(len(s.files[name].data))
		}
	}
	_ = rest.Finish() // a part of a sound tree is sound
	return rest
}

// Paths lists the files and links, in order.
func (s *Tree) Paths() []string { return slices.Sorted(maps.Keys(s.files)) }

// Folders lists the folders that have files, in order.
func (s *Tree) Folders() []string { return slices.Sorted(maps.Keys(s.folders)) }

// Config gives the files in a folder that the engine or cmpd parses, by name, with links followed.
// For one that is absent, it gives the reason, under that name and the AbsentSuffix.
func (s *Tree) Config(dir string) map[string][]byte {
	files := map[string][]byte{}
	dir, _ = s.resolve(dir)
	for _, name := range s.folders[dir] {
		if !IsConfig(name) {
			continue
		}
		if why := s.WhyAbsent(path.Join(dir, name)); why != "" {
			files[name+AbsentSuffix] = []byte(why)
		} else if f, ok := s.files[s.Resolve(path.Join(dir, name))]; ok {
			files[name] = textfile.Clean(f.data)
		}
	}
	return files
}

// Resolve gives a path with its links followed; empty if that leaves the tree.
func (s *Tree) Resolve(name string) string {
	resolved, _ := s.resolve(name)
	return resolved
}

// Digest identifies the content.
func (s *Tree) Digest() string { return s.DigestOf("", s.Paths()) }

// DigestOf identifies the content of some of the files, together with a label.
func (s *Tree) DigestOf(label string, paths []string) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q\n", label)
	for _, name := range paths {
		f := s.files[name]
		fmt.Fprintf(h, "%q %t %q %x\n", name, f.executable, f.link, f.sum)
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}

// Extract writes the files into a folder. Those in replace get that content instead.
func (s *Tree) Extract(dir string, replace map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, f := range s.files {
		if s.WhyAbsent(name) != "" {
			continue
		}
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if f.link != "" {
			err = root.Symlink(f.link, name)
		} else {
			err = root.WriteFile(name, f.data, f.mode())
		}
		if err != nil {
			return err
		}
	}
	for name, data := range replace {
		if err := root.WriteFile(name, data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (f file) mode() os.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// Readme gives the README.md in a folder, in whatever case it is named; nil if there is none.
func (s *Tree) Readme(dir string) []byte {
	for _, name := range s.folders[s.Resolve(dir)] {
		if strings.EqualFold(name, "README.md") {
			return textfile.Clean(s.files[s.Resolve(path.Join(dir, name))].data)
		}
	}
	return nil
}

// File gives the content of the file at a path, with links followed. Ok is false if there is no file there.
func (s *Tree) File(name string) (data []byte, executable, ok bool) {
	f, ok := s.files[s.Resolve(name)]
	return f.data, f.executable, ok
}
