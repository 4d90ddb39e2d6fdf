package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

const maxError = 16 << 10

// letGo stores the end of an order's log, and then does last under its stack's row lock.
func (l *ledger) letGo(ctx context.Context, last func(ctx context.Context, tx pgx.Tx, order *Order, stack *Stack) error) error {
	return postgres.RetryWhileDown(ctx, func(ctx context.Context) error {
		if err := l.log.flush(ctx); err != nil {
			return err
		}
		return pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
			order, stack, err := holdOrder(ctx, tx, l.order.ID)
			if err != nil {
				return err
			}
			return last(ctx, tx, order, stack)
		})
	})
}

// conclude lists what the order leaves unsettled, and gives it its last status, unless it has one already.
func (l *ledger) conclude(ctx context.Context, status string, failure error, known doubt) error {
	denied, isDenied := errors.AsType[denial](failure)
	if isDenied && status == Failed {
		status = Rejected
	}
	if l.order.cancelRequested {
		approvals, _ := approvalsOf(ctx, l.Pool, l.order.ID)
		if i := slices.IndexFunc(approvals, func(a Approval) bool { return a.Decision == Rejected }); i >= 0 {
			status, failure = Rejected, errors.New(strings.TrimSuffix(approvals[i].DecidedBy+" rejected it: "+approvals[i].Comment, ": "))
		}
	}
	cause := ""
	if failure != nil {
		cause = jsonval.Shorten(l.redactor.Text(failure.Error()), maxError)
	}
	first, _, _ := strings.Cut(cause, "\n")
	l.log.add(strings.TrimSuffix(fmt.Sprintf("Order %d %s: %s", l.order.Number, status, first), ": "))
	defer l.Log.Info("order ended", "order", l.order.Number, "stack", l.order.Stack, "status", status)
	return l.letGo(ctx, func(ctx context.Context, tx pgx.Tx, order *Order, stack *Stack) error {
		if order.hadEffect && status != Succeeded {
			if err := l.reckon(ctx, tx, order, order.fence, known); err != nil {
				return err
			}
		}
		if order.Status != Running {
			return nil
		}
		if isDenied {
			target := fmt.Sprintf("stack %s, order %s: %s", stack.Name, order.ID, l.redactor.Text(denied.Error()))
			if err := audit.Record(ctx, tx, auth.Caller{Name: order.Requester}, "denied", target); err != nil {
				return err
			}
		}
		return l.end(ctx, tx, stack, order, status, cause)
	})
}

// suspend frees the stack lock and the worker. The order keeps its place among its stack's, and goes on from its own steps.
func (l *ledger) suspend(ctx context.Context, suspension capi.Suspension) error {
	approvals, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) ([]Approval, error) { return l.explainWait(ctx, suspension.Node) })
	if err != nil {
		return err
	}
	return l.letGo(ctx, func(ctx context.Context, tx pgx.Tx, order *Order, stack *Stack) error {
		if order.Status != Running {
			return nil
		}
		status, node := Queued, suspension.Node
		if order.cancelRequested {
			node = ""
		} else if node == "" {
			status, node, err = AwaitingApproval, order.Node, l.tellApprovers(ctx, tx, stack, order, approvals)
		}
		stack.lockOrder = nil
		batch := &pgx.Batch{}
		batch.Queue(`UPDATE orders SET status = $2, node = $3 WHERE id = $1`, order.ID, status, postgres.Text(node))
		batch.Queue(releaseLock, stack.ID)
		return cmp.Or(err, tx.SendBatch(ctx, batch).Close(), postgres.Notify(ctx, tx, order.ID), l.restate(ctx, tx, stack))
	})
}

// explainWait writes into the log what the order waits for: a node or, with none, its approvals.
func (l *ledger) explainWait(ctx context.Context, node string) (approvals []Approval, err error) {
	if node == "" {
		approvals, err = approvalsOf(ctx, l.Pool, l.order.ID)
		for _, a := range approvals {
			if a.isPending() {
				l.log.add(a.String())
			}
		}
		return approvals, err
	}
	var isServed bool
	if err = l.Pool.QueryRow(ctx, `SELECT `+served+` FROM (SELECT $1::text AS node) o`, postgres.Text(node)).Scan(&isServed); isServed {
		l.log.add("The order is handed to a worker of the node " + node + ".")
	} else if err == nil {
		l.log.add("The order is " + waitingFor(node))
	}
	return nil, err
}

// Why a running order is stopped.
var (
	errCancelled = errors.New("it was cancelled")
	errStopping  = errors.New("the server was stopped")
	errLockLost  = errors.New("its worker lost the stack lock")
)

// timeoutError is the cause of an order that ran for too long.
type timeoutError struct{ limit time.Duration }

func (e timeoutError) Error() string {
	return fmt.Sprintf("it timed out after %s; the item's timeout, or else --order-timeout, sets that", e.limit)
}

// allowsUndo reports whether an order that was stopped for this cause still has its worker.
func allowsUndo(cause error) bool {
	_, timedOut := errors.AsType[timeoutError](cause)
	return timedOut || errors.Is(cause, errCancelled)
}

// ending gives an order's status and error, from why it was stopped, if it was, and how its steps failed.
func ending(cause, failure error) (string, error) {
	switch _, suspended := errors.AsType[capi.Suspension](failure); {
	case failure == nil:
		return Succeeded, nil
	case suspended && !errors.Is(cause, errLockLost):
		return Queued, failure
	case errors.Is(cause, errGaveWay):
		return Cancelled, cause
	case allowsUndo(cause):
		if undo, ok := errors.AsType[blocks.UndoError](failure); ok {
			cause = errors.Join(cause, undo)
		}
		if errors.Is(cause, errCancelled) {
			return Cancelled, cause
		}
		return Failed, cause
	case cause != nil:
		return Interrupted, cause
	}
	return Failed, failure
}
