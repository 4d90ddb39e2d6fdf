package orderlog

import (
	"os"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	pgtest.Stop()
	os.Exit(code)
}
