package state

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/driver/drivertest"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

// stack is one stack's states, whose orders are named for their fences.
type stack struct {
	*testing.T
	store Store
	tx    pgx.Tx
}

func newStack(t *testing.T) stack {
	key, err := seal.ParseKey(seal.GenerateKey())
	if err != nil {
		t.Fatal(err)
	}
	return stack{t, Store{Key: key, Drivers: driver.Set{drivertest.Fake{}}}, pgtest.Unchecked(t)}
}

func at(fence int64) Point {
	return Point{StackID: "stack", Engine: drivertest.FakeEngine, Fence: fence}
}

func withSerial(serial int, resources ...string) string {
	return fmt.Sprintf(`{"lineage": "one", "serial": %d, "resources": [%s]}`, serial, strings.Join(resources, ", "))
}

func (s stack) save(fence int64, data string, objection error) (setAside error) {
	s.Helper()
	offer := Offer{At: at(fence), OrderID: fmt.Sprint(fence), Data: []byte(data), Objection: objection}
	setAside, err := s.store.Save(s.Context(), s.tx, offer, nil)
	if err != nil {
		s.Fatal(err)
	}
	return setAside
}

// put saves a state, which must become the stack's.
func (s stack) put(fence int64, data string) {
	s.Helper()
	if setAside := s.save(fence, data, nil); setAside != nil {
		s.Fatal(setAside)
	}
}

func (s stack) has(fence int64, want string) {
	s.Helper()
	if data, err := s.store.Load(s.Context(), s.tx, at(fence)); string(data) != want || err != nil {
		s.Errorf("at %d the state is %s, %v; want %s", fence, data, err, want)
	}
}

func TestEachPointHasTheNewestStateUpToIt(t *testing.T) {
	s := newStack(t)
	s.put(1, withSerial(1))
	s.put(1, withSerial(2))
	s.put(3, withSerial(3))
	for fence, want := range []string{"", withSerial(2), withSerial(2), withSerial(3)} {
		s.has(int64(fence), want)
	}
}

func TestAStateThatMayNotReplaceTheStacksIsSetAside(t *testing.T) {
	s := newStack(t)
	s.put(1, withSerial(5))
	for _, c := range []struct {
		data      string
		objection error
		cause     string
	}{
		{withSerial(4), nil, "its serial is 4, and the saved one's is 5"},
		{`{"lineage": "on`, nil, "reading state"},
		{"", nil, "reading state"},
		{withSerial(6), errors.New("the lock is lost"), "the lock is lost"},
	} {
		if setAside := s.save(2, c.data, c.objection); !strings.Contains(fmt.Sprint(setAside), c.cause) {
			t.Errorf("%q was set aside for %v, want %s", c.data, setAside, c.cause)
		}
		s.has(2, withSerial(5))
		if kept, err := s.store.LoadSetAside(t.Context(), s.tx, "stack", "2"); string(kept) != c.data || err != nil {
			t.Errorf("of %q it kept %q, %v", c.data, kept, err)
		}
	}
}

func TestTheLessIsKnownOfARunsEndTheMoreIsUnsettled(t *testing.T) {
	s := newStack(t)
	s.put(1, withSerial(1, `{"name": "saved", "id": "1"}`))
	batch := &pgx.Batch{}
	for name, phase := range map[string]driver.Phase{
		"saved": driver.Finished, "lost": driver.Finished, "begun": driver.Begun, "failed": driver.Failed,
		"planned": driver.Planned,
	} {
		QueueJournal(batch, "1", []driver.Event{{Address: "thing." + name, Action: driver.Create, Phase: phase}}, nil)
	}
	if err := s.tx.SendBatch(t.Context(), batch).Close(); err != nil {
		t.Fatal(err)
	}
	for ending, want := range map[driver.Ending]string{
		driver.RanToEnd: "[thing.begun thing.lost]",
		driver.CutShort: "[thing.begun thing.failed thing.lost]",
		driver.Unread:   "[thing.begun thing.failed thing.lost thing.planned]",
	} {
		comparison := Comparison{OrderID: "1", Order: at(1), Fence: 1, Ending: ending}
		if err := s.store.ListUnsettled(t.Context(), s.tx, comparison); err != nil {
			t.Fatal(err)
		}
		listed, err := postgres.Column[string](t.Context(), s.tx, `SELECT address FROM unsettled ORDER BY 1`)
		if fmt.Sprint(listed) != want || err != nil {
			t.Errorf("the ending %d lists %v, %v; want %s", ending, listed, err, want)
		}
	}
}
