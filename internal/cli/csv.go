package cli

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"

	"cmpd/internal/defs"
	"cmpd/internal/jsonval"
)

// A spreadsheet may pass over white space before a formula, and takes the full-width signs too.
var formulaStart = regexp.MustCompile(`^[\s\p{Z}\p{C}]*[=+\-@＝＋－＠]|^[\t\r\n]`)

// leadingColumns come first, where the items have them. The rest follow by name.
var leadingColumns = []string{"id", "number", "depth", "class", "name", "object_id", "address", "status"}

// csvCell keeps text from being taken for a formula. A number stays a number.
func csvCell(value any) string {
	text := jsonval.Text(value)
	if _, isNumber := value.(json.Number); !isNumber && formulaStart.MatchString(text) {
		text = "'" + text
	}
	// Where the list separator is a semicolon or a tab, a cell may be split there.
	return afterSeparator.ReplaceAllString(text, "$1'$2")
}

var afterSeparator = regexp.MustCompile(`([;\t\n]["\s]*)([=+@]|-\D)`)

var errNotAList = errors.New("-o csv is for lists")

// writeCSV writes a list, with a column for each field and for each of a CI's attributes.
func writeCSV(out io.Writer, data []byte) error {
	var list struct {
		Items []map[string]any `json:"items"`
	}
	if jsonval.Unmarshal(data, &list) != nil || list.Items == nil {
		return errNotAList
	}
	names := map[string]bool{}
	for _, item := range list.Items {
		attributes, _ := item["attributes"].(map[string]any)
		delete(item, "attributes")
		for name, value := range attributes {
			item["attributes."+name] = value
		}
		for name := range item {
			names[name] = true
		}
	}
	columns := slices.DeleteFunc(slices.Clone(leadingColumns), func(name string) bool { return !names[name] })
	columns = append(columns, slices.DeleteFunc(defs.Keys(names), func(name string) bool { return slices.Contains(columns, name) })...)
	rows := make([][]string, len(list.Items)+1)
	for _, column := range columns {
		rows[0] = append(rows[0], csvCell(column))
		for i, item := range list.Items {
			rows[i+1] = append(rows[i+1], csvCell(item[column]))
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}
