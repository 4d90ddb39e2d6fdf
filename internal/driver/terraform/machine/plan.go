package machine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/format/tarball"
)

// plan works out what an apply would do.
func (t *task) plan(ctx context.Context) (executor.Result, error) {
	if err := t.fillWorkFolder(); err != nil {
		return executor.Result{}, err
	}
	before, err := listFiles(string(t.run.Folder))
	if err != nil {
		return executor.Result{}, fmt.Errorf("listing the work folder: %w", err)
	}
	launch := tfcli.Launch(t.run, t.root(), func(tf *tfexec.Terraform) error {
		_, err := tf.Plan(ctx, t.planOptions()...)
		return err
	})
	if err := t.run.Supervise(t.command(), launch); err != nil {
		return executor.Result{}, err
	}
	planJSON, err := t.ask(ctx, "show", "-json", t.planFile())
	if err != nil {
		return executor.Result{}, err
	}
	archive, err := t.packPlan(before)
	if err != nil {
		return executor.Result{}, fmt.Errorf("keeping the files that the plan made: %w", err)
	}
	return executor.Result{Artifacts: map[string][]byte{tfspec.PlanArchive: archive, tfspec.PlanJSON: planJSON}}, nil
}

func (t *task) planOptions() []tfexec.PlanOption {
	plain, secret := t.variableFiles()
	options := []tfexec.PlanOption{
		tfexec.Out(t.planFile()), tfexec.Destroy(t.Destroy), tfexec.Refresh(!t.Options.NoRefresh), plain, secret,
	}
	for _, address := range t.Options.Target {
		options = append(options, tfexec.Target(address))
	}
	for _, address := range t.Options.Replace {
		options = append(options, tfexec.Replace(address))
	}
	return options
}

// ask runs a command that prints one line of JSON, and gives that.
func (t *task) ask(ctx context.Context, args ...string) ([]byte, error) {
	output, err := t.run.Capture(t.run.Folder, t.command(), tfcli.LaunchPlain(ctx, t.root(), args...))
	var text []byte
	for line := range bytes.Lines(output) {
		if !bytes.HasPrefix(line, []byte("{")) {
			text = append(text, line...)
		} else if err == nil {
			return line, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("%s %s gave no JSON: %s", t.binary.Name, args[0], bytes.TrimSpace(text)), err)
}

// packPlan archives the plan file, and what the plan has made or changed in the source.
func (t *task) packPlan(before listing) ([]byte, error) {
	return tarball.Pack(string(t.run.Folder), func(name string, now fs.FileInfo) bool {
		if !strings.HasPrefix(name, "source/") {
			return name == tfcli.PlanFile
		}
		return before.differs(name, now)
	})
}
