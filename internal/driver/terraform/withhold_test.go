package terraform

import (
	"context"
	"strings"
	"testing"

	"cmpd/internal/driver"
)

type logOnly struct{ text string }

func (*logOnly) State(context.Context, []byte) error { return nil }

func (l *logOnly) Events(_ context.Context, events []driver.Event) error {
	for _, event := range events {
		l.text += event.Text + "\n"
	}
	return nil
}

func TestAProvisionersLineWaitsForAStateThatHasTheNewSecret(t *testing.T) {
	with := func(password string) []byte {
		return []byte(`{"version": 4, "resources": [{"mode": "managed", "type": "random_password", "name": "it",
			"instances": [{"attributes": {"result": "` + password + `"}}]}]}`)
	}
	for _, c := range []struct {
		stored  string
		ending  driver.Ending
		isShown bool
	}{{"new", driver.CutShort, true}, {"old", driver.CutShort, false}, {"old", driver.RanToEnd, true}} {
		log := &logOnly{}
		observer, end := handle{SavesSeldom: true}.observe(log, with("old"))
		succeed(t, observer.Events(t.Context(), []driver.Event{
			{Phase: driver.Finished, Action: driver.Create, Address: "random_password.it"},
			{Text: "terraform_data.use: (local-exec): printed"},
		}))
		early := log.text
		succeed(t, observer.State(t.Context(), with(c.stored)))
		end(t.Context(), c.ending)
		if strings.Contains(early, "local-exec") || strings.Contains(log.text, "local-exec") != c.isShown {
			t.Errorf("%+v gives the log:\n%s", c, log.text)
		}
	}
}
