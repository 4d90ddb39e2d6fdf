// Package static serves the portal's styles, scripts and icons from the binary.
package static

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"
)

//go:embed *.css *.js *.svg
var files embed.FS

// prefix has a digest of all the files, so that a browser may keep each for good,
// and scripts can import their neighbours.
var prefix = sync.OnceValue(func() string {
	sum := sha256.New()
	entries, _ := files.ReadDir(".")
	for _, entry := range entries {
		data, _ := files.ReadFile(entry.Name())
		sum.Write(data)
	}
	return fmt.Sprintf("/static/%x/", sum.Sum(nil)[:6])
})

// URL gives the address of a file.
func URL(name string) string { return prefix() + name }

// Serve answers a request below /static/. One with another release's digest gets today's file, which is not to be kept.
func Serve(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]
	if _, err := fs.Stat(files, name); err != nil {
		http.NotFound(w, r)
		return
	}
	if r.URL.Path == URL(name) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, name)
}
