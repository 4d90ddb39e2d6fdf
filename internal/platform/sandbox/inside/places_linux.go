package inside

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
)

// access is what a program may do in a place. Of two for the same path, the earlier counts.
type access int

const (
	hidden access = iota
	replaced
	readOnly
	writable
)

// place is a path of a Policy, with no link in it.
type place struct {
	path   string
	access access
	isDir  bool
}

// layout is a Policy as the disk has it.
type layout struct {
	// places has each folder before what is in it.
	places []place
	// links are those on the way to the places, with their targets.
	links map[string]string
	// seen saves asking twice for a folder that is on the way to several.
	seen map[string]fs.FileInfo
}

// system is what a strict sandbox opens for reading, besides what a Policy names.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/proc", "/sys",
	"/etc/resolv.conf", "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
}

func (r Request) layOut() layout {
	l := layout{links: map[string]string{}, seen: map[string]fs.FileInfo{}}
	l.add(hidden, r.Hidden...)
	l.add(replaced, r.Replaced)
	l.add(readOnly, r.ReadOnly...)
	l.add(writable, r.Writable...)
	l.add(writable, r.Temporary)
	if r.Strict {
		l.add(readOnly, system...)
	}
	slices.SortFunc(l.places, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.access, b.access))
	})
	l.places = slices.CompactFunc(l.places, func(a, b place) bool { return a.path == b.path })
	return l
}

func (l *layout) add(access access, paths ...string) {
	for _, given := range paths {
		if resolved, info := l.resolve(given); info != nil && resolved != "/" {
			l.places = append(l.places, place{resolved, access, info.IsDir()})
		}
	}
}

// resolve follows a path as the kernel would, and notes its links. It gives no info if the path leads nowhere.
func (l *layout) resolve(given string) (at string, info fs.FileInfo) {
	const mostLinks = 40
	if !path.IsAbs(given) {
		return "", nil
	}
	at, rest := "/", split(given, "/")
	for followed := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		if rest, info = rest[1:], l.lstat(next); info == nil {
			return "", nil
		} else if info.Mode()&fs.ModeSymlink == 0 {
			at = next
			continue
		}
		target, err := os.Readlink(next)
		if followed++; err != nil || followed > mostLinks {
			return "", nil
		}
		if l.links[next] = target; path.IsAbs(target) {
			at = "/"
		}
		rest = append(split(target, "/"), rest...)
	}
	return at, info
}

func (l *layout) lstat(path string) fs.FileInfo {
	info, ok := l.seen[path]
	if !ok {
		info, _ = os.Lstat(path) // what can't be seen here, the program can't reach either
		l.seen[path] = info
	}
	return info
}

// around gives the innermost place that a path is below, if any.
func (l *layout) around(path string) (place, bool) {
	for _, p := range slices.Backward(l.places) {
		if isBelow(path, p.path) {
			return p, true
		}
	}
	return place{}, false
}

func (l *layout) isPlace(path string) bool {
	return slices.ContainsFunc(l.places, func(p place) bool { return p.path == path })
}

func isBelow(path, dir string) bool {
	return len(path) > len(dir) && hasPrefix(path, dir) && (dir == "/" || path[len(dir)] == '/')
}
