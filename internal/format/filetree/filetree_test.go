package filetree

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func regular(name string) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o755}
}

func link(name, target string) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
}

// archive holds headers only, so a file that claims a size is cut short.
func archive(headers ...tar.Header) *bytes.Buffer {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	writer := tar.NewWriter(zipped)
	for _, header := range headers {
		_ = writer.WriteHeader(&header)
	}
	_ = writer.Close()
	_ = zipped.Close()
	return &out
}

func TestNothingLeavesTheSource(t *testing.T) {
	for want, source := range map[string]*bytes.Buffer{
		`"../x" leaves`:        archive(regular("../x")),
		`"/etc/x" leaves`:      archive(regular("/etc/x")),
		"link a points to /":   archive(link("a", "/etc")),
		"link a/b points":      archive(link("a/b", "../..")),
		"link out points":      archive(link("a/up", ".."), link("out", "a/up/..")),
		"circle":               archive(link("a", "b"), link("b", "a")),
		"both a folder":        archive(link("a", "b"), regular("a/x")),
		"pipe is not a file":   archive(tar.Header{Name: "pipe", Typeflag: tar.TypeFifo}),
		"larger than 100 MB":   archive(tar.Header{Name: "big", Typeflag: tar.TypeReg, Size: MaxBytes + 1}),
		"not a tar.gz archive": bytes.NewBufferString("PK\x03\x04"),
		"cut short":            bytes.NewBuffer(archive(regular("a")).Bytes()[:40]),
	} {
		if _, err := FromArchive(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestASnapshotIsTheSameHoweverItArrived(t *testing.T) {
	first, err := FromArchive(archive(
		regular("./common.tf"), link("./app/common.tf", "../common.tf"), regular("app/run.sh"),
		regular("app/terraform.tfstate"), regular("app/.terraform/x"), regular(".git/HEAD"), regular("app/._main.tf"),
	))
	if err != nil {
		t.Fatal(err)
	}
	if got := first.Paths(); !slices.Equal(got, []string{"app/common.tf", "app/run.sh", "common.tf"}) {
		t.Errorf("it holds %v", got)
	}
	if _, ok := first.Config("app")["common.tf"]; !ok {
		t.Error("the linked file is not part of app")
	}
	dir := t.TempDir()
	if err := first.Extract(dir, nil); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(filepath.Join(dir, "app/run.sh")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("run.sh can't be run: %v", err)
	}
	if second, err := FromFolder(dir); err != nil || second.Digest() != first.Digest() {
		t.Errorf("the folder is another tree: %v", err)
	}
}
