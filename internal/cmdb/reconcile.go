package cmdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
)

// Report is all that one step has to say to the CMDB.
type Report struct {
	StackID, OrderID string
	Place            Place
	Entries          []Entry
	// Resources is the stack's whole state, if HasState. A CI whose resource is not in it is retired.
	Resources []Resource
	HasState  bool
	// Gone are resources whose CIs a script asked to retire.
	Gone []Resource
	// StackEnded retires all of the stack's CIs.
	StackEnded bool
}

// Counts says what a report changed among the stack's CIs.
type Counts struct {
	Created, Updated, Retired int
	// TakenOver counts those that were another stack's, whose state has the same resource.
	TakenOver int
}

func (c *Counts) add(action Action) {
	switch action {
	case Created:
		c.Created++
	case Updated:
		c.Updated++
	case WasRetired:
		c.Retired++
	}
}

// graph works out a report in memory, so that it is written in one batch.
type graph struct {
	Report
	changeSet
	byIdentity map[string]*node
	byResource map[resourceKey]*node // only the CIs that are known by their address
	resources  resourceIndex
}

// Reconcile applies a report. Run twice, the second changes nothing.
func (s *Service) Reconcile(ctx context.Context, tx pgx.Tx, report Report) (counts Counts, err error) {
	g, err := s.buildGraph(ctx, tx, report)
	if err != nil {
		return counts, err
	}
	changes, err := g.write(ctx, tx, cause{orderID: report.OrderID})
	if err != nil {
		return counts, err
	}
	for _, change := range changes {
		if from := change.Differences["stack_id"].From; from != nil && from != "" && from != report.StackID {
			counts.TakenOver++
		}
		if change.CI.StackID == report.StackID {
			counts.add(change.Action)
		}
	}
	return counts, relateToEnvironment(ctx, tx, report.StackID)
}

// Preview is what a report would do.
type Preview struct {
	Changes []Change `json:"changes" nullable:"false"`
	// Relations name their CIs by name.
	Relations []Relation `json:"relations" nullable:"false" doc:"Those that would be added, with the names of their CIs."`
}

// Preview works out a report, and changes nothing.
func (s *Service) Preview(ctx context.Context, report Report) (preview Preview, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		g, err := s.buildGraph(ctx, tx, report)
		if err != nil {
			return err
		}
		parents := make([]string, len(g.edges))
		for i, e := range g.edges {
			parents[i] = e.parent.ID
		}
		existing, err := relationsOfParents(ctx, tx, parents)
		if err != nil {
			return err
		}
		seen := map[Relation]bool{}
		for _, relation := range existing {
			seen[relation] = true
		}
		preview = Preview{Changes: g.changes(), Relations: []Relation{}}
		for _, e := range g.edges {
			if relation := (Relation{e.relationType, e.parent.ID, e.child.ID}); !seen[relation] {
				seen[relation] = true
				preview.Relations = append(preview.Relations, Relation{e.relationType, e.parent.Name, e.child.Name})
			}
		}
		return nil
	})
	return preview, err
}

func (s *Service) buildGraph(ctx context.Context, tx pgx.Tx, report Report) (g *graph, err error) {
	g = &graph{
		Report: report, resources: indexResources(report.Resources),
		byIdentity: map[string]*node{}, byResource: map[resourceKey]*node{},
	}
	if g.schema, err = s.Schema(ctx, tx); err != nil {
		return nil, err
	}
	place := g.Place.entries()
	if err := g.load(ctx, tx, slices.Concat(place, report.Entries)); err != nil {
		return nil, err
	}
	if err := g.takeUnowned(ctx, tx); err != nil {
		return nil, err
	}
	if err := g.loadNamed(ctx, tx, g.Place, report.Entries); err != nil {
		return nil, err
	}
	g.followResources()
	g.carryOver()
	for i, entry := range slices.Concat(place, report.Entries) {
		if _, err := g.add(entry, i >= len(place)); err != nil {
			return nil, fault.New(fault.Invalid, "the script %q returned a bad entry: %s", entry.Source, err)
		}
	}
	g.retire()
	// What a destroy retires keeps its relations, for the record.
	if g.HasState && len(g.owned()) > 0 {
		if err := g.relateByState(ctx, tx); err != nil {
			return nil, err
		}
	}
	g.noteMentions()
	g.releaseRetained()
	g.foldParts()
	return g, nil
}

func (g *graph) load(ctx context.Context, tx pgx.Tx, entries []Entry) error {
	ids, accounts := g.schema.mentioned(g.Place, entries)
	if err := lockKeys(ctx, tx, accounts); err != nil {
		return err
	}
	cis, err := lockReportedCIs(ctx, tx, g.StackID, ids)
	if err != nil {
		return err
	}
	for _, ci := range cis {
		n := existingNode(ci)
		g.nodes = append(g.nodes, n)
		if ci.identity != "" && (!ci.Retired || g.byIdentity[ci.identity] == nil) {
			g.byIdentity[ci.identity] = n
		}
	}
	return nil
}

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
		if g.schema.isKnownByAddress(n.Class) {
			g.byResource[n.resourceKey()] = n
		}
	}
}

func (g *graph) create(link Link, identity string) *node {
	n := newNode(link.Class, link.objectID(), identity)
	_ = n.report(g.schema, link.Criterion, true) // a criterion that doesn't fit its type still identifies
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
	if g.schema.IsA(link.Class, n.Class) {
		n.Class = link.Class
	}
	// What a scan has only referred to, such as an image or a datacenter, is now as if this order had made it.
	n.hidden = n.hidden && (n.isScanned() || n.Retired)
	return n
}

// add takes in one entry. One that is not reported is only referred to, and just fills gaps in its CI.
func (g *graph) add(entry Entry, reported bool) (*node, error) {
	chain := g.schema.complete(g.Place, entry.Chain)
	ids := g.schema.identities(chain)
	last := len(chain) - 1
	var host *node
	for i, link := range chain[:last] {
		host = g.hostOn(host, g.identify(link, ids[i], i < 2))
	}
	resource := g.resources.find(entry, chain[last].objectID())
	if reported && entry.Address != "" && resource == nil && g.HasState {
		return nil, fmt.Errorf("the address %s is not in the state", entry.Address)
	}
	ending := reported && installStatus(entry.Attributes) == "7"
	var n *node
	if g.schema.isKnownByAddress(entry.Class) && resource != nil && resource.Managed {
		if n = g.byResource[resource.key()]; n == nil {
			n = g.create(chain[last], "")
			g.byResource[resource.key()] = n
			g.claim(n, resource)
		}
		n.Class = entry.Class
	} else {
		// What the state no longer has is not made again by a script that reads the state before.
		known := g.byIdentity[ids[last]]
		stillExists := resource != nil || !g.HasState || known == nil || known.StackID != g.StackID
		n = g.identify(chain[last], ids[last], reported && !ending && stillExists || last < 2)
	}
	g.hostOn(host, n)
	if n.Retired {
		return n, nil
	}
	if reported {
		g.claim(n, resource)
	}
	// Scans report what is unowned. If orders did too, the two would undo each other.
	reported = reported && !n.isScanned()
	if err := n.report(g.schema, entry.Attributes, reported); err != nil {
		return nil, err
	}
	if reported {
		g.givers = append(g.givers, hostingOf(n))
	}
	if err := g.addReferences(n, entry.References, reported); err != nil {
		return nil, err
	}
	if ending && reported {
		n.retire()
	}
	return n, nil
}

// hostingOf is the giver of a CI's relation to its host, so that a new host takes the place of the old.
func hostingOf(n *node) string { return n.ID + " host" }

func (set *changeSet) hostOn(host, n *node) *node {
	if host != nil && host != n {
		set.edges = append(set.edges, edge{n, HostedOn, host, hostingOf(n)})
	}
	return n
}

// claim makes a CI the stack's, unless it stands for something that the stack only reads.
func (g *graph) claim(n *node, resource *Resource) {
	switch {
	case resource != nil && resource.Retained && n.StackID != g.StackID && n.before != nil:
		// It was released by an earlier report, and may be another stack's by now.
	case resource != nil && resource.Managed:
		n.StackID, n.Address, n.ResourceType, n.resourceID = g.StackID, resource.Address, resource.Type, resource.ID
	case resource == nil && (n.before == nil || n.before.hidden) && !g.schema.isShared(n.Class):
		// With no resource of the state behind it, only the stack's end or a script retires it.
		n.StackID, n.ResourceType, n.resourceID = g.StackID, "", ""
	}
	if n.StackID != "" {
		n.Unowned, n.hidden = false, false
	}
}

func (g *graph) addReferences(n *node, references []Entry, reported bool) error {
	if reported && references != nil {
		g.givers, n.hasReferences = append(g.givers, n.ID), true
	}
	perClass := map[string]int{}
	for _, reference := range references {
		perClass[reference.Class]++
	}
	for _, reference := range references {
		other, err := g.referredTo(reference)
		if err != nil {
			return err
		}
		if other == nil || other == n {
			continue
		}
		if reference.IsWhole {
			n.whole = other
		}
		g.edges = append(g.edges, g.schema.relate(n, other, n.ID))
		if name, ok := g.schema.referenceColumn(n.Class, reference.Class); ok {
			var id any
			if perClass[reference.Class] == 1 {
				id = other.ID
			}
			_ = n.report(g.schema, Record{name: id}, reported) // an id fits a reference
		}
	}
	return nil
}

// referenceColumn names the column of a class that holds its reference to another, if it can have one. Queries and
// expressions walk through it, as in network.cidr. A part has part_of instead.
func (s Schema) referenceColumn(class, other string) (name string, ok bool) {
	name = strings.TrimPrefix(other, RootClass+"_")
	column, declared := s.Column(class, name)
	return name, column.Type == Reference || !declared && other != RootClass && !s.IsA(class, PartClass)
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

// releaseRetained takes the CIs of what the stack has left standing out of it.
func (g *graph) releaseRetained() {
	retained := map[resourceKey]bool{}
	for _, r := range g.Resources {
		if r.Retained {
			retained[r.key()] = true
		}
	}
	for _, n := range g.owned() {
		if retained[n.resourceKey()] {
			n.StackID, n.Address = "", ""
		}
	}
}
