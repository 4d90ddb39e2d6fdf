package process

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported is nil on a system that can run the server.
func Supported() error { return nil }

// Tied gives a child a process group of its own, and the signal when the thread that started it ends.
func Tied(attributes *syscall.SysProcAttr, signal syscall.Signal) *syscall.SysProcAttr {
	attributes.Setpgid, attributes.Pdeathsig = true, signal
	return attributes
}

// OnParentDeath chooses the signal that this process gets when its parent ends.
func OnParentDeath(signal syscall.Signal) error {
	return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(signal), 0, 0, 0)
}

// Disguised starts a child in a user namespace, where it keeps its user's access to files under the number of nobody.
func Disguised(uid, gid int) *syscall.SysProcAttr {
	const nobody = 65534
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: nobody, HostID: gid, Size: 1}},
	}
}

// MissingCapabilities names those that this process lacks to run and watch another user's programs.
func MissingCapabilities() (missing []string, err error) {
	var held [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]); err != nil {
		return nil, err
	}
	// SYS_PTRACE is what shows where another user's process works, and so finds an engine that has lost its supervisor.
	for name, bit := range map[string]int{
		"CHOWN": unix.CAP_CHOWN, "DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE,
		"FOWNER": unix.CAP_FOWNER, "KILL": unix.CAP_KILL,
		"SETGID": unix.CAP_SETGID, "SETUID": unix.CAP_SETUID, "SYS_PTRACE": unix.CAP_SYS_PTRACE,
	} {
		if held[0].Effective&(1<<bit) == 0 {
			missing = append(missing, name)
		}
	}
	slices.Sort(missing)
	return missing, nil
}

// Reserve takes room on the disk for a part of a file, and leaves the file's size as it is.
func Reserve(file *os.File, offset, length int64) error {
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, length)
}

// DiskOf describes the file system that a path is on.
func DiskOf(path string) (Disk, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	return Disk{
		Free: stat.Bavail * uint64(stat.Bsize), Files: stat.Files, FreeFiles: stat.Ffree,
		NoExec: stat.Flags&unix.ST_NOEXEC != 0,
	}, err
}

// SignalOnHangUp has the kernel signal a process, once, when nobody holds the other end of a pipe any more. That
// process must hold this end. A negative pid is a group's, and 0 takes an earlier call back.
func SignalOnHangUp(readEnd *os.File, pid int, signal syscall.Signal) error {
	settings := [][2]int{{unix.F_SETOWN, pid}, {unix.F_SETSIG, int(signal)}, {unix.F_SETFL, unix.O_ASYNC}}
	for _, setting := range settings {
		if _, err := unix.FcntlInt(readEnd.Fd(), setting[0], setting[1]); err != nil {
			return err
		}
	}
	return nil
}

// SignalChanges has the kernel send this process SIGIO whenever a file in the folder changes, by dnotify.
func SignalChanges(dir string) error {
	const modify, create, rename, multishot = 0x2, 0x4, 0x10, 0x80000000
	fd, err := unix.Open(dir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_NOTIFY, modify|create|rename|multishot)
	return err
}

// CreateUnnamed makes a private file in a folder, of which nothing is left unless it is given a Name.
func CreateUnnamed(dir string) (*os.File, error) {
	return os.OpenFile(dir, unix.O_TMPFILE|os.O_WRONLY, 0o600)
}

// Name gives a file of CreateUnnamed a path that is free.
func Name(file *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", file.Fd()), unix.AT_FDCWD, path,
		unix.AT_SYMLINK_FOLLOW)
}
