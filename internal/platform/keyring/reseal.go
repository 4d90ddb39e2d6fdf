package keyring

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

const mostPasses = 50

var errUnreadable = errors.New("damaged values, which no key of this database opens, were left as they are")

// column holds sealed values. Its names are quoted for SQL.
type column struct{ Table, Name string }

// sealedColumns asks the database, so that a column needs only its name to be covered.
func sealedColumns(ctx context.Context, db postgres.DB) ([]column, error) {
	return postgres.Rows[column](ctx, db, `
		SELECT quote_ident(relname), quote_ident(attname) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
		WHERE relnamespace = quote_ident(current_schema())::regnamespace AND relkind = 'r'
		  AND attname LIKE 'sealed\_%' AND atttypid = 'bytea'::regtype AND NOT attisdropped ORDER BY 1, 2`)
}

// behind holds of a value that doesn't start with the mark $1.
func (c column) behind() string { return `substring(` + c.Name + ` FOR length($1::bytea)) <> $1` }

// reseal goes over the database until it finds nothing under a replaced key: a row that moves meanwhile is missed by one pass.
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
			p = pass{column: c, conn: conn, key: key}
			err := p.run(ctx)
			if total += p.changed; err != nil {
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

// pass is one walk over a column.
type pass struct {
	column
	conn                       *pgx.Conn
	key                        *seal.Key
	found, changed, unreadable int
}

// run keeps the places and heads that it finds in a cursor, so that one snapshot decides, and memory stays flat.
func (p *pass) run(ctx context.Context) error {
	type value struct {
		Place pgtype.TID
		Head  []byte
	}
	// A change that a crash loses only leaves its value under the replaced key, for Finish.
	if _, err := p.conn.Exec(ctx, `SET synchronous_commit = off`); err != nil {
		return err
	}
	if _, err := p.conn.Exec(ctx, fmt.Sprintf(`DECLARE behind CURSOR WITH HOLD FOR SELECT ctid, substring(%s FOR %d) FROM %s WHERE %s`,
		p.Name, seal.HeadSize, p.Table, p.behind()), p.key.Mark()); err != nil {
		return err
	}
	for {
		values, err := postgres.Rows[value](ctx, p.conn, `FETCH 1000 FROM behind`)
		if err != nil {
			return err
		}
		if len(values) == 0 {
			_, err = p.conn.Exec(ctx, `CLOSE behind; RESET synchronous_commit`)
			return err
		}
		for _, v := range values {
			if err := p.change(ctx, v.Place, v.Head); err != nil {
				return err
			}
		}
	}
}

// change locks one row, for one statement, so it can't deadlock with an order. It leaves a value that was written meanwhile.
func (p *pass) change(ctx context.Context, place pgtype.TID, head []byte) error {
	next, err := p.key.Reseal(head)
	if err != nil {
		p.unreadable++
		return nil
	}
	done, err := p.conn.Exec(ctx, fmt.Sprintf(`UPDATE %s SET %s = overlay(%[2]s PLACING $3 FROM 1) WHERE ctid = $1 AND substring(%[2]s FOR %d) = $2`,
		p.Table, p.Name, seal.HeadSize), place, head, next)
	p.found++
	p.changed += int(done.RowsAffected())
	return err
}
