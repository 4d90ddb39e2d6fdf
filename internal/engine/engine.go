// Package engine runs Terraform or OpenTofu: it finds the program, prepares a folder once for each
// template version, and runs one apply or destroy in a copy of it, under a supervisor.
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cmpd/internal/fault"

	"github.com/hashicorp/go-version"
	tfjson "github.com/hashicorp/terraform-json"
)

// The engines, by the name of their program.
const (
	Terraform = "terraform"
	Tofu      = "tofu"
)

var oldest = version.Must(version.NewVersion("1.5.7"))

// Engine is one program on this machine.
type Engine struct {
	Name, Path string
	Version    *version.Version
}

func (e Engine) String() string { return e.Name + " " + e.Version.String() }

// Runner runs engines on this machine.
type Runner struct {
	// Dir holds the provider store, the prepared folders and the work folders. It is absolute.
	Dir string
	// EngineDirs are searched before PATH. ProviderDirs are filesystem mirrors.
	EngineDirs, ProviderDirs []string
	Offline                  bool

	// versions holds each program's version, by its path, size and time.
	versions sync.Map
	// turns holds a channel for each thing that is made only once, by its path.
	turns sync.Map
}

// Need says which engines will do.
type Need struct {
	Name string
	// Constraints must all hold. Empty ones are left out.
	Constraints []string
}

// Check is an Invalid error if no engine meets the need.
func (r *Runner) Check(ctx context.Context, need Need) error {
	_, err := r.Choose(ctx, need)
	return err
}

// Choose gives the newest engine that meets the need.
func (r *Runner) Choose(ctx context.Context, need Need) (Engine, error) {
	var constraints version.Constraints
	texts := slices.DeleteFunc(slices.Clone(need.Constraints), func(text string) bool { return text == "" })
	for _, text := range texts {
		parsed, err := version.NewConstraint(text)
		if err != nil {
			return Engine{}, fault.New(fault.Invalid, "%q is not a version constraint", text)
		}
		constraints = append(constraints, parsed...)
	}
	var best Engine
	var atHand []string
	for _, engine := range r.installed(ctx, need.Name) {
		atHand = append(atHand, engine.String())
		meets := constraints.Check(engine.Version.Core()) && engine.Version.GreaterThanOrEqual(oldest)
		if meets && (best.Version == nil || engine.Version.GreaterThan(best.Version)) {
			best = engine
		}
	}
	if best.Version != nil {
		return best, nil
	}
	wanted := need.Name + " " + oldest.String() + " or later"
	if len(texts) > 0 {
		wanted = fmt.Sprintf("a %s that meets %q", need.Name, strings.Join(texts, ", "))
	}
	if len(atHand) == 0 {
		atHand = []string{"none"}
	}
	return Engine{}, fault.New(fault.Invalid, "the template needs %s; at hand: %s. Put one on PATH or in an --engine-dir",
		wanted, strings.Join(slices.Compact(atHand), ", "))
}

func (r *Runner) installed(ctx context.Context, name string) []Engine {
	var engines []Engine
	for _, dir := range slices.Concat(r.EngineDirs, filepath.SplitList(os.Getenv("PATH"))) {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil || info.IsDir() || !filepath.IsAbs(path) {
			continue
		}
		key := fmt.Sprint(path, info.Size(), info.ModTime())
		known, ok := r.versions.Load(key)
		if !ok {
			if known, err = r.askVersion(ctx, path); err != nil {
				continue
			}
			r.versions.Store(key, known)
		}
		engines = append(engines, Engine{name, path, known.(*version.Version)})
	}
	return engines
}

func (r *Runner) askVersion(ctx context.Context, path string) (*version.Version, error) {
	cmd := exec.CommandContext(ctx, path, "version", "-json")
	cmd.Dir = "/"
	for name, value := range baseEnv(r.Dir) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var said tfjson.VersionOutput
	if err := json.Unmarshal(out, &said); err != nil {
		return nil, err
	}
	return version.NewVersion(said.Version)
}

// passedOn is all that an engine sees of cmpd's environment. A worker's own cloud identity is not in it.
var passedOn = []string{
	"PATH", "LANG", "LC_ALL", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

func baseEnv(home string) map[string]string {
	env := map[string]string{
		"HOME": home, "TF_CLI_CONFIG_FILE": os.DevNull,
		"CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true",
	}
	for _, name := range passedOn {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	return env
}

// once fills dir by calling build with a temporary folder, which it then renames, unless dir is
// there already. Of several callers for the same dir, one builds and the others wait.
func (r *Runner) once(ctx context.Context, dir string, build func(temporary string) error) error {
	if exists(dir) {
		return nil
	}
	turn, _ := r.turns.LoadOrStore(dir, make(chan struct{}, 1))
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if exists(dir) {
		return nil
	}
	if err := errors.Join(os.MkdirAll(r.scratch(), 0o700), os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return err
	}
	temporary, err := os.MkdirTemp(r.scratch(), "")
	if err != nil {
		return err
	}
	defer removeAll(temporary) //nolint:errcheck // the next start empties the scratch folder
	if err := build(temporary); err != nil {
		return err
	}
	return os.Rename(temporary, dir)
}

func (r *Runner) scratch() string { return filepath.Join(r.Dir, "scratch") }
