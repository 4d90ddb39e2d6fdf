// Package withserver has the tests of creds that start a server. Beside its other tests, they would have each package
// above it compiled a second time.
package withserver

import (
	"testing"

	"cmpd/internal/server/servertest"
)

func TestMain(m *testing.M) { servertest.Main(m) }
