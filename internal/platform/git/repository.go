package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
)

// maxDownload leaves room for the history that comes with a commit named by the start of its hash.
const maxDownload = 3 * filetree.MaxBytes

// repository is a bare repository of our own, and the remote that it fetches from.
type repository struct {
	*reader
	dir, url string
}

func (r repository) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	// Its helpers and ssh end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (r repository) run(ctx context.Context, args ...string) (string, error) {
	return r.runWith(ctx, "", args...)
}

func (r repository) runWith(ctx context.Context, input string, args ...string) (string, error) {
	cmd := r.command(ctx, args...)
	var said bytes.Buffer
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &said
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return "", fault.New(fault.Invalid, "git is not installed on the server")
	}
	cause := strings.Join(strings.Fields(strings.ReplaceAll(said.String(), "fatal: ", "")), " ")
	if strings.Contains(cause, "could not read Username") || strings.Contains(cause, "Authentication failed") {
		cause = "it asks for a sign-in: give the config provider a credential with a valid token"
	}
	return "", fault.New(fault.Invalid, "reading %s: %.1000s", r.url, cause)
}

var commitHash = regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)

// IsWholeHash reports whether a text is all of a commit's hash, as git writes it.
func IsWholeHash(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// foundRef has the full name of a branch or tag, and its commit; or for both the ref itself, if it is a commit's hash.
type foundRef struct {
	name, commit string
	// hashLength is that of the repository's whole hashes.
	hashLength int
}

// find matches a ref itself, since git's own patterns would take feature/x for x.
func (r *reader) find(ctx context.Context, source Source) (found foundRef, err error) {
	ref, remote := source.Ref, repository{reader: r, dir: r.scratch, url: source.URL}
	listed, err := remote.run(ctx,
		"ls-remote", "--", source.URL, "HEAD", "refs/heads/*", "refs/tags/*", cmp.Or(ref, "HEAD"))
	if err != nil {
		return found, err
	}
	commits := map[string]string{}
	var known []string
	for line := range strings.Lines(listed) {
		hash, full, _ := strings.Cut(strings.TrimSpace(line), "\t")
		// An annotated tag is listed again, with ^{} and its commit.
		full, peeled := strings.CutSuffix(full, "^{}")
		commits[full], found.hashLength = hash, len(hash)
		if !peeled && full != "HEAD" {
			known = append(known, strings.TrimPrefix(strings.TrimPrefix(full, "refs/heads/"), "refs/tags/"))
		}
	}
	branch, tag := "refs/heads/"+ref, "refs/tags/"+ref
	if commits[branch] != "" && commits[tag] != "" && commits[branch] != commits[tag] {
		return found, fault.New(fault.Invalid, "%s is both a branch and a tag: write %s or %s", ref, branch, tag)
	}
	for _, name := range []string{cmp.Or(ref, "HEAD"), branch, tag} {
		if commits[name] != "" {
			return foundRef{name, commits[name], found.hashLength}, nil
		}
	}
	if commitHash.MatchString(ref) {
		return foundRef{strings.ToLower(ref), strings.ToLower(ref), found.hashLength}, nil
	}
	if ref == "" {
		return found, fault.New(fault.Invalid, "%s has no default branch: name one as ref%s",
			source.URL, fault.Suggest("", known))
	}
	return found, fault.New(fault.Invalid, "%s has no branch or tag %q%s",
		source.URL, ref, fault.Suggest(ref, known))
}

// fetch downloads what find gave, and gives its commit.
func (r repository) fetch(ctx context.Context, name string) (string, error) {
	wanted, err := "FETCH_HEAD", r.download(ctx, "--depth=1", "--", r.url, name)
	// A server hands out a commit by its whole hash at best.
	if err != nil && fault.CodeOf(err) != fault.TooLarge && commitHash.MatchString(name) {
		wanted, err = name, r.download(ctx, "--", r.url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
	}
	if err != nil {
		return "", err
	}
	commit, err := r.run(ctx, "rev-parse", "--verify", wanted+"^{commit}")
	if err != nil {
		return "", fault.New(fault.Invalid, "%s has no branch, tag or commit %s", r.url, name)
	}
	return strings.TrimSpace(commit), nil
}

// download runs git fetch, and stops it if the repository grows too large.
func (r repository) download(ctx context.Context, args ...string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go r.watchSize(ctx, stop)
	_, err := r.run(ctx,
		append([]string{"fetch", "--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules"}, args...)...)
	return err
}

func (r repository) describe(ctx context.Context, commit string) (Head, error) {
	shown, err := r.run(ctx, "log", "-1", "--format=%ct %s", commit)
	seconds, subject, _ := strings.Cut(strings.TrimSpace(shown), " ")
	at, _ := strconv.ParseInt(seconds, 10, 32) // a commit may have any date, or none
	return Head{Hash: commit, Subject: fmt.Sprintf("%.200s", subject), At: time.Unix(at, 0)}, err
}

func (r repository) watchSize(ctx context.Context, stop context.CancelCauseFunc) {
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
		var size int64
		_ = filepath.Walk(r.dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				size += info.Size()
			}
			return nil
		})
		if size > maxDownload {
			stop(fault.New(fault.TooLarge, "the download from %s is larger than %d MB, and a source may have %d MB",
				r.url, maxDownload>>20, filetree.MaxBytes>>20))
		}
	}
}
