package processors

import (
	"cmp"
	"slices"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// site is an account, and a datacenter in it.
type site struct{ account, datacenterClass, location string }

func (s site) chain() identification {
	return identification{{cmdb.AccountClass, s.account}, {s.datacenterClass, s.location}}
}

// target is where a CI is, and what identifies it there.
type target struct {
	site
	class, id string
}

func (t target) chain() identification {
	if t.id == "" {
		return t.site.chain()
	}
	return append(t.site.chain(), [2]string{t.class, t.id})
}

// key is the same for ids that name the same thing. Azure ignores case in its ids, and doesn't keep it.
func (t target) key() [2]string {
	if lower := strings.ToLower(t.id); strings.HasPrefix(lower, "/subscriptions/") {
		return [2]string{t.class, lower}
	}
	return [2]string{t.class, t.id}
}

// referred is the target of a reference. With byName, its id may be any of its names.
type referred struct {
	target
	byName, isWhole bool
}

// mayName reports whether a reference by name can mean an object that has this name. One to the root class can mean any
// whole that has a mapping. Only an ARN means the same in another account.
func (r referred) mayName(p *placed) bool {
	isWhole := p.class != cmdb.ResourceClass && p.mapping.PartOf == nil
	return (p.class == r.class || r.class == cmdb.RootClass && isWhole) &&
		(p.account == r.account || strings.HasPrefix(r.id, "arn:"))
}

// placed is an object of a state, with its mapping and its CI's place.
type placed struct {
	target
	object  driver.Resource
	mapping *Mapping
	// located says that the object itself told its location.
	located bool
}

// conventions says where the types of a provider keep their region and their tags.
var conventions = map[string]struct{ location, tags string }{
	"aws":     {"region or arn | arn_region", "tags_all or tags"},
	"AWS":     {"region", "tags"}, // CloudFormation's types
	"azurerm": {"location | azure_region", "tags"},
	"google": {
		"region | google_region or zone | google_region or location | google_region", "effective_labels or labels",
	},
	"ibm": {"", "tags | tags"},
}

// unmapped gives the mapping for a type that has none. Of other providers nothing is read, since
// their "location" or "tags" may mean anything.
func unmapped(object driver.Resource) *Mapping {
	provider, _, _ := strings.Cut(strings.Replace(object.Type, "::", "_", 1), "_")
	convention := conventions[provider]
	mapping := &Mapping{Class: cmdb.ResourceClass, Location: convention.location}
	// A few types have tags of another shape. Where there are none, the null removes those that the CI had.
	tags := pick(object, convention.tags)
	if _, isObject := tags.(map[string]any); isObject || tags == nil && convention.tags != "" {
		mapping.Attributes = map[string]Attribute{"tags": {From: convention.tags}}
	}
	return mapping
}

func providerSite(order cmdb.Place, configuration string) site {
	place := order
	provider, _, _ := strings.Cut(configuration, ".")
	for _, name := range []string{provider, configuration} {
		if further, ok := order.Further[name]; ok {
			place = further
		}
	}
	return site{place.AccountID, place.DatacenterClass, place.Location}
}

// layout holds the places of a state's objects. Data sources get no CI, but tell where others' resources are.
type layout struct {
	all   []*placed
	byKey map[[2]string][]*placed
	// byName has each under its id, its ARN and its name too.
	byName map[string][]*placed
}

func layOut(state *driver.Snapshot, mappings map[string]*Mapping, order cmdb.Place) layout {
	l := layout{byKey: map[[2]string][]*placed{}, byName: map[string][]*placed{}}
	for _, object := range state.Resources {
		mapping := mappings[object.Type]
		if mapping == nil || mapping.id(object) == "" {
			mapping = unmapped(object)
		}
		p := &placed{
			target: target{providerSite(order, object.Provider), mapping.Class, mapping.id(object)}, object: object,
			mapping: mapping,
		}
		location := idAt(object, mapping.Location)
		if location == "" && mapping.Global {
			location = cmdb.Global
		}
		p.location, p.located = cmp.Or(location, p.location), location != ""
		l.all = append(l.all, p)
		if p.located || object.Managed {
			l.byKey[p.key()] = append(l.byKey[p.key()], p)
			for _, path := range []string{mapping.ObjectID, "id", "arn", mapping.Attributes["name"].From} {
				if name := idAt(object, path); name != "" {
					l.byName[name] = append(l.byName[name], p)
				}
			}
		}
	}
	for _, p := range l.all {
		if !p.located {
			p.location = l.borrowLocation(p)
		}
	}
	return l
}

// borrowLocation puts what has no location, such as an Azure subnet,
// with the first thing that it refers to and that has one.
func (l layout) borrowLocation(p *placed) string {
	for _, wanted := range p.references() {
		other := l.find(wanted)
		if other != nil && other.located && other.account == p.account && other.location != cmdb.Global {
			return other.location
		}
	}
	return p.location
}

// references lists what an object refers to, as if each were in the object's own place.
func (p *placed) references() []referred {
	var all []referred
	for at, reference := range p.mapping.references() {
		wanted := referred{target{site: p.site, class: reference.Class}, reference.Name != "", at == partOfField}
		if reference.Global {
			wanted.location = cmdb.Global
		}
		jsonval.Walk(pick(p.object, reference.path()), func(leaf any) {
			if wanted.id = asID(leaf); wanted.id != "" {
				all = append(all, wanted)
			}
		})
	}
	return all
}

// find gives the object of the state that a reference means, or nil. Where an id repeats, it is the nearest.
func (l layout) find(wanted referred) *placed {
	candidates := l.byKey[wanted.key()]
	if wanted.byName {
		candidates = slices.DeleteFunc(slices.Clone(l.byName[wanted.id]), func(p *placed) bool {
			return !wanted.mayName(p)
		})
	}
	if len(candidates) == 0 {
		return nil
	}
	distance := func(p *placed) (d int) {
		for _, differs := range []bool{!p.object.Managed, p.account != wanted.account, p.location != wanted.location} {
			if d *= 2; differs {
				d++
			}
		}
		return d
	}
	return slices.MinFunc(candidates, func(a, b *placed) int { return cmp.Compare(distance(a), distance(b)) })
}

// resolve lists the CIs that an object refers to, each once.
func (l layout) resolve(p *placed) []referred {
	var all []referred
	seen := map[target]bool{}
	for _, wanted := range p.references() {
		if other := l.find(wanted); other != nil {
			wanted.target, wanted.byName = other.target, false
		}
		if !seen[wanted.target] {
			all, seen[wanted.target] = append(all, wanted), true
		}
	}
	return all
}
