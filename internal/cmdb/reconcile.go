package cmdb

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5"
)

// Report is all that one step has to say to the CMDB.
type Report struct {
	StackID string
	Place   Place
	Entries []Entry
	// Resources is the stack's whole state, if HasState. A CI whose resource is not in it is retired.
	Resources []Resource
	HasState  bool
	// Gone are resources whose CIs a script asked to retire.
	Gone []Resource
	// StackEnded retires all of the stack's CIs.
	StackEnded bool
}

// Counts says what a report changed among the stack's CIs.
type Counts struct{ Created, Updated, Retired int }

// node is a CI while a report is worked out.
type node struct {
	*CI
	// loaded is the CI as it was read, for telling whether it changed; empty for a new one.
	loaded string
	// relationsGiven says that the report lists all the relations that this CI gives.
	relationsGiven bool
}

type edge struct {
	parent       *node
	relationType string
	child        *node
	givenBy      *node
}

// graph works out a report in memory, so that it is written in one batch.
type graph struct {
	Report
	nodes      []*node
	byIdentity map[string]*node
	byResource map[resourceKey]*node // cmp_resource CIs only
	resources  resourceIndex
	edges      []edge
}

// Reconcile applies a report. Run twice, the second changes nothing.
func Reconcile(ctx context.Context, tx pgx.Tx, report Report) (Counts, error) {
	g := &graph{
		Report: report, resources: indexResources(report.Resources),
		byIdentity: map[string]*node{}, byResource: map[resourceKey]*node{},
	}
	place := g.Place.entries()
	if err := g.load(ctx, tx, append(place, report.Entries...)); err != nil {
		return Counts{}, err
	}
	g.followResources()
	for _, entry := range place {
		if _, err := g.add(entry, false); err != nil {
			return Counts{}, err
		}
	}
	for _, entry := range report.Entries {
		if _, err := g.add(entry, true); err != nil {
			return Counts{}, err
		}
	}
	g.retire()
	return g.write(ctx, tx)
}

func (g *graph) load(ctx context.Context, tx pgx.Tx, entries []Entry) error {
	ids, accounts := g.Place.mentioned(entries)
	// Two orders that report the same new CI take turns. The locks are taken in order, so that they can't deadlock.
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended(a, 0)) FROM unnest($1::text[]) a`, accounts); err != nil {
		return err
	}
	cis, err := selectCIs(ctx, tx, `WHERE id IN (
		SELECT id FROM cis WHERE stack_id = $1 AND NOT retired
		UNION ALL SELECT id FROM cis WHERE identity = ANY($2) AND NOT retired
		UNION ALL SELECT max(id) FROM cis WHERE identity = ANY($2) AND retired GROUP BY identity) ORDER BY id`, g.StackID, ids)
	for _, ci := range cis {
		n := &node{CI: ci, loaded: ci.fingerprint()}
		g.nodes = append(g.nodes, n)
		if ci.identity != "" && (!ci.Retired || g.byIdentity[ci.identity] == nil) {
			g.byIdentity[ci.identity] = n
		}
	}
	return err
}

func (ci *CI) fingerprint() string { return ci.resourceID + jsonval.Text(ci) }

func (g *graph) owned() []*node {
	return slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return n.StackID != g.StackID || n.Retired })
}

// followResources gives the CIs of moved resources their new address.
func (g *graph) followResources() {
	owned := g.owned()
	keys := make([]resourceKey, len(owned))
	for i, n := range owned {
		keys[i] = n.resourceKey()
	}
	now := follow(keys, g.Resources)
	for _, n := range owned {
		if r := now[n.resourceKey()]; r != nil {
			n.Address = r.Address
		}
		if n.Class == ResourceClass {
			g.byResource[n.resourceKey()] = n
		}
	}
}

func (g *graph) create(link Link, identity string) *node {
	n := &node{CI: &CI{
		ID: postgres.NewID(), Class: link.Class, ObjectID: link.objectID(), identity: identity,
		Attributes: Record{"install_status": json.Number("1"), "operational_status": json.Number("1")},
	}}
	n.Name = n.ObjectID
	n.set(link.Criterion, true)
	g.nodes = append(g.nodes, n)
	return n
}

// identify finds or makes the CI of a link. A retired one serves for a mere mention, which would
// otherwise bring back as live what is gone.
func (g *graph) identify(link Link, identity string, mustLive bool) *node {
	n := g.byIdentity[identity]
	if n == nil || n.Retired && mustLive {
		n = g.create(link, identity)
		g.byIdentity[identity] = n
	}
	if IsA(link.Class, n.Class) {
		n.Class = link.Class
	}
	return n
}

// add takes in one entry. One that is not reported is only referred to, and just fills gaps in its CI.
func (g *graph) add(entry Entry, reported bool) (*node, error) {
	chain := g.Place.complete(entry.Chain)
	ids := identities(chain)
	last := len(chain) - 1
	var host *node
	for i, link := range chain[:last] {
		host = g.hostOn(host, g.identify(link, ids[i], i < 2))
	}
	resource := g.resources.find(entry, chain[last].objectID())
	if reported && entry.Address != "" && resource == nil && g.HasState {
		return nil, fmt.Errorf("the script %q returned an entry with the address %s, which is not in the state", entry.Source, entry.Address)
	}
	ending := reported && jsonval.Text(entry.Attributes["install_status"]) == "7"
	var n *node
	if entry.Class == ResourceClass && resource != nil && resource.Managed {
		if n = g.byResource[resource.key()]; n == nil {
			n = g.create(chain[last], "")
			g.byResource[resource.key()] = n
			g.claim(n, resource)
		}
	} else {
		// What the state no longer has is not made again by a script that reads the state before.
		exists := resource != nil || !g.HasState || g.byIdentity[ids[last]] == nil || g.byIdentity[ids[last]].StackID != g.StackID
		n = g.identify(chain[last], ids[last], reported && !ending && exists || last < 2)
	}
	g.hostOn(host, n)
	if n.Retired {
		return n, nil
	}
	n.set(entry.Attributes, reported || n.loaded == "" && n.Name == n.ObjectID)
	if reported {
		g.claim(n, resource)
	}
	if err := g.addReferences(n, entry.References, reported); err != nil {
		return nil, err
	}
	if ending {
		n.retire()
	}
	return n, nil
}

func (g *graph) hostOn(host, n *node) *node {
	if host != nil && host != n {
		g.edges = append(g.edges, edge{parent: n, relationType: HostedOn, child: host})
	}
	return n
}

// claim makes a CI the stack's, unless it stands for something that the stack only reads.
func (g *graph) claim(n *node, resource *Resource) {
	switch {
	case resource != nil && resource.Managed:
		n.StackID, n.Address, n.ResourceType, n.resourceID = g.StackID, resource.Address, resource.Type, resource.ID
	case resource == nil && n.loaded == "" && !isShared(n.Class):
		n.StackID = g.StackID
	}
}

func (g *graph) addReferences(n *node, references []Entry, reported bool) error {
	n.relationsGiven = n.relationsGiven || reported && references != nil
	perClass := map[string]int{}
	for _, reference := range references {
		perClass[reference.Class]++
	}
	for _, reference := range references {
		other, err := g.add(reference, false)
		if err != nil {
			return err
		}
		if other == n {
			continue
		}
		g.edges = append(g.edges, relate(n, other))
		if perClass[reference.Class] == 1 {
			// A column that expressions can walk through: ci.cmdb_ci_cloud_subnet[…].network.cidr.
			n.set(Record{strings.TrimPrefix(reference.Class, RootClass+"_"): other.ID}, reported)
		}
	}
	return nil
}

// set takes in attributes. With overwrite, a null removes one; without it, only gaps are filled.
func (n *node) set(attributes Record, overwrite bool) {
	for name, value := range attributes {
		_, has := n.Attributes[name]
		switch {
		case name == "sys_id" || name == "sys_class_name":
		case name == "object_id":
			n.ObjectID = cmp.Or(n.ObjectID, jsonval.Text(value))
		case name == "name":
			if overwrite || n.Name == n.ObjectID {
				n.Name = cmp.Or(jsonval.Text(value), n.Name)
			}
		case value == nil && overwrite:
			delete(n.Attributes, name)
		case value != nil && (overwrite || !has):
			n.Attributes[name] = value
		}
	}
}

func (n *node) retire() {
	n.Retired = true
	maps.Copy(n.Attributes, Record{
		"install_status": json.Number("7"), "operational_status": json.Number("6"),
		"state": "terminated", "terminated_on": time.Now().UTC().Format(time.DateTime),
	})
}

func (g *graph) retire() {
	present, gone := map[resourceKey]bool{}, map[resourceKey]bool{}
	for _, r := range g.Resources {
		present[r.key()] = r.Managed
	}
	for _, r := range g.Gone {
		gone[r.key()] = true
	}
	for _, n := range g.owned() {
		key := n.resourceKey()
		left := n.ResourceType != "" && (gone[key] || g.HasState && !present[key])
		if g.StackEnded || left {
			n.retire()
		}
	}
}
