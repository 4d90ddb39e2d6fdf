package hooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/environments"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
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
	// GitHubEvent or GitLabEvent is set for one of a forge's own events. Gitea's count as GitHub's.
	GitHubEvent, GitLabEvent string
	Body                     []byte
	// Verified is told who the webhook acts as. Only then does Decode read a body that is no such event.
	Verified func(auth.Caller)
	Decode   func(into *Request) error
	Wait     time.Duration
}

// IsEvent reports whether a forge itself is the sender.
func (d Delivery) IsEvent() bool { return d.GitHubEvent+d.GitLabEvent != "" }

// Outcome has an order, a stack or a message.
type Outcome struct {
	Order       *orders.Order
	Stack       *stacks.Stack
	Environment *environments.Environment
	Message     string
	// Accepted is false where nothing was set going.
	Accepted bool
}

func noAction(format string, args ...any) Outcome {
	return Outcome{Message: fmt.Sprintf(format, args...)}
}

// Receive checks who sent a delivery, and does what it asks.
func (s *Service) Receive(ctx context.Context, d Delivery) (outcome Outcome, err error) {
	c, err := s.verify(ctx, d)
	if err != nil {
		return outcome, err
	}
	d.Verified(c.caller)
	if !d.IsEvent() || namesAction(d.Body) {
		return c.takeRequest(ctx, d)
	}
	outcome, err = c.takeEvent(ctx, d)
	// GitLab switches a webhook off after a few errors, and one author's broken commit must not stop it for all.
	if d.GitLabEvent != "" && err != nil && fault.CodeOf(err) != fault.Internal {
		return noAction("%s", err), nil
	}
	return outcome, err
}

// once does the work unless a delivery with that id has done it, and then gives the same outcome. Two at the same
// moment may both do it: an order is then guarded by its idempotency key, and all other work is safe to repeat.
func (c call) once(
	ctx context.Context, id string, content []byte, work func() (Outcome, error),
) (outcome Outcome, err error) {
	if id == "" {
		return work()
	}
	digest := c.Key.Digest(content)
	earlier, err := selectReceipt(ctx, c.Pool, c.hook.Name, id)
	if err == nil {
		return c.replay(ctx, earlier, digest)
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return outcome, err
	}
	if outcome, err = work(); err != nil {
		return outcome, err
	}
	answer := receipt{Digest: digest, Message: outcome.Message, Accepted: outcome.Accepted}
	if outcome.Order != nil {
		answer.OrderID = outcome.Order.ID
	} else if outcome.Environment != nil {
		answer.EnvironmentID = outcome.Environment.ID
	}
	return outcome, insertReceipt(context.WithoutCancel(ctx), c.Pool, c.hook.Name, id, answer)
}

// replay gives the outcome of an earlier delivery, with its order as it is now.
func (c call) replay(ctx context.Context, earlier receipt, digest []byte) (outcome Outcome, err error) {
	if !bytes.Equal(earlier.Digest, digest) {
		return outcome, fault.At("Idempotency-Key", "this key was used for another request")
	}
	outcome = Outcome{Message: earlier.Message, Accepted: earlier.Accepted}
	if earlier.OrderID != "" {
		outcome.Order, err = c.Orders.Order(ctx, c.caller, earlier.OrderID, 0)
	} else if earlier.EnvironmentID != "" {
		outcome.Environment, err = c.environment(ctx, earlier.EnvironmentID, 0)
	}
	return outcome, err
}

// Prune forgets old deliveries.
func (s *Service) Prune(ctx context.Context) error {
	return deleteOldReceipts(ctx, s.Pool)
}
