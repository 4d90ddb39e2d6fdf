package machine

import (
	"context"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
)

// apply starts the engine once.
func (t *task) apply(ctx context.Context) (executor.Result, error) {
	if err := t.fillWorkFolder(); err != nil {
		return executor.Result{}, err
	}
	launch := tfcli.Launch(t.run, t.root(), func(tf *tfexec.Terraform) error { return t.change(ctx, tf) })
	failure := t.run.Supervise(t.command(), launch)
	files, err := t.packKept()
	if err != nil {
		t.run.Log("Warning: the files that the run has written can't be kept for the next: " + err.Error())
		return executor.Result{}, failure
	}
	return executor.Result{Artifacts: map[string][]byte{tfspec.KeptFiles: files}}, failure
}

func (t *task) change(ctx context.Context, tf *tfexec.Terraform) error {
	plain, secret := t.variableFiles()
	refresh := tfexec.Refresh(!t.Options.NoRefresh)
	switch {
	case t.Options.Forget != "":
		return tf.StateRm(ctx, t.Options.Forget)
	case t.Options.Move != nil:
		return tf.StateMv(ctx, t.Options.Move[0], t.Options.Move[1])
	case t.Options.Import != nil:
		// The plan of an import may update things too, which has passed no policy. This changes only the state.
		for address, id := range t.Options.Import {
			if err := tf.Import(ctx, address, id, plain, secret); err != nil {
				return err
			}
		}
		return nil
	case t.hasPlan() && t.PlanNeedsVariables:
		return tf.Apply(ctx, plain, secret, tfexec.DirOrPlan(t.planFile()))
	case t.hasPlan():
		// Terraform 1.5 refuses -var-file with a saved plan.
		return tf.Apply(ctx, tfexec.DirOrPlan(t.planFile()))
	case t.Destroy:
		return tf.Destroy(ctx, plain, secret, refresh)
	}
	options := []tfexec.ApplyOption{plain, secret, refresh}
	for _, address := range t.Options.Target {
		options = append(options, tfexec.Target(address))
	}
	for _, address := range t.Options.Replace {
		options = append(options, tfexec.Replace(address))
	}
	return tf.Apply(ctx, options...)
}
