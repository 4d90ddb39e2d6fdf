package machine

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/driver/terraform/attach"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/tfcli"
	"cmpd/internal/driver/terraform/tfspec"
	"cmpd/internal/executor/local"
	"cmpd/internal/format/tarball"
	"cmpd/internal/platform/fsutil"
)

// root is the root module's folder in the work folder.
func (t *task) root() string { return filepath.Join(t.run.Folder.Source(), t.Module.Path) }

func (t *task) planFile() string { return t.run.Folder.File(tfcli.PlanFile) }

func (t *task) stateFile() string { return tfcli.StateFile(t.run.Folder, t.Module.Workspace) }

// variableFiles gives them as options, since only -var-file beats a template's own *.auto.tfvars.
func (t *task) variableFiles() (plain, secret *tfexec.VarFileOption) {
	folder := t.run.Folder
	return tfexec.VarFile(folder.File(tfcli.VariablesFile)), tfexec.VarFile(folder.File(tfcli.SecretsFile))
}

func (t *task) command() local.Command {
	command := tfcli.Command(t.binary, t.spec.Env, attach.Chosen(t.prepared.Folder))
	command.StateFile = t.stateFile()
	return command
}

func (t *task) fillWorkFolder() error {
	for _, write := range []func() error{
		t.writeModule, t.writeRemoteStates, t.chooseKeys, t.writeVariables,
		t.writeState, t.unpackKept, t.unpackPlan,
	} {
		if err := write(); err != nil {
			return fmt.Errorf("filling the work folder: %w", err)
		}
	}
	return nil
}

func (t *task) writeModule() error {
	if err := fsutil.CopyTree(t.prepared.Source(), t.run.Folder.Source()); err != nil {
		return err
	}
	if err := t.Providers.Write(t.root()); err != nil || t.spec.Command != tfspec.Plan {
		return err
	}
	return overrides.WriteImports(t.root(), t.Options.Import)
}

func (t *task) writeRemoteStates() error {
	for name, state := range t.secrets.RemoteStates {
		if err := fsutil.Write(filepath.Join(t.run.Folder.File(tfcli.RemoteStatesDir), name), state); err != nil {
			return err
		}
	}
	for dir, override := range t.Redirects {
		if !filepath.IsLocal(dir) {
			return fmt.Errorf("the module at %s is outside the source", dir)
		}
		if err := overrides.WriteLast(filepath.Join(t.run.Folder.Source(), dir), ".tf", []byte(override)); err != nil {
			return err
		}
	}
	return nil
}

// writeVariables gives secrets a file of their own: an error may quote a line of it, and the supervisor removes it.
func (t *task) writeVariables() error {
	if err := fsutil.Write(t.run.Folder.File(tfcli.VariablesFile), t.Variables); err != nil {
		return err
	}
	return fsutil.Write(t.run.Folder.File(tfcli.SecretsFile), t.secrets.Variables)
}

func (t *task) writeState() error {
	if t.spec.State == nil {
		return os.MkdirAll(filepath.Dir(t.stateFile()), 0o700)
	}
	return fsutil.Write(t.stateFile(), t.spec.State)
}

// unpackPlan must come last, so that nothing is written through a link that the plan made.
func (t *task) unpackPlan() error {
	if !t.hasPlan() {
		return nil
	}
	return tarball.Unpack(string(t.run.Folder), bytes.NewReader(t.spec.Artifacts[tfspec.PlanArchive]), nil)
}

// hasPlan is true for an archive that is empty, too. That must fail, and not pass for an apply that needs no plan.
func (t *task) hasPlan() bool {
	_, ok := t.spec.Artifacts[tfspec.PlanArchive]
	return ok
}
