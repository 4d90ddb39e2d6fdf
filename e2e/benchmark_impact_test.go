package e2e

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/cmdb"
	"cmpd/internal/costs"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/impact"
	"cmpd/internal/orders/plans"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/seal"
	"cmpd/internal/processors"
	. "cmpd/internal/server/servertest"
	"cmpd/internal/shipped"
)

// fillDependence works on each hundred stacks of fillCMDB. The network of the second has the id of the first's, and the
// networks of eight more that of the third's. Every other instance has an id that is no CI's.
const fillDependence = `
	INSERT INTO ci_mentions
	SELECT lpad(to_hex(n * 100), 32, '0'), 'id-' || md5((100 * (n / 100 * 100 + CASE n % 100 WHEN 1 THEN 0 ELSE 2 END))::text), 'peer'
	FROM generate_series(0, COUNT / 100 - 1) n WHERE n % 100 IN (1, 11, 12, 13, 14, 15, 16, 17, 18)
	UNION ALL SELECT lpad(to_hex(n), 32, '0'), 'ami-' || md5((n % 5000)::text), 'ami' FROM generate_series(1, COUNT - 1, 2) n`

// pricesOf gives a pricing service with the shipped classes and mappings. It has no pool, since an estimate is given
// its connection.
func pricesOf(b *testing.B, key *seal.Key) *costs.Service {
	store := defs.NewStore(nil, key)
	cis := cmdb.New(nil, store)
	prices := costs.New(nil, store, cis, processors.New(store, cis, terraform.ScriptFormat))
	for _, document := range Must(shipped.Documents()) {
		if kind := jsonval.At(document.Value, "kind"); kind == "CIClass" || kind == "ResourceMapping" {
			NoErrors(b, store.Ship(document.Value))
		}
	}
	return prices
}

// replacingAll gives a plan that replaces the 100 resources of one of fillCMDB's stacks.
func replacingAll(stack int) *driver.Plan {
	var changes driver.Changes
	for i := range 100 {
		change := driver.Change{Address: fmt.Sprintf("x.y[%d]", stack*100+i), Type: "x", Action: driver.Replace}
		changes.Resources = append(changes.Resources,
			change.With(Object{"size": "old"}, Object{"size": fmt.Sprint("type-", i), "cpus": 2}, nil))
	}
	return &driver.Plan{Shown: changes, Judged: changes}
}

// benchmarkImpact gives the p95 of what the impact and the cost add to a preview which replaces 100 resources: pricing
// it, and finding its impact, storing that, and reading it for a requester. An engine's own time would drown that, so
// none runs.
func benchmarkImpact(b *testing.B, count int) {
	s := startOnline(b, "--offline")
	s.Publish("shop", Write(b, "main.tf", threeTiers))
	order := s.Order("shop", "first", nil, "succeeded").Text("id")
	s.Apply("{kind: ResourceMapping, name: x, class: cmdb_ci_vm_instance, attributes: {instance_type: size, cpus: cpus}}")
	s.Apply(madeUpPrices())
	key := Must(seal.ParseKey(string(Must(os.ReadFile(filepath.Join(s.DataDir(), "secret.key"))))))
	// The server would price all the new CIs in the background, which benchmarkCosts times.
	s.Stop()
	ctx, db, pricesDB := b.Context(), s.Database(), s.Database()
	for _, sql := range []string{fillStacks, fillCMDB, fillDependence, "VACUUM ANALYZE", "CHECKPOINT"} {
		Must(db.Exec(ctx, strings.ReplaceAll(sql, "COUNT", fmt.Sprint(count))))
	}
	store, prices := plans.Store{Key: key}, pricesOf(b, key)
	random, times := rand.New(rand.NewPCG(1, 1)), &figures{}
	// A process reads the price lists once, and again when they change.
	times.time("ms/reading-the-prices-once", func() { Must(prices.Estimate(ctx, db, costs.Proposal{Plan: &driver.Plan{}})) })
	for range 100 {
		for place, affected := range map[int]int{3: 0, 0: 100, 2: impact.Limit} {
			number := random.IntN(count/10_000)*100 + place
			stack := impact.Stack{ID: fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, "s", number))), Outputs: Object{"a": "b"}}
			plan := replacingAll(number)
			times.time(fmt.Sprintf("ms/%d-affected", affected), func() {
				// As in the gate, the two are worked out side by side.
				var pricing sync.WaitGroup
				pricing.Go(func() {
					proposal := costs.Proposal{StackID: stack.ID, Place: cmdb.Place{Location: "local"}, Plan: plan}
					estimate := Must(prices.Estimate(ctx, pricesDB, proposal))
					Equal(b, []bool{estimate.Before.IsPositive(), len(estimate.Unpriced) == 0}, "[true,true]")
				})
				found := Must(impact.OfPlan(ctx, db, stack, plan.Shown))
				pricing.Wait()
				NoErrors(b, store.SaveImpact(ctx, db, order, "step", found))
				seen := Must(Must(store.Impact(ctx, db, order)).SeenBy(ctx, db, auth.Caller{Name: "user-1"}))
				Equal(b, seen.ImpactCount(), fmt.Sprint(affected))
			})
		}
	}
	times.report(b, 95)
}
