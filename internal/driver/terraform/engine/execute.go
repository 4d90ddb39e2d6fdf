package engine

import (
	"errors"
	"maps"
	"os"
	"runtime"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/platform/process"
)

func (r *Runner) supervisorEnv(dir folder, engine Engine, extra map[string]string) map[string]string {
	env := baseEnv(dir.home())
	// Engines and providers are Go programs that spend much of a run collecting garbage. An account's env can set another value.
	env["GOGC"] = "200"
	maps.Copy(env, r.forEngine(extra))
	maps.Copy(env, map[string]string{
		process.RoleVariable: SupervisorRole, envEngine: engine.Path, envVersion: engine.Version.String(), envFolder: string(dir),
		envGrace: r.CancelGrace.String(),
		// A binary built with the race detector would wait a second as it exits.
		"GORACE": "atexit_sleep_ms=0",
	})
	return env
}

// execute runs one command of terraform-exec, with the supervisor for its program.
func (r *Runner) execute(dir folder, root string, engine Engine, env map[string]string, command func(*tfexec.Terraform) error) error {
	tf, err := tfexec.NewTerraform(root, process.Self)
	if err != nil {
		return err
	}
	err = errors.Join(os.MkdirAll(dir.home(), 0o700), tf.SetEnv(r.supervisorEnv(dir, engine, env)), tf.SetWaitDelay(r.CancelGrace+10*time.Second))
	if err != nil {
		return err
	}
	// The supervisor takes the end of this thread for the worker's death.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = command(tf)
	dir.awaitEngine()
	return err
}

func baseEnv(home string) map[string]string {
	env := process.PassedOn()
	maps.Copy(env, map[string]string{"HOME": home, "TF_CLI_CONFIG_FILE": os.DevNull, "CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true"})
	return env
}
