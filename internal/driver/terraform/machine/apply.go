package machine

import (
	"context"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/executor"
)

// apply starts the engine once.
func (t *task) apply(ctx context.Context) (executor.Result, error) {
	if err := t.fillWorkFolder(); err != nil {
		return executor.Result{}, err
	}
	launch := tfcli.Launch(t.run, t.root(), func(tf *tfexec.Terraform) error { return t.change(ctx, tf) })
	return executor.Result{}, t.run.Supervise(t.command(), launch)
}

func (t *task) change(ctx context.Context, tf *tfexec.Terraform) error {
	plain, secret := t.variableFiles()
	refresh := tfexec.Refresh(!t.Options.NoRefresh)
	switch {
	case t.Options.Forget != "":
		return tf.StateRm(ctx, t.Options.Forget)
	case t.Options.Move != nil:
		return tf.StateMv(ctx, t.Options.Move[0], t.Options.Move[1])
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
