package tfcli

import (
	"path/filepath"
	"slices"
	"testing"

	"cmpd/internal/executor/local"
)

func TestTheLayoutFindsTheStateOfEveryWorkspace(t *testing.T) {
	folder := local.Folder("/work")
	for workspace, want := range map[string]string{
		"": "/work/state/terraform.tfstate", "default": "/work/state/terraform.tfstate",
		"dev": "/work/state/dev/terraform.tfstate",
	} {
		path := StateFile(folder, workspace)
		found := slices.ContainsFunc(Layout().StateFiles, func(pattern string) bool {
			matches, err := filepath.Match(filepath.Join(folder.StateDir(), pattern), path)
			return err == nil && matches
		})
		if path != want || !found {
			t.Errorf("%q has its state at %s, and is found: %t", workspace, path, found)
		}
	}
}
