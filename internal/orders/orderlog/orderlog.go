// Package orderlog stores the log of each order, in chunks of whole lines.
package orderlog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Writer collects an order's lines until they are stored. It is safe for concurrent use.
type Writer struct {
	db       postgres.DB
	orderID  string
	redactor *seal.Redactor

	mu      sync.Mutex
	pending []byte
}

// NewWriter makes a writer that masks what the redactor knows when a line is added.
func NewWriter(db postgres.DB, orderID string, redactor *seal.Redactor) *Writer {
	return &Writer{db: db, orderID: orderID, redactor: redactor}
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// appendLine redacts text, and makes it valid UTF-8 with plain line ends.
func (w *Writer) appendLine(to []byte, text string) []byte {
	return append(append(to, lineBreaks.Replace(postgres.Text(w.redactor.Text(text)))...), '\n')
}

// Add adds a line.
func (w *Writer) Add(text string) {
	line := w.appendLine(nil, text)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, line...)
}

// Flush stores what is pending. After an error it is still pending.
func (w *Writer) Flush(ctx context.Context) error { return w.FlushWith(ctx, &pgx.Batch{}, nil) }

// FlushWith stores what is pending and more lines, in one transaction with a batch. After an error those lines are not
// kept, so that the log can't grow in memory while the database is away.
func (w *Writer) FlushWith(ctx context.Context, batch *pgx.Batch, lines []string) error {
	var more []byte
	for _, line := range lines {
		more = w.appendLine(more, line)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if chunk := slices.Concat(w.pending, more); len(chunk) > 0 {
		queueChunk(batch, w.orderID, chunk)
	}
	if batch.Len() == 0 {
		return nil
	}
	if err := w.db.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("storing the order's log: %w", err)
	}
	w.pending = nil
	return nil
}

// KeepFlushing flushes ten times a second until ctx ends.
func (w *Writer) KeepFlushing(ctx context.Context) {
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_ = w.Flush(context.WithoutCancel(ctx)) // the next round makes a failure good
		}
	}
}

// Chunk is a part of a log.
type Chunk struct {
	// Until is the number of bytes in the log up to its end.
	Until int64
	Text  []byte
}

// Read passes on what an order's log holds now, from a byte on.
func Read(ctx context.Context, db postgres.DB, orderID string, offset int64, emit func(Chunk) error) error {
	const chunksAtOnce = 8
	for {
		chunks, err := selectChunks(ctx, db, orderID, offset, chunksAtOnce)
		if err != nil {
			return fmt.Errorf("reading the order's log: %w", err)
		}
		for _, chunk := range chunks {
			chunk.Text = chunk.Text[max(0, int64(len(chunk.Text))-(chunk.Until-offset)):]
			if err := emit(chunk); err != nil {
				return err
			}
			offset = chunk.Until
		}
		if len(chunks) < chunksAtOnce {
			return nil
		}
	}
}
