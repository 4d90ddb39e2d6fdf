package processors

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

// Mapping turns the resources of the type that it is named after into CIs. Only what it
// lists enters a CI. A path is dotted, as in tags.Name; of several joined by " or ", the first that is set counts.
// Each may end in a filter, as in zone | google_region.
type Mapping struct {
	defs.Header
	Class      string               `json:"class"`
	ObjectID   string               `json:"object_id,omitempty" doc:"The path of what identifies it. The default is id."`
	Location   string               `json:"location,omitempty" doc:"The path of its datacenter's id. The default is that of what it refers to, or else its provider's."`
	Global     bool                 `json:"global,omitempty" doc:"Where location gives nothing, it is in the datacenter named global."`
	Attributes map[string]Attribute `json:"attributes,omitempty"`
	References []Reference          `json:"references,omitempty"`
	PartOf     *Reference           `json:"part_of,omitempty" doc:"The resource that it is a part of, under which the portal folds it."`
}

// Attribute says where one attribute of a CI comes from. A path alone may stand for it.
type Attribute struct {
	From   string            `json:"from"`
	Values map[string]string `json:"values,omitempty" doc:"Replacements, such as running: on."`
}

// Shorthand lets a path stand for the whole object.
func (Attribute) Shorthand() string { return "from" }

// Reference relates a CI to those whose object_id stands at a path, as text or as a list.
type Reference struct {
	Class    string `json:"class"`
	ObjectID string `json:"object_id" doc:"Empty if name is given."`
	Name     string `json:"name,omitempty" doc:"In place of object_id: the path of any name or id of the other. It finds only a CI that exists."`
	Global   bool   `json:"global,omitempty" doc:"Those that the state doesn't have are in the datacenter named global, and not in the resource's own."`
}

func (r Reference) path() string { return cmp.Or(r.ObjectID, r.Name) }

// partOfField is where a mapping has the reference to its whole.
const partOfField = "part_of"

// references gives each with its place in the definition, the whole first.
func (m *Mapping) references() iter.Seq2[string, Reference] {
	return func(yield func(string, Reference) bool) {
		if m.PartOf != nil && !yield(partOfField, *m.PartOf) {
			return
		}
		for i, reference := range m.References {
			if !yield(fmt.Sprintf("references[%d]", i), reference) {
				return
			}
		}
	}
}

func (s *Service) checkMapping(ctx context.Context, c *defs.Checker, mapping *Mapping) error {
	s.cmdb.UseClass(ctx, c, "class", mapping.Class)
	for _, name := range defs.Keys(mapping.Attributes) {
		c.Require("attributes."+name, mapping.Attributes[name].From)
	}
	for at, reference := range mapping.references() {
		s.cmdb.UseClass(ctx, c, at+".class", reference.Class)
		c.Require(at+".object_id", reference.path())
		if reference.ObjectID != "" && reference.Name != "" {
			c.Add(at+".name", "give object_id or name, and not both")
		}
	}
	mapping.checkExpressions(c)
	return nil
}

func (s *Service) mappingsByType(ctx context.Context, db postgres.DB) (map[string]*Mapping, error) {
	all, err := s.Mappings.List(ctx, db)
	mappings := map[string]*Mapping{}
	for _, mapping := range all {
		mappings[mapping.Name] = mapping
	}
	return mappings, err
}

func (m *Mapping) id(object driver.Resource) string { return idAt(object, cmp.Or(m.ObjectID, "id")) }

// Resources lists the objects of a redacted state for the CMDB.
func Resources(state *driver.Snapshot) []cmdb.Resource {
	objects := state.Resources
	needs := directNeeds(objects)
	resources := make([]cmdb.Resource, len(objects))
	for i, o := range objects {
		resources[i] = cmdb.Resource{
			Address: o.Address, Deposed: o.Deposed, Type: o.Type, ID: idAt(o, "id"), ARN: idAt(o, "arn"),
			Managed: o.Managed, Retained: o.Retained, Needs: needs[i], Mentions: mentionsOf(o, objects, needs[i]),
		}
	}
	return resources
}

// mentionsOf adds, to the ids in a resource's own attributes, those of what it has read through a data source.
func mentionsOf(object driver.Resource, all []driver.Resource, needs []int) map[string]string {
	if !object.Managed {
		return nil
	}
	mentions := cmdb.Mentions(object.Attributes)
	if object.IDMayRepeat {
		delete(mentions, cmdb.AsID(object.ID))
	}
	for _, needed := range needs {
		if source := all[needed]; !source.Managed && !source.IDMayRepeat {
			for _, path := range []string{"id", "arn"} {
				if id := cmdb.AsID(idAt(source, path)); id != "" && mentions[id] == "" {
					mentions[id] = postgres.Text(source.Address)
				}
			}
		}
	}
	return mentions
}

// identification is a hosting chain. As JSON it is an object whose keys keep their order.
type identification [][2]string

func (chain identification) MarshalJSON() ([]byte, error) {
	var links []string
	for _, link := range chain {
		links = append(links, fmt.Sprintf(`%q:{"criterion":{"object_id":%s}}`, link[0], jsonval.Quote(link[1])))
	}
	return []byte("{" + strings.Join(links, ",") + "}"), nil
}

type entry struct {
	Identification identification      `json:"identification"`
	Attributes     map[string]any      `json:"attributes"`
	References     *map[string][]entry `json:"references,omitempty"`
	Address        string              `json:"address,omitempty"`
	Deposed        string              `json:"deposed,omitempty"`
	IsWhole        bool                `json:"whole,omitempty"`
	ByName         bool                `json:"by_name,omitempty"`
}

// mapState gives the entries for the managed resources of a state.
func (s *Session) mapState(ctx context.Context, stateText, account, location string) (string, error) {
	state, err := s.service.States.Read(stateText)
	if err != nil {
		return "", err
	}
	mappings, err := s.service.mappingsByType(ctx, s.order.DB)
	if err != nil {
		return "", err
	}
	place := s.order.Place
	place.AccountID, place.Location = account, location
	return jsonval.Text(layOut(state, mappings, place).entries()), nil
}

func (l layout) entries() []map[string]entry {
	entries := []map[string]entry{}
	for _, p := range l.all {
		if p.object.Managed {
			entries = append(entries, map[string]entry{p.class: l.entry(p)})
		}
	}
	return entries
}

func (l layout) entry(p *placed) entry {
	object, m := p.object, p.mapping
	e := entry{
		Identification: p.chain(), Address: object.Address, Deposed: object.Deposed, References: &map[string][]entry{},
		Attributes: map[string]any{
			"name": object.Address, "resource_type": object.Type, "tainted": nil, "deposed": nil,
		},
	}
	if object.Tainted {
		e.Attributes["tainted"] = true
	}
	if object.Deposed != "" {
		e.Attributes["deposed"] = true
	}
	for name, attribute := range m.Attributes {
		value := pick(object, attribute.From)
		if replacement, ok := attribute.Values[jsonval.Text(value)]; ok {
			value = replacement
		}
		if value != nil || name != "name" {
			e.Attributes[name] = value
		}
	}
	for _, other := range l.resolve(p) {
		(*e.References)[other.class] = append((*e.References)[other.class], entry{
			Identification: other.chain(), Attributes: map[string]any{}, IsWhole: other.isWhole, ByName: other.byName,
		})
	}
	return e
}
