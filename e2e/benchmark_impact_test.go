package e2e

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/impact"
	"cmpd/internal/orders/plans"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/seal"
	. "cmpd/internal/server/servertest"
)

// fillDependence works on each hundred stacks of fillCMDB. The network of the second has the id of the first's, and the
// networks of eight more that of the third's. Every other instance has an id that is no CI's.
const fillDependence = `
	INSERT INTO ci_mentions
	SELECT lpad(to_hex(n * 100), 32, '0'), 'id-' || md5((100 * (n / 100 * 100 + CASE n % 100 WHEN 1 THEN 0 ELSE 2 END))::text), 'peer'
	FROM generate_series(0, COUNT / 100 - 1) n WHERE n % 100 IN (1, 11, 12, 13, 14, 15, 16, 17, 18)
	UNION ALL SELECT lpad(to_hex(n), 32, '0'), 'ami-' || md5((n % 5000)::text), 'ami' FROM generate_series(1, COUNT - 1, 2) n`

// benchmarkImpact gives the p95 of all that the impact adds to a preview which deletes 100 resources: finding it,
// storing it, and reading it for a requester. An engine's own time would drown that, so none runs.
func benchmarkImpact(b *testing.B, count int) {
	s := startOnline(b, "--offline")
	s.Publish("shop", Write(b, "main.tf", threeTiers))
	order := s.Order("shop", "first", nil, "succeeded").Text("id")
	ctx, db := b.Context(), s.Database()
	for _, sql := range []string{fillStacks, fillCMDB, fillDependence, "VACUUM ANALYZE", "CHECKPOINT"} {
		Must(db.Exec(ctx, strings.ReplaceAll(sql, "COUNT", fmt.Sprint(count))))
	}
	store := plans.Store{Key: Must(seal.ParseKey(seal.GenerateKey()))}
	random, times := rand.New(rand.NewPCG(1, 1)), &figures{}
	for range 100 {
		for place, affected := range map[int]int{3: 0, 0: 100, 2: impact.Limit} {
			number := random.IntN(count/10_000)*100 + place
			stack := impact.Stack{ID: fmt.Sprintf("%x", md5.Sum(fmt.Append(nil, "s", number))), Outputs: Object{"a": "b"}}
			var plan driver.Changes
			for i := range 100 {
				plan.Resources = append(plan.Resources,
					driver.Change{Address: fmt.Sprintf("x.y[%d]", number*100+i), Action: driver.Delete})
			}
			times.time(fmt.Sprintf("ms/%d-affected", affected), func() {
				NoErrors(b, store.SaveImpact(ctx, db, order, "step", Must(impact.OfPlan(ctx, db, stack, plan))))
				seen := Must(Must(store.Impact(ctx, db, order)).SeenBy(ctx, db, auth.Caller{Name: "user-1"}))
				Equal(b, seen.ImpactCount(), fmt.Sprint(affected))
			})
		}
	}
	times.report(b, 95)
}
