// Package overrides writes the files that cmpd adds to a root module. The template's own files are never edited.
package overrides

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cmpd/internal/platform/fsutil"
)

// Quote writes a text as an HCL string in which nothing is evaluated.
func Quote(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("%q", text))
}

// WriteLast writes an override file that sorts after every file in the folder, since the last by name wins.
func WriteLast(root, ending string, content []byte) error {
	entries, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return fsutil.Write(filepath.Join(root, lastName(names, ending)), content)
}

func lastName(others []string, ending string) string {
	return slices.Max(append(slices.Clip(others), "zz")) + "_cmpd_override" + ending
}

// ImportsFile is the one that WriteImports writes.
const ImportsFile = "cmpd_import.tf"

// WriteImports writes an import block for each id, by its address. The addresses must have been checked.
func WriteImports(root string, ids map[string]string) error {
	if len(ids) == 0 {
		return nil
	}
	var text []byte
	for address, id := range ids {
		text = fmt.Appendf(text, "import {\n  to = %s\n  id = %s\n}\n", address, Quote(id))
	}
	return fsutil.Write(filepath.Join(root, ImportsFile), text)
}
