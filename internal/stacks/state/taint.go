package state

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// TaintHalfMade marks, in the state that an order has left, each resource whose provisioners had begun and not ended.
// An engine that is killed has no chance to, and its next apply would take them for whole. It gives their addresses, as
// the journal has them. The redactor has to know what it knew when that was written.
func (s Store) TaintHalfMade(
	ctx context.Context, tx pgx.Tx, at Point, orderID string, redactor *seal.Redactor,
) (tainted []string, err error) {
	engine, err := s.Drivers.For(at.Engine)
	tainter, ok := engine.(driver.Tainter)
	if !ok {
		return nil, err
	}
	halfMade, err := selectHalfMade(ctx, tx, orderID)
	if err != nil || len(halfMade) == 0 {
		return nil, fault.Wrap(err, "reading the journal")
	}
	data, err := s.Load(ctx, tx, at)
	if err != nil || data == nil {
		return nil, err
	}
	data, err = tainter.Taint(data, func(address string) bool {
		address = postgres.Text(redactor.Text(address))
		if !slices.Contains(halfMade, address) {
			return false
		}
		tainted = append(tainted, address)
		return true
	})
	if err != nil || len(tainted) == 0 {
		return nil, err
	}
	_, err = s.Save(ctx, tx, Offer{At: at, OrderID: orderID, Data: data}, redactor)
	return tainted, err
}
