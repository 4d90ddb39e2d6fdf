package backup

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/postgres"
)

// Write streams the database as it is at one moment. It holds up nothing but a migration.
func Write(ctx context.Context, pool *pgxpool.Pool, version string, w io.Writer) (Summary, error) {
	conn, err := postgres.Alone(ctx, pool, postgres.SchemaLock)
	if err != nil {
		return Summary{}, err
	}
	defer conn.Close(ctx)
	header, err := readHeader(ctx, conn)
	if err != nil {
		return Summary{}, fmt.Errorf("reading the database: %w", err)
	}
	header.Version = version
	if err := writeFile(ctx, conn, header, w); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return Summary{}, fmt.Errorf("writing the backup: %w", err)
	}
	return Summary{Header: header}, nil
}

// writeFile leaves the file without its end after a failure, so that it can't pass for a whole one.
func writeFile(ctx context.Context, conn *pgx.Conn, header Header, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	packed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	parts := multipart.NewWriter(packed)
	fmt.Fprintf(packed, "%s %s %s\r\n", magic, format, parts.Boundary())
	part, err := parts.CreatePart(textproto.MIMEHeader{"Content-Type": {"application/json"}})
	if err != nil {
		return err
	}
	if err := json.NewEncoder(part).Encode(header); err != nil {
		return err
	}
	for _, t := range header.Tables {
		part, err := parts.CreatePart(textproto.MIMEHeader{"Content-Description": {t.Name}})
		if err != nil {
			return err
		}
		if err := copyOut(ctx, conn, t, part); err != nil {
			return err
		}
	}
	if err := parts.Close(); err != nil {
		return err
	}
	if err := packed.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// readHeader begins the transaction that the rows are then read in.
func readHeader(ctx context.Context, conn *pgx.Conn) (h Header, err error) {
	if h.Tables, err = listTables(ctx, conn); err != nil {
		return h, err
	}
	if err := beginReading(ctx, conn, h.Tables); err != nil {
		return h, err
	}
	if h.Schema, err = postgres.SchemaVersion(ctx, conn); err != nil {
		return h, err
	}
	if h.Keyring, err = keyring.Load(ctx, conn); err != nil {
		return h, err
	}
	// Sequences are outside of snapshots. Read after it began, none is behind a row.
	if h.Sequences, err = listSequences(ctx, conn); err != nil {
		return h, err
	}
	err = readTotals(ctx, conn, &h)
	return h, err
}
