package inside

import (
	"os"
	"syscall"
	"unsafe"
)

// What package syscall lacks. These numbers are the same on amd64 and arm64.
const (
	sysOpenTree        = 428
	sysMoveMount       = 429
	sysMountSetattr    = 442
	sysLandlockCreate  = 444
	sysLandlockAddRule = 445
	sysLandlockEnforce = 446

	oPath = 0x200000

	atCwd       = ^uintptr(99) // -100
	atNoFollow  = 0x100
	atEmptyPath = 0x1000
	atRecursive = 0x8000

	mountReadOnly  = 0x1
	mountNoDevices = 0x4
)

// failure says what a call was for, if it has failed.
func failure(activity, path string, err error) error {
	if err == nil || err == syscall.Errno(0) { //nolint:errorlint // it is a bare number
		return nil
	}
	return &os.PathError{Op: activity, Path: path, Err: err}
}

// terminated gives a path as the kernel takes it.
func terminated(path string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(path + "\x00")) }

// cloneTree gives a copy of the mounts at a path and below it, which is attached nowhere. It follows no link.
func cloneTree(path string, attributes uint64) (tree uintptr, err error) {
	const clone = 0x1
	tree, _, errno := syscall.Syscall(sysOpenTree,
		atCwd, uintptr(terminated(path)), clone|syscall.O_CLOEXEC|atRecursive|atNoFollow)
	if errno == 0 && attributes != 0 {
		errno = setAttributes(tree, "", atEmptyPath|atRecursive, attributes)
	}
	return tree, failure("copying the mounts at", path, errno)
}

func attachTree(tree uintptr, path string) error {
	const fromEmptyPath = 0x4
	defer syscall.Close(int(tree))
	_, _, errno := syscall.Syscall6(sysMoveMount,
		tree, uintptr(terminated("")), atCwd, uintptr(terminated(path)), fromEmptyPath, 0)
	return failure("mounting", path, errno)
}

func setAttributes(at uintptr, path string, flags uintptr, attributes uint64) syscall.Errno {
	change := struct{ set, clear, propagation, userNamespace uint64 }{set: attributes}
	_, _, errno := syscall.Syscall6(sysMountSetattr,
		at, uintptr(terminated(path)), flags, uintptr(unsafe.Pointer(&change)), unsafe.Sizeof(change), 0)
	return errno
}

// makeReadOnly leaves the mounts below the path as they are.
func makeReadOnly(path string) error {
	return failure("protecting", path, setAttributes(atCwd, path, 0, mountReadOnly))
}

func mountEmpty(path, mode string) error {
	return failure("covering", path,
		syscall.Mount("sandbox", path, "tmpfs", syscall.MS_NOSUID|syscall.MS_NODEV, "mode="+mode))
}

// Capabilities, as bits.
const (
	capChown       = 1 << 0
	capDACOverride = 1 << 1
	capFowner      = 1 << 3
	capFsetid      = 1 << 4
	capKill        = 1 << 5
	capSetgid      = 1 << 6
	capSetuid      = 1 << 7
	capBindService = 1 << 10
)

// keepCapabilities takes all others from this thread. No program that it starts gets any back, not even as root.
func keepCapabilities(kept uint32) error {
	const version3, noNewPrivileges = 0x20080522, 38
	header := struct{ version, pid uint32 }{version: version3}
	var held, left [2]struct{ effective, permitted, inheritable uint32 }
	_, _, errno := syscall.RawSyscall(syscall.SYS_CAPGET,
		uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&held)), 0)
	if errno == 0 {
		left[0].effective, left[0].permitted = held[0].effective&kept, held[0].permitted&kept
		_, _, errno = syscall.RawSyscall(syscall.SYS_CAPSET,
			uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&left)), 0)
	}
	if errno == 0 {
		_, _, errno = syscall.RawSyscall(syscall.SYS_PRCTL, noNewPrivileges, 1, 0)
	}
	return failure("giving up", "capabilities", errno)
}
