package templates

import (
	"bytes"
	"context"
	"maps"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
)

// FileChange is a file in which two versions differ.
type FileChange struct {
	Path   string        `json:"path"`
	Action driver.Action `json:"action" enum:"create,update,delete"`
	Patch  string        `json:"patch,omitempty" doc:"A unified diff, for designers. Left out where the file is large or no text."`
}

// The most bytes of a file that are compared line by line, and of all patches of one comparison.
const maxPatched, maxPatches = 256 << 10, 2 << 20

// CompareFiles lists those of a template and its local modules that differ between two versions.
func (s *Service) CompareFiles(ctx context.Context, from, to string, withPatches bool) ([]FileChange, error) {
	before, err := s.filesOf(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := s.filesOf(ctx, to)
	if err != nil {
		return nil, err
	}
	either := maps.Clone(before)
	maps.Copy(either, after)
	changes, room := []FileChange{}, maxPatches
	for _, name := range defs.Keys(either) {
		old, was := before[name]
		fresh, is := after[name]
		change := FileChange{Path: name, Action: driver.Update}
		switch {
		case !was:
			change.Action = driver.Create
		case !is:
			change.Action = driver.Delete
		case bytes.Equal(old, fresh):
			continue
		}
		if withPatches && room > 0 && max(len(old), len(fresh)) <= maxPatched && utf8.Valid(old) && utf8.Valid(fresh) {
			_, change.Patch, _ = strings.Cut(string(diff.Diff("old", old, "new", fresh)), "+++ new\n")
			room -= len(change.Patch)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// filesOf gives those that a version's driver reads, and all others in its folder.
func (s *Service) filesOf(ctx context.Context, version string) (map[string][]byte, error) {
	stored, err := selectVersion(ctx, s.pool, version)
	if err != nil {
		return nil, err
	}
	var config driver.Config
	if err := s.key.OpenJSON("template "+version, stored.SealedConfig, &config); err != nil {
		return nil, err
	}
	source, err := s.loadSource(ctx, stored.Digest)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, name := range source.Paths() {
		_, isRead := config[path.Dir(name)][path.Base(name)]
		if isRead || stored.Path == "." || name == stored.Path || strings.HasPrefix(name, stored.Path+"/") {
			files[name], _, _ = source.File(name)
		}
	}
	return files, nil
}
