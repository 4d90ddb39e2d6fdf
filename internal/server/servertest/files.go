package servertest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// Exists reports whether there is a file or a folder at the path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Write puts files, given as names and contents in turn, into a new folder.
func Write(t testing.TB, files ...string) string {
	dir := t.TempDir()
	Rewrite(t, dir, files...)
	return dir
}

// Rewrite is Write, into a folder that is there.
func Rewrite(t testing.TB, dir string, files ...string) {
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		NoErrors(t, os.MkdirAll(filepath.Dir(path), 0o755))
		NoErrors(t, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
}

// SavedOnWindows gives the text with a byte order mark and Windows' line ends.
func SavedOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

// InUTF16 gives the text as PowerShell saves it.
func InUTF16(text string) string {
	return Must(unicode.UTF16(unicode.LittleEndian,
		unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n")))
}

// InCheckout gives the absolute path of a file of the project, whichever package's test asks.
func InCheckout(path string) string {
	root := Must(os.Getwd())
	for !Exists(filepath.Join(root, "go.mod")) && root != filepath.Dir(root) {
		root = filepath.Dir(root)
	}
	return filepath.Join(root, path)
}
