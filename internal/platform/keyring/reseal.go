package keyring

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/seal"
)

const (
	mostPasses = 50
	// quickPasses look for a value only where it was. What is left then is in rows that are updated all the time.
	quickPasses = 3
)

var errUnreadable = errors.New("damaged values, which no key of this database opens, were left as they are")

// reseal goes over the database until it finds nothing under a replaced key:
// a row that moves meanwhile is missed by one pass.
func reseal(ctx context.Context, conn *pgx.Conn, key *seal.Key) (total int, err error) {
	columns, err := sealedColumns(ctx, conn)
	if err != nil {
		return 0, err
	}
	var damaged []string
	for _, c := range columns {
		p := pass{found: 1}
		for passes := 0; p.found > 0; passes++ {
			if passes == mostPasses {
				return total, fmt.Errorf("%s.%s is still being written under a replaced key", c.Table, c.Name)
			}
			p, err = resealColumn(ctx, conn, c, key, passes < quickPasses)
			total += p.changed
			if err != nil {
				return total, fmt.Errorf("resealing %s.%s: %w", c.Table, c.Name, err)
			}
		}
		if p.unreadable > 0 {
			damaged = append(damaged, fmt.Sprintf("%d in %s.%s", p.unreadable, c.Table, c.Name))
		}
	}
	if damaged != nil {
		return total, fmt.Errorf("%w: %s", errUnreadable, strings.Join(damaged, ", "))
	}
	return total, nil
}

// pass counts the values of one walk over a column.
type pass struct{ found, changed, unreadable int }

func resealColumn(ctx context.Context, conn *pgx.Conn, c column, key *seal.Key, isQuick bool) (pass, error) {
	var p pass
	err := eachUnderOtherKey(ctx, conn, c, key.Mark(), func(value sealedValue) error {
		head, err := key.Reseal(value.Head)
		if err != nil {
			p.unreadable++
			return nil
		}
		p.found++
		value.Ctid.Valid = isQuick
		replaced, err := replaceHead(ctx, conn, c, value, head)
		if replaced {
			p.changed++
		}
		return err
	})
	return p, err
}
