package inside

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
)

// Go runs init on the first thread, which matters since capabilities and Landlock's rules belong to a thread.
func init() {
	if len(os.Args) < 2 || os.Args[0] != Name {
		startEarly(os.Getenv(EarlyVariable))
		os.Unsetenv(EarlyVariable)
		return
	}
	fd, _ := strconv.Atoi(os.Args[1]) // without it, the read fails
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "socket")
	if err := serve(socket); err != nil {
		_, _ = socket.WriteString(err.Error())
		os.Exit(1)
	}
	os.Exit(0)
}

// Environment is the process's own. Each variable spares Go some work as it starts or exits.
func Environment() []string {
	return []string{
		"GOMAXPROCS=1", "GOGC=off", "GODEBUG=containermaxprocs=0,updatemaxprocs=0", "GORACE=atexit_sleep_ms=0",
	}
}

// AddNamespaces has the process started in those of the means, as the same user, and with the right to make its mounts.
func (m Means) AddNamespaces(attributes *syscall.SysProcAttr) {
	const sysAdmin, sysResource = 21, 24
	if m.Mounts {
		attributes.Cloneflags |= syscall.CLONE_NEWNS
	}
	if m.PIDs {
		attributes.Cloneflags |= syscall.CLONE_NEWPID
	}
	if m.Users {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attributes.AmbientCaps = []uintptr{sysAdmin, sysResource}
	}
}

func serve(socket *os.File) error {
	if len(os.Args) > 2 {
		return serveEarly(socket, os.Args[2])
	}
	r, err := readRequest(socket)
	if err != nil {
		return err
	}
	dir, err := r.enterMounts()
	if err != nil {
		return err
	}
	return r.become(dir, socket)
}

func readRequest(socket *os.File) (Request, error) {
	text, err := io.ReadAll(socket)
	r, ok := Decode(string(text))
	if err == nil && !ok {
		err = errors.New("the request is cut short")
	}
	return r, err
}

// enterMounts gives the path of the working folder, which the mounts may cover.
func (r Request) enterMounts() (dir string, err error) {
	if dir, err = syscall.Getwd(); err != nil {
		return "", failure("finding", "the working folder", err)
	}
	leaveTerminal()
	if r.Mounts {
		err = r.mount()
	}
	return dir, err
}

// become returns only if it fails, or if there is no program.
func (r Request) become(dir string, socket *os.File) error {
	if err := r.confine(dir); err != nil {
		return err
	}
	env, err := r.environment()
	if err != nil {
		return err
	}
	// This fails if the parent has died, and the program would then run with nobody to stop it.
	if _, err := socket.WriteString(Ready); err != nil || r.Path == "" {
		return err
	}
	if r.PIDs {
		return failure("starting", r.Path, r.runBelow(env, socket))
	}
	return failure("starting", r.Path, syscall.Exec(r.Path, r.Args, env))
}

func (r Request) confine(dir string) (err error) {
	var rules ruleset
	if r.Landlock > 0 {
		if rules, err = r.newRuleset(); err != nil {
			return err
		}
	}
	if err := r.dropRights(); err != nil {
		return err
	}
	// The old working folder is beneath the mounts, and ".." would lead from there to all that they cover.
	if err := os.Chdir(dir); err != nil || r.Landlock == 0 {
		return err
	}
	return rules.enforce()
}

// leaveTerminal keeps the program from typing into the terminal that cmpd was started in, if any.
func leaveTerminal() {
	if terminal, err := syscall.Open("/dev/tty", syscall.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, uintptr(terminal), syscall.TIOCNOTTY, 0) // it fails for another's
		syscall.Close(terminal)
	}
}

// rootKeeps are the capabilities that root's programs have, unless it is strict: those for ordinary work on files and
// users. With CAP_SYS_ADMIN, for one, they could read any process's environment in spite of Landlock.
const rootKeeps = capChown | capDACOverride | capFowner | capFsetid | capKill | capSetgid | capSetuid | capBindService

func (r Request) dropRights() error {
	if r.User != nil {
		if err := becomeUser(r.User[0], r.User[1], r.User[2:]); err != nil {
			return failure("becoming the user", strconv.Itoa(r.User[0]), err)
		}
	}
	if os.Geteuid() == 0 && !r.Strict {
		return keepCapabilities(rootKeeps)
	}
	return keepCapabilities(0)
}

func becomeUser(user, group int, groups []int) error {
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(group); err != nil {
		return err
	}
	return syscall.Setuid(user)
}

// longestTemporary leaves room for a provider's socket in TMPDIR, since the path of a socket has only 107 bytes.
const longestTemporary = 107 - len("/plugin4294967295")

func (r Request) environment() ([]string, error) {
	pid := strconv.Itoa(os.Getpid())
	var env []string
	for _, entry := range r.Env {
		if before, after, found := cut(entry, OwnPID); found {
			entry = before + pid + after
		}
		env = append(env, entry)
	}
	dir := r.Temporary
	if dir == "" || slices.ContainsFunc(env, func(entry string) bool { return hasPrefix(entry, "TMPDIR=") }) {
		return env, nil
	}
	if len(dir) > longestTemporary {
		fd, err := openToInherit(dir)
		if err != nil {
			return nil, err
		}
		if r.PIDs {
			pid = "self" // this process is closed to the program
		}
		dir = "/proc/" + pid + "/fd/" + strconv.Itoa(fd)
	}
	return append(env, "TMPDIR="+dir), nil
}

func openToInherit(dir string) (int, error) {
	const least = 100 // a script may use the low numbers for its own files
	opened, err := syscall.Open(dir, oPath|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, failure("opening", dir, err)
	}
	fd, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(opened), syscall.F_DUPFD, least)
	return int(fd), failure("opening", dir, errno)
}

// runBelow starts the program as a child, and exits as that does. This is the first process of a PID namespace, which
// has to collect the orphans, and which the kernel spares the signals that it has no handler for.
func (r Request) runBelow(env []string, socket *os.File) error {
	// Its other threads have kept their rights, so the program must not get at its memory.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return errno
	}
	program, err := syscall.ForkExec(r.Path, r.Args, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}})
	if err != nil {
		return err
	}
	// The program is in the same process group, and gets these itself.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	socket.Close()
	for {
		var status syscall.WaitStatus
		switch ended, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return err
		case ended == program && status.Signaled():
			os.Exit(KilledBy + int(status.Signal()))
		case ended == program:
			os.Exit(status.ExitStatus())
		}
	}
}
