package stacks

import (
	"context"
	"fmt"
	"time"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

var newNameTaken = fault.Problem{Location: "stack", Message: "another stack has this name"}

// CheckNameFree refuses a name that a live stack has. Only Insert has the last word.
func CheckNameFree(ctx context.Context, db postgres.DB, name string) error {
	var isTaken bool
	err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM stacks WHERE name = $1 AND ended_at IS NULL)`,
		postgres.Text(name)).Scan(&isTaken)
	if err != nil || !isTaken {
		return fault.Wrap(err, "looking for a stack of that name")
	}
	return nameTaken(name, newNameTaken)
}

func nameTaken(name string, problems ...fault.Problem) error {
	return &fault.Error{
		Code: fault.Conflict, Problems: problems,
		Message: fmt.Sprintf("there is already a stack named %s: choose another name, or destroy that one", name),
	}
}

// OrderedLease gives the lease that a stack was ordered with; 0 for none.
func OrderedLease(ctx context.Context, db postgres.DB, stackID string) (lease time.Duration, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(lease, '0') FROM stacks WHERE id = $1`, stackID).Scan(&lease)
	return lease, fault.Wrap(err, "reading the stack's lease")
}
