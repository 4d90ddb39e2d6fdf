package tfcli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/executor/local"
)

func TestOnlyCommandsWithEventsAreAskedForJSON(t *testing.T) {
	for given, want := range map[string]string{
		"apply -auto-approve plan": "apply -json -auto-approve plan", "destroy": "destroy -json", "plan": "plan -json",
		"init -no-color": "init -no-color", "state rm apply": "state rm apply", "": "",
	} {
		if got, answered := arguments(strings.Fields(given), nil); answered || strings.Join(got, " ") != want {
			t.Errorf("%q became %q, and was answered: %t", given, got, answered)
		}
	}
}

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
