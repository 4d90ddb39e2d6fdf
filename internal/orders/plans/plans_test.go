package plans

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

const canary = "canary-in-a-plan"

// saved gives a store that has one plan, of the step deploy of the order one.
func saved(t *testing.T, forLater bool) (Store, pgx.Tx) {
	t.Helper()
	key, err := seal.ParseKey(seal.GenerateKey())
	if err != nil {
		t.Fatal(err)
	}
	store, db := Store{Key: key}, pgtest.Unchecked(t)
	plan := &driver.Plan{Basis: "basis", Archive: []byte("archive " + canary), JSON: []byte(`"` + canary + `"`)}
	if err := store.Save(t.Context(), db, "one", "deploy", plan, forLater); err != nil {
		t.Fatal(err)
	}
	return store, db
}

// loads fails unless the plan has this basis, archive and JSON.
func loads(t *testing.T, store Store, db pgx.Tx, basis, archive string) {
	t.Helper()
	plan, err := store.Load(t.Context(), db, "one", "deploy")
	if err != nil || plan.Basis != basis || string(plan.Archive) != archive || string(plan.JSON) != `"`+canary+`"` {
		t.Errorf("the plan is %+v, %v", plan, err)
	}
}

func TestAPlanAndItsJSONAreStoredSealed(t *testing.T) {
	store, db := saved(t, true)
	loads(t, store, db, "basis", "archive "+canary)
	var inClear bool
	err := db.QueryRow(t.Context(),
		`SELECT position($1 IN sealed_plan || sealed_archive || sealed_json) > 0 FROM plans`,
		[]byte(canary)).Scan(&inClear)
	if err != nil || inClear {
		t.Errorf("the secret is stored in clear: %t, %v", inClear, err)
	}
	if plan, err := store.Load(t.Context(), db, "one", "other"); plan != nil || err != nil {
		t.Errorf("another step has %+v, %v", plan, err)
	}
}

func TestAPlanThatIsNotForLaterCanBeReadAndNotApplied(t *testing.T) {
	store, db := saved(t, false)
	loads(t, store, db, "", "")
}

func TestAnExpiredPlanCanBeReadAndNotApplied(t *testing.T) {
	store, db := saved(t, true)
	batch := &pgx.Batch{}
	QueueExpiryOfOrder(batch, "one")
	if err := db.SendBatch(t.Context(), batch).Close(); err != nil {
		t.Fatal(err)
	}
	loads(t, store, db, "", "")
	if ids, err := Applicable(t.Context(), db); len(ids) > 0 || err != nil {
		t.Errorf("the applicable ones are %v, %v", ids, err)
	}
}

func TestAPlanDoesNotOpenAsAnotherOrders(t *testing.T) {
	store, db := saved(t, true)
	if _, err := db.Exec(t.Context(), `UPDATE plans SET order_id = 'two'`); err != nil {
		t.Fatal(err)
	}
	if plan, err := store.Load(t.Context(), db, "two", "deploy"); err == nil {
		t.Errorf("it opened as %+v", plan)
	}
}
