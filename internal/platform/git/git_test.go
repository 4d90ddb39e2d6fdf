package git

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestARepositoryIsReadAtARef(t *testing.T) {
	dir := t.TempDir()
	git := func(args ...string) {
		t.Helper()
		cmd := exec.Command("git",
			append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v: %s", args, err, out)
		}
	}
	git("init", "--initial-branch=main")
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
		commit, files, err := Read(t.Context(), t.TempDir(), source, "")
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
	_, _, err := Read(t.Context(), t.TempDir(), Source{URL: "file://" + dir, Ref: "mian"}, "")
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
