package e2e

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/cli"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var writeReference = flag.Bool("write-reference", false, "write docs/reference.md from the code")

const referenceHead = "# Reference\n\nThe [commands](#commands), the [routes](#routes) and the [fields of definitions](#definitions). " +
	"A test holds this page to the code, and\n`go test ./e2e -run Reference -write-reference` writes it anew.\n"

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

func (v value) keys() []string {
	members, _ := v.any.(object)
	return slices.Sorted(maps.Keys(members))
}

func (v value) member(key string) value { return value{v.any.(object)[key]} }

func routeReference(document value, kinds []value) string {
	text := "\n## Routes\n\nThese are below `/api/v1`. `KIND` is the plural of a [definition](#definitions). `GET /openapi.json` has each request and reply in full,\n" +
		"and [Ordering](orders.md#rest) the rules that all share.\n\n| route | does | query |\n|---|---|---|\n"
	for _, route := range document.at("paths").keys() {
		for _, method := range document.at("paths").member(route).keys() {
			operation, shown := document.at("paths").member(route).at(method), strings.TrimPrefix(route, "/api/v1")
			summary, query := operation.text("summary"), []string{}
			for _, kind := range kinds {
				if rest, ok := strings.CutPrefix(shown, "/"+kind.text("plural")); ok && slices.Contains([]string{"", "/{name}", "/{name}/versions"}, rest) {
					shown, summary = "/KIND"+rest, strings.ReplaceAll(summary, kind.text("name"), "definition")
				}
			}
			for _, parameter := range operation.list("parameters") {
				if parameter.text("in") == "query" {
					query = append(query, "`"+parameter.text("name")+"`")
				}
			}
			if name := "`" + strings.ToUpper(method) + " " + shown + "`"; !strings.Contains(text, "| "+name) {
				text += row(name, summary, strings.Join(query, ", "))
			}
		}
	}
	return text
}

func kindReference(document value, kinds []value) string {
	text := "\n## Definitions\n\nEach has a `kind`, a `name` and an optional `description`.\n"
	for _, kind := range kinds {
		reference := document.at("paths").member("/api/v1/" + kind.text("plural") + "/{name}").at("put.requestBody.content").member("application/json").at("schema").member("$ref")
		fields := document.at("components.schemas").member(path.Base(reference.String())).at("properties")
		text += fmt.Sprintf("\n### %s\n\nAt `/%s`.\n\n| field | notes |\n|---|---|\n", kind.text("name"), kind.text("plural"))
		for _, name := range fields.keys() {
			notes := fields.member(name).text("description")
			if choices := append(fields.member(name).list("enum"), fields.member(name).list("items.enum")...); len(choices) > 0 {
				notes += " Of: " + strings.ReplaceAll(strings.Trim(fmt.Sprint(choices), "[]"), " ", ", ") + "."
			}
			if !slices.Contains([]string{"$schema", "kind", "name", "description"}, name) {
				text += row("`"+name+"`", strings.TrimSpace(notes))
			}
		}
	}
	return text
}

func TestTheReferenceIsTheCodes(t *testing.T) {
	s := start(t)
	document, kinds := s.get("openapi.json"), s.get("/kinds").list("items")
	want := referenceHead + "\n## Commands\n\n`cmpd COMMAND --help` adds defaults and examples.\n" +
		commandReference(cli.Command(cli.Console{Env: func(string) (string, bool) { return "", false }})) +
		routeReference(document, kinds) + kindReference(document, kinds)
	if *writeReference {
		rewrite(t, "../docs", "reference.md", want)
	}
	if string(must(os.ReadFile("../docs/reference.md"))) != want {
		t.Error("docs/reference.md is not what the code says: go test ./e2e -run Reference -write-reference")
	}
}
