// Package notify tells people and systems what has happened.
package notify

import (
	"context"

	"cmpd/internal/platform/postgres"
)

// The types of event.
const (
	OrderAwaitingApproval = "order.awaiting_approval"
	OrderSucceeded        = "order.succeeded"
	OrderFailed           = "order.failed"
	OrderCancelled        = "order.cancelled"
	OrderRejected         = "order.rejected"
	OrderInterrupted      = "order.interrupted"
	StackDrifted          = "stack.drifted"
	LeaseExpiring         = "lease.expiring"
	LeaseExpired          = "lease.expired"
	LeaseDestroyFailed    = "lease.destroy_failed"
)

// Event is something that has happened to a stack. It holds no secret.
type Event struct {
	Type string `json:"type"`
	// Summary is one line for people. Detail may have several, and users' text.
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
	Stack   string `json:"stack"`
	StackID string `json:"stack_id"`
	Item    string `json:"item"`
	Owner   string `json:"owner"`
	Group   string `json:"group,omitempty"`
	// Environment is set in the place of a stack, where the lease of a whole one is concerned.
	Environment string `json:"environment,omitempty"`
	// The rest is set where an order is concerned.
	OrderID     string `json:"order_id,omitempty"`
	OrderNumber int64  `json:"order_number,omitempty"`
	Operation   string `json:"operation,omitempty"`
	Requester   string `json:"requester,omitempty"`
	// Approvers are the groups that are asked. With none, any approver is.
	Approvers []string `json:"approvers,omitempty"`
}

// Publish queues an event in the transaction of its change.
type Publish func(ctx context.Context, tx postgres.DB, event Event) error
