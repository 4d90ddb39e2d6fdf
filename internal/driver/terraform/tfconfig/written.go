package tfconfig

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"cmpd/internal/format/jsonval"
)

// written gives an attribute's expression as text that can stand in any other, also where its file is JSON. One that
// is left out is null.
func (f *folder) written(attribute *hcl.Attribute) string {
	if attribute == nil {
		return "null"
	}
	name := attribute.Range.Filename
	file := f.files[path.Base(name)]
	if strings.HasSuffix(name, ".json") {
		value, _ := jsonval.Decode(attribute.Expr.Range().SliceBytes(file)) // it has been parsed
		return writtenJSON(value)
	}
	_, text, _ := strings.Cut(string(attribute.Range.SliceBytes(file)), "=")
	return "(" + text + "\n)"
}

func writtenJSON(value any) string {
	var parts []string
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		heredoc := "trimsuffix(<<END_OF_A_JSON_STRING\n" + v + "\nEND_OF_A_JSON_STRING\n, \"\\n\")"
		if checkNesting("", []byte(heredoc)) != nil {
			return heredoc
		}
		// A string is a template, and one that is a single interpolation has that one's value, of any type.
		parsed, _ := hclsyntax.ParseTemplate([]byte(v), "", hcl.InitialPos)
		if _, isSingle := parsed.(*hclsyntax.TemplateWrapExpr); isSingle {
			return "(" + strings.Trim(strings.TrimSuffix(strings.TrimPrefix(v, "${"), "}"), "~") + "\n)"
		}
		return heredoc
	case []any:
		for _, item := range v {
			parts = append(parts, writtenJSON(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, fmt.Sprintf("(%s) = %s", writtenJSON(key), writtenJSON(v[key])))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return jsonval.Text(value)
}
