package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/format/tarball"
	"cmpd/internal/platform/process"
)

const planFile = "plan"

// Plan is a saved plan. Both parts hold secrets in clear.
type Plan struct {
	// JSON is what `show -json` prints.
	JSON []byte
	// Archive has the plan file, and the files that the plan made, such as a function's zip, which its apply needs.
	Archive []byte
}

// logOnly keeps a plan out of the journal, since it changes nothing.
type logOnly struct{ Observer }

func (logOnly) State(context.Context, []byte) error { return nil }

func (o logOnly) Events(ctx context.Context, events []Event) error {
	for i := range events {
		events[i].Phase = ""
	}
	return o.Observer.Events(ctx, events)
}

// Plan works out what the job would do. Its folder has no claim, so a crash leaves nothing to collect.
func (r *Runner) Plan(ctx context.Context, job Job, observer Observer) (plan Plan, err error) {
	dir, err := r.fill(job)
	if err != nil {
		return plan, err
	}
	defer func() { err = errors.Join(err, dir.remove()) }()
	filled := map[string]fs.FileInfo{}
	if _, err := tarball.Pack(string(dir), func(name string, info fs.FileInfo) bool {
		filled[name] = info
		return false
	}); err != nil {
		return plan, err
	}
	watch := &watcher{dir: dir, observer: logOnly{observer}}
	err = watch.during(ctx, func() error {
		return r.execute(dir, job.root(dir), job.Prepared.Engine, job.env(), func(tf *tfexec.Terraform) error {
			_, err := tf.Plan(ctx, job.planOptions(dir)...)
			return err
		})
	})
	if err != nil {
		return plan, err
	}
	if plan.JSON, err = r.show(ctx, job, dir); err != nil {
		return plan, err
	}
	plan.Archive, err = tarball.Pack(string(dir), func(name string, info fs.FileInfo) bool {
		before := filled[name]
		made := before == nil || !info.IsDir() && (before.Size() != info.Size() || !before.ModTime().Equal(info.ModTime()))
		return name == planFile || made && strings.HasPrefix(name, "source/")
	})
	if err != nil {
		err = fmt.Errorf("keeping the files that the plan made: %w", err)
	}
	return plan, err
}

func (job Job) planOptions(dir folder) []tfexec.PlanOption {
	options := []tfexec.PlanOption{
		tfexec.Out(dir.file(planFile)), tfexec.Destroy(job.Destroy), tfexec.Refresh(!job.NoRefresh),
		tfexec.VarFile(dir.file(variablesFile)), tfexec.VarFile(dir.file(secretsFile)),
	}
	for _, address := range job.Target {
		options = append(options, tfexec.Target(address))
	}
	for _, address := range job.Replace {
		options = append(options, tfexec.Replace(address))
	}
	return options
}

// show starts the supervisor itself: terraform-exec would look for the JSON on a pipe, and the supervisor writes to a file.
func (r *Runner) show(ctx context.Context, job Job, dir folder) ([]byte, error) {
	if err := os.Remove(dir.file(outputFile)); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, process.Self, "show", "-json", dir.file(planFile))
	cmd.Dir, cmd.Env = job.root(dir), process.Environ(r.supervisorEnv(dir, job.Prepared.Engine, job.env()))
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	cmd.SysProcAttr = process.Tied(&syscall.SysProcAttr{}, syscall.SIGTERM)
	exited, err := process.Start(cmd)
	if err == nil {
		err = <-exited
	}
	dir.awaitEngine()
	output, _ := os.ReadFile(dir.file(outputFile))
	var said []byte
	for line := range bytes.Lines(output) {
		if !bytes.HasPrefix(line, []byte("{")) {
			said = append(said, line...)
		} else if err == nil {
			return line, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("%s show gave no plan: %s", job.Prepared.Engine.Name, bytes.TrimSpace(said)), err)
}
