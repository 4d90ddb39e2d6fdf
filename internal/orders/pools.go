package orders

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/agents"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// nodeOf gives the node of an account's orders: that of its agent pool, or else none.
func (s *Service) nodeOf(ctx context.Context, db postgres.DB, accountName string) (string, error) {
	account, err := s.Creds.Accounts.Get(ctx, db, accountName)
	if fault.CodeOf(err) == fault.NotFound {
		return "", nil // its stack can still be abandoned
	} else if err != nil {
		return "", err
	}
	return agents.NodeOf(account.AgentPool), nil
}

// leaveNode lets any worker run the undos of an order that is cancelled. That of a pool keeps its node, since every
// worker serves those, and it then starts without waiting for an agent.
func (o *Order) leaveNode() {
	if agents.PoolOf(o.Node) == "" {
		o.Node = ""
	}
}

// WakePool adds a job for each of the orders that a pool's free slots can take. Its speculative plans need none.
func (s *Service) WakePool(ctx context.Context, tx pgx.Tx, pool string, slots int) error {
	job := Job{Node: agents.NodeOf(pool)}
	waiting, err := selectQueuedCount(ctx, tx, job.Node, slots)
	if err != nil {
		return fmt.Errorf("counting the pool's orders: %w", err)
	}
	for range waiting {
		if _, err := s.Queue.InsertTx(ctx, tx, job, nil); err != nil {
			return fmt.Errorf("queueing a job: %w", err)
		}
	}
	return postgres.Notify(ctx, tx, SpeculativeTopic)
}

// FollowAccounts moves the queued orders of each account whose agent pool has changed. They get their jobs as lost
// ones.
func (s *Service) FollowAccounts(ctx context.Context) error {
	queues, err := selectAccountQueues(ctx, s.Pool)
	if err != nil {
		return err
	}
	for _, queue := range queues {
		node, err := s.nodeOf(ctx, s.Pool, queue.Account)
		if err == nil && node != queue.Node {
			err = moveQueue(ctx, s.Pool, queue, node)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
