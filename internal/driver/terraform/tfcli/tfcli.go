// Package tfcli runs one command of Terraform or OpenTofu under the local executor's supervisor. terraform-exec makes
// the command line, and takes the supervisor for the engine.
package tfcli

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/terraform-exec/tfexec"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/attach"
	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/supervisor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/process"
)

// What an engine has at the top of a folder.
const (
	VariablesFile = "variables.tfvars.json"
	SecretsFile   = "secrets.tfvars.json"
	PlanFile      = "plan"
	// RemoteStatesDir holds the outputs of other stacks, as states.
	RemoteStatesDir = "outputs"
	// PrivateDir holds what init signs in with.
	PrivateDir = "private"
)

// UnsavedState is where an engine leaves a state that it could not save, in the root module's folder.
const UnsavedState = "errored.tfstate"

const stateFileName = "terraform.tfstate"

// SecretPath gives the path of a secret file as a provider sees it from the root module. A saved plan holds its
// variables, and may be applied in another folder or on another machine, so it is relative.
func SecretPath(modulePath, path string) string {
	return strings.Replace(path, driver.SecretsFolder, fromModule(modulePath, anyFolder.SecretFiles()), 1)
}

// RemoteStatePath is the same for a file in the RemoteStatesDir.
func RemoteStatePath(modulePath, name string) string {
	return fromModule(modulePath, filepath.Join(anyFolder.File(RemoteStatesDir), name))
}

const anyFolder = local.Folder("/")

func fromModule(modulePath, target string) string {
	relative, _ := filepath.Rel(filepath.Join(anyFolder.Source(), modulePath), target) // both are absolute
	return relative
}

// Layout names those files for the executor.
func Layout() local.Layout {
	return local.Layout{
		Inputs:       []string{PrivateDir, VariablesFile, SecretsFile, RemoteStatesDir},
		Outputs:      []string{PlanFile},
		Secrets:      []string{SecretsFile, RemoteStatesDir},
		StateFiles:   []string{"*/" + stateFileName, stateFileName},
		UnsavedState: UnsavedState,
	}
}

// StateFile is where the local backend keeps a workspace's state.
func StateFile(folder local.Folder, workspace string) string {
	if overrides.IsDefaultWorkspace(workspace) {
		return filepath.Join(folder.StateDir(), stateFileName)
	}
	return filepath.Join(folder.StateDir(), workspace, stateFileName)
}

// Command describes a run of an engine to the supervisor. The provider may be the zero value.
func Command(binary binaries.Binary, env map[string]string, provider attach.Provider) local.Command {
	defaults := binaries.Env()
	// Engines and providers are Go programs that spend much of a run collecting garbage.
	defaults["GOGC"] = "200"
	notes := provider.Notes()
	notes[supervisor.VersionNote] = binary.Version.String()
	return local.Command{
		Path: binary.Path, Defaults: defaults, Env: env, Notes: notes, HasHelper: notes[supervisor.ProgramNote] != "",
	}
}

// Launch gives the launcher for one call of terraform-exec, in a root module's folder.
func Launch(run *local.Run, root string, call func(*tfexec.Terraform) error) local.Launcher {
	return func(env map[string]string) error {
		tf, err := tfexec.NewTerraform(root, process.Self)
		if err != nil {
			return err
		}
		if err := tf.SetEnv(env); err != nil {
			return err
		}
		// After this delay it kills the supervisor, which by then should have killed the engine.
		if err := tf.SetWaitDelay(run.CancelGrace() + 10*time.Second); err != nil {
			return err
		}
		return call(tf)
	}
}

// LaunchPlain gives the launcher for a command whose output is wanted. terraform-exec would look for that on a pipe,
// and the supervisor writes to a file.
func LaunchPlain(ctx context.Context, root string, args ...string) local.Launcher {
	return func(env map[string]string) error {
		cmd := exec.CommandContext(ctx, process.Self, args...)
		cmd.Dir, cmd.Env = root, process.Environ(env)
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
		cmd.SysProcAttr = process.Tied(&syscall.SysProcAttr{}, syscall.SIGTERM)
		return cmd.Run()
	}
}
