package local

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"strconv"

	"cmpd/internal/executor"
)

// chunkSize bounds the output that is held at once, but for a single longer line.
const chunkSize = 1 << 20

// stream reads what is in a run's work folder. A position is an offset in the output file.
type stream struct {
	run *Run
	// state is the last copy that was found to be whole.
	state []byte
}

func (s *stream) Ended() <-chan struct{} { return s.run.ended }

func (s *stream) Read(_ context.Context, after executor.Position) (executor.Chunk, error) {
	// This is asked first, or the last lines could be written between the read and the question.
	ended := isClosed(s.run.ended)
	chunk, err := readLines(s.run.Folder.File(outputFile), after, ended)
	if err != nil {
		return executor.Chunk{}, err
	}
	if ended && len(chunk.Lines) == 0 {
		chunk.Result = &s.run.result
	}
	return chunk, nil
}

// readLines reads whole lines, and once the run has ended an unfinished one too.
func readLines(path string, after executor.Position, ended bool) (executor.Chunk, error) {
	chunk := executor.Chunk{Next: after}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return chunk, nil
	} else if err != nil {
		return chunk, err
	}
	defer file.Close()
	reader := bufio.NewReader(io.NewSectionReader(file, int64(after), math.MaxInt64))
	for atEOF := false; !atEOF && chunk.Next-after < chunkSize; {
		line, err := reader.ReadBytes('\n')
		atEOF = errors.Is(err, io.EOF)
		if err != nil && !atEOF {
			return chunk, err
		}
		if !atEOF || ended && len(line) > 0 {
			chunk.Lines = append(chunk.Lines, bytes.TrimRight(line, "\r\n"))
			chunk.Next += executor.Position(len(line))
		}
	}
	return chunk, nil
}

func (s *stream) State(context.Context) ([]byte, error) {
	folder := s.run.Folder
	state, err := folder.readPlain(folder.File(stateCopyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A power cut can leave even the copy empty or cut.
	if err == nil && !bytes.Equal(state, s.state) && json.Valid(state) {
		s.state = state
	}
	return s.state, nil
}

// Acknowledge ignores a failure, which only means that some lines are stored twice after a crash.
func (s *stream) Acknowledge(position executor.Position) {
	if s.run.changesStack {
		_ = os.WriteFile(s.run.Folder.File(acknowledgedFile), strconv.AppendInt(nil, int64(position), 10), 0o600)
	}
}

// acknowledged is 0 if nothing has been, or if the file was cut.
func (f Folder) acknowledged() executor.Position {
	text, _ := os.ReadFile(f.File(acknowledgedFile))
	offset, _ := strconv.ParseInt(string(text), 10, 64)
	return executor.Position(offset)
}

// keepResult ignores a failure, after which the next process takes the run for an orphan.
func (f Folder) keepResult(result executor.Result) {
	if data, err := json.Marshal(result); err == nil {
		_ = os.WriteFile(f.File(resultFile), data, 0o600)
	}
}

func (f Folder) keptResult() executor.Result {
	var result executor.Result
	data, err := os.ReadFile(f.File(resultFile))
	if err != nil || json.Unmarshal(data, &result) != nil {
		return executor.Result{Failure: executor.ErrOrphaned}
	}
	return result
}
