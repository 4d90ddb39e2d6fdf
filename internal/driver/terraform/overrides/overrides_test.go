package overrides

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/seal"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnOverrideComesAfterTheTemplatesOwn(t *testing.T) {
	root := t.TempDir()
	succeed(t, fsutil.Write(root+"/zzz_override.tf", nil))
	succeed(t, WriteBackend(root, "../state/terraform.tfstate"))
	files := fsutil.Glob(root, "*_override.tf")
	last, err := os.ReadFile(files[len(files)-1])
	if len(files) != 2 || !strings.Contains(string(last), `workspace_dir = "../state"`) {
		t.Errorf("the last of %v has %s: %v", files, last, err)
	}
}

func TestAnotherBackendThanOursIsNoticed(t *testing.T) {
	for recorded, want := range map[string]bool{
		`{"backend": {"type": "local", "config": {"path": "ours"}}}`:   true,
		`{"backend": {"type": "local", "config": {"path": "theirs"}}}`: false,
		`{"backend": {"type": "s3", "config": {"path": "ours"}}}`:      false,
		``: false,
	} {
		root := t.TempDir()
		succeed(t, fsutil.Write(filepath.Join(root, ".terraform", "terraform.tfstate"), []byte(recorded)))
		if err := CheckBackend(root, "ours"); (err == nil) != want {
			t.Errorf("%s gave %v", recorded, err)
		}
	}
}

func TestAProvidersSecretStandsInNoFile(t *testing.T) {
	files, values := ForProviders(map[string]map[string]any{"aws.west": {"token": seal.Hide("hush")}})
	if files.Blocks != `{"provider":{"aws":[{"alias":"west","token":"${var.cmpd-aws-west-token}"}]}}` ||
		files.Declarations != `{"variable":{"cmpd-aws-west-token":{"sensitive":true}}}` ||
		seal.Reveal(values["cmpd-aws-west-token"]) != "hush" {
		t.Errorf("got %+v and %v", files, values)
	}
}

func TestTheIDOfAnImportIsNeverEvaluated(t *testing.T) {
	root := t.TempDir()
	succeed(t, WriteImports(root, map[string]string{"a.b": `"${x}%{y}`}))
	if text, err := os.ReadFile(root + "/cmpd_import.tf"); !strings.Contains(string(text), `id = "\"$${x}%%{y}"`) {
		t.Errorf("got %s: %v", text, err)
	}
}

func TestConstraintsLeaveNothingBehind(t *testing.T) {
	root := t.TempDir()
	remove, err := ConstrainProviders(root, map[string]string{"hashicorp/aws": "~> 6.0"})
	succeed(t, err)
	added := fsutil.Glob(root, "*")
	succeed(t, remove())
	if left := fsutil.Glob(root, "*"); len(added) != 2 || len(left) != 0 {
		t.Errorf("of %v, %v are left", added, left)
	}
}
