package local_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/platform/fsutil"
)

// recorder is an observer that keeps the last state, and the lines.
type recorder struct {
	state string
	lines []string
}

func (r *recorder) State(_ context.Context, state []byte) error {
	r.state = string(state)
	return nil
}

func (r *recorder) Events(_ context.Context, events []driver.Event) error {
	for _, event := range events {
		r.lines = append(r.lines, event.Text)
	}
	return nil
}

func shellSpec(script string) executor.Spec {
	spec := executortest.Script{}.Spec()
	spec.Command = script
	return spec
}

// untilCopied waits for the supervisor's copy of the state.
const untilCopied = `until cmp -s "$STATE" ../whole.tfstate; do sleep 0.01; done; `

func TestTheLastWholeStateOutlastsWhatAnEngineDoes(t *testing.T) {
	const first = `printf '{"n":1}' > "$STATE"; ` + untilCopied
	for name, c := range map[string]struct {
		script, state, failure string
		ending                 driver.Ending
	}{
		"it cuts the file and exits 0": {first + `printf '{"n"' > "$STATE"`, `{"n":1}`, "empty, cut or not JSON", 0},
		"it is killed":                 {first + `: > "$STATE"; kill -KILL $$`, `{"n":1}`, "signal: killed", 0},
		"it links to another file": {
			first + `echo '{"n":9}' > ../other; ln -sf ../other "$STATE"; exit 1`, `{"n":1}`, "exit status 1", 0,
		},
		"it can't save": {first + `printf '{"n":2}' > unsaved.json; exit 1`, `{"n":2}`, "disk is full", driver.Unread},
		"its supervisor is killed": {
			first + `stop() { printf '{"n":2}' > "$STATE"; exit 1; }; trap stop INT
			until test -s ../group; do sleep 0.01; done; kill -KILL $PPID; ` + wait, `{"n":2}`, "signal: killed", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, got := t.TempDir(), &recorder{}
			_, err := executor.Follower{Executor: newExecutor(dir), Observer: got}.Run(t.Context(), shellSpec(c.script))
			if err == nil || !strings.Contains(err.Error(), c.failure) || driver.EndingOf(err) != c.ending {
				t.Errorf("the run gave %v, with the ending %d", err, driver.EndingOf(err))
			}
			if got.state != c.state {
				t.Errorf("the state is %s", got.state)
			}
			if left := fsutil.Glob(dir, "work/*"); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestAnEngineThatIgnoresACancelIsKilledAndItsSecretsRemoved(t *testing.T) {
	dir, spec := t.TempDir(), shellSpec(`trap '' INT; cat ../secrets; echo; `+wait)
	spec.Secrets, spec.Limits.CancelGrace = json.RawMessage(`"hush"`), time.Millisecond
	on := newExecutor(dir)
	succeed(t, executortest.RunUntilWaiting(t.Context(), on, spec))
	succeed(t, on.Cancel(t.Context(), spec.Handle))
	stream, err := on.Attach(t.Context(), spec.Handle)
	succeed(t, err)
	<-stream.Ended()
	chunk, err := stream.Read(t.Context(), 0)
	succeed(t, err)
	if string(chunk.Lines[0]) != `"hush"` || len(fsutil.Glob(dir, "work/*/secrets")) > 0 {
		t.Errorf("the engine read %s, and the folder has %v", chunk.Lines[0], fsutil.Glob(dir, "work/*/*"))
	}
}

func TestAnEngineSeesNothingOfTheWorkersEnvironment(t *testing.T) {
	t.Setenv("CMPD_SECRET_KEY", "hush")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hush")
	spec, got := shellSpec(`env; printf unfinished`), &recorder{}
	spec.ChangesStack, spec.Env = false, map[string]string{"CMPD_SUPERVISED_TASK": "{}", "REGION": "north"}
	_, err := executor.Follower{Executor: newExecutor(t.TempDir()), Observer: got}.Run(t.Context(), spec)
	succeed(t, err)
	output := strings.Join(got.lines, "\n")
	if strings.Contains(output, "hush") || strings.Contains(output, "CMPD_") ||
		!slices.Contains(got.lines, "REGION=north") || !strings.HasSuffix(output, "\nunfinished") {
		t.Errorf("the engine printed:\n%s", output)
	}
}

func TestAProgramThatPanicsFailsOnlyItsRun(t *testing.T) {
	follower := executor.Follower{Executor: newExecutor(t.TempDir()), Observer: &recorder{}}
	if _, err := follower.Run(t.Context(), shellSpec("panic")); err == nil || err.Error() != "cmpd failed: on purpose" {
		t.Errorf("got %v", err)
	}
	_, err := follower.Run(t.Context(), shellSpec("true"))
	succeed(t, err)
}

func TestAStacksIDMustNameOneFolder(t *testing.T) {
	on := newExecutor(t.TempDir())
	for _, id := range []string{"", ".", "..", "a/b", "/a"} {
		spec := shellSpec("true")
		spec.Handle.StackID = id
		err := on.Start(t.Context(), spec)
		if err == nil || !strings.Contains(err.Error(), "can't name a work folder") {
			t.Errorf("%q gave %v", id, err)
		}
	}
}

func TestWhatRelease01LeftIsRecovered(t *testing.T) {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	succeed(t, err)
	const claim = `{"stack_id":"s","order_id":"o"}`
	for reserve, want := range map[string]driver.Ending{
		string(bootID): driver.CutShort, "another boot": driver.Unread,
	} {
		dir := t.TempDir()
		for name, content := range map[string]string{
			"work/s/claim.json": claim, "work/s/output": "stored\nnew\nlast", "work/s/output.stored": "7",
			"work/s/whole.tfstate": `{"n":1}`, "work/s/reserve": reserve,
			"work/planning/output": "x", "scratch/123/source/main.tf": "",
		} {
			succeed(t, fsutil.Write(filepath.Join(dir, name), []byte(content)))
		}
		on, got := newExecutor(dir), &recorder{}
		handles, err := on.Leftovers()
		succeed(t, err)
		if !slices.Equal(handles, []executor.Handle{{StackID: "s", OrderID: "o"}}) ||
			len(fsutil.Glob(dir, "*/*")) != 1 {
			t.Errorf("the leftovers are %v, in %v", handles, fsutil.Glob(dir, "*/*"))
		}
		follower := executor.Follower{Executor: on, Observer: got}
		ending, err := follower.Recover(t.Context(), driver.Run{Handle: []byte(claim)})
		succeed(t, err)
		if ending != want || got.state != `{"n":1}` || !slices.Equal(got.lines, []string{"new", "last"}) {
			t.Errorf("got the ending %d, and %+v", ending, got)
		}
	}
}
