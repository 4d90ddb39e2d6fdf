package cli_test

import (
	"os"
	"regexp"
	"testing"
	"time"

	"cmpd/internal/cli"
	. "cmpd/internal/server/servertest"
)

func TestTheSystemdUnitGivesEnginesTimeToStop(t *testing.T) {
	unit := string(Must(os.ReadFile(InCheckout("packaging/cmpd.service"))))
	Contains(t, unit, "\nKillMode=mixed\n")
	serve, _, err := cli.Command(cli.Console{Env: os.LookupEnv}).Find([]string{"serve"})
	flags := Must(serve, err).Flags()
	needed := Must(flags.GetDuration("stop-grace")) + Must(flags.GetDuration("cancel-grace")) + 5*time.Minute
	if given := Must(time.ParseDuration(regexp.MustCompile(`TimeoutStopSec=(\d+m)in`).FindStringSubmatch(unit)[1])); given < needed {
		t.Errorf("systemd waits %s, and a stop may take %s", given, needed)
	}
}

func TestABadRetentionIsRefused(t *testing.T) {
	s := Start(t)
	for _, bad := range []string{"0", "-1h", "soon", ""} {
		Contains(t, s.CLIFails("serve", "--keep-logs="+bad), "--keep-logs", "must be forever, or a time")
	}
}
