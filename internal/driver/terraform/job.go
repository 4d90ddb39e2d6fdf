package terraform

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfplan"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/executor"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// job is a request, with the engine and the providers that were chosen for it.
type job struct {
	driver     Driver
	request    driver.Request
	module     tfspec.Module
	deployment driver.Deployment
	sensitive  tfstate.Sensitive
	redirects  redirects
	// adoption is set for a job that writes its own template.
	adoption *driver.Adoption
}

func (j *job) Plan(ctx context.Context, observer driver.Observer) (*driver.Plan, error) {
	_, plan, err := j.plan(ctx, tfspec.Plan, observer)
	return plan, err
}

// plan runs a command that gives one.
func (j *job) plan(
	ctx context.Context, command string, observer driver.Observer,
) (result executor.Result, _ *driver.Plan, err error) {
	spec, err := j.spec(command, nil)
	if err != nil {
		return result, nil, err
	}
	follower := j.driver.follower(j.request, observer)
	follower.Parse = parserFor(j.request, parseText)
	result, err = run(ctx, follower, spec, j.request)
	if err != nil {
		return result, nil, err
	}
	plan := &driver.Plan{
		Deployment: j.deployment, Basis: j.basis(),
		Archive: result.Artifacts[tfspec.PlanArchive], JSON: result.Artifacts[tfspec.PlanJSON],
	}
	if plan.Shown, err = tfplan.Parse(plan.JSON, j.request.Redactor); err != nil {
		return result, nil, err
	}
	if plan.Judged, err = tfplan.Parse(plan.JSON, nil); err != nil {
		return result, nil, err
	}
	return result, plan, nil
}

// CanApply is false after a credential was rotated, too, since a plan holds its variables.
func (j *job) CanApply(_ context.Context, saved *driver.Plan) (bool, error) {
	return saved.Basis == j.basis(), nil
}

// basis is stored with saved plans, so a change to what it covers makes each of them plan again.
func (j *job) basis() string {
	request := j.request
	values := maps.Clone(request.Variables)
	maps.DeleteFunc(values, func(name string, _ any) bool { return j.isEphemeral(name) })
	all := []any{j.deployment, request.Options, request.Destroy, string(request.State), values}
	for _, name := range slices.Sorted(maps.Keys(request.Providers)) {
		all = append(all, name, request.Providers[name])
	}
	for _, name := range slices.Sorted(maps.Keys(j.redirects.States)) {
		all = append(all, name, string(j.redirects.States[name]))
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(jsonval.Text(seal.Reveal(all)))))
}

// isEphemeral reports whether a variable is one that a plan does not hold.
func (j *job) isEphemeral(name string) bool {
	variable := moduleOf(j.request.Template.Schema).Variable(name)
	return variable != nil && variable.Ephemeral
}

// Discard has nothing to do: a plan leaves nothing behind.
func (*job) Discard(context.Context, *driver.Plan) error { return nil }

func (j *job) Record(*driver.Plan) (driver.Record, error) {
	versions, err := lockfile.Versions(j.deployment.LockFile)
	if err != nil {
		return driver.Record{}, err
	}
	return driver.Record{
		Deployment: j.deployment, Providers: versions, Home: executor.HomeOf(j.request.Place),
		Recipe: []byte(jsonval.Text(recipeOf(j.request))),
		Handle: []byte(jsonval.Text(j.handle())),
	}, nil
}

func (j *job) handle() handle {
	return handle{Handle: handleOf(j.request), Sensitive: j.sensitive,
		SavesSeldom: j.deployment.Engine == binaries.Tofu}
}

func (j *job) Apply(ctx context.Context, plan *driver.Plan, observer driver.Observer) error {
	if j.request.Options.Import != nil {
		plan = nil // it has only shown that the import fits
	}
	spec, err := j.spec(tfspec.Apply, plan)
	if err != nil {
		return err
	}
	return j.handle().apply(ctx, j.request, observer, func(observer driver.Observer) (executor.Result, error) {
		return run(ctx, j.driver.follower(j.request, observer), spec, j.request)
	})
}

// spec gives that of a plan or an apply. Saved is the plan to apply, if any.
func (j *job) spec(command string, saved *driver.Plan) (executor.Spec, error) {
	request := j.request
	providers, values := overrides.ForProviders(request.Providers)
	for name, value := range values {
		if isSecretPath(value) {
			values[name] = tfcli.SecretPath(j.module.Path, jsonval.Text(value))
		}
	}
	maps.Copy(values, request.Variables)
	kept := decodeKept(request.Files)
	settings := tfspec.Settings{
		Engine: binaries.Need{Name: j.deployment.Engine, Exactly: j.deployment.EngineVersion},
		Module: j.module, Destroy: request.Destroy, Options: request.Options, Providers: providers,
		HasNewSource: kept.version != request.Template.Version, Redirects: j.redirects.Overrides,
	}
	if saved != nil {
		repeatsAll := j.repeatsVariables()
		maps.DeleteFunc(values, func(name string, _ any) bool { return !repeatsAll && !j.isEphemeral(name) })
		settings.PlanNeedsVariables = repeatsAll || len(values) > 0
	}
	plain, secret, err := encodeVariables(values)
	if err != nil {
		return executor.Spec{}, fmt.Errorf("encoding the variables: %w", err)
	}
	settings.Variables = plain
	secrets := tfspec.Secrets{Variables: secret, RemoteStates: j.redirects.States}
	if settings.Adoption = j.adoption; j.adoption != nil {
		secrets.Known = knownSecrets(request)
	}
	spec, err := j.driver.newSpec(request, command, settings, secrets)
	if err != nil {
		return spec, err
	}
	spec.ChangesStack, spec.State, spec.Env = command == tfspec.Apply, request.State, map[string]string{}
	for name, value := range request.Env {
		spec.Env[name] = jsonval.Text(seal.Reveal(value))
	}
	spec.Artifacts = map[string][]byte{tfspec.KeptFiles: kept.archive}
	if saved != nil {
		spec.Artifacts[tfspec.PlanArchive] = saved.Archive
	}
	return spec, nil
}

// isSecretPath reports whether a value is the path of one of the run's secret files.
func isSecretPath(value any) bool {
	text, _ := value.(string)
	return strings.HasPrefix(text, driver.SecretsFolder)
}

// repeatsVariables reports whether a saved plan's apply needs all of them again. OpenTofu compares
// the plan's values with a template's own *.auto.tfvars, unless a -var-file beats those.
func (j *job) repeatsVariables() bool {
	v, err := version.NewVersion(j.deployment.EngineVersion)
	return err == nil && j.deployment.Engine == binaries.Tofu && slices.Compare(v.Segments(), []int{1, 8}) >= 0
}

// encodeVariables gives two JSON objects: one with the values that hold no secret, and one with the others, in clear.
func encodeVariables(values map[string]any) (plain, secret []byte, err error) {
	plainValues, secretValues := map[string]any{}, map[string]any{}
	for name, value := range values {
		if seal.HasSecret(value) {
			secretValues[name] = seal.Reveal(value)
		} else {
			plainValues[name] = value
		}
	}
	if plain, err = jsonval.Marshal(plainValues); err != nil {
		return nil, nil, err
	}
	secret, err = jsonval.Marshal(secretValues)
	return plain, secret, err
}
