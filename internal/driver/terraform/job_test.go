package terraform

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor"
	"cmpd/internal/executor/executortest"
	"cmpd/internal/platform/seal"
)

// jobWithSecrets is one that needs no executor until it runs.
func jobWithSecrets(t *testing.T) *job {
	request, _ := requestFor(t, "variable \"size\" {}\nvariable \"password\" {}\n"+
		"variable \"token\" { ephemeral = true }")
	request.Settings.Workspace, request.State, request.Options.Target = "dev", []byte(`{}`), []string{"a.b"}
	request.Variables = map[string]any{"size": json.Number("1.50"), "password": seal.Hide("hush"), "token": "brief"}
	request.Env = map[string]any{"REGION": "north", "KEY": seal.Hide("hush")}
	request.Providers = map[string]map[string]any{"aws": {"secret_key": seal.Hide("hush")}}
	return &job{request: request, deployment: driver.Deployment{
		TemplateVersion: "v1", Engine: "terraform", EngineVersion: "1.9.0",
	}}
}

func TestASavedPlanAndARecipeAreAsRelease01StoredThem(t *testing.T) {
	const basis = `[{"template_version":"v1","engine":"terraform","engine_version":"1.9.0","lock_file":""},` +
		`{"Target":["a.b"],"Replace":null,"NoRefresh":false,"Import":null,"Forget":"","Move":null},` +
		`false,"{}",{"password":"hush","size":1.50},"aws",{"secret_key":"hush"}]`
	j := jobWithSecrets(t)
	if ok, err := j.CanApply(t.Context(), &driver.Plan{Basis: fmt.Sprintf("%x", sha256.Sum256([]byte(basis)))}); !ok {
		t.Errorf("the saved plan would be made again: %v", err)
	}
	const recipe = `{"workspace":"dev","override":{` +
		`"blocks":"{\"provider\":{\"aws\":[{\"secret_key\":\"${var.cmpd-aws--secret_key}\"}]}}",` +
		`"declarations":"{\"variable\":{\"cmpd-aws--secret_key\":{\"sensitive\":true}}}"},` +
		`"values":{"size":1.50,"token":"brief"},"secrets":["cmpd-aws--secret_key","password"],` +
		`"env":{"KEY":null,"REGION":"north"}}`
	record, err := j.Record(nil)
	succeed(t, err)
	if string(record.Recipe) != recipe || string(record.Handle) != `{"stack_id":"stack","order_id":"order"}` {
		t.Errorf("the record has %s and %s", record.Recipe, record.Handle)
	}
}

func TestASpecHasOnlyTheVariablesThatItsEngineNeeds(t *testing.T) {
	const allPlain, allSecret = `{"size":1.50,"token":"brief"}`, `{"cmpd-aws--secret_key":"hush","password":"hush"}`
	for _, c := range []struct {
		engine        string
		saved         *driver.Plan
		plain, secret string
	}{
		{"terraform", nil, allPlain, allSecret},
		{"terraform", &driver.Plan{}, `{"token":"brief"}`, `{}`},
		{"tofu", &driver.Plan{}, allPlain, allSecret},
	} {
		j := jobWithSecrets(t)
		j.deployment.Engine = c.engine
		spec, err := j.spec(tfspec.Apply, c.saved)
		succeed(t, err)
		var settings tfspec.Settings
		var secrets tfspec.Secrets
		succeed(t, json.Unmarshal(spec.Settings, &settings))
		succeed(t, json.Unmarshal(spec.Secrets, &secrets))
		if string(settings.Variables) != c.plain || string(secrets.Variables) != c.secret || spec.Env["KEY"] != "hush" {
			t.Errorf("%s gets %s, %s and %v", c.engine, settings.Variables, secrets.Variables, spec.Env)
		}
		if strings.Contains(string(spec.Settings), "hush") {
			t.Errorf("the settings hold a secret: %s", spec.Settings)
		}
	}
}

func TestAFailedApplyIsToldInTheEnginesWords(t *testing.T) {
	diagnostic := func(summary string) string {
		return fmt.Sprintf(`{"type": "diagnostic", "diagnostic": {"severity": "error", "summary": %q}}`, summary)
	}
	for _, c := range []struct {
		cause      executor.Cause
		line, want string
		ending     driver.Ending
	}{
		{executor.EngineFailed, diagnostic("No quota"), "No quota", driver.RanToEnd},
		{executor.EngineFailed, diagnostic("Plugin did not respond"), "Plugin did not respond", driver.CutShort},
		{executor.EngineFailed, "panic: oh", "it failed\npanic: oh", driver.RanToEnd},
		{executor.NoRoom, diagnostic("execution halted"), "it failed\n\nError: execution halted", driver.Unread},
		{executor.ProgramFailed, "a line", "it failed", driver.RanToEnd},
	} {
		j := jobWithSecrets(t)
		j.driver = New(executor.Places{Worker: executortest.NewFake(map[string]executortest.Program{
			"terraform": func(_ context.Context, _ executor.Spec, run *executortest.Run) (executor.Result, error) {
				run.Print(c.line)
				return executor.Result{}, &executor.Failure{Cause: c.cause, Message: "it failed"}
			},
		})}, executor.Limits{}, nil)
		err := j.Apply(t.Context(), nil, &recorder{})
		if err == nil || err.Error() != c.want || driver.EndingOf(err) != c.ending {
			t.Errorf("%s gave %q, with the ending %d", c.line, err, driver.EndingOf(err))
		}
	}
}

func TestKeptFilesGiveWayOnlyToAnotherVersionThanTheirOwn(t *testing.T) {
	j := jobWithSecrets(t)
	for version, isNew := range map[string]bool{j.request.Template.Version: false, "earlier": true} {
		j.request.Files = keptFiles{version, []byte("an\narchive")}.encode()
		spec, err := j.spec(tfspec.Apply, nil)
		succeed(t, err)
		var settings tfspec.Settings
		succeed(t, json.Unmarshal(spec.Settings, &settings))
		if archive := spec.Artifacts[tfspec.KeptFiles]; settings.HasNewSource != isNew || string(archive) != "an\narchive" {
			t.Errorf("the files of %q are %q, and the source counts as new: %t", version, archive, settings.HasNewSource)
		}
	}
}
