package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"cmpd/internal/catalog"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

// printForm shows an item's variables as a table, the required ones first.
func (g getter) printForm(ctx context.Context, item, path string) error {
	query, err := g.filters("a form", "account", "location")
	if err != nil {
		return err
	}
	var form catalog.Schema
	if err := g.get(ctx, path+"?"+query.Encode(), &form); err != nil {
		return err
	}
	out := g.console.Out
	if len(form.Properties) == 0 {
		fmt.Fprintf(out, "%s has no variables.\n", printable(item))
	} else if err := printVariables(out, form); err != nil {
		return err
	}
	for _, account := range form.Accounts {
		if query.Has("account") && account.Name != query.Get("account") {
			continue
		}
		fmt.Fprintln(out, printable(fmt.Sprintf("Account %s: %s", account.Name, strings.Join(account.Locations, ", "))))
	}
	return nil
}

func printVariables(out io.Writer, form catalog.Schema) error {
	var rows [][]string
	for _, required := range []bool{true, false} {
		for _, variable := range form.Properties {
			if slices.Contains(form.Required, variable.Name) != required {
				continue
			}
			schema, fallback := variable.Schema, "(required)"
			if !required {
				fallback = defaultOf(schema)
			}
			rows = append(rows, []string{cell(variable.Name), typeOf(schema), fallback, cell(describe(schema))})
		}
	}
	defer fmt.Fprintln(out)
	return printRows(out, []string{"variable", "type", "default", "description"}, rows)
}

func defaultOf(schema *catalog.Schema) string {
	const widest = 30
	if schema.Default == nil {
		return "-"
	}
	text, _ := jsonval.Marshal(*schema.Default) // it was read from JSON
	return cell(jsonval.Shorten(string(text), widest))
}

// typeOf names a type as Terraform does, without the members of an object.
func typeOf(schema *catalog.Schema) string {
	members, isMap := schema.AdditionalProperties.(map[string]any)
	switch {
	case schema.Type == "array" && schema.Items != nil && schema.UniqueItems:
		return "set(" + typeOf(schema.Items) + ")"
	case schema.Type == "array" && schema.Items != nil:
		return "list(" + typeOf(schema.Items) + ")"
	case isMap:
		return "map(" + typeOf(&catalog.Schema{Type: jsonval.Text(members["type"])}) + ")"
	}
	names := map[string]string{"": "any", "array": "list", "boolean": "bool", "integer": "number"}
	return cell(cmp.Or(names[schema.Type], schema.Type))
}

// describe puts first what a value has to be, since a long description is cut.
func describe(schema *catalog.Schema) string {
	var parts []string
	if schema.WriteOnly {
		parts = append(parts, "Secret.")
	}
	if len(schema.Enum) > 0 {
		choices := make([]string, len(schema.Enum))
		for i, choice := range schema.Enum {
			choices[i] = jsonval.Text(choice)
		}
		parts = append(parts, "One of: "+fault.Some(choices, 6)+".")
	}
	return strings.Join(append(parts, cmp.Or(schema.Description, schema.Title)), " ")
}

// isOnlyABlueprint reports whether a name is that of a blueprint, and of no item.
func (c client) isOnlyABlueprint(ctx context.Context, name string) bool {
	var found json.RawMessage
	return isNotFound(c.get(ctx, route("catalog-items", name), &found)) &&
		c.get(ctx, route("blueprints", name), &found) == nil
}
