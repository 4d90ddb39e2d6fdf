package stacks

import (
	"fmt"
	"os"
	"testing"

	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

func TestMain(m *testing.M) {
	code := m.Run()
	pgtest.Stop()
	os.Exit(code)
}

func TestOnlyANewerStateFromTheLocksHolderReplacesTheSavedOne(t *testing.T) {
	ctx := t.Context()
	key, _ := seal.ParseKey(seal.GenerateKey())
	s := &Service{Pool: pgtest.Pool(t), Key: key}
	exec := func(sql string) {
		if _, err := s.Pool.Exec(ctx, sql); err != nil {
			t.Fatal(err)
		}
	}
	exec(`INSERT INTO stacks (id, name, status, item, owner, group_name, account, account_id, location, lock_order, lock_worker)
		VALUES ('s', 's', '', '', '', '', '', '', '', 'o', 'w');
		INSERT INTO orders (id, stack_id, operation, requester, sealed_request) VALUES ('o', 's', '', '', '')`)
	l := s.newLedger(&Order{ID: "o", StackID: "s", fence: 1})
	l.worker = "w"
	state := func(serial int) string { return fmt.Sprintf(`{"version": 4, "serial": %d}`, serial) }
	offer := func(data, want string) {
		t.Helper()
		if err := l.State(ctx, []byte(data)); err != nil {
			t.Fatal(err)
		}
		saved, err := l.LoadState(ctx, false)
		if string(saved) != want || err != nil || (l.setAside != nil) != (data != want) {
			t.Errorf("after %q the state is %q, %v; set aside: %v", data, saved, err, l.setAside)
		}
	}
	offer(state(5), state(5))
	for _, worse := range []string{"", state(6)[:20], "{}", state(4)} {
		offer(worse, state(5))
	}
	offer(state(6), state(6))
	exec(`UPDATE stacks SET lock_worker = 'another'`)
	offer(state(7), state(6))
	var kept int
	if err := s.Pool.QueryRow(ctx, `SELECT serial FROM states WHERE set_aside`).Scan(&kept); kept != 7 {
		t.Errorf("the state that was set aside has the serial %d: %v", kept, err)
	}
}
