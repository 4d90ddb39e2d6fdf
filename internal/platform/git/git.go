// Package git reads a repository, with its submodules, into a tree of files. It reads objects and never
// checks them out, so no hook or filter of the repository runs. Only Git LFS and eol=crlf change a file's content.
package git

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cmpd/internal/format/filetree"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/process"
)

const (
	timeLimit     = 5 * time.Minute
	maxSubmodules = 100
)

// Source is a repository at a branch, tag or commit.
type Source struct {
	URL string
	// Ref is empty for the default branch.
	Ref  string
	Auth Auth
}

type reader struct {
	scratch    string
	env        []string
	files      *filetree.Tree
	submodules int
	// large holds the files that are in Git LFS, which are fetched last.
	large []largeFile
}

// Head is a commit.
type Head struct {
	Hash, Subject string
	At            time.Time
}

// Read gives the source's commit and its files. If that commit is known, it downloads nothing, and the
// files are nil. It works in a folder that it makes under scratch, and removes.
func Read(
	ctx context.Context, scratch string, source Source, known Head,
) (head Head, files *filetree.Tree, err error) {
	err = withReader(ctx, scratch, source, func(ctx context.Context, r *reader) error {
		found, err := r.find(ctx, source)
		if head = known; err != nil || strings.HasPrefix(known.Hash, found.commit) {
			return err
		}
		top, err := r.open(ctx, source.URL, found.hashLength)
		if err != nil {
			return err
		}
		commit, err := top.fetch(ctx, found.name)
		if err != nil {
			return err
		}
		if head, err = top.describe(ctx, commit); err != nil {
			return err
		}
		if err := top.addTree(ctx, commit, ""); err != nil {
			return err
		}
		if err := r.addLargeFiles(ctx); err != nil {
			return err
		}
		files = r.files
		return files.Finish()
	})
	return head, files, err
}

// Commit gives the commit that a source's ref names now, and downloads nothing.
func Commit(ctx context.Context, scratch string, source Source) (commit string, err error) {
	err = withReader(ctx, scratch, source, func(ctx context.Context, r *reader) error {
		found, err := r.find(ctx, source)
		commit = found.commit
		return err
	})
	return commit, err
}

func withReader(ctx context.Context, scratch string, source Source, work func(context.Context, *reader) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit,
		fault.New(fault.Invalid, "reading %s took longer than %s", source.URL, timeLimit))
	defer cancel()
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(scratch, "git")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	env, err := source.Auth.Env(dir)
	if err != nil {
		return err
	}
	env["HOME"], env["LC_ALL"], env["GIT_ALLOW_PROTOCOL"] = dir, "C", "https:http:ssh"
	env["GIT_CEILING_DIRECTORIES"] = filepath.Dir(dir)
	// A repository from elsewhere may not name this machine's files as a submodule.
	if strings.HasPrefix(source.URL, "file:") {
		env["GIT_ALLOW_PROTOCOL"] += ":file"
	}
	return work(ctx, &reader{scratch: dir, env: process.Environ(process.PassedOn(), env), files: filetree.New()})
}

// open makes a repository that can fetch from one whose hashes have that length.
func (r *reader) open(ctx context.Context, url string, hashLength int) (repository, error) {
	dir, err := os.MkdirTemp(r.scratch, "")
	if err != nil {
		return repository{}, err
	}
	args := []string{"init", "--quiet", "--bare", "--template="}
	if hashLength == 2*sha256.Size {
		args = append(args, "--object-format=sha256")
	}
	repo := repository{reader: r, dir: dir, url: url}
	_, err = repo.run(ctx, args...)
	return repo, err
}

// The modes of a tree's entries.
const (
	executableMode = "100755"
	linkMode       = "120000"
	submoduleMode  = "160000"
)

type entry struct {
	mode, hash, path string
	size             int64
	// inLFS and crlf are set by the repository's .gitattributes.
	inLFS, crlf bool
}

// addTree adds a commit's files below prefix.
func (r repository) addTree(ctx context.Context, commit, prefix string) error {
	listed, err := r.run(ctx, "ls-tree", "-r", "-z", "--long", commit)
	if err != nil {
		return err
	}
	var blobs []entry
	var total int64
	for line := range strings.SplitSeq(listed, "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about) // MODE TYPE HASH SIZE
		if len(fields) != 4 || filetree.Ignored(name) {
			continue
		}
		e := entry{mode: fields[0], hash: fields[2], path: name}
		e.size, _ = strconv.ParseInt(fields[3], 10, 64)
		if e.mode != submoduleMode {
			blobs, total = append(blobs, e), total+e.size
		} else if err := r.addSubmodule(ctx, commit, prefix, e); err != nil {
			return err
		}
	}
	if err := filetree.New().Reserve(total); err != nil {
		return err
	}
	if err := r.readAttributes(ctx, commit, blobs); err != nil {
		return err
	}
	return r.addBlobs(ctx, prefix, blobs)
}

func (r repository) addBlobs(ctx context.Context, prefix string, blobs []entry) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var hashes strings.Builder
	for _, e := range blobs {
		hashes.WriteString(e.hash + "\n")
	}
	cmd := r.command(ctx, "cat-file", "--batch")
	cmd.Stdin = strings.NewReader(hashes.String())
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting git: %w", err)
	}
	defer func() {
		stop()
		_ = cmd.Wait() // its failure shows as output that is cut short
	}()
	objects := bufio.NewReader(out)
	for _, e := range blobs {
		// Each object stands between a line about it and a line break.
		if _, err := objects.ReadString('\n'); err != nil {
			return fmt.Errorf("reading %s from git: %w", e.path, err)
		}
		data := make([]byte, e.size+1)
		if _, err := io.ReadFull(objects, data); err != nil {
			return fmt.Errorf("reading %s from git: %w", e.path, err)
		}
		if err := r.addBlob(prefix, e, data[:e.size]); err != nil {
			return err
		}
	}
	return nil
}

func (r repository) addSubmodule(ctx context.Context, commit, prefix string, e entry) error {
	r.submodules++
	if r.submodules > maxSubmodules {
		return fault.New(fault.TooLarge, "the source has more than %d submodules", maxSubmodules)
	}
	listed, _ := r.run(ctx, "config", "--null", "--list", "--blob", commit+":.gitmodules")
	settings := map[string]string{}
	for item := range strings.SplitSeq(listed, "\x00") {
		key, value, _ := strings.Cut(item, "\n")
		settings[key] = value
	}
	for key, value := range settings {
		section, isPath := strings.CutSuffix(key, ".path")
		if !isPath || path.Clean(value) != e.path || settings[section+".update"] == "none" {
			continue
		}
		url := resolve(r.url, settings[section+".url"])
		if err := CheckURL(url); err != nil {
			return fault.New(fault.Invalid, "the submodule %s: %s", prefix+e.path, err)
		}
		inner, err := r.open(ctx, url, len(e.hash))
		if err != nil {
			return err
		}
		if _, err := inner.fetch(ctx, e.hash); err != nil {
			return err
		}
		return inner.addTree(ctx, e.hash, prefix+e.path+"/")
	}
	return nil // as with git itself, one that .gitmodules doesn't list is an empty folder
}
