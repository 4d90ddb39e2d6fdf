// Package engine runs Terraform or OpenTofu: it finds the program, prepares a folder once for each
// template version, and runs one plan, apply or destroy in a copy of it, under a supervisor.
package engine

import (
	"cmp"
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
	"syscall"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/releases"
	tfjson "github.com/hashicorp/terraform-json"

	"cmpd/internal/platform/durable"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/process"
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
	// NetworkMirror, if set, is where other providers come from, instead of their registries.
	NetworkMirror string
	EngineMirror  Mirror
	Offline       bool
	// CancelGrace is how long an engine has to finish what it began, once it is told to stop.
	CancelGrace time.Duration

	// user is whom engines run as; nil for cmpd's own.
	user *syscall.Credential
	// versions holds each program's version, by its path, size and time.
	versions sync.Map
	// turns holds a channel for each thing that is made only once, by its path.
	turns sync.Map
	// caches is held for reading while something is taken from them, and for writing while they are pruned.
	caches sync.RWMutex
}

// Need says which engines will do.
type Need struct {
	Name string
	// Constraints must all hold. Empty ones are left out.
	Constraints []string
	// Last is the version that last ran the stack, if any. An older one may not read what that wrote.
	Last string
}

func meets(v *version.Version, constraints version.Constraints) bool {
	return constraints.Check(v.Core()) && v.GreaterThanOrEqual(oldest)
}

// Check is an Invalid error if no engine meets the need, on this machine or to be downloaded.
func (r *Runner) Check(ctx context.Context, need Need) error {
	_, _, err := r.find(ctx, need)
	return err
}

// Choose gives the newest engine on this machine that meets the need. If there is none, it installs one.
func (r *Runner) Choose(ctx context.Context, need Need, log func(line string)) (Engine, error) {
	r.caches.RLock()
	defer r.caches.RUnlock()
	engine, release, err := r.find(ctx, need)
	if release == nil {
		r.markEngineUsed(engine)
		return engine, err
	}
	log(fmt.Sprintf("Installing terraform %s.", release.Version))
	return r.install(ctx, release)
}

func (r *Runner) find(ctx context.Context, need Need) (best Engine, release *releases.ExactVersion, err error) {
	var constraints version.Constraints
	texts := slices.DeleteFunc(slices.Clone(need.Constraints), func(text string) bool { return text == "" })
	for _, text := range append(texts, ">= "+cmp.Or(need.Last, "0")) {
		parsed, err := version.NewConstraint(text)
		if err != nil {
			return best, nil, fault.New(fault.Invalid, "%q is not a version constraint", text)
		}
		constraints = append(constraints, parsed...)
	}
	var atHand []string
	for _, engine := range r.installed(ctx, need.Name) {
		if !slices.Contains(atHand, engine.String()) {
			atHand = append(atHand, engine.String())
		}
		if meets(engine.Version, constraints) && (best.Version == nil || engine.Version.GreaterThan(best.Version)) {
			best = engine
		}
	}
	if best.Version != nil {
		return best, nil, nil
	}
	remedy := "Put one on PATH or in an --engine-dir"
	if need.Name == Terraform && !r.Offline {
		if release, err = r.EngineMirror.newest(ctx, constraints); release != nil {
			return best, release, nil
		}
		if remedy = "No release meets that either"; err != nil {
			remedy = fmt.Sprintf("None could be downloaded: %.300s", err.Error())
		}
	}
	wanted := need.Name + " " + oldest.String() + " or later"
	if need.Last != "" {
		wanted = need.Name + " " + need.Last + " or later, since a stack never goes back to an older engine,"
	}
	if len(texts) > 0 {
		wanted += fmt.Sprintf(" that meets %q", strings.Join(texts, ", "))
	}
	return best, nil, fault.New(fault.Invalid, "the template needs %s; at hand: %s. %s", wanted, cmp.Or(strings.Join(atHand, ", "), "none"), remedy)
}

func (r *Runner) installed(ctx context.Context, name string) []Engine {
	var engines []Engine
	var downloaded []string
	entries, _ := os.ReadDir(r.downloads())
	for _, entry := range entries {
		downloaded = append(downloaded, filepath.Join(r.downloads(), entry.Name()))
	}
	for _, dir := range slices.Concat(r.EngineDirs, filepath.SplitList(os.Getenv("PATH")), downloaded) {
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
	cmd.Env = process.Environ(baseEnv(r.Dir))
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
	if err := errors.Join(os.MkdirAll(r.Scratch(), 0o700), os.MkdirAll(filepath.Dir(dir), 0o700)); err != nil {
		return err
	}
	temporary, err := os.MkdirTemp(r.Scratch(), "")
	if err != nil {
		return err
	}
	defer removeAll(temporary) //nolint:errcheck // the next start empties the scratch folder
	if err := build(temporary); err != nil {
		return err
	}
	// After a power cut, a template whose files came back empty would plan to destroy its stack.
	return durable.RenameFolder(temporary, dir)
}

// Scratch is the folder for what is half made. Each start empties it.
func (r *Runner) Scratch() string { return filepath.Join(r.Dir, "scratch") }
