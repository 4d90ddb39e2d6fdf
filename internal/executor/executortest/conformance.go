package executortest

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/format/filetree"
)

// Subject makes the executors that the conformance suite tests. Each has a program for Engine.
type Subject struct {
	// New gives one that has run nothing.
	New func(t *testing.T) executor.Executor
	// Crash has a worker call RunUntilWaiting on a new executor, and kills that worker. It gives the executor that
	// the next worker has.
	Crash func(t *testing.T, spec executor.Spec) executor.Executor
}

// Conformance tests what drivers and workers rely on in every executor, and in one that is an executor.Disk.
func Conformance(t *testing.T, subject Subject) {
	for name, test := range map[string]func(*testing.T, executor.Executor){
		"a run gets its spec, and gives its result":   testSpecAndResult,
		"a run that fails leaves its state":           testFailure,
		"a run that only reads leaves no state":       testReadOnly,
		"the stream can be read again from any point": testReadAgain,
		"files are asked for once for each version":   testFiles,
		"secret files are renewed":                    testRenew,
		"a cancel is gentle":                          testCancel,
		"a stack has one run until that is released":  testOneRunForAStack,
		"an unknown handle or engine starts nothing":  testUnknown,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, subject.New(t))
		})
	}
	for name, test := range map[string]func(*testing.T, Subject){
		"a run is found again after a crash":         testCrash,
		"a result is found again after a crash":      testCrashAfterEnd,
		"a run that only reads is gone with a crash": testCrashOfReadOnly,
		"a leftover can be set aside":                testSetAside,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, subject)
		})
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func failWith(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want the error: %v", err, want)
	}
}

// ending is the rest of a stream.
type ending struct {
	executor.Result
	lines []string
	// linesBefore holds the number of lines before each position that a chunk gave.
	linesBefore map[executor.Position]int
	state       string
}

func attach(t *testing.T, on executor.Executor, handle executor.Handle) executor.Attachment {
	t.Helper()
	attachment, err := on.Attach(t.Context(), handle)
	succeed(t, err)
	return attachment
}

func readToEnd(t *testing.T, stream executor.Stream, position executor.Position) ending {
	t.Helper()
	<-stream.Ended()
	state, err := stream.State(t.Context())
	succeed(t, err)
	end := ending{state: string(state), linesBefore: map[executor.Position]int{}}
	for {
		chunk, err := stream.Read(t.Context(), position)
		succeed(t, err)
		if chunk.Result != nil {
			equal(t, "the lines beside the result", len(chunk.Lines), 0)
			end.Result = *chunk.Result
			return end
		}
		if chunk.Next <= position {
			t.Fatalf("the stream goes from %d to %d", position, chunk.Next)
		}
		for _, line := range chunk.Lines {
			end.lines = append(end.lines, string(line))
		}
		position = chunk.Next
		end.linesBefore[position] = len(end.lines)
	}
}

// startsWith allows for lines of the executor's own at the end.
func (e ending) startsWith(t *testing.T, lines ...string) {
	t.Helper()
	equal(t, "the output", e.lines[:min(len(lines), len(e.lines))], lines)
}

func runToEnd(t *testing.T, on executor.Executor, spec executor.Spec) ending {
	t.Helper()
	succeed(t, on.Start(t.Context(), spec))
	end := readToEnd(t, attach(t, on, spec.Handle), 0)
	succeed(t, on.Release(spec.Handle))
	return end
}

func testSpecAndResult(t *testing.T, on executor.Executor) {
	spec := Script{PrintEnv: "REGION", PrintState: true, Print: []string{"", "it's ü"}, Save: `{"n":2}`}.Spec()
	spec.Env, spec.State = map[string]string{"REGION": "north"}, []byte(`{"n":1}`)
	spec.Secrets, spec.Artifacts = json.RawMessage(`{"password":"x"}`), map[string][]byte{"plan": {0, 255}}
	end := runToEnd(t, on, spec)
	end.startsWith(t, "north", `{"n":1}`, "", "it's ü")
	equal(t, "the state", end.state, `{"n":2}`)
	equal(t, "the result", end.Result, executor.Result{Value: spec.Secrets, Artifacts: spec.Artifacts})
}

func testFailure(t *testing.T, on executor.Executor) {
	end := runToEnd(t, on, Script{Print: []string{"why"}, Save: `{"n":1}`, Fail: true}.Spec())
	end.startsWith(t, "why")
	equal(t, "the state", end.state, `{"n":1}`)
	equal(t, "the cause", end.Cause(), executor.EngineFailed)
}

func testReadOnly(t *testing.T, on executor.Executor) {
	spec := Script{Save: `{"n":1}`}.Spec()
	spec.ChangesStack = false
	end := runToEnd(t, on, spec)
	equal(t, "the state", end.state, "")
	equal(t, "the failure", end.Failure, nil)
}

func testReadAgain(t *testing.T, on executor.Executor) {
	lines := []string{strings.Repeat("a", 9000), "b", strings.Repeat("c", 1000)}
	spec := Script{Print: lines, Repeats: 299, Save: `{"n":1}`}.Spec()
	succeed(t, on.Start(t.Context(), spec))
	first := readToEnd(t, attach(t, on, spec.Handle), 0)
	if want := slices.Repeat(lines, 300); len(first.lines) < len(want) || !slices.Equal(first.lines[:len(want)], want) {
		t.Fatalf("the output has %d lines, and not those that were printed", len(first.lines))
	}
	if len(first.linesBefore) < 3 {
		t.Errorf("3 MB came in %d chunks", len(first.linesBefore))
	}
	for position, before := range first.linesBefore {
		again := attach(t, on, spec.Handle)
		equal(t, "whole", again.Whole, true)
		rest := readToEnd(t, again, position)
		if !slices.Equal(rest.lines, first.lines[before:]) {
			t.Errorf("after %d there are %d lines, and not the last %d",
				position, len(rest.lines), len(first.lines)-before)
		}
		equal(t, "the state", rest.state, first.state)
		equal(t, "the result", rest.Result, first.Result)
	}
}

func testFiles(t *testing.T, on executor.Executor) {
	source, err := filetree.FromFS(fstest.MapFS{"main.tf": {Data: []byte("one")}})
	succeed(t, err)
	spec := Script{PrintFile: "main.tf", Save: `{"n":1}`}.Spec()
	end := runToEnd(t, on, spec)
	equal(t, "the cause", end.Cause(), executor.NeedsFiles)
	equal(t, "the state", end.state, "")

	spec.Files.Source = source
	runToEnd(t, on, spec).startsWith(t, "one")
	spec.Files.Source, spec.Handle.StackID = nil, "stack-2"
	runToEnd(t, on, spec).startsWith(t, "one")
	spec.Files.Version = "v2"
	equal(t, "the cause for another version", runToEnd(t, on, spec).Cause(), executor.NeedsFiles)
}

func testRenew(t *testing.T, on executor.Executor) {
	spec := Script{AwaitRenewal: "TOKEN_FILE"}.Spec()
	spec.Env = map[string]string{"TOKEN_FILE": driver.SecretsFolder + "/token"}
	spec.SecretFiles = map[string]string{"token": "first"}
	succeed(t, RunUntilWaiting(t.Context(), on, spec))
	succeed(t, on.Renew(t.Context(), spec.Handle, map[string]string{"token": "second"}))
	readToEnd(t, attach(t, on, spec.Handle), 0).startsWith(t, "first", Waiting, "second")
	succeed(t, on.Renew(t.Context(), spec.Handle, map[string]string{"token": "too late"}))
}

func testCancel(t *testing.T, on executor.Executor) {
	spec := Script{Save: `{"n":1}`, SaveWhenStopped: `{"n":2}`}.Spec()
	ctx, cancel := context.WithCancel(t.Context())
	succeed(t, RunUntilWaiting(ctx, on, spec))
	cancel()
	succeed(t, on.Cancel(t.Context(), executor.Handle{StackID: spec.Handle.StackID, OrderID: "another"}))
	failWith(t, on.Release(spec.Handle), executor.ErrNotEnded)

	succeed(t, on.Cancel(t.Context(), spec.Handle))
	end := readToEnd(t, attach(t, on, spec.Handle), 0)
	end.startsWith(t, Waiting, "stopping")
	equal(t, "the state", end.state, `{"n":2}`)
	equal(t, "the cause", end.Cause(), executor.EngineFailed)
	succeed(t, on.Cancel(t.Context(), spec.Handle))
}

func testOneRunForAStack(t *testing.T, on executor.Executor) {
	first, next := Script{Save: `{"n":1}`}.Spec(), Script{Print: []string{"next"}}.Spec()
	next.Handle.OrderID = "order-2"
	succeed(t, on.Start(t.Context(), first))
	failWith(t, on.Start(t.Context(), next), executor.ErrStackBusy)
	<-attach(t, on, first.Handle).Ended()
	failWith(t, on.Start(t.Context(), next), executor.ErrStackBusy)
	succeed(t, on.Release(next.Handle))
	equal(t, "the state", readToEnd(t, attach(t, on, first.Handle), 0).state, `{"n":1}`)

	succeed(t, on.Release(first.Handle))
	_, err := on.Attach(t.Context(), first.Handle)
	failWith(t, err, executor.ErrUnknownRun)
	end := runToEnd(t, on, next)
	end.startsWith(t, "next")
	equal(t, "the next run's state", end.state, "")
}

func testUnknown(t *testing.T, on executor.Executor) {
	spec := Script{}.Spec()
	spec.Engine = "abacus"
	if err := on.Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "abacus") {
		t.Errorf("starting an unknown engine: %v", err)
	}
	_, err := on.Attach(t.Context(), spec.Handle)
	failWith(t, err, executor.ErrUnknownRun)
	succeed(t, on.Cancel(t.Context(), spec.Handle))
	succeed(t, on.Release(spec.Handle))
}

// hasLeftovers checks an executor that is a Disk, and the stack of Script.Spec on it.
func hasLeftovers(t *testing.T, on executor.Executor, want ...executor.Handle) {
	t.Helper()
	disk, ok := on.(executor.Disk)
	if !ok {
		return
	}
	handles, err := disk.Leftovers()
	succeed(t, err)
	equal(t, "the leftovers", handles, want)
	handle, left := disk.Leftover(Script{}.Spec().Handle.StackID)
	equal(t, "the stack has a leftover", left, len(want) > 0)
	if left && len(want) > 0 {
		equal(t, "the stack's leftover", handle, want[0])
	}
}

func testCrash(t *testing.T, subject Subject) {
	spec := Script{Print: []string{"first"}, Save: `{"n":1}`, SaveWhenStopped: `{"n":2}`}.Spec()
	on := subject.Crash(t, spec)
	hasLeftovers(t, on, spec.Handle)
	failWith(t, on.Start(t.Context(), spec), executor.ErrStackBusy)
	_, err := on.Attach(t.Context(), executor.Handle{StackID: spec.Handle.StackID, OrderID: "another"})
	failWith(t, err, executor.ErrUnknownRun)

	// On some executors the run has gone on.
	succeed(t, on.Cancel(t.Context(), spec.Handle))
	attachment := attach(t, on, spec.Handle)
	equal(t, "whole", attachment.Whole, true)
	rest := readToEnd(t, attachment, attachment.Acknowledged)
	if _, isDisk := on.(executor.Disk); isDisk {
		rest.startsWith(t, "stopping")
	}
	equal(t, "the state", rest.state, `{"n":2}`)
	equal(t, "it failed", rest.Failure != nil, true)
	readToEnd(t, attachment, 0).startsWith(t, "first", Waiting, "stopping")

	succeed(t, on.Release(spec.Handle))
	hasLeftovers(t, on)
}

func testCrashAfterEnd(t *testing.T, subject Subject) {
	spec := Script{Save: `{"n":1}`}.Spec()
	spec.Secrets = json.RawMessage(`"value"`)
	end := readToEnd(t, attach(t, subject.Crash(t, spec), spec.Handle), 0)
	equal(t, "the state", end.state, `{"n":1}`)
	equal(t, "the result", end.Result, executor.Result{Value: spec.Secrets})
}

func testCrashOfReadOnly(t *testing.T, subject Subject) {
	spec := Script{SaveWhenStopped: `{"n":1}`}.Spec()
	spec.ChangesStack = false
	on := subject.Crash(t, spec)
	hasLeftovers(t, on)
	runToEnd(t, on, Script{Print: []string{"next"}}.Spec()).startsWith(t, "next")
}

func testSetAside(t *testing.T, subject Subject) {
	spec := Script{SaveWhenStopped: `{"n":1}`}.Spec()
	on := subject.Crash(t, spec)
	if disk, ok := on.(executor.Disk); ok {
		place, err := disk.SetAside(spec.Handle)
		succeed(t, err)
		equal(t, "the place names the order", strings.Contains(place, spec.Handle.OrderID), true)
		hasLeftovers(t, on)
		runToEnd(t, on, Script{Print: []string{"next"}}.Spec()).startsWith(t, "next")
	}
}
