package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cmpd/internal/format/filetree"
)

// readAttributes notes what a checkout would do to each file on any system.
func (r repository) readAttributes(ctx context.Context, commit string, blobs []entry) error {
	if !slices.ContainsFunc(blobs, func(e entry) bool { return path.Base(e.path) == ".gitattributes" }) {
		return nil
	}
	// Git LFS reads its settings from HEAD.
	for _, args := range [][]string{
		{"read-tree", commit}, {"update-ref", "--no-deref", "HEAD", commit}, {"config", "remote.origin.url", r.url},
	} {
		if _, err := r.run(ctx, args...); err != nil {
			return err
		}
	}
	var paths strings.Builder
	for _, e := range blobs {
		paths.WriteString(e.path + "\x00")
	}
	listed, err := r.runWith(ctx, paths.String(), "check-attr", "--cached", "--stdin", "-z", "filter", "text", "eol")
	if err != nil {
		return err
	}
	// Each path has three times three fields: itself, an attribute and its value.
	fields := strings.Split(listed, "\x00")
	if len(fields) <= 9*len(blobs) {
		return fmt.Errorf("git gave the attributes of only some files of %s", r.url)
	}
	for i := range blobs {
		filter, text, eol := fields[9*i+2], fields[9*i+5], fields[9*i+8]
		blobs[i].inLFS, blobs[i].crlf = filter == "lfs", eol == "crlf" && text != "unset"
	}
	return nil
}

var pointer = regexp.MustCompile(`^version https://git-lfs\S*/spec/v1\r?\n(?:.*\n)*?size (\d+)\s`)

func (r repository) addBlob(prefix string, e entry, data []byte) error {
	name := prefix + e.path
	if e.mode == linkMode {
		return r.files.AddLink(name, string(data))
	}
	if e.inLFS && len(data) < 1024 {
		if match := pointer.FindSubmatch(data); match != nil {
			e.size, _ = strconv.ParseInt(string(match[1]), 10, 64) // one that is too large gives the largest
			r.large = append(r.large, largeFile{e, r, name, string(data)})
			return nil
		}
	}
	if e.crlf && !bytes.Contains(data, []byte("\x00")) {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte("\r\n"))
	}
	return r.files.AddFile(name, int64(len(data)), e.mode == executableMode, bytes.NewReader(data))
}

// largeFile is one whose content is in Git LFS.
type largeFile struct {
	entry
	in            repository
	name, pointer string
}

const needsLFS = "is in Git LFS, and git-lfs was not installed on the server"

func hasLFS() bool {
	_, err := exec.LookPath("git-lfs")
	return err == nil
}

// CanHaveMore reports whether a tree lacks files that Read would fetch today.
func CanHaveMore(files *filetree.Tree) bool {
	waitsForLFS := func(name string) bool { return files.WhyAbsent(name) == needsLFS }
	return slices.ContainsFunc(files.Paths(), waitsForLFS) && hasLFS()
}

// addLargeFiles fetches as many as the tree has room for. A template must never be given a pointer for the content.
func (r *reader) addLargeFiles(ctx context.Context) error {
	slices.SortStableFunc(r.large, func(a, b largeFile) int { return cmp.Compare(a.size, b.size) })
	for _, f := range r.large {
		if err := r.addLargeFile(ctx, f); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) addLargeFile(ctx context.Context, f largeFile) error {
	switch {
	case !hasLFS():
		return r.files.AddAbsent(f.name, needsLFS)
	case f.size > r.files.Room():
		return r.files.AddAbsent(f.name,
			fmt.Sprintf("is in Git LFS, and would take the source over %d MB", filetree.MaxBytes>>20))
	}
	content, err := f.in.runWith(ctx, f.pointer, "lfs", "smudge", "--", f.path)
	if err != nil {
		return err
	}
	// Settings in the repository can have it pass a file over.
	if content == f.pointer || int64(len(content)) != f.size {
		return r.files.AddAbsent(f.name, "is in Git LFS, which did not give its content")
	}
	return r.files.AddFile(f.name, f.size, f.mode == executableMode, strings.NewReader(content))
}
