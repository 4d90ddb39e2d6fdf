// Package state stores what a stack's runs bring: its states, the journal of each order, and the list of resources
// that a journal has and the state doesn't. A state is bytes that only its driver reads.
package state

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Store keeps states, encrypted.
type Store struct {
	Key     *seal.Key
	Drivers driver.Set
}

// Point is a moment in a stack's life. The fence grows with each order that may change the stack.
type Point struct {
	StackID, Engine string
	Fence           int64
}

// Before gives the point from which the order with this fence set out.
func (p Point) Before() Point { return p.At(p.Fence - 1) }

// At gives another point of the same stack.
func (p Point) At(fence int64) Point {
	p.Fence = fence
	return p
}

// Load gives the stack's newest state up to a point; nil if there is none.
func (s Store) Load(ctx context.Context, db postgres.DB, at Point) ([]byte, error) {
	sealed, err := selectState(ctx, db, at)
	return s.open(at.StackID, sealed, err)
}

// LoadSetAside gives the state that an order had to set aside; nil if there is none.
func (s Store) LoadSetAside(ctx context.Context, db postgres.DB, stackID, orderID string) ([]byte, error) {
	sealed, err := selectSetAside(ctx, db, orderID)
	return s.open(stackID, sealed, err)
}

func (s Store) open(stackID string, sealed []byte, err error) ([]byte, error) {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the state: %w", err)
	}
	return s.Key.Open("state "+stackID, sealed)
}

// Snapshot gives what the stack had at a point.
func (s Store) Snapshot(ctx context.Context, db postgres.DB, at Point) (*driver.Snapshot, error) {
	data, err := s.Load(ctx, db, at)
	if err != nil {
		return nil, err
	}
	return s.Drivers.Inspect(at.Engine, data)
}

// Offer is a state that an order's run has given.
type Offer struct {
	At      Point
	OrderID string
	Data    []byte
	// Objection, if set, is why the order may no longer change the stack's state.
	Objection error
}

// Save makes a state the stack's, and shows its outputs there. One that may not replace the stack's is set aside for
// an operator, so that it is never lost, and setAside says why. The redactor learns its secrets.
func (s Store) Save(ctx context.Context, tx pgx.Tx, offer Offer, redactor *seal.Redactor) (setAside, err error) {
	// Nil would read as the state of a stack that has none.
	if offer.Data == nil {
		offer.Data = []byte{}
	}
	snapshot, unreadable := s.Drivers.Inspect(offer.At.Engine, offer.Data)
	if unreadable != nil {
		snapshot = &driver.Snapshot{}
	}
	redactor.Add(snapshot.Secrets)
	if offer.Objection != nil && snapshot.KeptByService {
		return offer.Objection, nil // whoever has the stack now reads the same from the service
	}
	newest, err := selectNewestSerial(ctx, tx, offer.At.StackID)
	if err != nil {
		return nil, fmt.Errorf("reading the state's serial: %w", err)
	}
	setAside = errors.Join(offer.Objection, unreadable)
	if setAside == nil && snapshot.Serial < newest {
		setAside = fmt.Errorf("its serial is %d, and the saved one's is %d", snapshot.Serial, newest)
	}
	batch := &pgx.Batch{}
	queueState(batch, offer, snapshot, s.Key.Seal("state "+offer.At.StackID, offer.Data), setAside != nil)
	if setAside == nil {
		digests := map[string]string{}
		for name, output := range snapshot.Outputs {
			digests[postgres.Text(name)] = s.Digest(output.Value)
		}
		queueOutputs(batch, offer.At.StackID, []byte(jsonval.Text(snapshot.ShownOutputs(redactor))), digests)
	}
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("saving the state: %w", err)
	}
	return setAside, nil
}

// Digest stands for a value, such as an output, where only a change of it matters. It is keyed, so it may be shown.
func (s Store) Digest(value any) string {
	return hex.EncodeToString(s.Key.Digest([]byte(jsonval.Text([]any{value})))[:16])
}

// RecallSecrets teaches a redactor what the stack's earlier orders knew. Its state may still hold a secret that has
// been rotated since.
func (s Store) RecallSecrets(ctx context.Context, db postgres.DB, stackID string, redactor *seal.Redactor) error {
	sealed, err := selectSecrets(ctx, db, stackID)
	if err != nil {
		return fmt.Errorf("reading the stack's secrets: %w", err)
	}
	var secrets []any
	if err := s.Key.OpenJSON("secrets "+stackID, sealed, &secrets); err != nil {
		return err
	}
	redactor.Add(secrets)
	return nil
}

// RememberSecrets adds to a batch the storing of all that a redactor knows, for RecallSecrets.
func (s Store) RememberSecrets(batch *pgx.Batch, stackID string, redactor *seal.Redactor) error {
	sealed, err := s.Key.SealJSON("secrets "+stackID, redactor.Known())
	if err != nil {
		return err
	}
	queueSecrets(batch, stackID, sealed)
	return nil
}
