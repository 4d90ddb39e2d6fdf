package inside

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"syscall"
)

// mounter makes a layout true in this process's mount namespace.
type mounter struct {
	layout
	strict      bool
	replacement string
	// trees holds what each place is to show, taken before anything is covered.
	trees map[string]uintptr
}

func (r Request) mount() error {
	// What is mounted here must not show outside. What the machine mounts later, such as a home, still shows here.
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_SLAVE, ""); err != nil {
		return failure("changing the mount", "/", err)
	}
	if r.PIDs {
		const flags = syscall.MS_NOSUID | syscall.MS_NODEV | syscall.MS_NOEXEC
		if err := syscall.Mount("proc", "/proc", "proc", flags, ""); err != nil {
			return failure("mounting", "/proc", err)
		}
	}
	if r.Users {
		// In a namespace of its own making, the program could rename what is mounted on only in this one.
		_ = os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0) // a container's is read-only
	}
	defer syscall.Umask(syscall.Umask(0))
	m := mounter{layout: r.layOut(), strict: r.Strict, replacement: r.Replacement, trees: map[string]uintptr{}}
	prepare := m.pin
	if r.Strict {
		prepare = emptyRoot
	}
	if err := inTurn(m.takeTrees, prepare, m.attach, m.restoreLinks, m.seal); err != nil || !r.Users {
		return err
	}
	return ownSSHSettings()
}

func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (m *mounter) takeTrees() (err error) {
	m.places = slices.DeleteFunc(slices.Clone(m.places), func(p place) bool {
		outer, ok := m.around(p.path)
		return ok && outer.access == p.access
	})
	for _, p := range m.places {
		switch {
		case p.access == writable:
			m.trees[p.path], err = cloneTree(p.path, 0)
		case p.access == replaced && m.lstat(m.replacement) != nil:
			m.trees[p.path], err = cloneTree(m.replacement, 0)
		case p.access == readOnly:
			m.trees[p.path], err = cloneTree(p.path, mountReadOnly)
		case !p.isDir:
			// With no devices allowed, not even root can open it.
			m.trees[p.path], err = cloneTree(os.DevNull, mountReadOnly|mountNoDevices)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pin mounts each folder and link on the way to a place onto itself, after which it can't be renamed or removed.
// Otherwise the program could move a place aside, and put its own there for cmpd to find.
func (m *mounter) pin() error {
	ways := map[string]bool{}
	ends := slices.Collect(maps.Keys(m.links))
	for _, p := range m.places {
		ends = append(ends, p.path)
	}
	for _, way := range ends {
		for ; way != "/" && way != "/proc" && !isBelow(way, "/proc"); way = path.Dir(way) {
			ways[way] = true
		}
	}
	for _, way := range slices.Sorted(maps.Keys(ways)) {
		if _, inside := m.around(way); inside || m.isPlace(way) || !mayChange(path.Dir(way)) {
			continue
		}
		tree, err := cloneTree(way, 0)
		if err != nil {
			return err
		}
		if err := attachTree(tree, way); err != nil {
			return err
		}
	}
	return nil
}

// mayChange reports whether this user can write in a folder, or owns it and so could allow that.
func mayChange(dir string) bool {
	const write = 2
	var stat syscall.Stat_t
	return syscall.Access(dir, write) == nil || syscall.Stat(dir, &stat) != nil || int(stat.Uid) == os.Geteuid()
}

// emptyRoot leaves nothing of the machine's files but the trees that have been taken.
func emptyRoot() error {
	const anywhere = "/dev"
	return inTurn(
		func() error { return mountEmpty(anywhere, "0755") },
		func() error { return os.Chdir(anywhere) },
		func() error { return failure("replacing", "/", syscall.PivotRoot(".", ".")) },
		func() error { return failure("unmounting", "/", syscall.Unmount(".", syscall.MNT_DETACH)) },
		func() error { return os.Mkdir("/tmp", 0o755) },
		func() error { return os.MkdirAll("/dev/shm", 0o755) },
		func() error { return mountEmpty("/dev/shm", "1777") },
		func() error { return os.Symlink("/proc/self/fd", "/dev/fd") },
		func() error { return os.Symlink("fd/0", "/dev/stdin") },
		func() error { return os.Symlink("fd/1", "/dev/stdout") },
		func() error { return os.Symlink("fd/2", "/dev/stderr") },
	)
}

// passOnly is the mode of a hidden folder, which can be passed through to a place in it, but not listed.
const passOnly = 0o311

// makeWay makes the folders above a path, if that is in a folder that was mounted here empty.
func (m *mounter) makeWay(to string) (made bool, err error) {
	switch outer, inside := m.around(to); {
	case inside && outer.access <= replaced:
		return true, os.MkdirAll(path.Dir(to), passOnly)
	case !inside && m.strict:
		return true, os.MkdirAll(path.Dir(to), 0o755)
	}
	return false, nil
}

func (m *mounter) attach() error {
	for _, p := range m.places {
		if err := m.attachOne(p); err != nil {
			return err
		}
	}
	return nil
}

func (m *mounter) attachOne(p place) error {
	made, err := m.makeWay(p.path)
	if made && err == nil && p.isDir {
		err = os.Mkdir(p.path, 0o755)
	} else if made && err == nil {
		err = failure("making", p.path, syscall.Mknod(p.path, syscall.S_IFREG|0o600, 0))
	}
	tree, hasTree := m.trees[p.path]
	switch {
	case err != nil && !errors.Is(err, fs.ErrExist): // another sandbox may have the same replacement
		return err
	case hasTree:
		return attachTree(tree, p.path)
	case p.access == replaced:
		return mountEmpty(p.path, "0755")
	}
	return mountEmpty(p.path, strconv.FormatInt(passOnly, 8))
}

// restoreLinks makes those again that have been covered, so that each place is still found by the path it was given.
func (m *mounter) restoreLinks() error {
	for link, target := range m.links {
		made, err := m.makeWay(link)
		if made && err == nil {
			err = os.Symlink(target, link)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// seal makes the empty folders read-only, once the ways through them are made.
func (m *mounter) seal() error {
	for _, p := range m.places {
		if p.access != hidden || !p.isDir {
			continue
		}
		if err := makeReadOnly(p.path); err != nil {
			return err
		}
	}
	if m.strict {
		return makeReadOnly("/")
	}
	return nil
}

// ownSSHSettings puts copies in the place of the machine's settings for ssh. In a user namespace root's files seem to
// be nobody's, and ssh refuses to start if it includes a file of another user's.
func ownSSHSettings() error {
	const dir = "/etc/ssh/ssh_config.d"
	entries, _ := os.ReadDir(dir) // many machines have none
	if len(entries) == 0 {
		return nil
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if data, err := os.ReadFile(name); err == nil {
			files[name] = data
		}
	}
	if err := mountEmpty(dir, "0755"); err != nil {
		return err
	}
	for name, data := range files {
		if err := os.WriteFile(name, data, 0o644); err != nil {
			return err
		}
	}
	return makeReadOnly(dir)
}
