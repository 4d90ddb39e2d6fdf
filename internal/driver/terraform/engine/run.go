package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/tarball"
	"cmpd/internal/platform/seal"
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

// Job is one run of an engine.
type Job struct {
	Claim
	driver.Options
	Prepared Prepared
	Destroy  bool
	// State is the stack's state so far; nil if it has none.
	State []byte
	// Variables and Env may hold handles. So may Providers: the arguments to replace in provider blocks, by NAME or NAME.ALIAS.
	Variables, Env map[string]any
	Providers      map[string]map[string]any
	// Plan, if set, is the archive of the plan to apply. It holds the variables, but for the Ephemeral ones.
	Plan      []byte
	Ephemeral []string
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
	dir, err := r.fill(job)
	if err != nil {
		return err
	}
	if err := writeFile(dir.file(claimFile), []byte(jsonval.Text(job.Claim))); err != nil {
		return errors.Join(err, dir.remove())
	}
	env := job.env()
	env[envState] = dir.statePath(job.Prepared.module.Workspace)
	watch := &watcher{dir: dir, observer: observer, state: job.State}
	err = watch.during(ctx, func() error {
		return r.execute(dir, job.root(dir), job.Prepared.Engine, env, func(tf *tfexec.Terraform) error { return job.command(ctx, tf, dir) })
	})
	if errors.Is(err, ErrUnsaved) {
		return err
	}
	return errors.Join(err, dir.remove())
}

// during passes on what the engine brings while it runs, and then the rest.
func (w *watcher) during(ctx context.Context, run func() error) error {
	exited := make(chan error, 1)
	go func() { exited <- run() }()
	ctx = context.WithoutCancel(ctx)
	look, save := time.Tick(lookEvery), time.Tick(saveEvery)
	for {
		select {
		// A failure to store is made good by a later round.
		case <-look:
			_ = w.passEvents(ctx, false)
		case <-save:
			_ = w.passState(ctx)
		case err := <-exited:
			if unsaved := w.finish(ctx); unsaved != nil {
				return unsaved
			}
			return w.explain(err)
		}
	}
}

// workFolder is the same for each order of a stack, since path.cwd and abspath() end up in its state.
func (r *Runner) workFolder(stackID string) folder {
	return folder(filepath.Join(r.Dir, "work", stackID))
}

func (job Job) root(dir folder) string { return filepath.Join(dir.source(), job.Prepared.module.Path) }

func (r *Runner) fill(job Job) (folder, error) {
	dir := r.workFolder(job.StackID)
	if exists(dir.file(claimFile)) {
		return dir, errors.New("the stack's work folder still holds an earlier order's state")
	}
	if err := job.fill(dir); err != nil {
		return dir, errors.Join(fmt.Errorf("filling the work folder: %w", err), dir.remove())
	}
	return dir, nil
}

func (job Job) fill(dir folder) error {
	if err := errors.Join(dir.remove(), copyTree(job.Prepared.dir.source(), dir.source())); err != nil {
		return err
	}
	override, variables := overrideProviders(job.Providers)
	maps.Copy(variables, job.Variables)
	err := errors.Join(override.write(job.root(dir)), writeImports(job.root(dir), job.Import))
	if err == nil && job.Plan != nil {
		maps.DeleteFunc(variables, func(name string, _ any) bool { return !job.repeatsVariables() && !slices.Contains(job.Ephemeral, name) })
	}
	if err != nil {
		return err
	}
	// Secrets have a file of their own: an error may quote a line of it, and the supervisor removes it.
	plain, secret := map[string]any{}, map[string]any{}
	for name, value := range variables {
		if seal.HasSecret(value) {
			secret[name] = seal.Reveal(value)
		} else {
			plain[name] = value
		}
	}
	for name, value := range map[string]any{variablesFile: plain, secretsFile: secret} {
		data, err := jsonval.Marshal(value)
		if err = errors.Join(err, writeFile(dir.file(name), data)); err != nil {
			return err
		}
	}
	state := dir.statePath(job.Prepared.module.Workspace)
	if err = os.MkdirAll(filepath.Dir(state), 0o700); err == nil && job.State != nil {
		err = writeFile(state, job.State)
	}
	if err != nil || job.Plan == nil {
		return err
	}
	// This comes last, so that nothing is written through a link that the plan made.
	return tarball.Unpack(string(dir), bytes.NewReader(job.Plan))
}

// repeatsVariables reports whether a saved plan's apply needs all of them again. OpenTofu compares
// the plan's values with a template's own *.auto.tfvars, unless a -var-file beats those.
func (job Job) repeatsVariables() bool {
	engine := job.Prepared.Engine
	return engine.Name == Tofu && slices.Compare(engine.Version.Segments(), []int{1, 8}) >= 0
}

func (job Job) env() map[string]string {
	attach, _ := os.ReadFile(job.Prepared.dir.file(attachFile))
	env := map[string]string{envAttach: string(attach)}
	for name, value := range job.Env {
		env[name] = jsonval.Text(seal.Reveal(value))
	}
	return env
}

func (job Job) command(ctx context.Context, tf *tfexec.Terraform, dir folder) error {
	// Only -var-file beats a template's own *.auto.tfvars.
	plain, secret, refresh := tfexec.VarFile(dir.file(variablesFile)), tfexec.VarFile(dir.file(secretsFile)), tfexec.Refresh(!job.NoRefresh)
	switch {
	case job.Forget != "":
		return tf.StateRm(ctx, job.Forget)
	case job.Move != nil:
		return tf.StateMv(ctx, job.Move[0], job.Move[1])
	case job.Plan != nil && len(job.Ephemeral) == 0 && !job.repeatsVariables():
		// Terraform 1.5 refuses -var-file with a saved plan.
		return tf.Apply(ctx, tfexec.DirOrPlan(dir.file(planFile)))
	case job.Plan != nil:
		return tf.Apply(ctx, plain, secret, tfexec.DirOrPlan(dir.file(planFile)))
	case job.Destroy:
		return tf.Destroy(ctx, plain, secret, refresh)
	}
	options := []tfexec.ApplyOption{plain, secret, refresh}
	for _, address := range job.Target {
		options = append(options, tfexec.Target(address))
	}
	for _, address := range job.Replace {
		options = append(options, tfexec.Replace(address))
	}
	return tf.Apply(ctx, options...)
}
