package processors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/seal"
	"cmpd/internal/tfstate"
)

// Mapping turns the resources of the Terraform type that it is named after into CIs. Only what it
// lists enters a CI. A path is dotted, as in tags.Name; of several joined by " or ", the first that is set counts.
type Mapping struct {
	defs.Header
	Class      string               `json:"class"`
	ObjectID   string               `json:"object_id,omitempty" doc:"The path of what identifies it. The default is id."`
	Location   string               `json:"location,omitempty" doc:"The path of its datacenter's id. The default is the order's location."`
	Attributes map[string]Attribute `json:"attributes,omitempty"`
	References []Reference          `json:"references,omitempty"`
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
	ObjectID string `json:"object_id"`
}

func (s *Service) checkMapping(ctx context.Context, c *defs.Checker, mapping *Mapping) error {
	s.cmdb.UseClass(ctx, c, "class", mapping.Class)
	for _, name := range defs.Keys(mapping.Attributes) {
		c.Require("attributes."+name, mapping.Attributes[name].From)
	}
	for i, reference := range mapping.References {
		s.cmdb.UseClass(ctx, c, fmt.Sprintf("references[%d].class", i), reference.Class)
		c.Require(fmt.Sprintf("references[%d].object_id", i), reference.ObjectID)
	}
	return nil
}

// pick gives the first of the paths that is set and no secret, or nil.
func pick(object tfstate.Object, paths string) any {
	for path := range strings.SplitSeq(paths, " or ") {
		if value := jsonval.At(object.Attributes, strings.TrimSpace(path)); value != nil && value != "" && value != seal.Mask {
			return value
		}
	}
	return nil
}

// idAt gives an id, or nothing if any part of it is a secret.
func idAt(object tfstate.Object, paths string) string { return asID(pick(object, paths)) }

func asID(value any) string {
	if id, _ := defs.Scalar(value); !strings.Contains(id, seal.Mask) {
		return postgres.Text(id)
	}
	return ""
}

// Resources lists the objects of a redacted state for the CMDB.
func Resources(state *tfstate.State) []cmdb.Resource {
	objects := state.Objects()
	needs := tfstate.Needs(objects)
	resources := make([]cmdb.Resource, len(objects))
	for i, o := range objects {
		resources[i] = cmdb.Resource{
			Address: o.Address, Deposed: o.Deposed, Type: o.Type, ID: idAt(o, "id"), ARN: idAt(o, "arn"), Managed: o.Managed, Needs: needs[i],
		}
	}
	return resources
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
}

// mapState gives the entries for the managed resources of a state.
func (s *Session) mapState(ctx context.Context, stateText, account, location string) (string, error) {
	state, errState := tfstate.Parse([]byte(stateText))
	all, err := s.service.Mappings.List(ctx, s.order.DB)
	if err = errors.Join(errState, err); err != nil {
		return "", err
	}
	mappings := map[string]*Mapping{}
	for _, mapping := range all {
		mappings[mapping.Name] = mapping
	}
	entries := []map[string]entry{}
	for _, object := range state.Objects() {
		if !object.Managed {
			continue
		}
		mapping := mappings[object.Type]
		if mapping == nil || idAt(object, cmp.Or(mapping.ObjectID, "id")) == "" {
			mapping = &Mapping{Class: cmdb.ResourceClass}
		}
		place := cmdb.Place{AccountID: account, DatacenterClass: s.order.Place.DatacenterClass, Location: location}
		provider, _, _ := strings.Cut(object.Provider, ".")
		for _, configuration := range []string{provider, object.Provider} {
			if further, placed := s.order.Place.Further[configuration]; placed {
				place = further
			}
		}
		host := identification{{cmdb.AccountClass, place.AccountID}, {place.DatacenterClass, cmp.Or(idAt(object, mapping.Location), place.Location)}}
		entries = append(entries, map[string]entry{mapping.Class: mapping.entry(object, host)})
	}
	return jsonval.Text(entries), nil
}

func (m *Mapping) entry(object tfstate.Object, host identification) entry {
	within := func(class, id string) identification { return append(host[:2:2], [2]string{class, id}) }
	e := entry{
		Identification: host, Address: object.Address, Deposed: object.Deposed, References: &map[string][]entry{},
		Attributes: map[string]any{"name": object.Address, "resource_type": object.Type, "tainted": nil, "deposed": nil},
	}
	if id := idAt(object, cmp.Or(m.ObjectID, "id")); id != "" {
		e.Identification = within(m.Class, id)
	}
	if object.Status == "tainted" {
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
	for _, reference := range m.References {
		jsonval.Walk(pick(object, reference.ObjectID), func(leaf any) {
			if id := asID(leaf); id != "" {
				other := entry{Identification: within(reference.Class, id), Attributes: map[string]any{}}
				(*e.References)[reference.Class] = append((*e.References)[reference.Class], other)
			}
		})
	}
	return e
}
