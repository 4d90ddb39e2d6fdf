// Package binaries finds the programs of Terraform and OpenTofu on this machine, and installs Terraform if none fits.
package binaries

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/releases"
	tfjson "github.com/hashicorp/terraform-json"

	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/process"
)

// The engines, by the name of their program.
const (
	Terraform = "terraform"
	Tofu      = "tofu"
)

// Names lists both engines.
func Names() []string { return []string{Terraform, Tofu} }

// Binary is one engine's program on this machine.
type Binary struct {
	Name, Path string
	Version    *version.Version
}

func (b Binary) String() string { return b.Name + " " + b.Version.String() }

// Env keeps an engine from reading the machine's settings, and from calling home or a metadata service.
func Env() map[string]string {
	return map[string]string{
		"TF_CLI_CONFIG_FILE": os.DevNull, "CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true",
	}
}

// Finder knows the engines of this machine.
type Finder struct {
	DataDir *local.DataDir
	// Dirs are searched before PATH.
	Dirs    []string
	Mirror  Mirror
	Offline bool

	// versions holds each program's version, by its path, size and time.
	versions sync.Map
}

// Check is an Invalid error if no engine meets the need, on this machine or to be downloaded.
func (f *Finder) Check(ctx context.Context, need Need) error {
	_, _, err := f.find(ctx, need)
	return err
}

// CheckInstalled is an error if none on this machine meets the need. It asks nothing of the network.
func (f *Finder) CheckInstalled(ctx context.Context, need Need) error {
	constraints, err := need.constraints()
	if err != nil {
		return err
	}
	installed := f.installedFor(ctx, need)
	if _, ok := newest(installed, constraints); !ok {
		return fault.New(fault.Invalid, "%s", need.unmet(installed))
	}
	return nil
}

// Choose gives the newest engine on this machine that meets the need. If there is none, it installs one.
func (f *Finder) Choose(ctx context.Context, need Need, log func(line string)) (Binary, error) {
	binary, release, err := f.find(ctx, need)
	if err != nil {
		return Binary{}, err
	}
	if release != nil {
		log(fmt.Sprintf("Installing terraform %s.", release.Version))
		return f.install(ctx, release, need)
	}
	if dir := filepath.Dir(binary.Path); filepath.Dir(dir) == f.Downloads() {
		fsutil.Touch(dir) // pruning goes by the time of its last use
	}
	return binary, nil
}

// find gives an engine on this machine, or else the release to install.
func (f *Finder) find(ctx context.Context, need Need) (Binary, *releases.ExactVersion, error) {
	constraints, err := need.constraints()
	if err != nil {
		return Binary{}, nil, err
	}
	installed := f.installedFor(ctx, need)
	if i := slices.IndexFunc(installed, func(b Binary) bool { return b.Version.String() == need.Exactly }); i >= 0 {
		return installed[i], nil, nil
	}
	if best, ok := newest(installed, constraints); ok {
		return best, nil, nil
	}
	remedy := "Put one on PATH or in an --engine-dir"
	if need.Name == Terraform && !f.Offline {
		release, err := f.Mirror.newest(ctx, constraints)
		switch {
		case err != nil:
			remedy = fmt.Sprintf("None could be downloaded: %.300s", err.Error())
		case release == nil:
			remedy = "No release meets that either"
		default:
			return Binary{}, release, nil
		}
	}
	return Binary{}, nil, fault.New(fault.Invalid, "%s. %s", need.unmet(installed), remedy)
}

// newest gives the first of those with the greatest version that meets the constraints.
func newest(binaries []Binary, constraints version.Constraints) (best Binary, ok bool) {
	for _, binary := range binaries {
		if meets(binary.Version, constraints) && (!ok || binary.Version.GreaterThan(best.Version)) {
			best, ok = binary, true
		}
	}
	return best, ok
}

// Installed lists the engines that run, and the programs in an engine folder or among the downloads that don't.
func (f *Finder) Installed(ctx context.Context) (binaries []Binary, broken []string) {
	for _, name := range Names() {
		binaries = append(binaries, f.installed(ctx, name)...)
		for _, dir := range slices.Concat(f.Dirs, f.Downloaded()) {
			path := filepath.Join(dir, name)
			if fsutil.Exists(path) && !slices.ContainsFunc(binaries, func(b Binary) bool { return b.Path == path }) {
				broken = append(broken, path)
			}
		}
	}
	return binaries, broken
}

// Programs lists the files that may be taken for an engine. It starts none of them.
func (f *Finder) Programs() (paths []string) {
	for _, name := range Names() {
		for path := range f.programs(name) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (f *Finder) programs(name string) iter.Seq2[string, fs.FileInfo] {
	return func(yield func(string, fs.FileInfo) bool) {
		for _, dir := range slices.Concat(f.Dirs, filepath.SplitList(os.Getenv("PATH")), f.Downloaded()) {
			path := filepath.Join(dir, name)
			info, err := os.Stat(path)
			if err == nil && !info.IsDir() && info.Mode()&0o111 != 0 && filepath.IsAbs(path) && !yield(path, info) {
				return
			}
		}
	}
}

func (f *Finder) installedFor(ctx context.Context, need Need) []Binary {
	return slices.DeleteFunc(f.installed(ctx, need.Name), func(b Binary) bool {
		return !need.IsUnpublished && strings.HasPrefix(b.Path, filepath.Join(f.Downloads(), forUnpublished))
	})
}

func (f *Finder) installed(ctx context.Context, name string) []Binary {
	var binaries []Binary
	for path, info := range f.programs(name) {
		key := fmt.Sprint(path, info.Size(), info.ModTime())
		known, ok := f.versions.Load(key)
		if !ok {
			var err error
			if known, err = f.askVersion(ctx, path); err != nil {
				continue
			}
			f.versions.Store(key, known)
		}
		binaries = append(binaries, Binary{name, path, known.(*version.Version)})
	}
	return binaries
}

func (f *Finder) askVersion(ctx context.Context, path string) (*version.Version, error) {
	cmd := exec.CommandContext(ctx, path, "version", "-json")
	cmd.Dir = "/"
	cmd.Env = process.Environ(process.PassedOn(), Env())
	var out bytes.Buffer
	cmd.Stdout = &out
	if err := f.DataDir.Ask(cmd); err != nil {
		return nil, err
	}
	var answer tfjson.VersionOutput
	if err := json.Unmarshal(out.Bytes(), &answer); err != nil {
		return nil, err
	}
	return version.NewVersion(answer.Version)
}
