package terraform

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfstate"
)

func TestTheCopyOfAWorkspacesStateIsImportedOnlyFromItsExport(t *testing.T) {
	copied, err := tfstate.WithWorkspace([]byte(tfstate.Empty), &tfstate.Workspace{ID: "ws-1", Name: "app", Serial: 7})
	succeed(t, err)
	if _, err := (Driver{}).InspectImport(copied); err == nil || !strings.Contains(err.Error(), "the workspace app") {
		t.Errorf("the copy is imported with %v", err)
	}
	dir := t.TempDir()
	succeed(t, export{stack: driver.ExportedStack{State: copied}, root: dir}.writeState())
	exported, err := os.ReadFile(filepath.Join(dir, "terraform.tfstate"))
	succeed(t, err)
	snapshot, err := Driver{}.InspectImport(exported)
	succeed(t, err)
	if snapshot.KeptByService || snapshot.Serial != 0 {
		t.Errorf("the exported state is %s", exported)
	}
}
