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

// addedToOrders are the fields that orders have gained since release 0.1.
var addedToOrders = []string{
	"comment", "dismissed_by", "on_behalf_of", "waiting_command", "speculative", "ref", "commit",
}

var errNotAList = errors.New("-o csv is for lists")

// writeCSV writes a list, with a column for each field and for each of a CI's attributes.
// The added fields come last, in their own order, so that the columns of release 0.1 keep their places.
func writeCSV(out io.Writer, data []byte, added []string) error {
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
	others := slices.DeleteFunc(defs.Keys(names), func(name string) bool {
		return slices.Contains(leadingColumns, name) || slices.Contains(added, name)
	})
	columns := slices.DeleteFunc(slices.Concat(leadingColumns, others, added),
		func(name string) bool { return !names[name] })
	rows := make([][]string, len(list.Items)+1)
	for _, column := range columns {
		rows[0] = append(rows[0], csvcell.Of(column))
		for i, item := range list.Items {
			rows[i+1] = append(rows[i+1], csvcell.Of(item[column]))
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}
