package cmdb

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
)

// takeUnowned gives the stack the unowned CIs of its resources that no identity leads to. That is so for a type with no
// mapping, and where the stack's processor reports a resource otherwise than the scan's mapping did.
func (g *graph) takeUnowned(ctx context.Context, tx pgx.Tx) error {
	held := map[resourceKey]bool{}
	for _, n := range g.owned() {
		held[resourceKey{resourceType: n.ResourceType, id: n.resourceID}] = true
	}
	var wanted []wantedResource
	var resources []*Resource
	for _, entry := range g.Entries {
		chain := g.schema.complete(g.Place, entry.Chain)
		r := g.resources.find(entry, chain[len(chain)-1].objectID())
		if len(chain) < 3 || r == nil || !r.Managed || r.Retained || held[resourceKey{resourceType: r.Type, id: r.ID}] {
			continue
		}
		if known := g.byIdentity[g.schema.identities(chain)[len(chain)-1]]; known == nil || known.Retired {
			wanted = append(wanted, wantedResource{chain[0].objectID(), chain[1].objectID(), r.Type, r.ID})
			resources = append(resources, r)
		}
	}
	found, err := lockUnowned(ctx, tx, wanted)
	for i, ci := range found {
		if ci != nil && !slices.ContainsFunc(g.nodes, func(n *node) bool { return n.ID == ci.ID }) {
			n := existingNode(ci)
			g.nodes = append(g.nodes, n)
			g.claim(n, resources[i])
		}
	}
	return err
}

// carryOver lets a resource keep its CI, with its history and people's edits, when a new or changed
// mapping reports it under another class, id or place. It would otherwise have two.
func (g *graph) carryOver() {
	type claim struct {
		link     Link
		identity string
		key      resourceKey
	}
	var claims []claim
	reported := map[*node]bool{}
	for _, entry := range g.Entries {
		chain := g.schema.complete(g.Place, entry.Chain)
		c := claim{link: chain[len(chain)-1], identity: g.schema.identities(chain)[len(chain)-1]}
		resource := g.resources.find(entry, c.link.objectID())
		if resource == nil || !resource.Managed {
			reported[g.byIdentity[c.identity]] = true
			continue
		}
		existing := g.byIdentity[c.identity]
		c.key = resource.key()
		if g.schema.isKnownByAddress(entry.Class) {
			existing, c.identity = g.byResource[c.key], ""
		}
		reported[existing] = true
		if entry.Address != "" && (existing == nil || existing.Retired || existing.resourceKey() != c.key) {
			claims = append(claims, c)
		}
	}
	spare := map[resourceKey]*node{}
	for _, n := range g.owned() {
		if !reported[n] {
			spare[n.resourceKey()] = n
		}
	}
	for _, c := range claims {
		n := spare[c.key]
		delete(spare, c.key)
		if other := g.byIdentity[c.identity]; n != nil && other != nil && !other.Retired {
			n.retire() // another stack has referred to it already, and that CI stands for it from now on
		} else if n != nil {
			g.reidentify(n, c.link, c.identity)
		}
	}
}

func (g *graph) reidentify(n *node, link Link, identity string) {
	delete(g.byIdentity, n.identity)
	delete(g.byResource, n.resourceKey())
	n.Class, n.ObjectID, n.identity = link.Class, link.objectID(), identity
	maps.DeleteFunc(n.Attributes, func(name string, _ any) bool {
		_, edited := n.sources[name]
		return !edited && name != "install_status" && name != "operational_status"
	})
	if identity == "" {
		g.byResource[n.resourceKey()] = n
	} else {
		g.byIdentity[identity] = n
	}
}
