package scans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/issuer"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors"
	"cmpd/internal/runner"
	"cmpd/internal/scans/listing"
)

const (
	listingsAtOnce = 4
	longestListing = 20 * time.Minute
	// batchSize is how many resources one transaction takes. Orders in the account wait for it to report theirs.
	batchSize = 500
	// workload stands for the item and the stack in a scan's identity token.
	workload = "cmpd-scan"
)

// run is one attempt at a scan.
type run struct {
	*Service
	scan     *Scan
	redactor seal.Redactor
	mapper   processors.ListingMapper

	// storing lets one listing at a time use the database, and guards the fields below.
	storing sync.Mutex
	tally   Tally
	// answered counts the listings that gave anything, or had no error.
	answered int
	// unresolved has the batches of resources that named something before that could be listed.
	unresolved []sightingBatch
}

type sightingBatch struct {
	scope     cmdb.Listing
	sightings []cmdb.Sighting
}

// all lists each type in each location. It is an error only if nothing could be listed.
func (r *run) all(ctx context.Context) error {
	access, err := r.Creds.Access(ctx, r.Pool, r.scan.Account, "")
	if err != nil {
		return err
	}
	types, err := r.listables(ctx, access.Account)
	if err != nil {
		return err
	}
	block, err := r.Blocks.Blocks.Get(ctx, r.Pool, access.Mapping.Block)
	if err != nil {
		return err
	}
	if r.mapper, err = r.Mappings.ListingMapper(ctx, r.Pool); err != nil {
		return err
	}
	if err := r.letOrdersSettle(ctx); err != nil {
		return err
	}
	for _, location := range access.Account.Locations {
		access.Location = location
		for _, round := range inRounds(types) {
			r.inLocation(ctx, access, runner.PlaceOf(access, block), round)
		}
		// Types are listed in any order. Without this, the next scan would find relations that this one has missed.
		for _, batch := range r.unresolved {
			if _, err := r.sight(ctx, batch); err != nil {
				return err
			}
		}
		r.unresolved = nil
		types = slices.DeleteFunc(types, func(t listable) bool { return t.Global })
	}
	if err := r.clearDrift(ctx); err != nil {
		return err
	}
	if r.answered == 0 {
		return errors.New("nothing could be listed: " + r.tally.Failures[0].Error)
	}
	return nil
}

// letOrdersSettle waits until the cloud can be expected to list all that orders have made before now. So the scan may
// judge their stacks.
func (r *run) letOrdersSettle(ctx context.Context) error {
	wait, err := selectTimeToSettle(ctx, r.Pool, r.scan.Account, r.Pace.settling())
	if err != nil {
		return err
	}
	return sleep(ctx, wait)
}

func (r *run) inLocation(ctx context.Context, access creds.Access, place cmdb.Place, types []listable) {
	if len(types) == 0 {
		return
	}
	opened, refusal := r.Creds.Open(ctx, r.Pool, access, listing.AnyTemplate{}, creds.Run{
		Workload: issuer.Workload{Item: workload, Stack: workload, Access: issuer.Read}, Redactor: &r.redactor,
		Remember: func(context.Context) error { return nil }, // no other worker goes on with these secrets
		Log:      func(string) {},
	})
	var listings errgroup.Group
	listings.SetLimit(listingsAtOnce)
	for _, batch := range inBatches(types) {
		listings.Go(func() error {
			var began time.Time
			var outcomes []listing.Outcome
			unasked := refusal
			if unasked == nil {
				began, outcomes, unasked = r.ask(ctx, opened, batch)
			}
			for i, t := range batch {
				err := unasked
				if err == nil {
					err = r.take(ctx, place, t, began, outcomes[i])
				}
				r.report(ctx, place, t, err)
			}
			return nil
		})
	}
	_ = listings.Wait() // each has reported its own error
}

// inRounds leaves for a second round each type whose wholes may be parts themselves. Whether a volume goes with a stack
// is only known once its instance has been listed.
func inRounds(types []listable) (rounds [2][]listable) {
	for _, t := range types {
		isOfPart := slices.ContainsFunc(types, func(whole listable) bool {
			return len(whole.WholeTypes) > 0 && slices.Contains(t.WholeTypes, whole.Name)
		})
		if isOfPart {
			rounds[1] = append(rounds[1], t)
		} else {
			rounds[0] = append(rounds[0], t)
		}
	}
	return rounds
}

// inBatches puts the types of each Batcher together, and first, since they take longest. Any other type stands alone.
func inBatches(types []listable) (batches [][]listable) {
	var singles [][]listable
	for _, t := range types {
		if _, isBatched := t.lister.(listing.Batcher); !isBatched {
			singles = append(singles, []listable{t})
		} else if last := len(batches) - 1; last >= 0 && batches[last][0].lister == t.lister {
			batches[last] = append(batches[last], t)
		} else {
			batches = append(batches, []listable{t})
		}
	}
	return append(batches, singles...)
}

// report stores the scan's progress, with the failure of a listing if err is one.
func (r *run) report(ctx context.Context, place cmdb.Place, t listable, err error) {
	r.storing.Lock()
	defer r.storing.Unlock()
	if err != nil {
		failure := Failure{Location: place.Location, Type: t.Name, Error: describe(r.redactor.Text(err.Error()))}
		if t.Global {
			failure.Location = cmdb.Global
		}
		r.tally.Failures = append(r.tally.Failures, failure)
		slices.SortFunc(r.tally.Failures, func(a, b Failure) int {
			return cmp.Or(strings.Compare(a.Location, b.Location), strings.Compare(a.Type, b.Type))
		})
	}
	_ = updateTally(ctx, r.Pool, r.scan, r.tally) // the scan's end stores it too
}

// ask lists a batch, and gives the database's time from just before.
func (r *run) ask(ctx context.Context, access creds.Access, batch []listable) (time.Time, []listing.Outcome, error) {
	began, err := selectNow(ctx, r.Pool)
	if err != nil {
		return began, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, longestListing)
	defer cancel()
	request := listing.Request{
		Type: batch[0].Type, Access: access, Place: driver.Place{Pool: access.Account.AgentPool},
		Relay: r.Creds.Relay(access.Account), Redactor: &r.redactor,
	}
	batcher, isBatched := batch[0].lister.(listing.Batcher)
	if !isBatched {
		result, failure := batch[0].lister.List(ctx, request)
		return began, []listing.Outcome{{Result: result, Err: failure}}, nil
	}
	var types []listing.Type
	for _, t := range batch {
		types = append(types, t.Type)
	}
	return began, batcher.ListAll(ctx, request, types), nil
}

// take takes one listing into the CMDB. What it has got counts even if it has failed.
func (r *run) take(ctx context.Context, place cmdb.Place, t listable, began time.Time, outcome listing.Outcome) error {
	result, failure := outcome.Result, outcome.Err
	r.storing.Lock()
	defer r.storing.Unlock()
	if failure == nil || len(result.Resources) > 0 {
		r.answered++
	}
	scope := cmdb.Listing{
		Place: place, Global: t.Global, Type: t.Name, Aliases: t.Aliases, Began: began,
		WholeTypes: t.WholeTypes, Wholes: result.Wholes,
	}
	var refused []error
	for batch := range slices.Chunk(distinct(result.Resources), batchSize) {
		misfits, err := r.store(ctx, scope, batch)
		if err != nil {
			return errors.Join(failure, err)
		}
		refused = append(refused, misfits...)
	}
	switch {
	case failure != nil:
		return failure
	case len(refused) > 0:
		return fmt.Errorf("the CMDB has refused %d of its resources. The first is %w", len(refused), refused[0])
	case !result.Complete:
		return nil
	}
	return r.conclude(ctx, scope)
}

// distinct leaves out what a cloud has given again on a later page.
func distinct(resources []driver.Resource) []driver.Resource {
	seen := make(map[string]bool, len(resources))
	return slices.DeleteFunc(slices.Clone(resources), func(resource driver.Resource) bool {
		isRepeat := seen[resource.ID]
		seen[resource.ID] = true
		return isRepeat
	})
}

// store takes some resources of a listing into the CMDB, and says why any didn't fit.
func (r *run) store(ctx context.Context, scope cmdb.Listing, resources []driver.Resource) (refused []error, err error) {
	var sightings []cmdb.Sighting
	for _, resource := range resources {
		if resource.ID == "" {
			refused = append(refused, errors.New("one with no id"))
			continue
		}
		resource.Type = cmp.Or(resource.Type, scope.Type)
		resource.Attributes, _ = r.redactor.Value(resource.Attributes).(map[string]any)
		if sighting, err := r.mapper.Map(resource, scope.Place); err != nil {
			refused = append(refused, err)
		} else {
			sightings = append(sightings, sighting)
		}
	}
	intake, err := r.sight(ctx, sightingBatch{scope, sightings})
	if err != nil {
		return nil, err
	}
	if len(intake.Unresolved) > 0 {
		r.unresolved = append(r.unresolved, sightingBatch{scope, intake.Unresolved})
	}
	r.tally.Found += len(resources)
	r.tally.Unowned += intake.Unowned
	r.tally.Created += intake.Created
	r.tally.Deferred += intake.Deferred
	return append(refused, intake.Refused...), nil
}

func (r *run) sight(ctx context.Context, batch sightingBatch) (intake cmdb.Intake, err error) {
	err = r.whileOurs(ctx, func(tx pgx.Tx) (err error) {
		intake, err = r.CMDB.Sight(ctx, tx, batch.scope, batch.sightings,
			func() (cmdb.Making, error) { return making(ctx, tx, batch.scope) })
		return err
	})
	return intake, err
}

// making tells the resources that orders have made and not yet reported. While one is making a resource of the
// listing's type, and doesn't know its id yet, any new one may be that.
func making(ctx context.Context, tx pgx.Tx, scope cmdb.Listing) (cmdb.Making, error) {
	creates, err := selectCreates(ctx, tx)
	if err != nil {
		return nil, err
	}
	ids, isAny := map[string]bool{}, false
	for _, create := range creates {
		ids[create.ID] = true
		isAny = isAny || create.ID == "" && create.AccountID == scope.Place.AccountID &&
			slices.ContainsFunc(scope.Types(), func(name string) bool {
				return strings.Contains("."+create.Address, "."+name+".")
			})
	}
	return func(id string) bool { return isAny || ids[id] }, nil
}

// conclude acts on what a complete listing lacks.
func (r *run) conclude(ctx context.Context, scope cmdb.Listing) error {
	quietSince := scope.Began.Add(-r.Pace.settling())
	var losses cmdb.Losses
	err := r.whileOurs(ctx, func(tx pgx.Tx) (err error) {
		losses, err = r.CMDB.Conclude(ctx, tx, scope, quietSince)
		return err
	})
	if err != nil {
		return err
	}
	r.tally.Retired += losses.Retired
	r.tally.Gone += losses.Gone
	for _, id := range losses.Stacks {
		if err := r.markDrift(ctx, id, quietSince); err != nil {
			return err
		}
	}
	return nil
}

// whileOurs runs a transaction, unless another worker has taken the scan over.
func (r *run) whileOurs(ctx context.Context, work func(tx pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, r.Pool, func(tx pgx.Tx) error {
		if err := work(tx); err != nil {
			return err
		}
		isOurs, err := updateHeartbeat(ctx, tx, r.scan)
		if err == nil && !isOurs {
			return errTakenOver
		}
		return err
	})
}
