package prepared

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestCallsOfOneModuleAreStoredOnceAndRunInCopies(t *testing.T) {
	downloaded := fstest.MapFS{manifestFile: {Data: []byte("{}")}, "other/main.tf": {Data: []byte("other")}}
	for call := range 7 {
		for file := range 30 {
			downloaded[fmt.Sprintf("m%d/deep/%d.tf", call, file)] = &fstest.MapFile{Data: fmt.Append(nil, file)}
		}
	}
	root, elsewhere := t.TempDir(), t.TempDir()
	errCopy := os.CopyFS(ModulesDir(root), downloaded)
	stored, err := readModules(root)
	if err = errors.Join(errCopy, err); err != nil {
		t.Fatal(err)
	}
	if count := len(stored.Paths()); count != 30+6+1+2 {
		t.Errorf("%d files are stored", count)
	}
	in := func(name string) string { return filepath.Join(ModulesDir(elsewhere), name) }
	err = errors.Join(ExtractModules(stored, elsewhere), os.WriteFile(in("m0/deep/29.tf"), nil, 0o600))
	if data, _ := os.ReadFile(in("m6/deep/29.tf")); err != nil || string(data) != "29" {
		t.Errorf("the last call has %q: %v", data, err)
	}
}
