package issuer

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const (
	keyBits = 2048
	// notice is how long a new key is published before it signs, so that each cloud's cache has it by then.
	notice = 24 * time.Hour
	// overlap is how long a key stays published after its last signature. It outlasts the LongestLife of a token.
	overlap = 24 * time.Hour
	// term is how long a key signs before the next is made.
	term = 90 * 24 * time.Hour
)

// Status says how far a key has come.
type Status string

// The statuses, in their order. A key is published in all three.
const (
	Next    Status = "next"
	Signing Status = "signing"
	Retired Status = "retired"
)

// Key is what may be shown of a signing key.
type Key struct {
	ID             string     `json:"id" doc:"The kid of its tokens."`
	Status         Status     `json:"status" enum:"next,signing,retired"`
	CreatedAt      time.Time  `json:"created_at"`
	SignsFrom      time.Time  `json:"signs_from"`
	PublishedUntil *time.Time `json:"published_until,omitempty" doc:"Set once it has a successor."`
}

// Rotation asks for a new key.
type Rotation struct {
	Immediately bool `json:"immediately,omitempty" doc:"Sign with it at once, and withdraw every other key: for one that has leaked."`
}

func keyLabel(id string) string { return "signing key " + id }

// Keys lists them, newest first. There is none until one is needed.
func (s *Service) Keys(ctx context.Context, caller auth.Caller) (list postgres.List[Key], err error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return list, err
	}
	rows, err := selectKeys(ctx, s.DB)
	list.Items = []Key{}
	for _, row := range rows {
		list.Items = append(list.Items, row.Key)
	}
	return list, err
}

// keysOrFirst makes the first key when it is first needed, so that no start of a server waits for it.
func (s *Service) keysOrFirst(ctx context.Context) ([]keyRow, error) {
	if keys, err := selectKeys(ctx, s.DB); err != nil || len(keys) > 0 {
		return keys, err
	}
	err := s.change(ctx, func(tx pgx.Tx, keys []keyRow) error {
		if len(keys) > 0 {
			return nil
		}
		return s.add(ctx, tx, auth.Server, "make signing key", 0)
	})
	if err != nil {
		return nil, err
	}
	return selectKeys(ctx, s.DB)
}

// Rotate publishes a new key, and gives the keys as they are then.
func (s *Service) Rotate(ctx context.Context, caller auth.Caller, how Rotation) (postgres.List[Key], error) {
	if err := caller.Require(auth.Administer); err != nil {
		return postgres.List[Key]{}, err
	}
	err := s.change(ctx, func(tx pgx.Tx, keys []keyRow) error {
		switch {
		case len(keys) == 0:
			return s.add(ctx, tx, caller, "make signing key", 0)
		case how.Immediately:
			if err := withdraw(ctx, tx, caller, keys); err != nil {
				return err
			}
			return s.add(ctx, tx, caller, "rotate signing key", 0)
		case keys[0].Status == Next:
			return fault.New(fault.Conflict, "a rotation is under way: the key %s is published, and signs from %s",
				keys[0].ID, keys[0].SignsFrom.UTC().Format(time.RFC3339))
		}
		return s.add(ctx, tx, caller, "rotate signing key", notice)
	})
	if err != nil {
		return postgres.List[Key]{}, err
	}
	return s.Keys(ctx, caller)
}

// RotateIfDue publishes the successor of a key that has served its term, and withdraws those whose overlap is over.
func (s *Service) RotateIfDue(ctx context.Context) error {
	return s.change(ctx, func(tx pgx.Tx, keys []keyRow) error {
		var over []keyRow
		for _, key := range keys {
			if key.PublishedUntil != nil && key.PublishedUntil.Before(key.Now) {
				over = append(over, key)
			}
		}
		if err := withdraw(ctx, tx, auth.Server, over); err != nil {
			return err
		}
		if len(keys) == 0 || keys[0].Now.Sub(keys[0].SignsFrom) < term {
			return nil
		}
		return s.add(ctx, tx, auth.Server, "rotate signing key", notice)
	})
}

// change gives work the keys, newest first, while nobody else can change them.
func (s *Service) change(ctx context.Context, work func(tx pgx.Tx, keys []keyRow) error) error {
	return pgx.BeginFunc(ctx, s.DB, func(tx pgx.Tx) error {
		if err := lockKeys(ctx, tx); err != nil {
			return err
		}
		keys, err := selectKeys(ctx, tx)
		if err != nil {
			return err
		}
		return work(tx, keys)
	})
}

// add makes a key that signs after the wait.
func (s *Service) add(ctx context.Context, tx pgx.Tx, caller auth.Caller, action string, wait time.Duration) error {
	private, err := rsa.GenerateKey(rand.Reader, keyBits)
	if err != nil {
		return fmt.Errorf("making a signing key: %w", err)
	}
	id := postgres.NewID()
	sealed := s.Key.Seal(keyLabel(id), x509.MarshalPKCS1PrivateKey(private))
	if err := insertKey(ctx, tx, id, x509.MarshalPKCS1PublicKey(&private.PublicKey), sealed, wait); err != nil {
		return err
	}
	return audit.Record(ctx, tx, caller, action, keyLabel(id))
}

func withdraw(ctx context.Context, tx pgx.Tx, caller auth.Caller, keys []keyRow) error {
	for _, key := range keys {
		if err := deleteKey(ctx, tx, key.ID); err != nil {
			return err
		}
		if err := audit.Record(ctx, tx, caller, "withdraw signing key", keyLabel(key.ID)); err != nil {
			return err
		}
	}
	return nil
}
