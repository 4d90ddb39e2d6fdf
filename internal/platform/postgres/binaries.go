package postgres

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"

	"cmpd/internal/platform/process"
)

var majorVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// findBinaries gives the folder of the server's programs: of the given major version, or of any that we support.
func findBinaries(major string) (string, error) {
	// Debian and Red Hat keep them off PATH.
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	redHat, _ := filepath.Glob("/usr/pgsql-*/bin/initdb")
	candidates := slices.Concat(redHat, debian)
	if onPath, err := exec.LookPath("initdb"); err == nil {
		candidates = append(candidates, onPath)
	}
	for _, initdb := range slices.Backward(candidates) {
		initdb, err := filepath.EvalSymlinks(initdb)
		if err != nil {
			continue
		}
		out, _ := exec.Command(initdb, "--version").Output()
		match := majorVersion.FindSubmatch(out)
		if match == nil {
			continue
		}
		if n, _ := strconv.Atoi(string(match[1])); n >= oldestVersion && (major == "" || major == string(match[1])) {
			return filepath.Dir(initdb), nil
		}
	}
	if major != "" {
		return "", fmt.Errorf("the data folder was made by PostgreSQL %s, which is not installed: install that version",
			major)
	}
	return "", fmt.Errorf(
		"PostgreSQL %d or later is not installed: install it (apt-get install postgresql), or give --database-url",
		oldestVersion)
}

// identity is who the server runs as. It refuses to run as root.
type identity struct {
	uid, gid int
	// namespaced keeps root's access to files under another number, in a user namespace.
	namespaced bool
}

func (i identity) attributes() *syscall.SysProcAttr {
	switch {
	case i.namespaced:
		return process.Disguised(i.uid, i.gid)
	case i.uid != os.Geteuid():
		return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(i.uid), Gid: uint32(i.gid)}}
	}
	return &syscall.SysProcAttr{}
}

// chooseIdentity gives ourselves, or for root the first identity that can run the programs. Those
// under a private folder, such as root's home, are out of another user's reach.
func chooseIdentity(bin string) (identity, error) {
	self := identity{uid: os.Geteuid(), gid: os.Getegid()}
	if self.uid != 0 {
		return self, nil
	}
	var candidates []identity
	for _, name := range []string{"postgres", "nobody"} {
		if account, err := user.Lookup(name); err == nil {
			uid, _ := strconv.Atoi(account.Uid)
			gid, _ := strconv.Atoi(account.Gid)
			candidates = append(candidates, identity{uid: uid, gid: gid})
		}
	}
	self.namespaced = true
	for _, candidate := range append(candidates, self) {
		probe := exec.Command(filepath.Join(bin, "postgres"), "--version")
		probe.Dir, probe.SysProcAttr = "/", candidate.attributes()
		if probe.Run() == nil {
			return candidate, nil
		}
	}
	return identity{}, fmt.Errorf("PostgreSQL won't run as root, and no other user can run %s: "+
		"make that folder readable, run cmpd as another user, or give --database-url", bin)
}

// own hands the folder to the identity, if it is another's.
func (i identity) own(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) == i.uid {
		return nil
	}
	// The top comes last, so that a hand-over that was cut short is done again.
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		return os.Lchown(path, i.uid, i.gid)
	})
	if err != nil {
		return err
	}
	return os.Chown(dir, i.uid, i.gid)
}
