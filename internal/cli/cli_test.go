package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEachCommandHasAnExampleAndEachSettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/server.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range Command(Console{Env: os.LookupEnv}).Commands() {
		if !strings.Contains(command.Example, "cmpd "+command.Name()) {
			t.Errorf("%s has no example", command.Name())
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if command.Name() == "serve" && !strings.Contains(string(page), "| `--"+flag.Name+"` |") {
				t.Errorf("--%s is not in docs/server.md", flag.Name)
			}
		})
	}
}

func TestAServersTextCannotCommandTheTerminal(t *testing.T) {
	if got := printable("\x1b[31mred\x1b[0m\x1b]0;title\a\n"); got != "red\ufffd]0;title\ufffd\n" {
		t.Errorf("got %q", got)
	}
}
