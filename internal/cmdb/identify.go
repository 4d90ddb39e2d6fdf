package cmdb

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"cmpd/internal/format/jsonval"
)

// Global is the datacenter of what belongs to no region, and is at hand in all of them.
const Global = "global"

// Place is the account and datacenter of an order.
type Place struct {
	AccountID, AccountName    string
	DatacenterClass, Location string
	// Further holds the places of the order's other providers and aliases, by TYPE or TYPE.ALIAS.
	Further map[string]Place
}

// entries stand for the accounts and datacenters themselves.
func (p Place) entries() []Entry {
	account := byObjectID(AccountClass, p.AccountID)
	entries := []Entry{
		{Class: AccountClass, Chain: []Link{account}, Attributes: Record{"name": p.AccountName}},
		{Class: p.DatacenterClass, Chain: []Link{account, byObjectID(p.DatacenterClass, p.Location)}},
	}
	for _, further := range p.Further {
		entries = append(entries, further.entries()...)
	}
	return entries
}

func byObjectID(class, id string) Link { return Link{class, map[string]any{"object_id": id}} }

// complete gives a chain the account and the datacenter that it leaves out.
func (s Schema) complete(p Place, chain []Link) []Link {
	chain = slices.Clone(chain)
	if !s.IsA(chain[0].Class, AccountClass) {
		chain = slices.Insert(chain, 0, byObjectID(AccountClass, p.AccountID))
	}
	if len(chain) > 1 && !s.IsA(chain[1].Class, DatacenterClass) {
		chain = slices.Insert(chain, 1, byObjectID(p.DatacenterClass, p.Location))
	}
	return chain
}

func (l Link) objectID() string { return jsonval.Text(l.Criterion["object_id"]) }

// identities gives each link of a complete chain its identity. An object_id is unique within its
// datacenter, whatever stands between them in the chain. Other criteria hold within the link before.
func (s Schema) identities(chain []Link) []string {
	all := make([]string, len(chain))
	for i, link := range chain {
		class, within := s.family(link.Class), ""
		var criterion any = link.Criterion
		if i > 0 {
			within = all[i-1]
		}
		if id := link.objectID(); id != "" {
			criterion = id
			if i > 1 {
				within = all[1]
			}
		}
		sum := sha256.Sum256([]byte(jsonval.Text([]any{within, class, criterion})))
		all[i] = hex.EncodeToString(sum[:16])
	}
	return all
}

// mentioned lists the identities in some entries, and the accounts among them.
func (s Schema) mentioned(p Place, entries []Entry) (all, accounts []string) {
	var visit func([]Entry)
	visit = func(entries []Entry) {
		for _, entry := range entries {
			ids := s.identities(s.complete(p, entry.Chain))
			all, accounts = append(all, ids...), append(accounts, ids[0])
			visit(entry.References)
		}
	}
	visit(entries)
	slices.Sort(all)
	return slices.Compact(all), accounts
}
