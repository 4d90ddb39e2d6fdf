package migrations

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// A database that has run a migration never runs it again, so an edit would reach only new ones.
func TestReleasedMigrationsAreUnchanged(t *testing.T) {
	for file, want := range map[string]string{
		"00001_schema.sql": "93a838525131716b12fe4dad74286454a1a8821e01a3b0dc56ddafca58c0f99b",
	} {
		sql, err := Files.ReadFile(file)
		if got := fmt.Sprintf("%x", sha256.Sum256(sql)); err != nil || got != want {
			t.Errorf("%s has the digest %s, %v: put the change in a new file", file, got, err)
		}
	}
}
