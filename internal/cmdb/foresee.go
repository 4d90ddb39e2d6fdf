package cmdb

import (
	"context"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

// Foresee gives the record that a CI would have once an order had reported these attributes, which may hold Unknowns.
// The CI is nil for a new one.
func (s Schema) Foresee(ci *CI, class, address string, attributes Record) Record {
	n := newNode(class, "", "")
	if ci != nil {
		n = existingNode(existingNode(ci).before) // a copy
	}
	n.Class, n.Address = class, address
	unknown := Record{}
	if ci == nil {
		unknown["object_id"] = Unknown{}
	}
	for name, value := range attributes {
		isKnown := true
		jsonval.Walk(value, func(leaf any) { isKnown = isKnown && leaf != (Unknown{}) })
		if !isKnown {
			unknown[name] = value
		} else if err := n.report(s, Record{name: value}, true); err != nil {
			unknown[name] = Unknown{} // it does not fit its column
		}
	}
	record := n.Record()
	for name, value := range unknown {
		record[name] = value
	}
	return record
}

// UndeclaredAttributes lists those that some CI has had, though its class lacks them.
func UndeclaredAttributes(ctx context.Context, db postgres.DB) ([]string, error) {
	return undeclaredAttributes(ctx, db)
}
