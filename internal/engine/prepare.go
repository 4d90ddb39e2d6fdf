package engine

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"cmpd/internal/process"

	"github.com/hashicorp/terraform-exec/tfexec"
)

// Module is a root module to run.
type Module struct {
	// Version identifies the content of the source.
	Version string
	// Path is the root module's folder in the source.
	Path string
	// Extract writes the source into a folder.
	Extract func(ctx context.Context, dir string) error
	// Remote lists the modules that it takes from a registry or a URL.
	Remote []string
	// LockFile, if set, takes the place of the template's own.
	LockFile  string
	Workspace string
}

var workspaceName = regexp.MustCompile(`^([\w-][\w.-]{0,89})?$`)

// CheckWorkspace is an error if the name, which may be empty, can't be a workspace's.
func CheckWorkspace(name string) error {
	if !workspaceName.MatchString(name) {
		return errors.New("a workspace's name has up to 90 letters, digits, _, - and ., and does not start with a dot")
	}
	return nil
}

// Prepared is a folder in which init has run. A copy of it needs no init.
type Prepared struct {
	Engine Engine
	// LockFile holds the providers that init chose, with their hashes.
	LockFile string
	dir      folder
	module   Module
}

func (r *Runner) preparedDir(engine Engine, module Module, lockFile string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{module.Version, engine.String(), module.Workspace, lockFile}))
	return filepath.Join(r.Dir, "prepared", fmt.Sprintf("%x", sum[:16]))
}

// Prepare gives the prepared folder for a module, running init if there is none yet. It calls
// starting first in that case.
func (r *Runner) Prepare(ctx context.Context, engine Engine, module Module, starting func()) (Prepared, error) {
	if r.Offline && len(module.Remote) > 0 {
		return Prepared{}, fmt.Errorf("the template calls the module %s, and --offline forbids downloading it: "+
			"copy it into the source, and call it by a relative path", strings.Join(module.Remote, ", "))
	}
	dir := r.preparedDir(engine, module, module.LockFile)
	err := r.once(ctx, dir, func(temporary string) error {
		starting()
		return r.initialize(ctx, folder(temporary), engine, module)
	})
	if err != nil {
		return Prepared{}, err
	}
	lockFile, err := os.ReadFile(folder(dir).file(lockFileName))
	if err != nil {
		return Prepared{}, err
	}
	// The stack's later orders ask for this lock file, and this folder serves them too.
	_ = os.Symlink(filepath.Base(dir), r.preparedDir(engine, module, string(lockFile)))
	dir, err = filepath.EvalSymlinks(dir)
	return Prepared{Engine: engine, LockFile: string(lockFile), dir: folder(dir), module: module}, err
}

func (r *Runner) initialize(ctx context.Context, dir folder, engine Engine, module Module) error {
	root := filepath.Join(dir.source(), module.Path)
	if err := module.Extract(ctx, dir.source()); err != nil {
		return fmt.Errorf("unpacking the template: %w", err)
	}
	statePath, err := overrideBackend(dir, root)
	if err != nil {
		return err
	}
	files := map[string][]byte{dir.file(cliConfigFile): r.cliConfig()}
	if module.LockFile != "" {
		files[filepath.Join(root, lockFileName)] = []byte(module.LockFile)
	}
	if module.Workspace != "" && module.Workspace != "default" {
		files[filepath.Join(root, ".terraform", "environment")] = []byte(module.Workspace)
		files[dir.statePath(module.Workspace)] = nil
	}
	for path, data := range files {
		if err := writeFile(path, data); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(r.store(), 0o700); err != nil {
		return err
	}
	env := map[string]string{"TF_CLI_CONFIG_FILE": dir.file(cliConfigFile)}
	if err := execute(dir, root, engine, env, func(tf *tfexec.Terraform) error { return tf.Init(ctx) }); err != nil {
		return r.initError(dir, engine, err)
	}
	if err := checkBackend(root, statePath); err != nil {
		return err
	}
	return r.settleProviders(ctx, dir, root)
}

// execute runs one command of terraform-exec, with the supervisor for its program.
func execute(dir folder, root string, engine Engine, extra map[string]string, command func(*tfexec.Terraform) error) error {
	tf, err := tfexec.NewTerraform(root, process.Self)
	if err != nil {
		return err
	}
	env := baseEnv(dir.home())
	maps.Copy(env, extra)
	maps.Copy(env, map[string]string{
		process.RoleVariable: SupervisorRole, envEngine: engine.Path, envVersion: engine.Version.String(), envFolder: string(dir),
		// A binary built with the race detector would wait a second as it exits.
		"GORACE": "atexit_sleep_ms=0",
	})
	if err := errors.Join(os.MkdirAll(dir.home(), 0o700), tf.SetEnv(env), tf.SetWaitDelay(cancelGrace+10*time.Second)); err != nil {
		return err
	}
	// The supervisor takes the end of this thread for the worker's death.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = command(tf)
	dir.awaitEngine()
	return err
}

// overrideBackend points the template at a local state outside its source, and gives that path.
// The path is relative, so that it holds in each copy of the folder.
func overrideBackend(dir folder, root string) (string, error) {
	state, err := filepath.Rel(root, dir.statePath(""))
	if err != nil {
		return "", err
	}
	path, err := lastOverride(root, ".tf")
	if err != nil {
		return "", err
	}
	text := fmt.Appendf(nil, "terraform {\n  backend \"local\" {\n    path          = %q\n    workspace_dir = %q\n  }\n}\n",
		state, filepath.Dir(state))
	return state, writeFile(path, text)
}

// checkBackend makes sure of the override. With another backend, the state would go elsewhere and the engine would exit 0.
func checkBackend(root, statePath string) error {
	var recorded struct {
		Backend struct {
			Type   string `json:"type"`
			Config struct {
				Path string `json:"path"`
			} `json:"config"`
		} `json:"backend"`
	}
	data, err := os.ReadFile(filepath.Join(root, ".terraform", "terraform.tfstate"))
	if err == nil {
		err = json.Unmarshal(data, &recorded)
	}
	if err != nil {
		return fmt.Errorf("reading the backend that init recorded: %w", err)
	}
	if recorded.Backend.Type != "local" || recorded.Backend.Config.Path != statePath {
		return fmt.Errorf("the template would keep its state in the backend %q, where cmpd can't save it", recorded.Backend.Type)
	}
	return nil
}

func (r *Runner) settleProviders(ctx context.Context, dir folder, root string) error {
	lockFile, _ := os.ReadFile(filepath.Join(root, lockFileName)) // there is none without providers
	providers, err := ParseLockFile(string(lockFile))
	if err != nil {
		return err
	}
	for _, provider := range providers {
		if err := r.moveToStore(ctx, root, provider); err != nil {
			return err
		}
	}
	return errors.Join(writeFile(dir.file(lockFileName), lockFile), writeFile(filepath.Join(root, lockFileName), withoutHashes(providers)))
}

func (r *Runner) initError(dir folder, engine Engine, cause error) error {
	output, _ := os.ReadFile(dir.file(outputFile))
	_, said, found := strings.Cut(string(output), "Error: ")
	if !found {
		return fmt.Errorf("%s init: %w %s", engine.Name, cause, output)
	}
	said = strings.TrimSpace(said)
	if r.Offline && strings.Contains(said, "provider") {
		said += "\n\ncmpd is --offline. Put the provider in a --provider-dir, as HOST/NAMESPACE/TYPE/VERSION/" + platform +
			"/; `" + engine.Name + " providers mirror DIR` makes such a folder."
	}
	return fmt.Errorf("%s init: %s", engine.Name, said)
}
