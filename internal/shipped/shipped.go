// Package shipped embeds the definitions that cmpd comes with. They are ordinary ones: an admin's
// definition of the same name takes the place of one.
package shipped

import (
	"embed"
	"io/fs"
	"sync"

	"cmpd/internal/format/manifest"
)

//go:embed *.yaml scripts
var files embed.FS

// Documents gives every shipped definition. They are read once in a process, so callers must not change them.
func Documents() ([]manifest.Document, error) { return documents() }

var documents = sync.OnceValues(read)

func read() ([]manifest.Document, error) {
	outside := &manifest.Outside{File: func(path string) ([]byte, string, error) {
		data, err := files.ReadFile(path)
		return data, path, err
	}}
	names, _ := fs.Glob(files, "*.yaml")
	var all []manifest.Document
	for _, name := range names {
		data, _ := files.ReadFile(name)
		parsed, err := manifest.Parse(name, data, outside)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed...)
	}
	return all, nil
}
