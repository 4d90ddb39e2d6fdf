// Package carts keeps what a user means to order, and then places those orders together: all of them, or none.
package carts

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

const maxLines = 100

// Service keeps a cart for each user. Nobody else sees it.
type Service struct {
	Pool   *pgxpool.Pool
	Key    *seal.Key
	Orders *orders.Service
}

// Line is one stack in a cart. It is stored encrypted, since its values may be secrets.
type Line struct {
	ID      string               `json:"-"`
	Request orders.CreateRequest `json:"request"`
	// LeaseEnd, if set, gives the request its lease at the checkout.
	LeaseEnd time.Time `json:"lease_end,omitzero"`
	// Shown has the values as they may be shown, with secrets masked.
	Shown map[string]string `json:"shown"`
}

func label(id string) string { return "cart line " + id }

// Lines lists the caller's cart, oldest first.
func (s *Service) Lines(ctx context.Context, db postgres.DB, caller auth.Caller) ([]Line, error) {
	rows, err := selectLines(ctx, db, caller.Name)
	if err != nil {
		return nil, err
	}
	lines := make([]Line, len(rows))
	for i, row := range rows {
		lines[i].ID = row.ID
		if err := s.Key.OpenJSON(label(row.ID), row.SealedLine, &lines[i]); err != nil {
			return nil, fmt.Errorf("reading the cart: %w", err)
		}
	}
	return lines, nil
}

// Put checks a line as if it were ordered, and stores it. It takes the place of the line with its ID, if it has one,
// and of any for the same stack, so that a script which is run again doesn't fill the cart.
func (s *Service) Put(ctx context.Context, caller auth.Caller, line Line) error {
	if _, err := s.Orders.Create(ctx, orders.Submission{Caller: caller, DryRun: true}, line.Request); err != nil {
		return err
	}
	return s.change(ctx, caller, func(tx pgx.Tx, lines []Line) (err error) {
		if line.ID != "" && !slices.ContainsFunc(lines, func(other Line) bool { return other.ID == line.ID }) {
			return NoLine(line.ID)
		}
		row := lineRow{ID: cmp.Or(line.ID, postgres.NewID())}
		others := slices.DeleteFunc(lines, func(other Line) bool {
			return other.ID == line.ID || other.Request.Stack == line.Request.Stack
		})
		if len(others) >= maxLines {
			return fault.New(fault.Invalid, "a cart may have %d items", maxLines)
		}
		if row.SealedLine, err = s.Key.SealJSON(label(row.ID), line); err != nil {
			return err
		}
		return replaceLine(ctx, tx, caller.Name, line.Request.Stack, row)
	})
}

// NoLine is the error for an id that is not in the caller's cart.
func NoLine(id string) error { return fault.New(fault.NotFound, "your cart has no item %q", id) }

// Remove takes one line out of the caller's cart.
func (s *Service) Remove(ctx context.Context, caller auth.Caller, id string) error {
	return s.change(ctx, caller, func(tx pgx.Tx, lines []Line) error {
		if !slices.ContainsFunc(lines, func(line Line) bool { return line.ID == id }) {
			return NoLine(id)
		}
		return deleteLine(ctx, tx, id)
	})
}

// Empty takes all out of the caller's cart. It reads no line, so it also clears one that can't be read.
func (s *Service) Empty(ctx context.Context, caller auth.Caller) error {
	return deleteLines(ctx, s.Pool, caller.Name)
}

// change runs a function while nothing else changes the caller's cart.
func (s *Service) change(ctx context.Context, caller auth.Caller, do func(pgx.Tx, []Line) error) error {
	return pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
		if err := lockCart(ctx, tx, caller.Name); err != nil {
			return err
		}
		lines, err := s.Lines(ctx, tx, caller)
		if err != nil {
			return err
		}
		return do(tx, lines)
	})
}

// CheckOut orders all that is in the caller's cart, empties it, and gives the first order. If any is refused, nothing
// is ordered and the cart stays. A repeat under the same key gives the same order, and leaves the cart alone.
func (s *Service) CheckOut(ctx context.Context, caller auth.Caller, key string) (first *orders.Order, err error) {
	if err := caller.Require(auth.PlaceOrders); err != nil {
		return nil, err
	}
	err = s.change(ctx, caller, func(tx pgx.Tx, lines []Line) error {
		earlier, err := selectCheckout(ctx, tx, caller.Name, key)
		switch {
		case err != nil:
			return err
		case len(earlier) > 0:
			first, err = orders.Get(ctx, tx, earlier[0])
			return err
		case len(lines) == 0:
			return fault.New(fault.Invalid, "your cart is empty")
		}
		first, err = s.place(ctx, orders.Submission{Caller: caller, IdempotencyKey: key, Tx: tx}, lines)
		return err
	})
	return first, err
}

func (s *Service) place(ctx context.Context, by orders.Submission, lines []Line) (first *orders.Order, err error) {
	if err := defs.Hold(ctx, by.Tx); err != nil {
		return nil, err
	}
	for _, line := range lines {
		if !line.LeaseEnd.IsZero() {
			left := time.Until(line.LeaseEnd).Round(time.Second)
			if left <= 0 {
				return nil, fault.New(fault.Invalid, "the lease of %s would be over already", line.Request.Stack)
			}
			line.Request.Lease = defs.Duration(left.String())
		}
		by.AsSent = label(line.ID) // so that no order from elsewhere is taken for this one
		order, err := s.Orders.Create(ctx, by, line.Request)
		if err != nil {
			return nil, fmt.Errorf("the stack %s: %w", line.Request.Stack, err)
		}
		first, by.IdempotencyKey = cmp.Or(first, order), ""
		if err := insertCheckoutOrder(ctx, by.Tx, order.ID, first.ID); err != nil {
			return nil, err
		}
	}
	return first, deleteLines(ctx, by.Tx, by.Caller.Name)
}
