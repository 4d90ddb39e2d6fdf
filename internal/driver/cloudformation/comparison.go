package cloudformation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/driver/cloudformation/intrinsic"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// comparison is a plan with its secrets still in it.
type comparison struct {
	place place
	// before is nil if there is no stack, and after if nothing but a destroy is planned.
	before, after *resolver
	// startsOver is set if the stack of before is deleted first.
	startsOver bool

	planned, drifted            []difference
	outputsBefore, outputsAfter map[string]any
}

// difference is a change, with the resource before and after it. Each is nil where it does not exist.
type difference struct {
	driver.Change
	before, after *resource
	// replacing names the properties whose change needs a new resource.
	replacing []string
}

// byAddress leaves out what has already left the stack. The resolver may be nil.
func byAddress(r *resolver) map[string]*resource {
	all := map[string]*resource{}
	if r == nil {
		return all
	}
	for _, one := range r.all() {
		if !one.Retained {
			all[one.Address] = &one
		}
	}
	return all
}

// removal gives the action for a resource that leaves the stack. A nested stack that is kept keeps all that it holds.
func removal(address string, before, after map[string]*resource) driver.Action {
	for at := address; before[at] != nil && after[at] == nil; at = at[:max(strings.LastIndex(at, "/"), 0)] {
		if before[at].KeptOnDelete {
			return driver.Forget
		}
	}
	return driver.Delete
}

func (c *comparison) planDestroy() {
	before := byAddress(c.before)
	for _, address := range sortedKeys(before) {
		change := driver.Change{Address: address, Type: before[address].Type, Action: removal(address, before, nil)}
		c.planned = append(c.planned, difference{Change: change, before: before[address]})
	}
	if c.before != nil {
		c.outputsBefore = c.before.outputs()
	}
}

// planChange takes each action from the change set. It adds what the templates show and that leaves out: AWS lists
// nothing inside a nested stack that it removes, or that it can't look into.
func (c *comparison) planChange(set *changeSet) {
	listed := map[string]*types.ResourceChange{}
	set.each("", func(prefix string, one *changeSet) {
		for logicalID, change := range one.changes() {
			listed[prefix+logicalID] = change
		}
	})
	c.after.dropUnmet(func(address string) bool { return listed[address] != nil })
	before, after := byAddress(c.before), byAddress(c.after)
	addresses := slices.Concat(sortedKeys(before), sortedKeys(after), sortedKeys(listed))
	slices.Sort(addresses)
	for _, address := range slices.Compact(addresses) {
		d := difference{Change: driver.Change{Address: address}, before: before[address], after: after[address]}
		switch {
		case c.startsOver && d.before != nil && d.after != nil:
			d.Action, d.Reason = driver.Replace, "replace_because_create_failed"
		case d.before != nil && d.after == nil && removal(address, before, after) == driver.Forget:
			d.Action = driver.Forget
		case listed[address] != nil:
			d.takeFrom(listed[address])
		case d.before == nil:
			d.Action = driver.Create
		case d.after == nil:
			d.Action = driver.Delete
		case d.before.Properties != nil && d.before.Properties.differFrom(d.after.Properties):
			d.Action = driver.Update
		default:
			continue
		}
		for _, r := range []*resource{d.before, d.after} {
			if r != nil {
				d.Type = r.Type
			}
		}
		c.planned = append(c.planned, d)
	}
	c.planOutputs()
}

func (d *difference) takeFrom(change *types.ResourceChange) {
	d.Action, d.Type = actionOf(change), aws.ToString(change.ResourceType)
	if change.Replacement == types.ReplacementConditional {
		d.Reason = "replace_if_value_changes"
	}
	touched := map[string]bool{}
	for _, detail := range change.Details {
		if detail.Target == nil {
			continue
		}
		name := aws.ToString(detail.Target.Name)
		if detail.Target.Attribute == types.ResourceAttributeTags {
			name = "Tags"
		}
		touched[name] = true
		if detail.Target.RequiresRecreation == types.RequiresRecreationAlways ||
			detail.Target.RequiresRecreation == types.RequiresRecreationConditionally {
			d.replacing = append(d.replacing, name)
		}
	}
	if len(touched) == 0 || d.before == nil || d.after == nil {
		return
	}
	// What cmpd can't work out, and AWS doesn't list as changing, stays as it is.
	after := *d.after
	after.Properties = maps.Clone(after.Properties)
	for name, value := range after.Properties {
		if !touched[name] && !intrinsic.IsKnown(value) {
			after.Properties[name] = withoutPending(d.before.Properties[name])
		}
	}
	d.after = &after
}

func (p properties) differFrom(other properties) bool {
	return differsForCertain(map[string]any(p), map[string]any(other))
}

// differsForCertain passes over what is not known on either side.
func differsForCertain(before, after any) bool {
	oldObject, wasObject := before.(map[string]any)
	newObject, isObject := after.(map[string]any)
	oldList, wasList := before.([]any)
	newList, isList := after.([]any)
	switch {
	case before == driver.Pending{} || after == driver.Pending{}:
		return false
	case wasObject && isObject:
		return slices.ContainsFunc(append(sortedKeys(oldObject), sortedKeys(newObject)...), func(key string) bool {
			return differsForCertain(oldObject[key], newObject[key])
		})
	case wasList && isList:
		return !slices.EqualFunc(oldList, newList, func(a, b any) bool { return !differsForCertain(a, b) })
	}
	return jsonval.Text(seal.Reveal(before)) != jsonval.Text(seal.Reveal(after))
}

// planOutputs keeps the value of an output that cmpd can't work out, unless something that it is made of changes.
func (c *comparison) planOutputs() {
	c.outputsAfter = c.after.outputs()
	if c.before == nil {
		return
	}
	c.outputsBefore = c.before.outputs()
	actions := c.actions()
	changes := func(reference intrinsic.Reference) bool {
		return actions[reference.Name] != "" ||
			differsForCertain(c.before.scope.Parameters[reference.Name], c.after.scope.Parameters[reference.Name])
	}
	for name, value := range c.outputsAfter {
		was, is := c.before.stack.template.Outputs[name], c.after.stack.template.Outputs[name]
		if !intrinsic.IsKnown(value) && jsonval.Text(was) == jsonval.Text(is) &&
			!slices.ContainsFunc(c.after.scope.References(is.Value), changes) {
			c.outputsAfter[name] = c.outputsBefore[name]
		}
	}
}

func (c *comparison) actions() map[string]driver.Action {
	actions := map[string]driver.Action{}
	for _, d := range c.planned {
		actions[d.Address] = d.Action
	}
	return actions
}

// changes masks what the template marks as secret and, unless it is nil, what the redactor knows.
func (c *comparison) changes(inputs string, redactor *seal.Redactor) driver.Changes {
	changes := driver.Changes{
		Resources: []driver.Change{}, Drift: []driver.Change{},
		Outputs: driver.Compare(c.outputsBefore, c.outputsAfter, redactor),
	}
	// The values after a change are left out. They follow from these, apart from the name and id of a new stack.
	covered := []any{inputs}
	if c.after != nil {
		c.after.stack.each("", func(prefix string, s *stack) {
			covered = append(covered, prefix, fmt.Sprint(s.stored))
		})
	}
	for _, d := range c.planned {
		changes.Resources = append(changes.Resources, d.shown(c.place, redactor))
		covered = append(covered, d.Address, d.Action)
		if d.before != nil {
			covered = append(covered, d.before.ID, map[string]any(d.before.Properties))
		}
	}
	for _, d := range c.drifted {
		changes.Drift = append(changes.Drift, d.shown(c.place, redactor))
	}
	changes.Fingerprint = digest(covered...)
	return changes
}

func (d difference) shown(where place, redactor *seal.Redactor) driver.Change {
	var before, after, oldProperties, newProperties any
	if d.before != nil {
		before = withoutPending(d.before.attributes(where))
		oldProperties = withoutPending(map[string]any(d.before.Properties))
	}
	if d.after != nil {
		after, newProperties = d.after.attributes(where), map[string]any(d.after.Properties)
		if d.Action == driver.Create || d.Action == driver.Replace {
			after = d.after.plannedAttributes(where)
		}
	}
	change := d.With(before, after, redactor)
	// Only the properties are listed. The other attributes would repeat them.
	change.Attributes = driver.Compare(oldProperties, newProperties, redactor)
	for i, attribute := range change.Attributes {
		property := attribute.Path[:strings.IndexAny(attribute.Path+".", ".[")]
		change.Attributes[i].ForcesReplacement = slices.Contains(d.replacing, property)
	}
	return change
}
