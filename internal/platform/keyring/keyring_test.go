package keyring

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

func TestMain(m *testing.M) {
	code := m.Run()
	pgtest.Stop()
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKey() *seal.Key { return must(seal.ParseKey(seal.GenerateKey())) }

// rig is a database with a table that the rotation has never heard of, and a process that holds its first key.
type rig struct {
	*testing.T
	pool   *pgxpool.Pool
	first  *seal.Key
	held   *seal.Key
	holder *Holder
}

func newRig(t *testing.T, rows int) rig {
	r := rig{T: t, pool: pgtest.Pool(t), first: newKey()}
	check(t, Begin(t.Context(), r.pool, r.first))
	r.held = r.fresh(r.first)
	r.holder = must(Hold(t.Context(), r.pool, r.held, func(*seal.Key) {}))
	r.exec(
		`CREATE TABLE notes (id integer PRIMARY KEY, sealed_text bytea); INSERT INTO notes SELECT generate_series(0, ` +
			fmt.Sprint(rows) + `)`)
	for id := range rows {
		r.write(r.first, id, "first")
	}
	return r
}

func (r rig) exec(sql string, args ...any) { must(r.pool.Exec(r.Context(), sql, args...)) }

// fresh gives a key as a process that starts has it.
func (r rig) fresh(key *seal.Key) *seal.Key {
	key = must(seal.ParseKey(key.Text()))
	check(r.T, key.Unpack(must(Load(r.Context(), r.pool)).Packed))
	return key
}

func (r rig) write(key *seal.Key, id int, text string) {
	r.exec(`UPDATE notes SET sealed_text = $2 WHERE id = $1`, id, key.Seal(fmt.Sprint("note ", id), []byte(text)))
}

func (r rig) read(key *seal.Key, id int) (string, error) {
	plain, err := key.Open(fmt.Sprint("note ", id),
		must(postgres.Column[[]byte](r.Context(), r.pool, `SELECT sealed_text FROM notes WHERE id = $1`, id))[0])
	return string(plain), err
}

func (r rig) reads(key *seal.Key, id int, want string) {
	r.Helper()
	if got, err := r.read(key, id); got != want {
		r.Errorf("note %d is %q, want %q: %v", id, got, want, err)
	}
}

func (r rig) behind(want int) {
	r.Helper()
	if got := must(Inspect(r.Context(), r.pool)).Behind; got != want {
		r.Errorf("%d values are under another key, want %d", got, want)
	}
}

func TestARotationCoversEveryColumnThatIsNamedAsSealed(t *testing.T) {
	pool := pgtest.Pool(t)
	named := must(postgres.Select[column](t.Context(), pool, `
		SELECT quote_ident(table_name) AS "table", quote_ident(column_name) AS name
		FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
		WHERE column_name LIKE '%sealed%' AND table_type <> 'VIEW'
		  AND table_schema NOT IN ('pg_catalog', 'information_schema')`))
	covered := must(sealedColumns(t.Context(), pool))
	if !slices.Contains(named, column{"states", "sealed_state"}) {
		t.Fatalf("the schema has only %v", named)
	}
	for _, c := range named {
		if !slices.Contains(covered, c) {
			t.Errorf("a rotation would miss %s.%s: it must be a bytea named sealed_…, in a plain table",
				c.Table, c.Name)
		}
	}
}

func TestARotationUndoesNoWriteThatRunsBesideIt(t *testing.T) {
	const rows = 40
	r := newRig(t, rows)
	var stop atomic.Bool
	var writing sync.WaitGroup
	last := slices.Repeat([]string{"first"}, rows)
	writing.Go(func() {
		for n := 0; !stop.Load(); n++ {
			id := n * 2 % rows
			r.reads(r.held, id, last[id])
			last[id] = fmt.Sprint(n)
			r.write(r.held, id, last[id])
			if err := r.holder.Beat(t.Context()); err != nil {
				t.Error(err)
			}
		}
	})
	defer writing.Wait() // a failure must not end the test under it
	defer stop.Store(true)
	key := r.first
	for range 3 {
		next := newKey()
		check(t, Switch(t.Context(), r.pool, key, next))
		must(Complete(t.Context(), r.pool, next))
		key = next
	}
	stop.Store(true)
	writing.Wait()
	r.behind(0)
	for id, text := range last {
		r.reads(must(seal.ParseKey(key.Text())), id, text)
		if _, err := r.read(r.first, id); !errors.Is(err, seal.ErrWrongKey) {
			t.Errorf("the first key gave %v", err)
		}
	}
	if !bytes.Equal(r.first.Digest([]byte("x")), r.fresh(key).Digest([]byte("x"))) {
		t.Error("a digest has changed")
	}
	if err := Switch(t.Context(), r.pool, key, must(seal.ParseKey(r.first.Text()))); err == nil ||
		!strings.Contains(err.Error(), "used here before") {
		t.Errorf("going back to the first key gave %v", err)
	}
	if err := Switch(t.Context(), r.pool, r.first, newKey()); err == nil ||
		!strings.Contains(err.Error(), "another rotation") {
		t.Errorf("a rotation from a replaced key gave %v", err)
	}
}

func TestARotationThatIsCutShortLosesNothingAndIsFinished(t *testing.T) {
	r := newRig(t, 3)
	next := newKey()
	check(t, Switch(t.Context(), r.pool, r.first, next))
	r.reads(r.fresh(next), 0, "first")
	// The holder has not heard yet, writes once more under its key, and then meets the new one.
	r.write(r.held, 1, "late")
	r.write(next, 2, "new")
	r.reads(r.held, 2, "new")
	r.reads(r.fresh(next), 1, "late")

	check(t, r.holder.Finish(t.Context()))
	r.behind(3) // with the holder's own entry
	r.exec(`UPDATE keyring SET reseal_at = now(); UPDATE notes SET sealed_text = 'damaged' WHERE id = 3`)
	if err := r.holder.Finish(t.Context()); err == nil || !strings.Contains(err.Error(), "1 in notes.sealed_text") {
		t.Errorf("a damaged value gave %v", err)
	}
	r.behind(1)
	check(t, r.holder.Finish(t.Context()))
	r.reads(must(seal.ParseKey(next.Text())), 1, "late")
}

func TestAHolderThatWasAwayAsksBeforeItSeals(t *testing.T) {
	r := newRig(t, 1)
	r.holder.asked.Store(new(r.holder.asked.Load().Add(-trustedFor)))
	r.exec(`UPDATE key_holders SET seen_at = seen_at - $1::interval`, trustedFor)
	r.exec(`INSERT INTO key_holders VALUES ('stranger', 'one without the key', '', $1)`,
		must(kem.GenerateKey()).PublicKey().Bytes())
	next := newKey()
	check(t, Switch(t.Context(), r.pool, r.first, next))
	must(Complete(t.Context(), r.pool, next))
	if processes := must(Inspect(t.Context(), r.pool)).Processes; len(processes) != 1 || !processes[0].Silent {
		t.Errorf("the key was offered to %v", processes)
	}
	r.write(r.held, 0, "back")
	r.behind(0)
	r.reads(next, 0, "back")
}
