package cmdb

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
)

// Listing is a scan's look at one type of resource, in one location or in a whole account.
type Listing struct {
	// Place has no further places. For a global listing, its location is that of what doesn't tell its own.
	Place  Place
	Global bool
	Type   string
	// Aliases are the other types under which a stack may have such a resource.
	Aliases []string
	// Wholes has, by a resource's id, the id of the one that it comes and goes with. That has one of WholeTypes.
	Wholes     map[string]string
	WholeTypes []string
	// Began is the database's time just before the cloud was asked. What the CMDB has heard since is newer.
	Began time.Time
}

func (l Listing) location() string {
	if l.Global {
		return Global
	}
	return l.Place.Location
}

// Types gives the listing's type and its aliases.
func (l Listing) Types() []string { return append([]string{l.Type}, l.Aliases...) }

// host gives the identity of the CI that hosts all that the listing covers.
func (l Listing) host(schema Schema) string {
	chain := []Link{byObjectID(AccountClass, l.Place.AccountID), byObjectID(l.Place.DatacenterClass, l.Place.Location)}
	if l.Global {
		return schema.identities(chain)[0]
	}
	return schema.identities(chain)[1]
}

// cause names the scan in the history. No user's name has a space.
func (l Listing) cause() cause { return cause{actor: "scan of " + l.Place.AccountName} }

// lock waits for the reports of orders in the account, and keeps further ones waiting.
func (l Listing) lock(ctx context.Context, tx pgx.Tx, schema Schema) error {
	return lockKeys(ctx, tx, schema.identities([]Link{byObjectID(AccountClass, l.Place.AccountID)}))
}

// Sighting is one resource that a listing has. Its ID is the one that it is imported by.
type Sighting struct {
	Type, ID string
	Entry    Entry
	// Mentions has the ids that it holds, each with the attribute that has it.
	Mentions map[string]string
}

// Intake says what became of some sightings.
type Intake struct {
	// Unowned counts those that no stack has or implies, and Created those of them that weren't unowned before.
	Unowned, Created int
	// Deferred counts those that were left for a later scan, since an order may just be making or destroying them.
	Deferred int
	// Refused says why a sighting didn't fit its class, for each that didn't.
	Refused []error
	// Unresolved has those that refer by name to something which the CMDB lacks, and a later listing may bring.
	Unresolved []Sighting
}

// Making reports whether an order that goes on may have made the resource with that id.
type Making func(id string) bool

// survey works out sightings in memory, so that they are written in one batch.
type survey struct {
	changeSet
	Listing
	Intake
	isMaking   Making
	byIdentity map[string]*node
	// byResource has the CIs that stand for a resource of the listing's types in its place, by the resource's id.
	byResource map[string][]*node
	// entered has the CIs that people have made with no host, by their object_id.
	entered map[string][]*node
	// pasts is known of the CIs that are retired, or whose stack has ended.
	pasts map[string]past
	// wholes has the CIs of the listing's wholes that a stack has or implies, by their resources' ids.
	wholes map[string]*node
	seen   []string
}

// Sight takes in resources that a listing has. A stack's CI is only noted as seen. Any other resource gets an unowned
// CI, or brings that up to date. Making is asked once no order can report, so that an order's resource is either
// known to it or has its CI. Run twice, the second changes nothing.
func (s *Service) Sight(
	ctx context.Context, tx pgx.Tx, listing Listing, sightings []Sighting, making func() (Making, error),
) (_ Intake, err error) {
	v := &survey{
		Listing: listing, byIdentity: map[string]*node{}, byResource: map[string][]*node{},
		entered: map[string][]*node{},
	}
	if v.schema, err = s.Schema(ctx, tx); err != nil {
		return Intake{}, err
	}
	if err := v.load(ctx, tx, sightings); err != nil {
		return Intake{}, err
	}
	if v.isMaking, err = making(); err != nil {
		return Intake{}, err
	}
	for _, sighting := range sightings {
		if err := v.take(sighting); err != nil {
			v.Refused = append(v.Refused, fmt.Errorf("%s: %w", sighting.ID, err))
		}
	}
	v.foldParts()
	if _, err := v.write(ctx, tx, listing.cause()); err != nil {
		return Intake{}, err
	}
	return v.Intake, storeSightings(ctx, tx, listing, v.seen)
}

func (v *survey) load(ctx context.Context, tx pgx.Tx, sightings []Sighting) error {
	var entries []Entry
	var resourceIDs, objectIDs []string
	for _, sighting := range sightings {
		entries, resourceIDs = append(entries, sighting.Entry), append(resourceIDs, sighting.ID)
		objectIDs = append(objectIDs, sighting.Entry.Chain[len(sighting.Entry.Chain)-1].objectID())
	}
	if err := v.lock(ctx, tx, v.schema); err != nil {
		return err
	}
	identities, _ := v.schema.mentioned(v.Place, entries)
	ofResources, err := selectOfResources(ctx, tx, v.Types(), resourceIDs, v.host(v.schema))
	if err != nil {
		return err
	}
	cis, err := lockSightedCIs(ctx, tx, identities, ofResources, objectIDs)
	if err != nil {
		return err
	}
	isOfResource := make(map[string]bool, len(ofResources))
	for _, id := range ofResources {
		isOfResource[id] = true
	}
	for _, ci := range cis {
		n := existingNode(ci)
		v.nodes = append(v.nodes, n)
		if known := v.byIdentity[ci.identity]; ci.identity != "" && (known == nil || known.Retired) {
			v.byIdentity[ci.identity] = n
		}
		if isOfResource[ci.ID] {
			v.byResource[ci.resourceID] = append(v.byResource[ci.resourceID], n)
		} else if ci.identity == "" {
			v.entered[ci.ObjectID] = append(v.entered[ci.ObjectID], n)
		}
	}
	if err := v.loadNamed(ctx, tx, v.Place, entries); err != nil {
		return err
	}
	if v.pasts, err = selectPasts(ctx, tx, idsOf(cis)); err != nil {
		return err
	}
	return v.loadWholes(ctx, tx, sightings)
}

// past says how a CI has left its stack or the CMDB.
type past struct {
	ID string
	// At is when it was retired, or else when its stack was abandoned.
	At time.Time
	// Destroyed is set if an order has deleted its resource, and not only forgotten it.
	Destroyed bool
}

// lingering is how long a cloud may go on listing what has been deleted.
const lingering = 5 * time.Minute

// isHeld reports whether a stack has the CI, or still had it when the listing began.
func (v *survey) isHeld(n *node) bool {
	left, hasLeft := v.pasts[n.ID]
	return !n.Retired && n.StackID != "" && (!hasLeft || !left.At.Before(v.Began))
}

// isStale reports whether the listing may be older than the end of a retired CI's resource.
func (v *survey) isStale(n *node) bool {
	left := v.pasts[n.ID]
	return !left.At.Before(v.Began) || left.Destroyed && v.Began.Sub(left.At) < lingering
}

func (v *survey) take(sighting Sighting) error {
	chain := v.schema.complete(v.Place, sighting.Entry.Chain)
	identities := v.schema.identities(chain)
	link, identity := chain[len(chain)-1], identities[len(chain)-1]
	if v.schema.isKnownByAddress(link.Class) {
		identity = "" // as in a stack, since ids repeat across types
	}
	candidates := v.byResource[sighting.ID]
	if n := v.byIdentity[identity]; n != nil {
		candidates = append(slices.Clone(candidates), n)
	}
	if v.noteHeld(candidates) {
		return nil
	}
	n := v.choose(candidates, link)
	if n != nil && n.Retired && v.isStale(n) || (n == nil || !n.isScanned()) && v.isMaking(sighting.ID) {
		v.Deferred++
		return nil
	}
	// What was destroyed, or what a person has retired, stays retired. This is a new resource with the same id.
	if n == nil || n.Retired && (v.pasts[n.ID].Destroyed || n.ResourceType == "") {
		n = v.create(link, identity)
	}
	wasUnowned := n.Unowned
	v.makeUnowned(n, link, identity, sighting)
	if whole := v.wholes[v.Wholes[sighting.ID]]; whole != nil {
		v.imply(n, whole)
	} else {
		v.Unowned++
		if !wasUnowned {
			v.Created++
		}
	}
	v.seen = append(v.seen, n.ID)
	v.givers = append(v.givers, n.ID, hostingOf(n))
	v.hostOn(v.mention(chain[:len(chain)-1], identities), n)
	if err := n.observe(v.schema, sighting.Entry.Attributes); err != nil {
		return err
	}
	v.addReferences(n, sighting)
	v.setMentions(n, sighting.Mentions)
	return nil
}

// noteHeld notes as seen those of some CIs that a stack has, and reports whether there are any.
func (v *survey) noteHeld(candidates []*node) (isHeld bool) {
	for _, n := range candidates {
		if v.isHeld(n) {
			v.seen, isHeld = append(v.seen, n.ID), true
		}
	}
	return isHeld
}

// choose gives the CI that stands for a resource: the last live candidate, or the one that a person has entered for it,
// or the newest that is retired.
func (v *survey) choose(candidates []*node, link Link) (retired *node) {
	for _, n := range slices.Backward(candidates) {
		if !n.Retired {
			return n
		} else if retired == nil || n.ID > retired.ID {
			retired = n
		}
	}
	entered := slices.DeleteFunc(slices.Clone(v.entered[link.objectID()]), func(n *node) bool {
		return n.Unowned || v.schema.family(n.Class) != v.schema.family(link.Class)
	})
	if len(entered) == 1 {
		return entered[0]
	}
	return retired
}

func (v *survey) create(link Link, identity string) *node {
	n := newNode(link.Class, link.objectID(), identity)
	n.hidden = true
	v.nodes = append(v.nodes, n)
	if identity != "" {
		v.byIdentity[identity] = n
	}
	return n
}

// makeUnowned has a CI stand for a listed resource. No requester sees it who didn't before.
func (v *survey) makeUnowned(n *node, link Link, identity string, of Sighting) {
	n.hidden = n.hidden || n.Retired || n.StackID != ""
	if n.Retired {
		n.revive()
	}
	if n.identity != identity || identity == "" || v.schema.IsA(link.Class, n.Class) {
		delete(v.byIdentity, n.identity)
		n.Class, n.ObjectID, n.identity = link.Class, link.objectID(), identity
	}
	if identity != "" {
		v.byIdentity[identity] = n
	}
	if !slices.Contains(v.byResource[of.ID], n) {
		v.byResource[of.ID] = append(v.byResource[of.ID], n)
	}
	n.Unowned, n.StackID, n.Address, n.ResourceType, n.resourceID = true, "", "", of.Type, of.ID
}

// mention finds or makes the CI at the end of a chain, and its hosts. It changes none that exists.
func (v *survey) mention(chain []Link, identities []string) (host *node) {
	for i, link := range chain {
		n := v.byIdentity[identities[i]]
		if n == nil || n.Retired && i < 2 {
			n = v.create(link, identities[i])
			v.hostOn(host, n)
			if i == 0 {
				n.Name = v.Place.AccountName
			}
		}
		host = n
	}
	return host
}

func (v *survey) addReferences(n *node, sighting Sighting) {
	columns, isUnresolved := Record{}, false
	n.hasReferences = true
	for _, reference := range sighting.Entry.References {
		var other *node
		if reference.ByName {
			other = v.named[v.namedKeyOf(v.Place, reference)]
			isUnresolved = isUnresolved || other == nil
		} else {
			chain := v.schema.complete(v.Place, reference.Chain)
			other = v.mention(chain, v.schema.identities(chain))
		}
		if other == nil || other == n {
			continue
		}
		if reference.IsWhole {
			n.whole = other
		}
		v.edges = append(v.edges, v.schema.relate(n, other, n.ID))
		if name, ok := v.schema.referenceColumn(n.Class, reference.Class); ok {
			if _, isOneOfSeveral := columns[name]; isOneOfSeveral {
				columns[name] = nil
			} else {
				columns[name] = other.ID
			}
		}
	}
	_ = n.observe(v.schema, columns) // an id fits a reference
	if isUnresolved {
		v.Unresolved = append(v.Unresolved, sighting)
	}
}

// Losses says what a complete listing lacks.
type Losses struct {
	// Retired counts the CIs that no stack had.
	Retired int
	// Gone counts the CIs of stacks, and Stacks has the ids of those.
	Gone   int
	Stacks []string
}

// Conclude follows the sightings of a complete listing. Of what that lacks, it retires what no stack has, and notes as
// gone what a stack has. It passes over a stack that an order has worked on since quietSince, as the cloud may not
// have listed what that has made.
func (s *Service) Conclude(ctx context.Context, tx pgx.Tx, listing Listing, quietSince time.Time) (Losses, error) {
	schema, err := s.Schema(ctx, tx)
	if err != nil {
		return Losses{}, err
	}
	if err := listing.lock(ctx, tx, schema); err != nil {
		return Losses{}, err
	}
	missing, err := lockMissing(ctx, tx, listing, listing.host(schema), quietSince)
	if err != nil {
		return Losses{}, err
	}
	pasts, err := selectPasts(ctx, tx, idsOf(missing))
	if err != nil {
		return Losses{}, err
	}
	var gone, stacks []string
	set := &changeSet{schema: schema}
	for _, ci := range missing {
		if _, isAbandoned := pasts[ci.ID]; ci.StackID != "" && !isAbandoned {
			gone, stacks = append(gone, ci.ID), append(stacks, ci.StackID)
			continue
		}
		n := existingNode(ci)
		n.retire()
		set.nodes = append(set.nodes, n)
	}
	if _, err := set.write(ctx, tx, listing.cause()); err != nil {
		return Losses{}, err
	}
	slices.Sort(stacks)
	return Losses{len(set.nodes), len(gone), slices.Compact(stacks)}, storeGone(ctx, tx, listing, gone)
}

// Offer replaces the classes of unowned CIs that the service account with that name offers to requesters.
func (s *Service) Offer(ctx context.Context, db postgres.DB, account, accountID string, classes []string) error {
	full := make([]string, len(classes))
	for i, class := range classes {
		full[i] = postgres.Text(FullName(class))
	}
	return replaceOffers(ctx, db, postgres.Text(account), postgres.Text(accountID), full)
}
