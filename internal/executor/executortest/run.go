package executortest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
)

// Run is a run of a Fake, as its Program sees it.
type Run struct {
	disk   *disk
	spec   executor.Spec
	cancel context.CancelFunc
	ended  chan struct{}

	lines         [][]byte
	state         []byte
	result        *executor.Result
	acknowledged  executor.Position
	orphaned, cut bool
}

// Print adds a line to the output.
func (r *Run) Print(line string) {
	r.disk.mu.Lock()
	defer r.disk.mu.Unlock()
	r.lines = append(r.lines, []byte(line))
}

// SaveState leaves a copy of the state, if the run is one that changes its stack.
func (r *Run) SaveState(state []byte) {
	r.disk.mu.Lock()
	defer r.disk.mu.Unlock()
	if r.spec.ChangesStack {
		r.state = bytes.Clone(state)
	}
}

// SecretFile gives the newest content of the file that a variable of the spec's environment names.
func (r *Run) SecretFile(variable string) string {
	r.disk.mu.Lock()
	defer r.disk.mu.Unlock()
	return r.spec.SecretFiles[strings.TrimPrefix(r.spec.Env[variable], driver.SecretsFolder+"/")]
}

// Files gives the spec's version of the files, or executor.ErrNeedsFiles if no run has brought that.
func (r *Run) Files() (executor.Files, error) {
	r.disk.mu.Lock()
	defer r.disk.mu.Unlock()
	files, ok := r.disk.files[r.spec.Files.Version]
	if !ok {
		return files, executor.ErrNeedsFiles
	}
	return files, nil
}

func (r *Run) end(result executor.Result, err error) {
	result.Failure = executor.FailureOf(err)
	result, err = throughJSON(result)
	if err != nil {
		result = executor.Result{Failure: executor.FailureOf(fmt.Errorf("encoding the result: %w", err))}
	}
	r.disk.mu.Lock()
	defer r.disk.mu.Unlock()
	if r.orphaned {
		result = executor.Result{Failure: executor.ErrOrphaned}
	}
	r.result = &result
	close(r.ended)
}

// stream numbers a run's output by its lines.
type stream struct {
	fake *Fake
	run  *Run
}

func (s stream) Read(_ context.Context, after executor.Position) (executor.Chunk, error) {
	const chunkSize = 1 << 20
	s.fake.mu.Lock()
	defer s.fake.mu.Unlock()
	if s.fake.crashed {
		return executor.Chunk{}, ErrCrashed
	}
	chunk := executor.Chunk{Next: after}
	for size := 0; size < chunkSize && int(chunk.Next) < len(s.run.lines); chunk.Next++ {
		line := s.run.lines[chunk.Next]
		chunk.Lines = append(chunk.Lines, slices.Clone(line))
		size += len(line) + 1
	}
	if chunk.Lines == nil {
		chunk.Result = s.run.result
	}
	return chunk, nil
}

func (s stream) State(context.Context) ([]byte, error) {
	s.fake.mu.Lock()
	defer s.fake.mu.Unlock()
	if s.fake.crashed {
		return nil, ErrCrashed
	}
	return bytes.Clone(s.run.state), nil
}

func (s stream) Acknowledge(position executor.Position) {
	s.fake.mu.Lock()
	defer s.fake.mu.Unlock()
	if !s.fake.crashed {
		s.run.acknowledged = position
	}
}

func (s stream) Ended() <-chan struct{} { return s.run.ended }
