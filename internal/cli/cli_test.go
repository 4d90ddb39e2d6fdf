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

// run gives the exit code and all that a command printed.
func run(t *testing.T, env map[string]string, args ...string) (int, string) {
	var out strings.Builder
	code := Run(t.Context(), Console{In: strings.NewReader(""), Out: &out, Err: &out, Env: func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}}, args)
	return code, out.String()
}

func TestAMiswrittenCommandFailsAndShowsHowItIsWritten(t *testing.T) {
	for line, want := range map[string]string{
		"policy tset tagged": "cmpd policy", "script tset ours": "cmpd script", "destroy": "cmpd destroy STACK",
		"token revoke": "cmpd token revoke ID|NAME", "notifier test": "cmpd notifier test NAME",
	} {
		if code, said := run(t, nil, strings.Fields(line)...); code != 1 || !strings.Contains(said, "this is written as: "+want+"\n") {
			t.Errorf("cmpd %s exited %d: %s", line, code, said)
		}
	}
}

func TestHelpGroupsTheCommandsByTask(t *testing.T) {
	_, help := run(t, nil, "--help")
	_, rest, _ := strings.Cut(help, "Additional Commands:")
	if !strings.Contains(help, "Get started:\n  serve ") || strings.Count(strings.Split(rest, "\n\n")[0], "\n") != 3 {
		t.Errorf("only version, help and completion may be under no task:\n%s", help)
	}
}
