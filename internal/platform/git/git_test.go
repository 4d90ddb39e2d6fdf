package git

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/format/filetree"
)

func TestARepositoryIsReadAtARef(t *testing.T) {
	dir, git := newRepository(t)
	for _, name := range []string{"one", "two"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
		git("add", ".")
		git("commit", "-m", name)
		git("tag", "tag-"+name)
	}

	for ref, want := range map[string][]string{"": {"one", "two"}, "tag-one": {"one"}} {
		source := Source{URL: "file://" + dir, Ref: ref}
		commit, files, err := Read(t.Context(), t.TempDir(), source, Head{})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(files.Paths(), want) {
			t.Errorf("the ref %q has %v", ref, files.Paths())
		}
		if again, files, err := Read(t.Context(), t.TempDir(), source, commit); again != commit ||
			files != nil || err != nil {
			t.Errorf("a known commit gave %s, %v, %v", again, files, err)
		}
	}
	_, _, err := Read(t.Context(), t.TempDir(), Source{URL: "file://" + dir, Ref: "mian"}, Head{})
	if err == nil || !strings.Contains(err.Error(), `did you mean "main"`) {
		t.Errorf("a misspelled branch gave %v", err)
	}
}

func TestAURLWithAPasswordIsRefusedAndNotQuoted(t *testing.T) {
	err := CheckURL("https://ann:hunter2@example.com/infra.git")
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("it gave %v", err)
	}
}

func TestASubmodulesAddressMayBeRelative(t *testing.T) {
	for parent, want := range map[string]string{
		"https://example.com/team/infra.git": "https://example.com/team/modules.git",
		"git@example.com:team/infra.git":     "git@example.com:team/modules.git",
	} {
		if got := resolve(parent, "../modules.git"); got != want {
			t.Errorf("beside %s it is %s", parent, got)
		}
	}
}

func newRepository(t *testing.T, initArgs ...string) (dir string, git func(args ...string) string) {
	dir = t.TempDir()
	git = func(args ...string) string {
		t.Helper()
		cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v: %s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	git(append([]string{"init", "--initial-branch=main"}, initArgs...)...)
	return dir, git
}

func write(t *testing.T, dir string, files map[string]string) {
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestARepositoryWithLongerHashesIsRead(t *testing.T) {
	dir, git := newRepository(t, "--object-format=sha256")
	write(t, dir, map[string]string{"one": ""})
	git("add", ".")
	git("commit", "-m", "one")
	head := git("rev-parse", "HEAD")
	for _, ref := range []string{"", "main", head, head[:10]} {
		if commit, files, err := Read(t.Context(), t.TempDir(), Source{URL: "file://" + dir, Ref: ref}, Head{}); err != nil ||
			commit.Hash != head || len(files.Paths()) != 1 {
			t.Errorf("the ref %q gave %s: %v", ref, commit, err)
		}
	}
}

func TestFilesAreWhatACheckoutWouldHave(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize %d\n"
	dir, git := newRepository(t)
	git("lfs", "install", "--local")
	files := map[string]string{
		".gitattributes": "*.bin filter=lfs -text\n*.bat eol=crlf\n", "a b.bin": "the content", "run.bat": "a\r\nb\r\n",
		"sample.txt": fmt.Sprintf(pointer, 1, 5), "huge.bin": fmt.Sprintf(pointer, 2, 200<<20),
	}
	write(t, dir, files)
	git("add", ".")
	git("commit", "-m", "one")
	read := func() *filetree.Tree {
		_, tree, err := Read(t.Context(), t.TempDir(), Source{URL: "file://" + dir}, Head{})
		if err != nil {
			t.Fatal(err)
		}
		return tree
	}
	tree := read()
	for _, name := range []string{"a b.bin", "run.bat", "sample.txt"} {
		if data, _, _ := tree.File(name); string(data) != files[name] {
			t.Errorf("%s has %q", name, data)
		}
	}
	if why := tree.WhyAbsent("huge.bin"); !strings.Contains(why, "over 100 MB") || CanHaveMore(tree) {
		t.Errorf("huge.bin %s", why)
	}

	path, onlyGit := os.Getenv("PATH"), t.TempDir()
	if program, err := exec.LookPath("git"); errors.Join(err, os.Symlink(program, onlyGit+"/git")) != nil {
		t.Fatal("git could not be linked")
	}
	t.Setenv("PATH", onlyGit)
	tree = read()
	t.Setenv("PATH", path)
	if _, _, found := tree.File("a b.bin"); found || !CanHaveMore(tree) {
		t.Errorf("without git-lfs the file %s", tree.WhyAbsent("a b.bin"))
	}
}
