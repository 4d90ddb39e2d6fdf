// Package attach chooses a provider that is started once for a run, for the engine to attach to. Left to itself, an
// engine starts a provider anew for each phase of a run, which costs seconds for a large one.
package attach

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"

	"cmpd/internal/driver/terraform/lockfile"
	"cmpd/internal/driver/terraform/providers"
	"cmpd/internal/driver/terraform/supervisor"
	"cmpd/internal/executor/local"
	"cmpd/internal/platform/fsutil"
)

const (
	// attachable is the one provider that this is tested with.
	attachable = "/hashicorp/aws"
	// chosenFile, in a prepared folder, holds the provider's address and program, on two lines.
	chosenFile = "attach"
)

// Provider is one that the engine can attach to. The zero value is none.
type Provider struct {
	Address string
	// Program is relative to the root module, so that it holds in a data folder that has been moved.
	Program string
}

// Notes gives those that make the supervisor start the provider.
func (p Provider) Notes() map[string]string {
	return map[string]string{supervisor.AddressNote: p.Address, supervisor.ProgramNote: p.Program}
}

// Chosen gives the provider that Choose has noted in a prepared folder, if any.
func Chosen(folder local.Folder) Provider {
	text, _ := os.ReadFile(folder.File(chosenFile))
	address, program, _ := strings.Cut(string(text), "\n")
	return Provider{address, program}
}

// Choose notes a provider in a folder where init has run, if the root module can do with one process of it.
func Choose(folder local.Folder, root string, locked []lockfile.Provider) error {
	locked = slices.DeleteFunc(slices.Clone(locked), func(p lockfile.Provider) bool {
		return !strings.HasSuffix(p.Address, attachable)
	})
	if len(locked) != 1 || !hasOneConfiguration(root) {
		return nil
	}
	dir := providers.InMirror(providers.InstalledDir("."), locked[0])
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "terraform-provider-") {
			program := filepath.Join(dir, entry.Name())
			return fsutil.Write(folder.File(chosenFile), []byte(locked[0].Address+"\n"+program))
		}
	}
	return nil
}

var (
	configurationFile = regexp.MustCompile(`^[^.].*\.(tf|tofu)(\.json)?$`)
	// A program that a template starts may be another engine, which would attach to the same process.
	startsPrograms = regexp.MustCompile(`local-exec|local_command|\bdata\W+external\b`)
)

// StartsPrograms reports whether a file of a module may have the engine start a program of the template's.
func StartsPrograms(file []byte) bool { return startsPrograms.Match(file) }

// hasOneConfiguration reports whether each provider is sure to be configured in one way only: no block has an alias,
// and no called module has a block. One process would serve all configurations with the credentials of the last.
func hasOneConfiguration(root string) bool {
	var manifest struct{ Modules []struct{ Dir string } }
	data, err := os.ReadFile(filepath.Join(root, ".terraform", "modules", "modules.json"))
	if err == nil && json.Unmarshal(data, &manifest) != nil {
		return false
	}
	dirs := []string{"."}
	for _, module := range manifest.Modules {
		dirs = append(dirs, module.Dir)
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		entries, err := os.ReadDir(filepath.Join(root, dir))
		if err != nil {
			return false
		}
		for _, entry := range entries {
			path := filepath.Join(root, dir, entry.Name())
			if configurationFile.MatchString(entry.Name()) && !configuresPlainly(path, dir == ".") {
				return false
			}
		}
	}
	return true
}

func configuresPlainly(path string, isRoot bool) bool {
	data, err := os.ReadFile(path)
	if err != nil || startsPrograms.Match(data) {
		return false
	}
	parse := hclparse.NewParser().ParseHCL
	if strings.HasSuffix(path, ".json") {
		parse = hclparse.NewParser().ParseJSON
	}
	file, problems := parse(data, path)
	if problems.HasErrors() {
		return false
	}
	content, _, problems := file.Body.PartialContent(&hcl.BodySchema{
		Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"name"}}},
	})
	return !problems.HasErrors() && !slices.ContainsFunc(content.Blocks, func(block *hcl.Block) bool {
		alias := &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "alias"}}}
		arguments, _, _ := block.Body.PartialContent(alias)
		return !isRoot || len(arguments.Attributes) > 0
	})
}
