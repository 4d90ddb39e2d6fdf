package machine

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"

	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/format/tarball"
	"cmpd/internal/platform/fault"
)

// In a checkout, what one apply writes is there for the next. A work folder is new for each run, so those files go with
// the stack, up to these limits.
const (
	maxKeptBytes = 10 << 20
	maxKeptFiles = 2000
)

// listing holds all that is in a folder, by the names that an archive would have for it.
type listing map[string]fs.FileInfo

func listFiles(dir string) (listing, error) {
	files := listing{}
	return files, tarball.Walk(dir, func(name string, info fs.FileInfo) { files[name] = info })
}

// differs reports whether something has been made or changed since the listing.
func (l listing) differs(name string, now fs.FileInfo) bool {
	old, existed := l[name]
	return !existed || !now.IsDir() && (old.Size() != now.Size() || !old.ModTime().Equal(now.ModTime()))
}

// unpackKept comes after all that cmpd itself writes into the source, so that none of that is kept.
func (t *task) unpackKept() (err error) {
	if t.fresh, err = listFiles(t.run.Folder.Source()); err != nil || len(t.spec.Artifacts[tfspec.KeptFiles]) == 0 {
		return err
	}
	return tarball.Unpack(t.run.Folder.Source(), bytes.NewReader(t.spec.Artifacts[tfspec.KeptFiles]),
		func(name string) bool { return t.HasNewSource && t.fresh.hasInTheWayOf(name) })
}

func (l listing) hasInTheWayOf(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if l[dir] != nil && !l[dir].IsDir() {
			return true
		}
	}
	return l[name] != nil
}

// ofEngine matches what the engine itself keeps in its folder. Templates build into that too.
var ofEngine = regexp.MustCompile(
	`(^|/)\.terraform/(providers/|(terraform\.tfstate|environment|modules/modules\.json)$)`)

// packKept gives the plain files that differ from the prepared folder's. Of too many, it takes the smallest.
func (t *task) packKept() ([]byte, error) {
	left, err := listFiles(t.run.Folder.Source())
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(left, func(name string, info fs.FileInfo) bool {
		return !info.Mode().IsRegular() || !t.fresh.differs(name, info) || path.Base(name) == tfcli.UnsavedState ||
			ofEngine.MatchString(name)
	})
	bySize := slices.SortedFunc(maps.Keys(left), func(a, b string) int {
		return cmp.Or(cmp.Compare(left[a].Size(), left[b].Size()), cmp.Compare(a, b))
	})
	var size int64
	for i, name := range bySize {
		if size += left[name].Size(); size > maxKeptBytes || i == maxKeptFiles {
			t.run.Log(fmt.Sprintf("Warning: a stack keeps %d MB and %d of the files that its runs write. "+
				"Its next order will not find %s.", maxKeptBytes>>20, maxKeptFiles, fault.Some(bySize[i:], 5)))
			for _, dropped := range bySize[i:] {
				delete(left, dropped)
			}
			break
		}
	}
	if len(left) == 0 {
		return []byte{}, nil
	}
	return tarball.Pack(t.run.Folder.Source(), func(name string, _ fs.FileInfo) bool { return left[name] != nil })
}
