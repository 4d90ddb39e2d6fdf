package capi

import (
	"context"

	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
)

// Subject is the stack, and the order on it, that a call is for.
type Subject struct {
	StackID, StackName, Engine string
	OrderID                    string
}

// Ledger is what is stored of one stack, as the order that holds its lock sees it.
type Ledger interface {
	Subject() Subject
	// State gives the newest state, and StateBefore the one from before this order. Each is nil if there is none.
	State(ctx context.Context) ([]byte, error)
	StateBefore(ctx context.Context) ([]byte, error)
	// Files and KeepFiles are those of a driver.Request.
	Files(ctx context.Context) ([]byte, error)
	KeepFiles(ctx context.Context, files []byte) error
	// LastDeployment is the zero value for a stack that has had none.
	LastDeployment(ctx context.Context) (driver.Deployment, error)
	// TakeOutputs is that of a driver.Request, for a step that destroys or does not.
	TakeOutputs(ctx context.Context, step string, destroys bool,
		reads []driver.StateRead) ([]driver.TakenOutputs, error)
	// Fence is an error if another order has taken the stack. None can until tx ends.
	Fence(ctx context.Context, tx postgres.DB) error

	// Begin records a step's run before it can have any effect. Adopted is nil unless the order imports that state.
	Begin(ctx context.Context, step string, record driver.Record, place driver.Place, adopted []byte) error
	// TakeUpRun gives the run that Begin has recorded for a step in an earlier start of this order;
	// nil if there is none.
	TakeUpRun(step string) *driver.Run
	// Observer stores what a step's run brings.
	Observer(step string) driver.Observer
}
