package lockfile

import (
	"reflect"
	"testing"
)

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	dir := t.TempDir()
	if _, none, err := Read(dir); err != nil || none != nil {
		t.Errorf("a folder without one has %v: %v", none, err)
	}
	want := []Provider{
		{Address: "h.io/a/b", Version: "1.0.0", Hashes: []string{"h1:x"}},
		{Address: "h.io/a/c", Version: "2"},
	}
	if err := Write(dir, want); err != nil {
		t.Fatal(err)
	}
	if _, got, err := Read(dir); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v: %v", got, err)
	}
	if _, err := Parse(`provider "a" {}`); err == nil {
		t.Error("a provider needs no version")
	}
}

func TestOnlyAConstraintOnTheSameProviderOverrulesIt(t *testing.T) {
	const lockFile = `provider "h.io/hashicorp/aws" { version = "6.1.0" }`
	for wanted, want := range map[[2]string]bool{
		{"hashicorp/aws", "~> 5.0"}: true, {"h.io/hashicorp/aws", "6.2.0"}: true,
		{"hashicorp/aws", "~> 6.0"}: false, {"corp/aws", "~> 5.0"}: false,
	} {
		if Overrules(map[string]string{wanted[0]: wanted[1]}, lockFile) != want {
			t.Errorf("%v: want %t", wanted, want)
		}
	}
}
