package cmdbsync

import "cmpd/internal/cmdb"

// relationStatus is how a relation stands with the instance. A resend stores "again", for one that is to be sent, or
// removed, once more.
type relationStatus string

const (
	relationSent    relationStatus = "sent"
	relationRefused relationStatus = "refused"
	// relationKept has ended, and the instance refused to remove it.
	relationKept relationStatus = "kept"
)

type relationNews struct {
	cmdb.Relation
	Status  relationStatus `json:"status"`
	Refusal string         `json:"refusal"`
}

// news is what a reply has taught, and is stored at once.
type news struct {
	copies    []*entry
	relations []relationNews
	// arrived are CIs that others may have waited for, and lost are those whose records the instance no longer has.
	arrived, lost []string
	// done are the CIs that are no longer due.
	done        []string
	wasAccepted bool
}

func (b *batch) settle(n *news, relation cmdb.Relation, status relationStatus, refusal string) {
	b.settled[relation] = true
	n.relations = append(n.relations, relationNews{relation, status, refusal})
}

func (b *batch) refuse(n *news, e *entry, refusal string) {
	e.Refusal, e.RefusedDigest, e.Again, e.hasFailed = refusal, b.version(e).digest(), false, true
	n.copies = append(n.copies, e)
}

// accept takes in a reply without errors.
func (b *batch) accept(r *request, out outcomes) news {
	n := news{wasAccepted: true}
	for i, p := range r.parts {
		if p.Refusal != "" && p.version != nil {
			n.arrived = append(n.arrived, p.ID)
		}
		if p.version != nil || p.RemoteID != out.Items[i].SysID || p.SentHost != p.Host {
			n.copies = append(n.copies, p.entry)
		}
		p.RemoteID, p.SentClass, p.SentHost = out.Items[i].SysID, r.Items[i].ClassName, p.Host
	}
	for _, p := range r.parts {
		if p.version != nil {
			p.SentValues, p.Refusal, p.RefusedDigest, p.Again = p.version.Values, "", "", false
			for field, id := range p.version.Awaited {
				p.SentValues[field] = b.entries[id].RemoteID
			}
		}
	}
	for _, relation := range r.relations {
		b.settle(&n, relation, relationSent, "")
	}
	return n
}

// blame takes in a reply with faults. Each of them makes the next request smaller, or rids it of a sys_id.
func (b *batch) blame(r *request, out outcomes) (n news) {
	refuse := func(p part, fault string) {
		b.refuse(&n, p.entry, b.client.quote(fault))
		p.isUnusable = p.version == nil
	}
	for i, p := range r.parts {
		switch o := out.Items[i]; {
		case o.lacksRecord(p.RemoteID):
			// A live CI is made anew. For one that has ended there is nothing left to retire.
			p.copyOf = copyOf{ID: p.ID, SentValues: map[string]string{}}
			p.IsSuperseded, p.isUnusable = !p.isLive(), p.ci == nil
			n.copies = append(n.copies, p.entry)
			if p.isLive() {
				n.lost = append(n.lost, p.ID)
			}
		case o.fault() != "":
			refuse(p, o.fault())
		}
	}
	if len(n.copies) > 0 {
		// The faults of relations may only follow from those of their ends.
		return n
	}
	for i, relation := range r.relations {
		switch fault, parent := out.Relations[i].fault(), r.parts[r.Relations[i].Parent]; {
		case fault == "":
		case relation.Type == cmdb.HostedOn && relation.Child == parent.Host:
			refuse(parent, fault)
		default:
			b.settle(&n, relation, relationRefused, b.client.quote(fault))
		}
	}
	return n
}
