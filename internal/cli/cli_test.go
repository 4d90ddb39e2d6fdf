package cli

import (
	"encoding/json"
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

func TestACellNeverTurnsIntoAFormula(t *testing.T) {
	for value, want := range map[any]string{
		"=1+1": "'=1+1", " @x": "' @x", "\t1": "'\t1", "-2+3": "'-2+3", "＝x": "'＝x", "a;=1": "a;'=1", "=a;=b": "'=a;'=b",
		"a=b-c": "a=b-c", json.Number("-5"): "-5", nil: "",
	} {
		if got := csvCell(value); got != want {
			t.Errorf("%q became %q, want %q", value, got, want)
		}
	}
}

func TestAServersTextCannotCommandTheTerminal(t *testing.T) {
	if got := printable("\x1b[31mred\x1b[0m\x1b]0;title\a\n"); got != "red\ufffd]0;title\ufffd\n" {
		t.Errorf("got %q", got)
	}
}
