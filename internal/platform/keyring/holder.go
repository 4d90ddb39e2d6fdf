package keyring

import (
	"cmp"
	"context"
	"crypto/hpke"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// BeatEvery is how often a holder should Beat.
	BeatEvery = 2 * time.Second
	// trustedFor is how long a holder seals without asking whether its key is still the key, and how long a rotation waits for it.
	trustedFor = 10 * time.Second
	// lateWrites is how long a value that was sealed just before a rotation may take to be stored.
	lateWrites = time.Minute
)

// A new key reaches a running process encrypted to a key pair that only its memory has. So the old key, with all that is
// in the database, does not give the new one.
var (
	kem  = hpke.MLKEM768X25519()
	kdf  = hpke.HKDFSHA256()
	aead = hpke.AES256GCM()
)

func holderLabel(id string) string { return "key holder " + id }

// Holder keeps a process's key the current one.
type Holder struct {
	pool    *pgxpool.Pool
	key     *seal.Key
	id      string
	name    string
	private hpke.PrivateKey
	// sealedPublic shows that whoever asks for the next key has this one.
	sealedPublic []byte
	changed      func(*seal.Key)
	// asked is when the database was last asked for the key.
	asked  atomic.Pointer[time.Time]
	asking sync.Mutex
}

// Hold enters this process among those that get the next key. The key must have been unpacked, and not yet shared.
// Changed is called with each new key.
func Hold(ctx context.Context, pool *pgxpool.Pool, key *seal.Key, changed func(*seal.Key)) (*Holder, error) {
	private, err := kem.GenerateKey()
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	h := &Holder{pool: pool, key: key, id: postgres.NewID(), name: fmt.Sprintf("process %d on %s", os.Getpid(), host), private: private, changed: changed}
	h.sealedPublic = key.Seal(holderLabel(h.id), private.PublicKey().Bytes())
	h.asked.Store(new(time.Now()))
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// With this lock, a rotation either sees the entry or is seen here.
		ring, err := load(ctx, tx, "FOR SHARE")
		if err == nil && ring.KeyID() != key.ID() {
			return errors.New("the key was rotated during this start: start again")
		}
		if err == nil {
			_, err = tx.Exec(ctx, `DELETE FROM key_holders WHERE seen_at < now() - interval '7 days'`)
		}
		return cmp.Or(err, h.report(ctx, tx))
	})
	key.CatchUp = h.catchUp
	return h, err
}

// Leave takes the entry away. One that is left behind only makes a rotation wait for a moment.
func (h *Holder) Leave() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = h.pool.Exec(ctx, `DELETE FROM key_holders WHERE id = $1`, h.id)
}

func (h *Holder) report(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `
		INSERT INTO key_holders (id, name, key_id, sealed_public_key) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET key_id = $3, seen_at = now()`, h.id, h.name, h.key.ID(), h.sealedPublic)
	return err
}

// Beat takes a new key if there is one, and says which this process has.
func (h *Holder) Beat(ctx context.Context) error {
	// The report is first, so that a rotation which doesn't wait for this holder is over before it asks.
	if err := h.report(ctx, h.pool); err != nil {
		return err
	}
	return h.ask(ctx, h.pool)
}

// catchUp asks at once, for a process that has met a newer key or has been out of touch. It has a connection of its own,
// since its caller may hold the pool's last. While the database is away, the key stays as it is.
func (h *Holder) catchUp(behind bool) {
	if !behind && time.Since(*h.asked.Load()) < trustedFor-BeatEvery {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), BeatEvery)
	defer cancel()
	if conn, err := pgx.ConnectConfig(ctx, h.pool.Config().ConnConfig); err == nil {
		defer conn.Close(ctx)
		if h.report(ctx, conn) == nil {
			_ = h.ask(ctx, conn) // the next Beat says what is wrong
		}
	}
}

func (h *Holder) ask(ctx context.Context, db postgres.DB) error {
	var packed, offer []byte
	began, had := time.Now(), h.key.ID()
	if err := db.QueryRow(ctx, `SELECT sealed_keys, (SELECT offer FROM key_holders WHERE id = $1) FROM keyring`, h.id).Scan(&packed, &offer); err != nil {
		return err
	}
	taken, err := h.take(had, packed, offer)
	if err != nil {
		return fmt.Errorf("the database now has the key %s, which this process was not given; start it again with that key: %w", seal.KeyID(packed), err)
	}
	if h.asked.Store(&began); !taken {
		return nil
	}
	_, err = db.Exec(ctx, `UPDATE keyring SET reseal_at = now() + $1::interval`, lateWrites)
	return cmp.Or(err, h.report(ctx, db))
}

func (h *Holder) take(had string, packed, offer []byte) (taken bool, err error) {
	h.asking.Lock()
	defer h.asking.Unlock()
	// Another goroutine may have had a later answer.
	if seal.KeyID(packed) == had || h.key.ID() != had {
		return false, nil
	}
	text, err := hpke.Open(h.private, kdf, aead, []byte(holderLabel(h.id)), offer)
	if err != nil {
		return false, err
	}
	next, err := seal.ParseKey(string(text))
	if err == nil {
		err = next.Unpack(packed)
	}
	if err == nil {
		err = h.key.Become(next)
	}
	if err == nil {
		h.changed(next)
	}
	return err == nil, err
}

// Finish reseals what an interrupted rotation left, and what was stored just after one. It does nothing until that is due.
func (h *Holder) Finish(ctx context.Context) error {
	const due = `SELECT reseal_at FROM keyring WHERE reseal_at <= now()`
	if times, err := postgres.Column[time.Time](ctx, h.pool, due); len(times) == 0 {
		return err
	}
	conn, err := postgres.Alone(ctx, h.pool, rotationLock)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	times, err := postgres.Column[time.Time](ctx, conn, due)
	if err = cmp.Or(err, h.ask(ctx, conn)); err != nil || len(times) == 0 {
		return err
	}
	_, failure := reseal(ctx, conn, h.key)
	if failure == nil || errors.Is(failure, errUnreadable) {
		_, err = conn.Exec(ctx, `UPDATE keyring SET reseal_at = NULL WHERE reseal_at = $1`, times[0])
	}
	return cmp.Or(failure, err)
}
