package cli_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cmpd/internal/cli"
	. "cmpd/internal/server/servertest"
)

var writeReference = flag.Bool("write-reference", false, "write docs/reference.md from the code")

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.NewReplacer("|", `\|`, "\n", " ", "<", `\<`).Replace(cell)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func commandReference(command *cobra.Command) (text string) {
	if command.HasParent() && command.Runnable() {
		text = fmt.Sprintf("\n### `%s`\n\n%s.\n", strings.TrimSuffix(command.UseLine(), " [flags]"), command.Short)
		flags := ""
		command.Flags().VisitAll(func(f *pflag.Flag) {
			flags += row("`"+strings.TrimPrefix("-"+f.Shorthand+", --"+f.Name, "-, ")+"`", f.Usage)
		})
		if flags != "" {
			text += "\n| flag | meaning |\n|---|---|\n" + flags
		}
	}
	for _, sub := range command.Commands() {
		text += commandReference(sub)
	}
	return text
}

func keysOf(v Value) []string {
	members, _ := v.Any.(Object)
	return slices.Sorted(maps.Keys(members))
}

func routeReference(document Value, kinds []Value) string {
	text := "\n## Routes\n\nThese are below `/api/v1`. `KIND` is the plural of a [definition](#definitions). `GET /openapi.json` has each request and reply in full,\n" +
		"and [Ordering](orders.md#rest) the rules that all share.\n\n| route | does | query |\n|---|---|---|\n"
	for _, route := range keysOf(document.At("paths")) {
		for _, method := range keysOf(Member(document, "paths", route)) {
			operation, shown := Member(document, "paths", route, method), strings.TrimPrefix(route, "/api/v1")
			summary, query := operation.Text("summary"), []string{}
			for _, kind := range kinds {
				if rest, ok := strings.CutPrefix(shown, "/"+kind.Text("plural")); ok &&
					slices.Contains([]string{"", "/{name}", "/{name}/versions"}, rest) {
					shown, summary = "/KIND"+rest, strings.ReplaceAll(summary, kind.Text("name"), "definition")
				}
			}
			for _, parameter := range operation.List("parameters") {
				if parameter.Text("in") == "query" {
					query = append(query, "`"+parameter.Text("name")+"`")
				}
			}
			if name := "`" + strings.ToUpper(method) + " " + shown + "`"; !strings.Contains(text, "| "+name) {
				text += row(name, summary, strings.Join(query, ", "))
			}
		}
	}
	return text
}

func kindReference(document Value, kinds []Value) string {
	text := "\n## Definitions\n\nEach has a `kind`, a `name` and an optional `description`.\n"
	for _, kind := range kinds {
		put := Member(document, "paths", "/api/v1/"+kind.Text("plural")+"/{name}", "put")
		reference := Member(put, "requestBody", "content", "application/json", "schema", "$ref")
		fields := Member(document, "components", "schemas", path.Base(reference.String()), "properties")
		text += fmt.Sprintf("\n### %s\n\nAt `/%s`.\n\n| field | notes |\n|---|---|\n", kind.Text("name"),
			kind.Text("plural"))
		for _, name := range keysOf(fields) {
			notes := Member(fields, name).Text("description")
			if choices := append(Member(fields, name).List("enum"),
				Member(fields, name).List("items.enum")...); len(choices) > 0 {
				notes += " Of: " + strings.ReplaceAll(strings.Trim(fmt.Sprint(choices), "[ ]"), " ", ", ") + "."
			}
			if !slices.Contains([]string{"$schema", "kind", "name", "description"}, name) {
				text += row("`"+name+"`", strings.TrimSpace(notes))
			}
		}
	}
	return text
}

const referenceHead = "# Reference\n\nThe [commands](#commands), the [routes](#routes) and the [fields of definitions](#definitions). " +
	"A test holds this page to the code, and\n`go test ./internal/cli -run Reference -write-reference` writes it anew.\n"

func TestTheReferenceIsTheCodes(t *testing.T) {
	s := Start(t)
	document, kinds := s.Get("openapi.json"), s.Get("/kinds").List("items")
	want := referenceHead + "\n## Commands\n\n`cmpd COMMAND --help` adds defaults and examples.\n" +
		commandReference(cli.Command(cli.Console{Env: func(string) (string, bool) { return "", false }})) +
		routeReference(document, kinds) + kindReference(document, kinds)
	if *writeReference {
		Rewrite(t, InCheckout("docs"), "reference.md", want)
	}
	if string(Must(os.ReadFile(InCheckout("docs/reference.md")))) != want {
		t.Error("docs/reference.md is not what the code says: go test ./internal/cli -run Reference -write-reference")
	}
}
