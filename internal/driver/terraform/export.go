package terraform

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/prepared"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/tarball"
	"cmpd/internal/platform/fsutil"
)

// export is a stack on its way into a root module's folder.
type export struct {
	stack  driver.ExportedStack
	recipe recipe
	root   string
}

// Export writes a folder in which the plain engine plans no change.
func (Driver) Export(ctx context.Context, stack driver.ExportedStack, dir string) error {
	e := export{stack: stack, root: filepath.Join(dir, stack.Template.Path)}
	if err := jsonval.Unmarshal(stack.Recipe, &e.recipe); err != nil {
		return fmt.Errorf("reading the stack's recipe: %w", err)
	}
	if err := e.writeSource(ctx, dir); err != nil {
		return fmt.Errorf("unpacking the template: %w", err)
	}
	if err := e.writeModules(ctx); err != nil {
		return fmt.Errorf("unpacking the template's modules: %w", err)
	}
	if err := e.writeKept(dir); err != nil {
		return fmt.Errorf("unpacking the files that its runs have left: %w", err)
	}
	if err := e.writeProviders(); err != nil {
		return fmt.Errorf("writing the providers' settings: %w", err)
	}
	if err := e.writeState(); err != nil {
		return fmt.Errorf("writing the state: %w", err)
	}
	if err := e.writeValues(); err != nil {
		return fmt.Errorf("writing the values: %w", err)
	}
	return fsutil.Write(filepath.Join(e.root, "EXPORTED.md"), []byte(e.instructions()))
}

func (e export) writeSource(ctx context.Context, dir string) error {
	files, err := e.stack.Template.Source.Files(ctx)
	if err != nil {
		return err
	}
	return files.Extract(dir, moduleOf(e.stack.Template.Schema).Repairs)
}

func (e export) writeModules(ctx context.Context) error {
	values := map[string]any{}
	for _, name := range e.recipe.Secrets {
		values[name] = e.stack.Values[name]
	}
	maps.Copy(values, e.recipe.Values)
	template := e.stack.Template
	files, err := template.Source.Downloads(ctx,
		variantOf(e.stack.Deployment.Engine, e.recipe.Network, template, values))
	if err != nil || files == nil {
		return err
	}
	return prepared.ExtractModules(files, e.root)
}

func (e export) writeKept(dir string) error {
	kept := decodeKept(e.stack.Files)
	if len(kept.archive) == 0 {
		return nil
	}
	return tarball.Unpack(dir, bytes.NewReader(kept.archive), func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return kept.version != e.stack.Template.Version && !errors.Is(err, fs.ErrNotExist)
	})
}

func (e export) writeProviders() error {
	if err := e.recipe.Override.Write(e.root); err != nil {
		return err
	}
	return fsutil.Write(filepath.Join(e.root, lockfile.Name), []byte(e.stack.Deployment.LockFile))
}

// exportedBackend names its own folder for workspaces. With the usual one, init would ask to migrate them onto
// themselves.
const exportedBackend = `# The state is in this folder. To move it, delete this file, and run init -migrate-state.
terraform {
  backend "local" { workspace_dir = "workspaces" }
}
`

func (e export) writeState() error {
	if err := overrides.WriteLast(e.root, ".tf", []byte(exportedBackend)); err != nil {
		return err
	}
	dir := e.root
	if workspace := e.recipe.Workspace; !overrides.IsDefaultWorkspace(workspace) {
		if err := overrides.SelectWorkspace(e.root, workspace); err != nil {
			return err
		}
		dir = filepath.Join(e.root, "workspaces", workspace)
	}
	state, err := tfstate.WithWorkspace(e.stack.State, nil)
	if err != nil {
		return err
	}
	return fsutil.Write(filepath.Join(dir, "terraform.tfstate"), state)
}

// writeValues writes the secrets that were ordered too. The other secrets are credentials.
func (e export) writeValues() error {
	values := maps.Clone(e.recipe.Values)
	for _, name := range e.recipe.Secrets {
		if value, ok := e.stack.Values[name]; ok {
			values[name] = value
		}
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(jsonval.Text(values)+"\n"), "", "  "); err != nil {
		return err
	}
	return overrides.WriteLast(e.root, ".auto.tfvars.json", indented.Bytes())
}

func (e export) instructions() string {
	needed := ""
	for _, name := range e.recipe.Secrets {
		if _, written := e.stack.Values[name]; !written {
			needed += fmt.Sprintf("    TF_VAR_%s=…\n", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.recipe.Env)) {
		value := "…"
		if e.recipe.Env[name] != nil {
			value = jsonval.Text(e.recipe.Env[name])
		}
		needed += fmt.Sprintf("    %s=%s\n", name, value)
	}
	text := "# A stack exported from cmpd\n\nThis folder has the stack's state and values, secrets included.\n\n"
	if e.stack.Service != "" {
		text += "The state is cmpd's copy, as its last order left it. The real one is in the stack's workspace at\n" +
			e.stack.Service + ". If a run was started there since, download that one instead.\n\n"
	}
	if moduleOf(e.stack.Template.Schema).ReadsStates() {
		text += "Here, its terraform_remote_state reads the backend that it names. " +
			"If cmpd has taken that state over, the\n" +
			"copy there is stale: put the state back, or read the stack's remote-state address instead.\n\n"
	}
	if needed != "" {
		text += "It holds no credential. cmpd ran it with these settings, which you need in your environment:\n\n"
		text += needed + "\n"
	}
	return text + fmt.Sprintf("Then run `%s init` and `%[1]s plan` here.\n", e.stack.Deployment.Engine)
}
