package hooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// receiptsKeptFor is longer than GitHub and GitLab offer a redelivery.
const receiptsKeptFor = 30 * 24 * time.Hour

// Delivery is a request to a webhook, as it arrived.
type Delivery struct {
	Hook, Source     string
	Signature, Token string
	// ID is the same in a redelivery. It may be empty.
	ID string
	// GitHubEvent or GitLabEvent is set for one of their own events.
	GitHubEvent, GitLabEvent string
	Body                     []byte
	// Verified is told who the webhook acts as. Only then does Decode read a body that is no such event.
	Verified func(auth.Caller)
	Decode   func(into *Request) error
	Wait     time.Duration
}

// IsEvent reports whether GitHub or GitLab itself is the sender.
func (d Delivery) IsEvent() bool { return d.GitHubEvent+d.GitLabEvent != "" }

// Outcome has an order, a stack or a message.
type Outcome struct {
	Order   *orders.Order
	Stack   *stacks.Stack
	Message string
	// Accepted is false where nothing was set going.
	Accepted bool
}

func nothing(format string, args ...any) Outcome {
	return Outcome{Message: fmt.Sprintf(format, args...)}
}

// Receive checks who sent a delivery, and does what it asks.
func (s *Service) Receive(ctx context.Context, d Delivery) (outcome Outcome, err error) {
	c, err := s.verify(ctx, d)
	if err != nil {
		return outcome, err
	}
	d.Verified(c.caller)
	if d.IsEvent() && !namesAction(d.Body) {
		return c.takeEvent(ctx, d)
	}
	return c.takeRequest(ctx, d)
}

// once does the work unless a delivery with that id has done it, and then gives the same outcome. Two at the same moment
// may both do it: an order is then guarded by its idempotency key, and all other work bears repeating.
func (c call) once(ctx context.Context, id string, content []byte, work func() (Outcome, error)) (outcome Outcome, err error) {
	if id == "" {
		return work()
	}
	db, id, digest := c.Pool, postgres.Text(id), c.Key.Digest(content)
	var earlier []byte
	var orderID string
	err = db.QueryRow(ctx, `SELECT digest, order_id, message, accepted FROM hook_receipts WHERE hook = $1 AND delivery = $2`, c.hook.Name, id).
		Scan(&earlier, &orderID, &outcome.Message, &outcome.Accepted)
	switch {
	case err == nil && !bytes.Equal(earlier, digest):
		return outcome, fault.At("Idempotency-Key", "this key was used for another request")
	case err == nil && orderID != "":
		outcome.Order, err = c.Orders.Order(ctx, c.caller, orderID, 0)
		return outcome, err
	case !errors.Is(err, pgx.ErrNoRows):
		return outcome, err
	}
	if outcome, err = work(); err != nil {
		return outcome, err
	} else if outcome.Order != nil {
		orderID = outcome.Order.ID
	}
	_, err = db.Exec(context.WithoutCancel(ctx), `
		INSERT INTO hook_receipts (hook, delivery, digest, order_id, message, accepted) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		c.hook.Name, id, digest, orderID, postgres.Text(outcome.Message), outcome.Accepted)
	return outcome, err
}

// Prune forgets old deliveries.
func (s *Service) Prune(ctx context.Context) error {
	_, err := s.Pool.Exec(ctx, `DELETE FROM hook_receipts WHERE at < now() - $1::interval`, receiptsKeptFor)
	return err
}
