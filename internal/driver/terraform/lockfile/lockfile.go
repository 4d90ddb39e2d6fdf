// Package lockfile reads and writes the file in which an engine pins a template's providers.
package lockfile

import (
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
	"cmpd/internal/platform/fsutil"
)

// Name is that of the file, in a root module's folder.
const Name = ".terraform.lock.hcl"

// Provider is one entry of a lock file.
type Provider struct {
	Address     string   `hcl:"address,label"`
	Version     string   `hcl:"version"`
	Constraints string   `hcl:"constraints,optional"`
	Hashes      []string `hcl:"hashes,optional"`
}

// Parse reads the providers of a lock file, which may be empty.
func Parse(text string) ([]Provider, error) {
	file, diagnostics := hclsyntax.ParseConfig([]byte(text), Name, hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil, diagnostics
	}
	var lock struct {
		Providers []Provider `hcl:"provider,block"`
		Rest      hcl.Body   `hcl:",remain"`
	}
	if diagnostics := gohcl.DecodeBody(file.Body, nil, &lock); diagnostics.HasErrors() {
		return nil, diagnostics
	}
	return lock.Providers, nil
}

// Read reads the lock file in a folder. A module that has no providers has none.
func Read(dir string) (text []byte, providers []Provider, err error) {
	text, _ = os.ReadFile(filepath.Join(dir, Name))
	providers, err = Parse(string(text))
	return text, providers, err
}

// Write writes one into a folder.
func Write(dir string, providers []Provider) error {
	return fsutil.Write(filepath.Join(dir, Name), []byte(Format(providers)))
}

// Format gives the text of a lock file.
func Format(providers []Provider) string {
	var out []byte
	for _, p := range providers {
		out = fmt.Appendf(out, "provider %q {\n  version = %q\n", p.Address, p.Version)
		if len(p.Hashes) > 0 {
			out = fmt.Appendf(out, "  hashes = %s\n", jsonval.Text(p.Hashes))
		}
		out = append(out, "}\n"...)
	}
	return string(out)
}

// Overrules reports whether constraints, by source address, rule out a version in a lock file.
func Overrules(wanted map[string]string, lockFile string) bool {
	providers, _ := Parse(lockFile) // one that is broken pins nothing
	return slices.ContainsFunc(providers, func(p Provider) bool { return p.IsOverruled(wanted) })
}

// IsOverruled reports whether constraints, by source address, ask for another version of the provider.
func (p Provider) IsOverruled(wanted map[string]string) bool {
	locked, err := version.NewVersion(p.Version)
	if err != nil {
		return false
	}
	for source, text := range wanted {
		constraints, err := version.NewConstraint(text)
		if err == nil && strings.HasSuffix("/"+p.Address, "/"+source) && !constraints.Check(locked) {
			return true
		}
	}
	return false
}

// Versions gives that of each provider in a lock file, by its address.
func Versions(text string) (map[string]string, error) {
	locked, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("reading the lock file: %w", err)
	}
	versions := map[string]string{}
	for _, provider := range locked {
		versions[provider.Address] = provider.Version
	}
	return versions, nil
}
