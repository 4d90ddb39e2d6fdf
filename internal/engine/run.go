package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"time"

	"cmpd/internal/jsonval"
	"cmpd/internal/seal"

	"github.com/hashicorp/terraform-exec/tfexec"
)

const (
	// lookEvery is how often the engine's output is read while it runs, and saveEvery how often its state is.
	lookEvery = 100 * time.Millisecond
	saveEvery = time.Second
	// patience is how long a worker keeps trying to store the last state while the database is away.
	patience = 5 * time.Minute
)

// Claim says whose run a work folder holds.
type Claim struct {
	StackID string `json:"stack_id"`
	OrderID string `json:"order_id"`
}

// Job is one apply or destroy.
type Job struct {
	Claim
	Prepared Prepared
	Destroy  bool
	// State is the stack's state so far; nil if it has none.
	State []byte
	// Variables and Env may hold handles. So may Providers: the arguments to replace in provider blocks, by NAME or NAME.ALIAS.
	Variables, Env map[string]any
	Providers      map[string]map[string]any
}

// ErrUnsaved says that the work folder is left as it is, because the observer did not take all that it holds.
var ErrUnsaved = errors.New("the newest state is still on the worker's disk")

// Observer stores what a run brings. After an error it is offered the same again.
type Observer interface {
	// State takes a whole state file that differs from the last.
	State(ctx context.Context, state []byte) error
	Events(ctx context.Context, events []Event) error
}

// Run runs the job until it ends, or until it has stopped gently after ctx ended. The observer gets
// the last state whatever the exit code.
func (r *Runner) Run(ctx context.Context, job Job, observer Observer) error {
	dir := r.workFolder(job.StackID)
	if exists(dir.file(claimFile)) {
		return errors.New("the stack's work folder still holds an earlier order's state")
	}
	if err := job.fill(dir); err != nil {
		return errors.Join(fmt.Errorf("filling the work folder: %w", err), dir.remove())
	}
	exited := make(chan error, 1)
	go func() { exited <- job.execute(ctx, dir) }()

	storing := context.WithoutCancel(ctx)
	watch := &watcher{dir: dir, observer: observer, state: job.State}
	look, save := time.Tick(lookEvery), time.Tick(saveEvery)
	for {
		select {
		// A failure to store is made good by a later round.
		case <-look:
			_ = watch.passEvents(storing, false)
		case <-save:
			_ = watch.passState(storing)
		case err := <-exited:
			if unsaved := watch.finish(storing); unsaved != nil {
				return unsaved
			}
			return errors.Join(watch.explain(err), dir.remove())
		}
	}
}

// workFolder is the same for each order of a stack, since path.cwd and abspath() end up in its state.
func (r *Runner) workFolder(stackID string) folder {
	return folder(filepath.Join(r.Dir, "work", stackID))
}

func (job Job) fill(dir folder) error {
	if err := errors.Join(dir.remove(), copyTree(job.Prepared.dir.source(), dir.source())); err != nil {
		return err
	}
	variables, err := overrideProviders(filepath.Join(dir.source(), job.Prepared.module.Path), job.Providers)
	if err != nil {
		return err
	}
	maps.Copy(variables, job.Variables)
	// Secrets have a file of their own: an error may quote a line of it, and the supervisor removes it.
	plain, secret := map[string]any{}, map[string]any{}
	for name, value := range variables {
		if seal.HasSecret(value) {
			secret[name] = seal.Reveal(value)
		} else {
			plain[name] = value
		}
	}
	for name, value := range map[string]any{variablesFile: plain, secretsFile: secret, claimFile: job.Claim} {
		data, err := jsonval.Marshal(value)
		if err = errors.Join(err, writeFile(dir.file(name), data)); err != nil {
			return err
		}
	}
	state := dir.statePath(job.Prepared.module.Workspace)
	if job.State == nil {
		return os.MkdirAll(filepath.Dir(state), 0o700)
	}
	return writeFile(state, job.State)
}

func (job Job) execute(ctx context.Context, dir folder) error {
	module := job.Prepared.module
	env := map[string]string{}
	for name, value := range job.Env {
		env[name] = jsonval.Text(seal.Reveal(value))
	}
	env[envState] = dir.statePath(module.Workspace)
	return execute(dir, filepath.Join(dir.source(), module.Path), job.Prepared.Engine, env, func(tf *tfexec.Terraform) error {
		// Only -var-file beats a template's own *.auto.tfvars.
		plain, secret := tfexec.VarFile(dir.file(variablesFile)), tfexec.VarFile(dir.file(secretsFile))
		if job.Destroy {
			return tf.DestroyJSON(ctx, io.Discard, plain, secret)
		}
		return tf.ApplyJSON(ctx, io.Discard, plain, secret)
	})
}
