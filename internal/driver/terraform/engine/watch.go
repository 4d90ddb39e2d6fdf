package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// batchSize bounds the output that is held at once, but for a single longer line.
	batchSize = 1 << 20
	// offsetFile says how much of the output has been stored, for whoever comes after a crash.
	offsetFile = "output.stored"
	// lastLines is how much is kept to explain an engine that fails with no diagnostic.
	lastLines = 20
)

// watcher passes what the supervisor leaves in a work folder on to an observer.
type watcher struct {
	dir      folder
	observer Observer
	state    []byte
	offset   int64

	diagnostics, tail []string
}

func (w *watcher) passState(ctx context.Context) error {
	state, err := w.dir.readPlain(w.dir.file(wholeState))
	// A power cut can leave even the copy empty or cut.
	if errors.Is(err, fs.ErrNotExist) || err == nil && (bytes.Equal(state, w.state) || !json.Valid(state)) {
		return nil
	}
	if err == nil {
		err = w.observer.State(ctx, state)
	}
	if err == nil {
		w.state = state
	}
	return err
}

// passEvents passes on each whole line that is new, and at the end the last part of one too.
func (w *watcher) passEvents(ctx context.Context, atEnd bool) error {
	file, err := os.Open(w.dir.file(outputFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	reader := bufio.NewReader(io.NewSectionReader(file, w.offset, 1<<62))
	for {
		events, size := readBatch(reader, atEnd)
		if size == 0 {
			return nil
		}
		// A diagnostic may quote a secret that was just made, which the observer learns from the state.
		if slices.ContainsFunc(events, func(event Event) bool { return event.IsError }) {
			_ = w.passState(ctx)
		}
		if err := w.observer.Events(ctx, events); err != nil {
			return err
		}
		w.offset += size
		_ = os.WriteFile(w.dir.file(offsetFile), strconv.AppendInt(nil, w.offset, 10), 0o600)
		w.remember(events)
	}
}

func readBatch(reader *bufio.Reader, atEnd bool) (events []Event, size int64) {
	for size < batchSize {
		line, err := reader.ReadBytes('\n')
		if len(line) == 0 || err != nil && !atEnd {
			reader.Reset(bytes.NewReader(nil)) // what follows would be the rest of this line
			break
		}
		size += int64(len(line))
		events = append(events, parseEvent(bytes.TrimRight(line, "\r\n")))
	}
	return events, size
}

func (w *watcher) remember(events []Event) {
	for _, event := range events {
		if event.IsError {
			w.diagnostics = append(w.diagnostics, event.Text)
		}
		w.tail = append(w.tail[max(0, len(w.tail)-lastLines+1):], event.Text)
	}
}

// finish passes on all that is left, and keeps trying while the observer fails.
func (w *watcher) finish(ctx context.Context) error {
	for start := time.Now(); ; time.Sleep(time.Second) {
		err := w.passState(ctx)
		if err == nil {
			err = w.passEvents(ctx, true)
		}
		if err == nil {
			return nil
		}
		if time.Since(start) > patience {
			return fmt.Errorf("%w: %w", ErrUnsaved, err)
		}
	}
}

// explain gives a failure the engine's own words. terraform-exec has only the exit status.
func (w *watcher) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), ErrNoRoom.Error()):
		// The supervisor's own words come after its exit status.
		_, said, _ := strings.Cut(err.Error(), ErrNoRoom.Error())
		return fmt.Errorf("%w%s", ErrNoRoom, strings.Join(append([]string{strings.TrimSpace(said)}, w.diagnostics...), "\n\n"))
	case len(w.diagnostics) > 0:
		return errors.New(strings.TrimPrefix(strings.Join(w.diagnostics, "\n\n"), "Error: "))
	}
	return fmt.Errorf("%s\n%s", strings.TrimSpace(err.Error()), strings.Join(w.tail, "\n"))
}
