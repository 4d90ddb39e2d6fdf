package attach

import (
	"path/filepath"
	"testing"

	"cmpd/internal/platform/fsutil"
)

func TestOneProviderProcessServesOnlyOneConfiguration(t *testing.T) {
	const called = ".terraform/modules/m/"
	for name, c := range map[string]struct {
		file, text string
		want       bool
	}{
		"a plain block":        {"more.tf", `provider "aws" { region = "us-east-1" }`, true},
		"a module's resources": {called + "more.tf", `resource "aws_vpc" "a" {}`, true},
		"an alias":             {"more.tf", `provider "aws" { alias = "west" }`, false},
		"an alias in JSON":     {"more.tf.json", `{"provider": {"aws": [{}, {"alias": "west"}]}}`, false},
		"an alias for tofu":    {"more.tofu", `provider "amazon" { alias = "west" }`, false},
		"a module's block":     {called + "more.tf", `provider "aws" {}`, false},
		"a provisioner": {
			called + "more.tf", "resource \"a\" \"b\" {\n provisioner \"local-exec\" {}\n}", false,
		},
		"an external program":  {"more.tf", `data "external" "a" {}`, false},
		"what can't be parsed": {"more.tf", `provider "aws" {`, false},
	} {
		root := t.TempDir()
		for file, text := range map[string]string{
			".terraform/modules/modules.json": `{"Modules": [{"Dir": "."}, {"Dir": "` + called + `"}]}`,
			called + "main.tf":                "", c.file: c.text,
		} {
			if err := fsutil.Write(filepath.Join(root, file), []byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		if got := hasOneConfiguration(root); got != c.want {
			t.Errorf("with %s: got %t", name, got)
		}
	}
}
