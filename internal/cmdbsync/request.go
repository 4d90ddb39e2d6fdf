package cmdbsync

import (
	"cmp"
	"maps"

	"cmpd/internal/cmdb"
)

// task is one thing to send: a CI, or else a relation.
type task struct {
	entry    *entry
	relation cmdb.Relation
}

// request is a payload, with what each of its items and relations stands for.
type request struct {
	payload
	parts     []part
	relations []cmdb.Relation

	position map[*entry]int
	related  map[cmdb.Relation]bool
}

// part is the CI of an item. Its version is nil if it is only mentioned.
type part struct {
	*entry
	version *version
}

// request puts together those of the tasks that can be sent and still need to be.
func (b *batch) request(tasks []task) *request {
	r := &request{position: map[*entry]int{}, related: map[cmdb.Relation]bool{}}
	for _, t := range tasks {
		if e := t.entry; e != nil {
			if (b.isInScope(e) || e.isSuspect) && b.obstacle(e) == nil && b.hasNews(e) {
				b.addItem(r, e)
			}
			continue
		}
		parent, child := b.entries[t.relation.Parent], b.entries[t.relation.Child]
		if b.settled[t.relation] || !b.canMention(parent) || parent.isForeign() && child != nil && child.isForeign() {
			continue
		}
		if b.canMention(child) || child != nil && child.ID == parent.Host {
			b.addRelation(r, t.relation)
		}
	}
	return r
}

// addItem adds a CI with its hosts, by which the instance identifies it, and the new CIs that it refers to.
// It gives the item's position.
func (b *batch) addItem(r *request, e *entry) int {
	if position, added := r.position[e]; added {
		return position
	}
	p := part{entry: e}
	if b.hasNews(e) {
		p.version = new(b.version(e))
	}
	r.position[e] = len(r.Items)
	r.Items, r.parts = append(r.Items, b.item(p)), append(r.parts, p)
	if host := b.entries[e.Host]; host != nil {
		b.addRelation(r, cmdb.Relation{Type: cmdb.HostedOn, Parent: e.ID, Child: host.ID})
	}
	if p.version != nil {
		maps.DeleteFunc(p.version.Awaited, func(_, id string) bool { return !b.canMention(b.entries[id]) })
		for field, id := range p.version.Awaited {
			b.addItem(r, b.entries[id])
			r.References = append(r.References, reference{Referenced: id, ReferencedBy: e.ID, Field: field})
			delete(r.Items[r.position[e]].Values, field)
		}
	}
	return r.position[e]
}

func (b *batch) addRelation(r *request, relation cmdb.Relation) {
	if r.related[relation] {
		return
	}
	r.related[relation] = true
	parent, child := b.addItem(r, b.entries[relation.Parent]), b.addItem(r, b.entries[relation.Child])
	r.Relations = append(r.Relations, itemRelation{Parent: parent, Child: child, Type: relation.Type})
	r.relations = append(r.relations, relation)
}

func (b *batch) item(p part) item {
	class, values := p.SentClass, map[string]string{}
	objectID, name := p.SentValues[objectIDField], p.SentValues[nameField]
	if p.ci != nil && (p.version != nil || p.RemoteID == "") {
		class, objectID = b.sync.table(p.ci.Class), p.ci.ObjectID
	}
	if p.RemoteID == "" && (!p.isForeign() || objectID == "") {
		name = p.name()
	}
	for field, value := range map[string]string{objectIDField: objectID, nameField: name, sysIDField: p.RemoteID} {
		if value != "" {
			values[field] = value
		}
	}
	if p.version != nil {
		// Empty text clears a field that the CI no longer has.
		for field := range p.SentValues {
			values[field] = ""
		}
		maps.Copy(values, p.version.Values)
	}
	return item{
		ClassName: class, InternalID: p.ID, Values: values,
		Source: sourceInfo{Name: b.sync.source(), NativeKey: cmp.Or(p.OriginKey, p.ID)},
	}
}
