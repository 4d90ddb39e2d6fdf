package filetree

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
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

func TestALinkThatLeavesIsNeverWritten(t *testing.T) {
	tree, err := FromArchive(archive(
		link("etc", "/etc"), link("a/above", "../.."), link("a/up", ".."), link("out", "a/up/.."),
		link("x", "y"), link("y", "x"), link("through", "etc/passwd"), link("main.tf", "/home/main.tf"),
	))
	dir := t.TempDir()
	if err = errors.Join(err, tree.Extract(dir, nil)); err != nil {
		t.Fatal(err)
	}
	if written, _ := FromFolder(dir); !slices.Equal(written.Paths(), []string{"a/up"}) {
		t.Errorf("it wrote %v", written.Paths())
	}
	if why := string(tree.Config(".")["main.tf"+AbsentSuffix]); !strings.HasPrefix(why, "is a link to /home/main.tf") {
		t.Errorf("main.tf %s", why)
	}
}

func TestWhatATerraformignoreNamesIsLeftOutOfAFolderAndOfAnArchive(t *testing.T) {
	dir, files := t.TempDir(), fstest.MapFS{
		".terraformignore":     {Data: []byte("\ufeff# notes\r\nnode_modules/\r\n*.env\r\n/top.txt\r\nlogs/\r\n!logs/keep.txt\r\n")},
		"app/.terraformignore": {Data: []byte("own.txt\n!public.env")},
	}
	for name := range strings.FieldsSeq(`main.tf top.txt own.txt a.env node_modules/x/y logs/keep.txt logs/other
		app/top.txt app/own.txt app/b.env app/public.env app/node_modules/z`) {
		files[name] = &fstest.MapFile{}
	}
	errCopy := os.CopyFS(dir, files)
	whole, errWhole := FromFolder(dir)
	errBig := os.Truncate(dir+"/node_modules/x/y", MaxBytes+1)
	uploaded, err := ForUpload(dir)
	if err = errors.Join(errCopy, errWhole, errBig, err, whole.DropIgnored()); err != nil {
		t.Fatal(err)
	}
	const want = "[.terraformignore app/.terraformignore app/public.env app/top.txt logs/keep.txt main.tf own.txt]"
	if fmt.Sprint(uploaded.Paths()) != want || whole.Digest() != uploaded.Digest() {
		t.Errorf("the folder has %v, and the archive %v", uploaded.Paths(), whole.Paths())
	}
	errTop := os.Mkdir(dir+"/.git", 0o700)
	inner, err := ForUpload(dir + "/app")
	if err = errors.Join(errTop, err); err != nil || fmt.Sprint(inner.Paths()) != "[.terraformignore public.env top.txt]" {
		t.Errorf("a folder in a repository has %v: %v", inner.Paths(), err)
	}
}

func FuzzFromArchive(f *testing.F) {
	for _, seed := range []*bytes.Buffer{archive(regular("a/b.tf"), link("c", "a")), archive(link("a", ".."), link("b", "a/x"))} {
		unzipped, _ := gzip.NewReader(seed)
		plain, _ := io.ReadAll(unzipped)
		f.Add(plain)
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		var zipped bytes.Buffer
		writer, _ := gzip.NewWriterLevel(&zipped, gzip.NoCompression)
		_, _ = writer.Write(plain)
		writer.Close()
		tree, err := FromArchive(&zipped)
		if err != nil {
			return
		}
		for _, name := range tree.Paths() {
			if leaves(name) || leaves(tree.Resolve(name)) {
				t.Errorf("%q leaves the tree", name)
			}
		}
	})
}
