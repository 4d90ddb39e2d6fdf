package git

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cmpd/internal/platform/fsutil"
)

// WorkTree is a user's own checkout, which is read with their own settings and never written.
type WorkTree struct {
	// Top is its folder, with links followed.
	Top string

	env              []string
	tracked, ignored map[string]bool
}

// OpenWorkTree gives the one that a folder is in; nil if it is in none, or in one that ignores it.
func OpenWorkTree(ctx context.Context, dir string, env []string) (*WorkTree, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	w := &WorkTree{Top: dir, env: append(slices.Clip(env), "GIT_OPTIONAL_LOCKS=0")}
	for ; !fsutil.Exists(filepath.Join(w.Top, ".git")); w.Top = filepath.Dir(w.Top) {
		if w.Top == "/" {
			return nil, nil
		}
	}
	if w.tracked, err = w.list(ctx, "--recurse-submodules"); err != nil {
		return nil, err
	}
	if w.ignored, err = w.list(ctx, "--others", "--ignored", "--exclude-standard", "--directory"); err != nil {
		return nil, err
	}
	if w.Ignores(dir) {
		return nil, nil
	}
	return w, nil
}

func (w *WorkTree) run(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	var complaints bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = w.Top, w.env, &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %w: %s", args[0], w.Top, err, strings.TrimSpace(complaints.String()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// list gives files and folders by their absolute paths.
func (w *WorkTree) list(ctx context.Context, flags ...string) (map[string]bool, error) {
	out, err := w.run(ctx, append([]string{"ls-files", "-z"}, flags...)...)
	files := map[string]bool{}
	for name := range strings.SplitSeq(out, "\x00") {
		if name != "" {
			files[path.Join(w.Top, name)] = true
		}
	}
	return files, err
}

// Tracks reports whether the repository has the file at an absolute path and, if that is a link, its target.
func (w *WorkTree) Tracks(file string) bool {
	target, _ := filepath.EvalSymlinks(file) // one that leads nowhere is not tracked
	return w.tracked[file] && w.tracked[target]
}

// Ignores reports whether a .gitignore names the file at an absolute path, or a folder that it is in.
func (w *WorkTree) Ignores(file string) bool {
	for ; file != w.Top && file != "/"; file = path.Dir(file) {
		if w.ignored[file] {
			return true
		}
	}
	return false
}

// Remote gives the address of one, without the token that a CI job's has in it; empty if there is no such remote.
func (w *WorkTree) Remote(ctx context.Context, name string) string {
	address, _ := w.run(ctx, "config", "--get", "remote."+name+".url") // it fails for one that is not there
	if u, err := url.Parse(address); err == nil && strings.HasPrefix(u.Scheme, "http") {
		u.User = nil
		return u.String()
	} else if path.IsAbs(address) {
		return "file://" + address
	}
	return address
}

// Branch is empty where none is checked out.
func (w *WorkTree) Branch(ctx context.Context) string {
	name, _ := w.run(ctx, "symbolic-ref", "--quiet", "--short", "HEAD") // it fails on a detached head
	return name
}

// Differs reports whether the tracked files are others than those of a commit, or it does not have that commit.
func (w *WorkTree) Differs(ctx context.Context, commit string) bool {
	changed, err := w.run(ctx, "status", "--porcelain", "--untracked-files=no")
	head, _ := w.run(ctx, "rev-parse", "HEAD") // without one, it is not that commit
	return err != nil || changed != "" || head != commit
}
