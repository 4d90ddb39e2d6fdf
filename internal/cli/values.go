package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"cmpd/internal/driver/terraform"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/manifest"
	"cmpd/internal/format/textfile"
)

// valueFlags are the values of an order, as the command line gives them.
type valueFlags struct {
	sets, outputs, files []string
}

func (v *valueFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&v.sets, "set", nil,
		"a variable, as NAME=VALUE, read by its type; a list or map as JSON or YAML; repeatable")
	cmd.Flags().StringArrayVar(&v.outputs, "set-output", nil,
		"a variable that takes another stack's output, as NAME=STACK.OUTPUT; repeatable")
	cmd.Flags().StringArrayVar(&v.files, "var-file", nil,
		"variables in a .tfvars, JSON or YAML file, or - for standard input; repeatable, and --set wins")
}

// property is what --set needs of a variable's schema.
type property struct {
	Type    string `json:"type"`
	Default any    `json:"default"`
}

type form struct {
	Properties map[string]property `json:"properties"`
}

// itemForm is empty for a stack that has outlived its item.
func (c client) itemForm(ctx context.Context, item, account string) func() form {
	return c.formAt(ctx, route("catalog-items", item, "form")+"?"+url.Values{"account": {account}}.Encode())
}

// read gives the values by variable. The form is read only if a --set needs it.
func (v *valueFlags) read(console Console, readForm func() form) (map[string]any, error) {
	values := map[string]any{}
	for _, path := range v.files {
		data, err := readFile(console, path)
		if err != nil {
			return nil, err
		}
		fromFile, err := parseVarFile(path, textfile.Clean(data))
		if err != nil {
			return nil, err
		}
		maps.Copy(values, fromFile)
	}
	for _, output := range v.outputs {
		name, source, ok := strings.Cut(output, "=")
		if !ok || name == "" {
			return nil, errors.New("--set-output is written as NAME=STACK.OUTPUT")
		}
		values[name] = map[string]any{"$output": source}
	}
	var form form
	if len(v.sets) > 0 {
		form = readForm()
	}
	for _, set := range v.sets {
		name, text, ok := strings.Cut(set, "=")
		if !ok || name == "" {
			return nil, errors.New("--set is written as NAME=VALUE")
		}
		var err error
		if values[name], err = form.Properties[name].parse(name, text); err != nil {
			return nil, err
		}
	}
	return values, nil
}

var assignment = regexp.MustCompile(`(?m)^[\w-]+[ \t]*=`)

// parseVarFile goes by the name's ending, and where that doesn't say, by the content.
func parseVarFile(path string, data []byte) (map[string]any, error) {
	isData := regexp.MustCompile(`(?i)\.(json|ya?ml)$`).MatchString(path)
	if !isData && (strings.HasSuffix(path, ".tfvars") || assignment.Match(data)) {
		return terraform.ParseValues(path, data)
	}
	documents, err := manifest.Parse(path, data, nil)
	values := map[string]any{}
	for _, document := range documents {
		object, ok := document.Value.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("%s must give values by name, and holds %s", path, jsonval.Describe(document.Value))
		}
		maps.Copy(values, object)
	}
	return values, err
}

// parse reads a --set value. Text stays as it is typed;
// the server turns it into a number or a boolean where the type is one.
func (p property) parse(name, text string) (any, error) {
	trimmed := strings.TrimSpace(text)
	structured := strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{")
	_, defaultIsText := p.Default.(string)
	if _, defaultIsList := p.Default.([]any); defaultIsList {
		p.Type = "array"
	}
	switch {
	case p.Type == "string", p.Type == "" && (defaultIsText || p.Default == nil && !structured):
		return text, nil
	case p.Type == "array" && !structured && trimmed != "null":
		items := []any{}
		for item := range strings.SplitSeq(trimmed, ",") {
			if trimmed != "" {
				items = append(items, strings.TrimSpace(item))
			}
		}
		return items, nil
	}
	if value, err := jsonval.Decode([]byte(text)); err == nil {
		return value, nil
	}
	if !structured {
		return text, nil
	}
	// Terraform's own {a = "b"}, then YAML's {a: b}.
	if values, err := terraform.ParseValues("--set", []byte("value = "+text)); err == nil &&
		strings.Contains(text, "=") {
		return values["value"], nil
	}
	documents, err := manifest.Parse("--set "+name, []byte("value: "+text), nil)
	if err != nil {
		return nil, err
	}
	return jsonval.At(documents[0].Value, "value"), nil
}
