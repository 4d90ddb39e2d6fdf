package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"cmpd/internal/format/jsonval"
)

// Provider is one entry of a lock file.
type Provider struct {
	Address     string   `hcl:"address,label"`
	Version     string   `hcl:"version"`
	Constraints string   `hcl:"constraints,optional"`
	Hashes      []string `hcl:"hashes,optional"`
}

// ParseLockFile reads the providers of a lock file, which may be empty.
func ParseLockFile(text string) ([]Provider, error) {
	var lock struct {
		Providers []Provider `hcl:"provider,block"`
		Rest      hcl.Body   `hcl:",remain"`
	}
	file, diagnostics := hclsyntax.ParseConfig([]byte(text), lockFileName, hcl.InitialPos)
	if !diagnostics.HasErrors() {
		diagnostics = gohcl.DecodeBody(file.Body, nil, &lock)
	}
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	return lock.Providers, nil
}

func readLockFile(root string) (text []byte, providers []Provider, err error) {
	text, _ = os.ReadFile(filepath.Join(root, lockFileName)) // there is none without providers
	providers, err = ParseLockFile(string(text))
	return text, providers, err
}

func writeLockFile(root string, providers []Provider) error {
	var out []byte
	for _, p := range providers {
		out = fmt.Appendf(out, "provider %q {\n  version = %q\n", p.Address, p.Version)
		if len(p.Hashes) > 0 {
			out = fmt.Appendf(out, "  hashes = %s\n", jsonval.Text(p.Hashes))
		}
		out = append(out, "}\n"...)
	}
	return writeFile(filepath.Join(root, lockFileName), out)
}

// adaptLockFile rewrites a template's own lock file for this init. It gives the entries whose hashes
// it had to leave out, for a look afterwards.
//
// A lock file has an h1 hash for each platform that its author ran init on, and from a registry also the
// zh hash of each platform's archive. Only those can speak for this platform, and only of an archive.
func adaptLockFile(root string, engine Engine, module Module, mirrors []string) (unchecked []Provider, err error) {
	_, providers, err := readLockFile(root)
	if err != nil {
		return nil, err
	}
	var kept []Provider
	for _, p := range providers {
		if overruled(p, module.ProviderVersions) {
			continue
		}
		// OpenTofu's registry has its own builds of the same versions.
		if rest, ok := strings.CutPrefix(p.Address, defaultHosts[Terraform]+"/"); ok && engine.Name == Tofu {
			moved := Provider{Address: defaultHosts[Tofu] + "/" + rest, Version: p.Version}
			if !slices.ContainsFunc(providers, func(other Provider) bool { return other.Address == moved.Address }) {
				kept = append(kept, moved)
			}
		}
		unpacked := slices.ContainsFunc(mirrors, func(dir string) bool { return exists(filepath.Join(dir, p.Address, p.Version, platform)) })
		if len(p.Hashes) > 0 && (unpacked || !slices.ContainsFunc(p.Hashes, func(hash string) bool { return strings.HasPrefix(hash, "zh:") })) {
			unchecked, p.Hashes = append(unchecked, p), nil
		}
		kept = append(kept, p)
	}
	return unchecked, writeLockFile(root, kept)
}

// Overrules reports whether constraints, by source address, rule out a version in a lock file.
func Overrules(wanted map[string]string, lockFile string) bool {
	providers, _ := ParseLockFile(lockFile)
	return slices.ContainsFunc(providers, func(p Provider) bool { return overruled(p, wanted) })
}

// overruled reports whether the item asks for another version of a provider than the lock file has.
func overruled(p Provider, wanted map[string]string) bool {
	for source, text := range wanted {
		constraints, errConstraint := version.NewConstraint(text)
		locked, errVersion := version.NewVersion(p.Version)
		if strings.HasSuffix("/"+p.Address, "/"+source) && errors.Join(errConstraint, errVersion) == nil && !constraints.Check(locked) {
			return true
		}
	}
	return false
}

// constrainProviders adds a module that asks for those versions, so that they hold beside the template's own
// constraints, which an override would replace. Only init needs it, and remove takes it away again.
func constrainProviders(root string, versions map[string]string) (remove func() error, err error) {
	const name = "cmpd_provider_versions"
	if len(versions) == 0 {
		return func() error { return nil }, nil
	}
	type object = map[string]any
	required := object{}
	for source, constraint := range versions {
		required[fmt.Sprint("p", len(required))] = object{"source": source, "version": constraint}
	}
	call, dir := filepath.Join(root, name+".tf.json"), filepath.Join(root, name)
	return func() error { return errors.Join(os.Remove(call), os.RemoveAll(dir)) }, errors.Join(
		writeFile(filepath.Join(dir, "main.tf.json"), []byte(jsonval.Text(object{"terraform": object{"required_providers": required}}))),
		writeFile(call, []byte(jsonval.Text(object{"module": object{name: object{"source": "./" + name}}}))))
}
