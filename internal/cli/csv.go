package cli

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"

	"cmpd/internal/defs"
	"cmpd/internal/format/csvcell"
	"cmpd/internal/format/jsonval"
)

// leadingColumns come first, where the items have them. The rest follow by name.
var leadingColumns = []string{"id", "number", "depth", "class", "name", "object_id", "address", "status"}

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
	columns = append(columns,
		slices.DeleteFunc(defs.Keys(names), func(name string) bool { return slices.Contains(columns, name) })...)
	rows := make([][]string, len(list.Items)+1)
	for _, column := range columns {
		rows[0] = append(rows[0], csvcell.Of(column))
		for i, item := range list.Items {
			rows[i+1] = append(rows[i+1], csvcell.Of(item[column]))
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}
