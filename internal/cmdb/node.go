package cmdb

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// The sources of an attribute that no person or tool has set.
const (
	FromOrder = "order"
	FromScan  = "scan"
)

// source says who, other than an order, set an attribute.
type source struct {
	By string `json:"by"`
	// Reported is what orders had said of it until then.
	// As long as they say the same, they have no news, and the edit stands.
	Reported any `json:"reported,omitempty"`
}

// node is a CI while changes to it are worked out.
type node struct {
	*CI
	// before is the CI as it was read; nil for a new one.
	before *CI
	// hasReferences is set once a report has given all of its references. One of those may be to its whole.
	hasReferences bool
	whole         *node
	// impliedBy is the CI that a scan has found it to come and go with, if a stack has or implies that.
	impliedBy *node
}

func existingNode(ci *CI) *node {
	before := *ci
	before.Attributes, before.sources = maps.Clone(ci.Attributes), maps.Clone(ci.sources)
	return &node{CI: ci, before: &before}
}

func newNode(class, objectID, identity string) *node {
	return &node{CI: &CI{
		ID: postgres.NewID(), Class: class, Name: objectID, ObjectID: objectID,
		identity: identity, sources: map[string]source{},
		Attributes: Record{"install_status": json.Number("1"), "operational_status": json.Number("1")},
	}}
}

func (n *node) changed() bool { return n.before == nil || !reflect.DeepEqual(n.before, n.CI) }

func (n *node) get(name string) any {
	if name == "name" {
		return n.Name
	}
	return n.Attributes[name]
}

func (n *node) put(name string, value any) {
	switch {
	case name == "name":
		n.Name = cmp.Or(jsonval.Text(value), n.Name)
	case value == nil:
		delete(n.Attributes, name)
	default:
		n.Attributes[name] = value
	}
}

// each calls take with each attribute that may be set, in its column's type.
func (n *node) each(schema Schema, attributes Record, take func(name string, value any)) error {
	for _, name := range defs.Keys(attributes) {
		value, err := schema.ColumnFor(n.Class, name, attributes[name]).convert(attributes[name])
		if err != nil {
			return fault.New(fault.Invalid, "the attribute %s of %s: %s", name, n.Class, err)
		}
		if _, own := ownColumns[name]; name == "object_id" {
			n.ObjectID = cmp.Or(n.ObjectID, jsonval.Text(value))
		} else if !own || name == "name" {
			take(name, value)
		}
	}
	return nil
}

// report takes in what an order says. With overwrite, a null removes an attribute; without it, only gaps are filled.
func (n *node) report(schema Schema, attributes Record, overwrite bool) error {
	return n.each(schema, schema.withoutMisfits(n.Class, attributes), func(name string, value any) {
		edit, edited := n.sources[name]
		isGap := n.get(name) == nil || name == "name" && n.Name == n.ObjectID
		switch {
		case edited && (!overwrite || value == nil || reflect.DeepEqual(value, edit.Reported)):
		case edited && isObject(value) && isObject(n.get(name)):
			n.sources[name] = source{edit.By, value}
			n.put(name, mergeEdits(n.get(name), edit.Reported, value))
		case overwrite || isGap:
			delete(n.sources, name)
			n.put(name, value)
		}
	})
}

// observe takes in what a scan says. Whatever a person or a tool has set stands, also within an object such as tags.
func (n *node) observe(schema Schema, attributes Record) error {
	return n.each(schema, schema.withoutMisfits(n.Class, attributes), func(name string, value any) {
		edit, edited := n.sources[name]
		if !edited {
			n.put(name, value)
			return
		}
		if isObject(n.get(name)) {
			if !isObject(value) {
				value = map[string]any{}
			}
			n.put(name, mergeEdits(value, edit.Reported, n.get(name)))
		}
		n.sources[name] = source{edit.By, value}
	})
}

func isObject(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

// mergeEdits applies to an object that a person has edited, such as tags,
// only the keys that an order now reports otherwise.
func mergeEdits(edited, before, now any) map[string]any {
	merged := maps.Clone(edited.(map[string]any))
	old, _ := before.(map[string]any)
	news := now.(map[string]any)
	maps.DeleteFunc(merged, func(key string, _ any) bool { return old[key] != nil && news[key] == nil })
	for key, value := range news {
		if !reflect.DeepEqual(value, old[key]) {
			merged[key] = value
		}
	}
	return merged
}

// edit takes in what a person, or another tool, says.
func (n *node) edit(schema Schema, attributes Record, by string) error {
	return n.each(schema, attributes, func(name string, value any) {
		if value == "" {
			value = nil
		}
		if reflect.DeepEqual(value, n.get(name)) || name == "name" && value == nil {
			return
		}
		edit, edited := n.sources[name]
		if !edited && n.before != nil {
			edit.Reported = n.get(name)
		}
		n.sources[name] = source{by, edit.Reported}
		n.put(name, value)
	})
}

func (n *node) retire() {
	n.Retired, n.Unowned = true, false
	for name, value := range (Record{
		"install_status": json.Number("7"), "operational_status": json.Number("6"),
		"state": "terminated", "terminated_on": time.Now().UTC().Format(time.DateTime),
	}) {
		n.Attributes[name] = value
		delete(n.sources, name)
	}
}

// revive takes back the retirement of a CI whose resource turns out to exist.
func (n *node) revive() {
	n.Retired = false
	n.Attributes["install_status"], n.Attributes["operational_status"] = json.Number("1"), json.Number("1")
	delete(n.Attributes, "state")
	delete(n.Attributes, "terminated_on")
}

// Action is what happens to a CI.
type Action string

// The actions.
const (
	Created    Action = "created"
	Updated    Action = "updated"
	WasRetired Action = "retired"
	Deleted    Action = "deleted"
)

// Difference is one column's change. A null is no value.
type Difference struct {
	From any `json:"from"`
	To   any `json:"to"`
}

// Change is what happens to one CI.
type Change struct {
	Action      Action                `json:"action" enum:"created,updated,retired,deleted"`
	CI          *CI                   `json:"ci"`
	Differences map[string]Difference `json:"changes" doc:"By column."`
}

func (n *node) change() Change {
	change, before, after := Change{Updated, n.CI, map[string]Difference{}}, Record{}, n.Record()
	if n.before == nil {
		change.Action = Created
	} else {
		before = n.before.Record()
		if n.Retired && !n.before.Retired {
			change.Action = WasRetired
		}
	}
	for _, record := range []Record{before, after} {
		for name := range record {
			from, to := before[name], after[name]
			automatic := name == "sys_id" || name == "sys_created_on" || name == "sys_updated_on"
			if !automatic && !reflect.DeepEqual(from, to) && (from != nil || to != "") {
				change.Differences[name] = Difference{from, to}
			}
		}
	}
	return change
}
