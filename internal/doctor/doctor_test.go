package doctor

import (
	"math"
	"os"
	"strings"
	"testing"
)

func problems(c *Check) string {
	var all []string
	for _, finding := range c.Findings {
		all = append(all, finding.Problem)
	}
	return strings.Join(all, "\n")
}

func TestTheDiskOfADataFolderIsCheckedBeforeThatIsMade(t *testing.T) {
	dir := t.TempDir()
	c := Disk(dir+"/not/yet", math.MaxUint64)
	if !strings.Contains(problems(c), dir+" has ") || !strings.Contains(problems(c), "MB free, under") ||
		len(c.Notes) != 1 || !strings.Contains(c.Notes[0], "the first start makes it") {
		t.Errorf("got %+v", c)
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("the check made %v: %v", entries, err)
	}
}

func TestAFileIsNoDataFolder(t *testing.T) {
	file := t.TempDir() + "/file"
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := problems(Disk(file, 0)); got != file+" is not a folder" {
		t.Errorf("got %q", got)
	}
}

func TestEachUnsafeSettingOfTheDatabaseIsFound(t *testing.T) {
	safe, unsafe := &Check{}, &Check{}
	safe.checkDatabaseSettings(databaseSettings{
		Encoding: "UTF8", Fsync: true, SynchronousCommit: true, Connections: 9,
	}, 9)
	unsafe.checkDatabaseSettings(databaseSettings{Encoding: "LATIN1", ReadOnly: true, Connections: 8}, 9)
	if safe.Findings != nil {
		t.Errorf("safe settings gave: %s", problems(safe))
	}
	for _, want := range []string{"read-only", "LATIN1", "fsync is off", "synchronous_commit is off", "allows 8"} {
		if !strings.Contains(problems(unsafe), want) {
			t.Errorf("want %q in: %s", want, problems(unsafe))
		}
	}
}
