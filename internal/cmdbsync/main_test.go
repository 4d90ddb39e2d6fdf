package cmdbsync_test

import (
	"testing"

	"cmpd/internal/server/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m) }
