package orderlog

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
)

func readFrom(t *testing.T, db postgres.DB, offset int) (text string) {
	t.Helper()
	err := Read(t.Context(), db, "order", int64(offset), func(chunk Chunk) error {
		text += string(chunk.Text)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func flush(t *testing.T, w *Writer) {
	t.Helper()
	if err := w.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestALogIsReadFromAnyByte(t *testing.T) {
	db, whole := pgtest.Unchecked(t), ""
	w := NewWriter(db, "order", nil)
	for i := range 20 { // more chunks than one query reads
		w.Add(fmt.Sprint("line ", i))
		flush(t, w)
		whole += fmt.Sprintln("line", i)
	}
	for offset := range len(whole) + 1 {
		if got := readFrom(t, db, offset); got != whole[offset:] {
			t.Fatalf("from byte %d it is %q", offset, got)
		}
	}
}

func TestALineIsMaskedAndMadePlainText(t *testing.T) {
	db, redactor := pgtest.Unchecked(t), &seal.Redactor{}
	redactor.Add("canary-secret")
	w := NewWriter(db, "order", redactor)
	w.Add("a\r\nb\rcanary-secret \xff")
	flush(t, w)
	if got := readFrom(t, db, 0); got != "a\nb\n(sensitive) \ufffd\n" {
		t.Errorf("the log is %q", got)
	}
}

// away is a database that takes no batch.
type away struct{ postgres.DB }

func (away) SendBatch(context.Context, *pgx.Batch) pgx.BatchResults { return refused{} }

type refused struct{ pgx.BatchResults }

func (refused) Close() error { return errors.New("the database is away") }

func TestAFailedFlushKeepsWhatWasAddedAndNotWhatItsCallerOffersAgain(t *testing.T) {
	w := NewWriter(away{}, "order", nil)
	w.Add("added")
	if w.FlushWith(t.Context(), &pgx.Batch{}, []string{"offered"}) == nil {
		t.Fatal("the flush did not fail")
	}
	w.db = pgtest.Unchecked(t)
	flush(t, w)
	flush(t, w)
	if got := readFrom(t, w.db, 0); got != "added\n" {
		t.Errorf("the log is %q", got)
	}
}
