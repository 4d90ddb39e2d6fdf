package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
	"cmpd/internal/platform/sandbox"
)

func inEachSandbox(t *testing.T, test func(t *testing.T, mode sandbox.Mode)) {
	for _, mode := range []sandbox.Mode{sandbox.Auto, sandbox.Strict} {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

func TestAnEngineCannotForgeTheSupervisorsFiles(t *testing.T) {
	inEachSandbox(t, func(t *testing.T, mode sandbox.Mode) {
		dir, spec := t.TempDir(), shellSpec(`ls ..; for f in claim.json result.json output supervisor.lock whole.tfstate
			do echo '{"forged":1}' > ../$f; done; printf '{"n":1}' > "$STATE"; `+wait)
		on := newConfined(dir, mode)
		succeed(t, executortest.RunUntilWaiting(t.Context(), on, spec))
		for _, path := range fsutil.Glob(dir, "work/*/*") {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), "forged") {
				t.Errorf("%s has %s", path, data)
			}
		}
		succeed(t, on.Cancel(t.Context(), spec.Handle))
		stream, err := on.Attach(t.Context(), spec.Handle)
		succeed(t, err)
		<-stream.Ended()
		chunk, err := stream.Read(t.Context(), 0)
		succeed(t, err)
		if got := fmt.Sprintf("%s", chunk.Lines); !strings.HasPrefix(got, "[home source state tmp "+executortest.Waiting) {
			t.Errorf("the engine printed %s", got)
		}
	})
}

func TestASandboxedEngineSavesItsStateWhenItsSupervisorIsKilled(t *testing.T) {
	inEachSandbox(t, func(t *testing.T, mode sandbox.Mode) {
		dir, spec := t.TempDir(), shellSpec(`stop() { sleep 0.1; printf '{"n":2}' > "$STATE"; exit 1; }; trap stop INT; `+wait)
		on := newConfined(dir, mode)
		succeed(t, executortest.RunUntilWaiting(t.Context(), on, spec))
		var group []byte
		for len(group) == 0 {
			time.Sleep(time.Millisecond)
			group, _ = os.ReadFile(filepath.Join(dir, "work", spec.Handle.StackID, "group"))
		}
		status, err := os.ReadFile("/proc/" + string(group) + "/status")
		succeed(t, err)
		_, rest, _ := strings.Cut(string(status), "PPid:")
		supervisor, err := strconv.Atoi(strings.Fields(rest)[0])
		succeed(t, err)
		succeed(t, syscall.Kill(supervisor, syscall.SIGKILL))
		stream, err := on.Attach(t.Context(), spec.Handle)
		succeed(t, err)
		<-stream.Ended()
		state, err := stream.State(t.Context())
		succeed(t, err)
		if left := process.In(dir, func(process.Info) bool { return true }); string(state) != `{"n":2}` || left != nil {
			t.Errorf("the state is %s, and %v still run", state, left)
		}
	})
}

// If the supervisor's loader saw the variable, it would load a template's code outside the sandbox.
func TestAUsersVariableTakesEffectOnlyInTheSandbox(t *testing.T) {
	dir, spec := t.TempDir(), shellSpec(`echo "got $LD_BIND_NOW"; `+wait)
	spec.Env = map[string]string{"LD_BIND_NOW": "1"}
	on := newConfined(dir, sandbox.Auto)
	succeed(t, executortest.RunUntilWaiting(t.Context(), on, spec))
	supervisors := process.In(dir, func(p process.Info) bool { return p.PID == p.Group && p.Name != "sh" })
	if len(supervisors) != 1 {
		t.Fatalf("the supervisors are %v", supervisors)
	}
	env, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", supervisors[0]))
	succeed(t, err)
	succeed(t, on.Cancel(t.Context(), spec.Handle))
	stream, err := on.Attach(t.Context(), spec.Handle)
	succeed(t, err)
	<-stream.Ended()
	chunk, err := stream.Read(t.Context(), 0)
	succeed(t, err)
	if slices.Contains(strings.Split(string(env), "\x00"), "LD_BIND_NOW=1") || string(chunk.Lines[0]) != "got 1" {
		t.Errorf("the supervisor has %q, and the engine printed %s", env, chunk.Lines)
	}
}

func TestWhatTheDataFolderLinksToIsHiddenToo(t *testing.T) {
	inEachSandbox(t, func(t *testing.T, mode sandbox.Mode) {
		dir, elsewhere, got := t.TempDir(), t.TempDir(), &recorder{}
		succeed(t, fsutil.Write(elsewhere+"/key", []byte("hush")))
		succeed(t, fsutil.Write(elsewhere+"/work/other/secret", []byte("hush")))
		for _, name := range []string{"key", "work"} {
			succeed(t, os.Symlink(filepath.Join(elsewhere, name), filepath.Join(dir, name)))
		}
		spec := shellSpec(fmt.Sprintf(`cat '%s/key' '%[1]s/work/other/secret' 2>/dev/null; touch "$HOME/f" && echo ran`, elsewhere))
		spec.ChangesStack = false
		_, err := executor.Follower{Executor: newConfined(dir, mode), Observer: got}.Run(t.Context(), spec)
		if err != nil || !slices.Equal(got.lines, []string{"ran"}) {
			t.Errorf("the engine printed %q: %v", got.lines, err)
		}
	})
}
