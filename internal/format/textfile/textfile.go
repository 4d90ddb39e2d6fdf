// Package textfile turns the bytes of a file, as editors save it, into plain UTF-8 text.
package textfile

import (
	"bytes"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Clean drops a byte order mark, decodes UTF-16 where the mark says so, and turns CRLF into LF.
func Clean(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
}

// Read reads a file and cleans it.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return Clean(data), err
}
