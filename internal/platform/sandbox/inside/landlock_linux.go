package inside

import (
	"os"
	"path"
	"syscall"
	"unsafe"
)

// rights are Landlock's, on files.
type rights uint64

const (
	execute   rights = 1 << 0
	writeFile rights = 1 << 1
	readFile  rights = 1 << 2
	list      rights = 1 << 3
	makeBlock rights = 1 << 11
	// refer is for a link or a rename from one folder to another. The rights below it are those of the first version.
	refer    rights = 1 << 13
	truncate rights = 1 << 14
	connect  rights = 1 << 16

	readRights = execute | readFile | list | connect
	// fileRights are those that a rule for something other than a folder may have.
	fileRights = execute | readFile | connect | writeFile | truncate
	allRights  = ^rights(0)
)

// LandlockVersion gives that of the kernel's interface; 0 for none.
func LandlockVersion() int {
	const askVersion = 1
	version, _, errno := syscall.Syscall(sysLandlockCreate, 0, 0, askVersion)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// ruleset denies the rights that it handles, but where a rule grants them.
type ruleset struct {
	fd      uintptr
	handled rights
}

// newRuleset gives one that keeps a program from other processes. Without a mount namespace, it guards the files too.
func (r Request) newRuleset() (ruleset, error) {
	const abstractSockets, signals = 1, 2
	attributes := struct{ files, network, scopes uint64 }{files: uint64(r.handledRights())}
	if r.Landlock >= LandlockSignals {
		attributes.scopes = abstractSockets | signals
	}
	fd, _, errno := syscall.Syscall(sysLandlockCreate,
		uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return ruleset{}, failure("making", "Landlock's rules", errno)
	}
	rules := ruleset{fd, r.handledRights()}
	if r.Mounts {
		return rules, rules.grant("/", refer)
	}
	l := r.layOut()
	for _, p := range l.places {
		if p.access < readOnly {
			continue
		}
		if err := rules.grantAround(&l, p.path, p.rights()); err != nil {
			return rules, err
		}
	}
	return rules, rules.grantAround(&l, "/", allRights)
}

func (m Means) handledRights() rights {
	if m.Mounts {
		return makeBlock | refer // handling any right forbids changing the mounts
	}
	handled := refer - 1
	for version, right := range map[int]rights{
		LandlockRenames: refer, LandlockTruncate: truncate, LandlockSockets: connect,
	} {
		if m.Landlock >= version {
			handled |= right
		}
	}
	return handled
}

// rights gives the most that may be granted on a place, and so on each folder above it.
func (p place) rights() rights {
	switch {
	case p.access == writable:
		return allRights
	case p.access == readOnly:
		return readRights
	case p.isDir:
		return 0
	}
	return list
}

// grantAround grants rights on a path, but not on the places below it. A right on a folder holds for all that is in
// it, so a folder above a place gets only what that place may have, and its other entries get the rest one by one.
func (r ruleset) grantAround(l *layout, at string, wanted rights) error {
	allowed := wanted
	for _, p := range l.places {
		if isBelow(p.path, at) {
			allowed &= p.rights()
		}
	}
	for link := range l.links {
		if isBelow(link, at) {
			allowed &= readRights
		}
	}
	if err := r.grant(at, allowed); err != nil || allowed == wanted {
		return err
	}
	entries, _ := os.ReadDir(at) // what can't be listed stays closed
	for _, entry := range entries {
		if inner := path.Join(at, entry.Name()); !l.isPlace(inner) {
			if err := r.grantAround(l, inner, wanted); err != nil {
				return err
			}
		}
	}
	return nil
}

// grant follows no link, since that may lead to a hidden place.
func (r ruleset) grant(on string, granted rights) error {
	const pathBeneath = 1
	fd, err := syscall.Open(on, oPath|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil // it has just been removed, or is out of this user's reach
	}
	defer syscall.Close(fd)
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT == syscall.S_IFLNK {
		return nil
	} else if stat.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		granted &= fileRights
	}
	rule := struct {
		granted rights
		fd      int32
	}{granted & r.handled, int32(fd)}
	if rule.granted == 0 {
		return nil
	}
	_, _, errno := syscall.Syscall6(sysLandlockAddRule, r.fd, pathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno == syscall.EBADFD {
		return nil // it is one of the kernel's own files, which need no rule
	}
	return failure("adding Landlock's rule for", on, errno)
}

// enforce binds this thread, and what it starts or becomes.
func (r ruleset) enforce() error {
	_, _, errno := syscall.Syscall(sysLandlockEnforce, r.fd, 0, 0)
	return failure("enforcing", "Landlock's rules", errno)
}
