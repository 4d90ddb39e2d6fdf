package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// cached lists the providers and engines in the data folder, after the number of prepared folders and links to them.
func cached(s *Server) string {
	names := []string{fmt.Sprint(len(Must(filepath.Glob(s.DataDir() + "/prepared/*"))))}
	for _, pattern := range []string{"/providers/*/*/*/*", "/engines/*"} {
		for _, path := range Must(filepath.Glob(s.DataDir() + pattern)) {
			names = append(names, filepath.Base(path))
		}
	}
	return strings.Join(names, " ")
}

func TestRetentionTakesUnusedCachesButNoneThatIsNeeded(t *testing.T) {
	mirror := t.TempDir()
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		Rewrite(t, mirror, fmt.Sprintf("%s/terraform-provider-shelf_%s_%s.zip", shelfAddress, version, platform),
			string(zipped("terraform-provider-shelf_v"+version, shelfProgram(t))))
	}
	s := startWatched(t, "--provider-dir", mirror, "--keep-caches", "1s")
	s.Publish("live", usesShelf(t, shelfAddress, "1.0.0", foreignHash))
	s.Said("live", "live")
	s.Publish("live", usesShelf(t, shelfAddress, "1.1.0", foreignHash))
	s.CLI("update", "live", "--template-version", "latest")
	s.Publish("gone", usesShelf(t, shelfAddress, "1.2.0", foreignHash))
	s.Said("gone", "gone")
	s.Destroy("gone")
	// As if both had been downloaded: the one that the stack ran on, and another.
	ranOn := strings.TrimPrefix(ranOn(s, "live"), "terraform ")
	Rewrite(t, s.DataDir(), "engines/"+ranOn+"/LICENSE.txt", "", "engines/9.9.9/LICENSE.txt", "")
	Eventually(t, "only the live stack's caches are left", func() bool { return cached(s) == "2 1.0.0 1.1.0 "+ranOn })

	// The stack can go back to its first revision, though the mirror has lost that provider.
	if err := os.RemoveAll(filepath.Join(mirror, shelfAddress)); err != nil {
		t.Fatal(err)
	}
	s.CLI("update", "live", "--revision", "1")
	Equal(t, shelfVersion(s, "live"), "1.0.0")
	s.Destroy("live")
	Eventually(t, "the caches are empty", func() bool { return cached(s) == "0" })
	Lacks(t, "the log", s.Log(), `"level":"ERROR"`)
}
