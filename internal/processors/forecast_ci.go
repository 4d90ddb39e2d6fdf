package processors

import (
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// Attributes gives what an order would report of a resource after a change. What is secret, or known only after the
// apply, is a cmdb.Unknown.
func (f Forecast) Attributes(change driver.Change) cmdb.Record {
	object := settled(change)
	mapping := f[change.Type]
	if mapping == nil {
		mapping = unmapped(object)
	}
	record := cmdb.Record{"name": change.Address, "resource_type": change.Type, "tainted": nil, "deposed": nil}
	for name, attribute := range mapping.Attributes {
		value := pick(object, attribute.From)
		if replacement, ok := attribute.Values[jsonval.Text(value)]; ok {
			value = replacement
		}
		paths := choices(attribute.From)
		if name == "tags" && len(paths) > 0 {
			// AWS's provider leaves tags_all to the apply for a resource that has no tags at all.
			paths = paths[len(paths)-1:]
		}
		switch {
		case value != nil:
			record[name] = jsonval.Map(value, func(leaf any) any {
				if leaf == seal.Mask {
					return cmdb.Unknown{}
				}
				return leaf
			})
		case slices.ContainsFunc(paths, func(c choice) bool { return isWithheld(object.Attributes, c.path) }):
			record[name] = cmdb.Unknown{}
		case name != "name":
			record[name] = nil
		}
	}
	return record
}

// Location gives the datacenter that a resource would be in after a change. It is empty if the resource doesn't tell,
// and the order has several for its provider: a plan's change does not say which of them it belongs to.
func (f Forecast) Location(change driver.Change, order cmdb.Place) string {
	object, mapping := settled(change), f.mapping(change.Type)
	if location := idAt(object, mapping.Location); location != "" {
		return location
	} else if mapping.Global {
		return cmdb.Global
	}
	provider, _, _ := strings.Cut(change.Type, "_")
	usual := providerSite(order, provider).location
	for configuration, further := range order.Further {
		if strings.HasPrefix(configuration, provider+".") && further.Location != usual {
			return ""
		}
	}
	return usual
}

// settled is a resource after a change, with the mask, which no mapping takes, for all that is not known.
func settled(change driver.Change) driver.Resource {
	attributes, _ := jsonval.Map(change.After, func(leaf any) any {
		if leaf == driver.KnownAfterApply {
			return seal.Mask
		}
		return leaf
	}).(map[string]any)
	return driver.Resource{Type: change.Type, Attributes: attributes}
}

// isWithheld reports whether a path leads to a mask, or through one.
func isWithheld(attributes map[string]any, path string) bool {
	withheld := false
	for end, letter := range path + "." {
		if letter == '.' && at(attributes, path[:end]) == seal.Mask {
			return true
		}
	}
	jsonval.Walk(at(attributes, path), func(leaf any) { withheld = withheld || leaf == seal.Mask })
	return withheld
}
