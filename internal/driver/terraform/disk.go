package terraform

import (
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/executor"
)

// Disk is the work folders of this machine.
type Disk struct{ Runner *engine.Runner }

func claimOf(handle executor.Handle) engine.Claim {
	return engine.Claim{StackID: handle.StackID, OrderID: handle.OrderID}
}

func handleOf(claim engine.Claim) executor.Handle {
	return executor.Handle{StackID: claim.StackID, OrderID: claim.OrderID}
}

// Leftovers lists the runs that work folders hold.
func (d Disk) Leftovers() (handles []executor.Handle, err error) {
	claims, err := d.Runner.Leftovers()
	for _, claim := range claims {
		handles = append(handles, handleOf(claim))
	}
	return handles, err
}

// Leftover gives the run, if any, that a stack's work folder holds.
func (d Disk) Leftover(stackID string) (executor.Handle, bool) {
	claim, ok := d.Runner.Leftover(stackID)
	return handleOf(claim), ok
}

// Release removes a run's folder.
func (d Disk) Release(handle executor.Handle) error { return d.Runner.Discard(claimOf(handle)) }

// SetAside moves a run's folder out of its stack's way.
func (d Disk) SetAside(handle executor.Handle) (string, error) {
	return d.Runner.SetAside(claimOf(handle))
}
