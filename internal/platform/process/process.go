// Package process starts cmpd again in another role, and finds and ends what an earlier cmpd left running.
package process

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Self is this program, even after an upgrade has replaced its file.
var Self = "/proc/self/exe"

// RoleVariable tells a child that it is a supervisor or a script runner, and not the CLI.
const RoleVariable = "CMPD_CHILD_ROLE"

// Role gives the role that this process was started in, if any.
func Role() string { return os.Getenv(RoleVariable) }

// Start starts cmd, and sends the result of its Wait on the channel. The kernel sends Pdeathsig
// when the starting thread ends, so the child gets a thread that lives as long as it does.
func Start(cmd *exec.Cmd) (<-chan error, error) {
	started, exited := make(chan error), make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			exited <- cmd.Wait()
		}
		close(exited)
	}()
	return exited, <-started
}

// Info is what tells our processes from others that merely have the same folder open.
type Info struct {
	PID, Group int
	Name       string
}

// In lists the processes that work in dir or below it, and that ours accepts.
func In(dir string, ours func(Info) bool) []int {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil
	}
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	var pids []int
	for _, link := range links {
		cwd, err := os.Readlink(link)
		if err != nil || !strings.HasPrefix(cwd+"/", dir+"/") {
			continue
		}
		if info, ok := readInfo(filepath.Dir(link)); ok && ours(info) {
			pids = append(pids, info.PID)
		}
	}
	return pids
}

func readInfo(procDir string) (Info, bool) {
	stat, _ := os.ReadFile(procDir + "/stat") // PID (NAME) STATE PARENT GROUP …
	open, closed := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 1 || closed < open {
		return Info{}, false
	}
	rest := strings.Fields(string(stat[closed+1:]))
	if len(rest) < 3 {
		return Info{}, false
	}
	pid, _ := strconv.Atoi(filepath.Base(procDir))
	group, _ := strconv.Atoi(rest[2])
	return Info{PID: pid, Group: group, Name: string(stat[open+1 : closed])}, true
}

// End waits for the processes that In finds to end. Those left after the grace period are killed.
func End(dir string, ours func(Info) bool, grace time.Duration) {
	const afterKill = 5 * time.Second
	start := time.Now()
	for pids := In(dir, ours); len(pids) > 0 && time.Since(start) < grace+afterKill; pids = In(dir, ours) {
		if time.Since(start) > grace {
			for _, pid := range pids {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Lock takes the lock on a file, which is held until the file is closed or the process ends.
// Without wait, a lock that is taken gives syscall.EWOULDBLOCK.
func Lock(path string, wait bool) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	how := syscall.LOCK_EX
	if !wait {
		how |= syscall.LOCK_NB
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
