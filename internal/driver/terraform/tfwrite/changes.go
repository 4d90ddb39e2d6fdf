package tfwrite

import (
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/format/jsonval"
)

// difference is a resource, or one block of it, before and after a plan. Unknown has true where after has no value yet.
type difference struct {
	Before  any `json:"before"`
	After   any `json:"after"`
	Unknown any `json:"after_unknown"`
}

func (d difference) at(name string) difference {
	member := func(value any) any {
		object, _ := value.(map[string]any)
		return object[name]
	}
	return difference{member(d.Before), member(d.After), member(d.Unknown)}
}

func (d difference) item(i int) difference {
	item := func(value any) any {
		if items := itemsOf(value); i < len(items) {
			return items[i]
		}
		return nil
	}
	return difference{item(d.Before), item(d.After), item(d.Unknown)}
}

// MendChanges changes the draft by what `show -json` prints of a plan of it, and reports whether it found anything to
// change. If it did not, the plan has no changes, or none that a template could avoid.
func (d *Draft) MendChanges(planJSON []byte) (isMended bool, err error) {
	var plan struct {
		Changes []struct {
			Address string `json:"address"`
			Change  struct {
				difference
				Actions tfjson.Actions `json:"actions"`
			} `json:"change"`
		} `json:"resource_changes"`
	}
	if err := jsonval.Unmarshal(planJSON, &plan); err != nil {
		return false, fmt.Errorf("reading the plan: %w", err)
	}
	for _, planned := range plan.Changes {
		i := slices.IndexFunc(d.resources, func(r *resource) bool { return r.address == planned.Address })
		change := planned.Change
		if i < 0 || change.Actions.NoOp() || change.Before == nil {
			continue
		}
		// Beside a real change, a provider also turns empty values into nulls. That alone is mostly no change.
		r := d.resources[i]
		isMended = r.fillComputed(change.difference) || isMended
		isMended = mending{r, false}.fields(r.fields, change.difference, r.attributes) ||
			mending{r, true}.fields(r.fields, change.difference, r.attributes) || isMended
	}
	return isMended, nil
}

// fillComputed gives the state an empty list where the provider computes one and its import has left a null. A plan
// takes such a null for something that is yet to be made.
func (r *resource) fillComputed(d difference) (isMended bool) {
	for name, attribute := range r.schema.Attributes {
		t := attribute.AttributeType
		isList := t != cty.NilType && (t.IsListType() || t.IsSetType())
		if isList && attribute.Computed && d.at(name).Unknown == true && r.attributes[name] == nil {
			r.attributes[name], isMended = []any{}, true
		}
	}
	return isMended
}

// mending is one pass over a resource that a plan would change.
type mending struct {
	*resource
	// isStrict is set if an empty value differs from a null.
	isStrict bool
}

// fields takes the block as the state has it, too.
func (m mending) fields(fields []*field, block difference, stored map[string]any) (isMended bool) {
	for _, f := range fields {
		d := block.at(f.name)
		switch {
		case d.Unknown == true || jsonval.Text([]any{d.Before}) == jsonval.Text([]any{d.After}):
		case !m.isStrict && d.Before != nil && isEmpty(d.Before) && isEmpty(d.After):
		case f.isBlock():
			isMended = m.block(f, d, stored[f.name]) || isMended
		case !hasUnknown(d.Unknown):
			isMended = m.argument(f, d, stored) || isMended
		}
	}
	return isMended
}

func (m mending) argument(f *field, d difference, stored map[string]any) bool {
	switch {
	case d.Before == nil && !f.hasDefault && stored != nil:
		// An import leaves out the settings that only the provider has, such as force_destroy. An apply would store
		// their defaults and call nothing. If the cloud does have this one, the next plan's refresh says so.
		stored[f.name], f.hasDefault = d.After, true
		return true
	case d.Before == nil:
		return m.ignore(f.path, notRead)
	case f.isLeftOut:
		return m.ignore(f.path, notTaken)
	}
	return f.writeExactly()
}

func (m mending) block(f *field, d difference, stored any) (isMended bool) {
	isSet := f.nesting == tfjson.SchemaNestingModeSet
	switch {
	case f.isLeftOut:
		return m.ignore(f.path, notTaken)
	case !f.isWritten() && slices.ContainsFunc(slices.Concat(f.items...), (*field).isLacking):
		return m.ignore(f.path, notRead)
	case !f.isWritten():
		return len(f.items) > 0 && f.need()
	case !isSet && len(itemsOf(d.After)) == len(f.items):
		for i, item := range f.items {
			isMended = m.fields(item, d.item(i), itemsOf(stored)[i]) || isMended
		}
		return isMended
	case hasUnknown(d.Unknown) && !m.isStrict:
		return false
	}
	// The items of a set can't be paired with those of the plan, so each gets all of its values.
	hasGap := false
	walk(slices.Concat(f.items...), func(inner *field) {
		hasGap = hasGap || inner.isLeftOut
		isMended = !inner.isComputed() && inner.need() || isMended
	})
	return isMended || hasGap && m.ignore(f.path, notTaken)
}

// writeExactly reports whether that is news.
func (f *field) writeExactly() bool {
	if f.isLiteral {
		return false
	}
	f.isLiteral, f.isNeeded, f.isOptional = true, true, false
	return true
}

func hasUnknown(unknown any) (has bool) {
	jsonval.Walk(unknown, func(flag any) { has = has || flag == true })
	return has
}
