package e2e

import (
	"context"
	"log/slog"
	"testing"

	"github.com/hashicorp/go-version"

	"cmpd/internal/driver/terraform"
	"cmpd/internal/driver/terraform/attach"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/executor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/sandbox"
	. "cmpd/internal/server/servertest"
)

// idleEngine is Terraform's program with all of its folders, and an engine that does nothing.
type idleEngine struct{ *terraform.Machine }

func (idleEngine) Run(ctx context.Context, _ executor.Spec, run *local.Run) (executor.Result, error) {
	for _, name := range []string{"source/main.tf", "state/terraform.tfstate", tfcli.VariablesFile, tfcli.SecretsFile} {
		if err := fsutil.Write(run.Folder.File(name), nil); err != nil {
			return executor.Result{}, err
		}
	}
	engine := binaries.Binary{Path: "/bin/true", Version: Must(version.NewVersion("1.0.0"))}
	return executor.Result{},
		run.Supervise(tfcli.Command(engine, nil, attach.Provider{}), tfcli.LaunchPlain(ctx, run.Folder.Source(), "apply"))
}

// BenchmarkSpeedOfTheSandbox times a run in each mode in turn, from its start until its folder is gone. A real engine's
// time varies by more than the sandbox costs.
func BenchmarkSpeedOfTheSandbox(b *testing.B) {
	runs := map[sandbox.Mode]func(){}
	for _, mode := range []sandbox.Mode{sandbox.Off, sandbox.Auto, sandbox.Strict} {
		dir := &local.DataDir{Path: Write(b, "providers/p", "", "engines/e", "")}
		on := local.New(dir, slog.New(slog.DiscardHandler), idleEngine{terraform.NewMachine(dir, terraform.MachineSettings{})})
		on.Confine(Must(sandbox.New(mode, false)), b.TempDir())
		spec := executor.Spec{Engine: binaries.Terraform, Handle: executor.Handle{StackID: "s", OrderID: "o"}}
		runs[mode] = func() {
			NoErrors(b, on.Start(b.Context(), spec))
			stream := Must(on.Attach(b.Context(), spec.Handle))
			<-stream.Ended()
			if failure := Must(stream.Read(b.Context(), 0)).Result.Failure; failure != nil {
				b.Fatal(failure)
			}
			NoErrors(b, on.Release(spec.Handle))
		}
	}
	var f figures
	for range 150 {
		off := milliseconds(runs[sandbox.Off])
		f.add("ms/off", off)
		f.add("ms/added-by-auto", milliseconds(runs[sandbox.Auto])-off)
		f.add("ms/added-by-strict", milliseconds(runs[sandbox.Strict])-off)
	}
	f.report(b, 50)
}
