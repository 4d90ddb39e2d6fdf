package keyring

import (
	"context"
	"crypto/hpke"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

const (
	// BeatEvery is how often a holder should Beat.
	BeatEvery = 2 * time.Second
	// trustedFor is how long a holder seals without asking whether its key is still the key,
	// and how long a rotation waits for it.
	trustedFor = 10 * time.Second
	// lateWrites is how long a value that was sealed just before a rotation may take to be stored.
	lateWrites = time.Minute
)

// A new key reaches a running process encrypted to a key pair that only its memory has. So the old key, with all that
// is in the database, does not give the new one.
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
	h := &Holder{
		pool: pool, key: key, id: postgres.NewID(),
		name: fmt.Sprintf("process %d on %s", os.Getpid(), host), private: private, changed: changed,
	}
	h.sealedPublic = key.Seal(holderLabel(h.id), private.PublicKey().Bytes())
	h.asked.Store(new(time.Now()))
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		// With this lock, a rotation either sees the entry or is seen here.
		ring, err := selectRing(ctx, tx, forShare)
		if err != nil {
			return err
		}
		if ring.KeyID() != key.ID() {
			return errors.New("the key was rotated during this start: start again")
		}
		if err := deleteDeadHolders(ctx, tx); err != nil {
			return err
		}
		return upsertHolder(ctx, tx, h)
	})
	key.CatchUp = h.catchUp
	return h, err
}

// Leave takes the entry away. One that is left behind only makes a rotation wait for a moment.
func (h *Holder) Leave() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = deleteHolder(ctx, h.pool, h.id)
}

// Beat takes a new key if there is one, and says which this process has.
func (h *Holder) Beat(ctx context.Context) error {
	// The row is written first, so that a rotation which doesn't wait for this holder is over before it asks.
	if err := upsertHolder(ctx, h.pool, h); err != nil {
		return err
	}
	return h.refresh(ctx, h.pool)
}

// catchUp asks at once, for a process that has met a newer key or has been out of touch. It has a connection of its
// own, since its caller may hold the pool's last. While the database is away, the key stays as it is.
func (h *Holder) catchUp(behind bool) {
	if !behind && time.Since(*h.asked.Load()) < trustedFor-BeatEvery {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), BeatEvery)
	defer cancel()
	if conn, err := pgx.ConnectConfig(ctx, h.pool.Config().ConnConfig); err == nil {
		defer conn.Close(ctx)
		if upsertHolder(ctx, conn, h) == nil {
			_ = h.refresh(ctx, conn) // the next Beat says what is wrong
		}
	}
}

func (h *Holder) refresh(ctx context.Context, db postgres.DB) error {
	began, had := time.Now(), h.key.ID()
	packed, offer, err := selectOffer(ctx, db, h.id)
	if err != nil {
		return err
	}
	taken, err := h.take(had, packed, offer)
	if err != nil {
		return fmt.Errorf(
			"the database now has the key %s, which this process was not given; start it again with that key: %w",
			seal.KeyID(packed), err)
	}
	h.asked.Store(&began)
	if !taken {
		return nil
	}
	if err := postponeReseal(ctx, db); err != nil {
		return err
	}
	return upsertHolder(ctx, db, h)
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
	if err != nil {
		return false, err
	}
	if err := next.Unpack(packed); err != nil {
		return false, err
	}
	if err := h.key.Become(next); err != nil {
		return false, err
	}
	h.changed(next)
	return true, nil
}

// Finish reseals what an interrupted rotation left, and what was stored just after one.
// It does nothing until that is due.
func (h *Holder) Finish(ctx context.Context) error {
	if due, err := dueReseal(ctx, h.pool); err != nil || due == nil {
		return err
	}
	conn, err := postgres.Alone(ctx, h.pool, rotationLock)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// Another process may have done it while this one waited for the lock.
	due, err := dueReseal(ctx, conn)
	if err != nil {
		return err
	}
	if err := h.refresh(ctx, conn); err != nil {
		return err
	}
	if due == nil {
		return nil
	}
	// Damaged values are reported once: trying again would not open them.
	_, failure := reseal(ctx, conn, h.key)
	if failure != nil && !errors.Is(failure, errUnreadable) {
		return failure
	}
	if err := clearReseal(ctx, conn, *due); err != nil {
		return err
	}
	return failure
}
