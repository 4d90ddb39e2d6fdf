package machine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/driver/terraform/tfwrite"
	"cmpd/internal/executor"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/fsutil"
)

// maxDrafts is how many plans a template gets. Three or four are the rule, however many resources it has.
const maxDrafts = 12

// adopt writes a template for resources that exist. It only ever plans.
func (t *task) adopt(ctx context.Context) (result executor.Result, err error) {
	if err := t.fillWorkFolder(); err != nil {
		return result, err
	}
	adopted := tfspec.Adopted{Files: driver.Files{}, Addresses: tfwrite.Addresses(t.Adoption.Resources)}
	imported, err := t.importAll(ctx, adopted.Addresses)
	if err != nil {
		return result, err
	}
	schemas, sensitive, err := t.schemas(ctx)
	if err != nil {
		return result, err
	}
	draft, err := tfwrite.NewDraft(*t.Adoption, imported, schemas, t.secrets.Known)
	if err != nil {
		return result, err
	}
	planJSON, err := t.mend(ctx, draft, adopted.Files)
	if err != nil {
		return result, err
	}
	for _, note := range draft.Notes() {
		t.run.Log(note)
	}
	// This state is as the last plan has read it, and knows which resource depends on which.
	state, err := tfwrite.StateOfPlan(t.planFile())
	if err != nil {
		return result, err
	}
	versions, err := lockfile.Versions(t.prepared.LockFile)
	if err != nil {
		return result, err
	}
	if adopted.Files[tfwrite.ProvidersFile], err = tfwrite.Outline(*t.Adoption, versions); err != nil {
		return result, err
	}
	result.Artifacts = map[string][]byte{tfspec.AdoptedState: sensitive.Mark(state.Bytes()), tfspec.PlanJSON: planJSON}
	result.Value, err = json.Marshal(adopted)
	return result, err
}

// importAll gives a state with the resources. The engine reads one that has no block only if it is to generate that,
// so it is asked to. What it generates is thrown away, and so are its errors about that.
func (t *task) importAll(ctx context.Context, addresses []string) (*tfwrite.State, error) {
	const generatedFile = "cmpd_generated.tf"
	ids := map[string]string{}
	for i, address := range addresses {
		ids[address] = t.Adoption.Resources[i].ID
	}
	if err := overrides.WriteImports(t.root(), ids); err != nil {
		return nil, err
	}
	t.run.Log("Reading the resources.")
	problems, failure := t.planQuietly(ctx, tfexec.GenerateConfigOut(generatedFile))
	if ctx.Err() != nil {
		return nil, failure
	}
	problems = slices.DeleteFunc(problems, func(d tfjson.Diagnostic) bool {
		return d.Range != nil && filepath.Base(d.Range.Filename) == generatedFile
	})
	state, err := tfwrite.StateOfPlan(t.planFile())
	if err != nil && len(problems) > 0 {
		return nil, errors.New("the resources could not be read:" + inWords(problems))
	} else if err != nil {
		return nil, errors.Join(failure, err)
	}
	var unread []string
	for i, address := range addresses {
		if !state.Has(address) {
			unread = append(unread, t.Adoption.Resources[i].String())
		}
	}
	if len(unread) > 0 {
		return nil, fmt.Errorf("%s could not be imported:%s", fault.Some(unread, 10), inWords(problems))
	}
	return state, errors.Join(
		os.RemoveAll(filepath.Join(t.root(), generatedFile)), os.Remove(filepath.Join(t.root(), overrides.ImportsFile)))
}

// schemas gives those of the adoption's types, and the marks that this engine leaves out of a state.
func (t *task) schemas(ctx context.Context) (map[string]*tfjson.Schema, tfstate.Sensitive, error) {
	data, err := t.ask(ctx, "providers", "schema", "-json")
	if err != nil {
		return nil, nil, err
	}
	var all struct {
		Providers map[string]struct {
			Types map[string]json.RawMessage `json:"resource_schemas"`
		} `json:"provider_schemas"`
	}
	if err := json.Unmarshal(data, &all); err != nil {
		return nil, nil, fmt.Errorf("reading the providers' schemas: %w", err)
	}
	schemas := map[string]*tfjson.Schema{}
	for _, provider := range all.Providers {
		for _, stray := range t.Adoption.Resources {
			if schema := provider.Types[stray.Type]; schema != nil && schemas[stray.Type] == nil {
				schemas[stray.Type] = &tfjson.Schema{}
				if err := json.Unmarshal(schema, schemas[stray.Type]); err != nil {
					return nil, nil, fmt.Errorf("reading the schema of %s: %w", stray.Type, err)
				}
			}
		}
	}
	if !tfstate.LacksSchemaMarks(t.binary.Version.String()) {
		return schemas, nil, nil
	}
	sensitive, err := tfstate.ReadSchemas(data)
	return schemas, sensitive, err
}

// mend plans the draft until a plan gives no reason to change it. It puts it into files, and gives that plan.
func (t *task) mend(ctx context.Context, draft *tfwrite.Draft, files driver.Files) (planJSON []byte, err error) {
	for n := 1; ; n++ {
		t.run.Log(fmt.Sprintf("Planning draft %d of the template.", n))
		files[tfwrite.MainFile] = draft.Main()
		if err := t.writeDraft(files[tfwrite.MainFile], draft.State()); err != nil {
			return nil, fmt.Errorf("writing the draft: %w", err)
		}
		problems, failure := t.planQuietly(ctx)
		switch {
		case failure == nil:
		case ctx.Err() != nil || len(problems) == 0:
			return nil, failure
		case n < maxDrafts && draft.MendErrors(problems):
			continue
		default:
			return nil, errors.New("no template was found that the provider takes:" + inWords(problems))
		}
		if planJSON, err = t.ask(ctx, "show", "-json", t.planFile()); err != nil || n == maxDrafts {
			return planJSON, err
		}
		if isMended, err := draft.MendChanges(planJSON); err != nil || !isMended {
			return planJSON, err
		}
	}
}

func (t *task) writeDraft(main string, state []byte) error {
	if err := fsutil.Write(filepath.Join(t.root(), tfwrite.MainFile), []byte(main)); err != nil {
		return err
	}
	return fsutil.Write(t.stateFile(), state)
}

// planQuietly gives a plan's errors, and keeps them out of the log.
func (t *task) planQuietly(ctx context.Context, more ...tfexec.PlanOption) (problems []tfjson.Diagnostic, err error) {
	// The supervisor removes the secrets after each command.
	if err := t.writeVariables(); err != nil {
		return nil, err
	}
	launch := tfcli.Launch(t.run, t.root(), func(tf *tfexec.Terraform) error {
		_, err := tf.Plan(ctx, append(t.planOptions(), more...)...)
		return err
	})
	output, err := t.run.Capture(t.run.Folder, t.command(), launch)
	for line := range bytes.Lines(output) {
		var message struct {
			Diagnostic struct {
				tfjson.Diagnostic
				Address string `json:"address"`
			} `json:"diagnostic"`
		}
		if json.Unmarshal(line, &message) != nil || message.Diagnostic.Severity != tfjson.DiagnosticSeverityError {
			continue
		}
		problem := message.Diagnostic.Diagnostic
		if address := message.Diagnostic.Address; address != "" {
			problem.Summary = address + ": " + problem.Summary
		}
		problems = append(problems, problem)
	}
	return problems, err
}

// inWords gives each problem a line of its own.
func inWords(problems []tfjson.Diagnostic) string {
	var lines []string
	for _, problem := range problems {
		line := "\n" + strings.TrimSuffix(problem.Summary+". "+strings.Join(strings.Fields(problem.Detail), " "), " ")
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "")
}
