package engine

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclparse"
)

// noteAttachable writes the attachFile, if the template can do with one process of that provider.
func (in initializer) noteAttachable(providers []Provider) error {
	providers = slices.DeleteFunc(slices.Clone(providers), func(p Provider) bool { return !strings.HasSuffix(p.Address, attachable) })
	if len(providers) != 1 || !hasOneConfiguration(in.root) {
		return nil
	}
	dir := filepath.Join(in.store(), providers[0].Address, providers[0].Version, platform)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "terraform-provider-") {
			// Relative, so that it holds in a data folder that has been moved.
			program := filepath.Join(".terraform", "providers", dir[len(in.store()):], entry.Name())
			return writeFile(in.dir.file(attachFile), []byte(providers[0].Address+"\n"+program))
		}
	}
	return err
}

var (
	configurationFile = regexp.MustCompile(`^[^.].*\.(tf|tofu)(\.json)?$`)
	// A program that a template starts may be another engine, which would attach to the same process.
	startsPrograms = regexp.MustCompile(`local-exec|\bdata\W+external\b`)
)

// hasOneConfiguration reports whether each provider is sure to be configured in one way only: no block has an alias,
// and no called module has a block. One process would serve all configurations with the credentials of the last.
func hasOneConfiguration(root string) bool {
	manifest := struct{ Modules []struct{ Dir string } }{}
	if data, err := os.ReadFile(filepath.Join(root, ".terraform", "modules", "modules.json")); err == nil && json.Unmarshal(data, &manifest) != nil {
		return false
	}
	dirs := []string{"."}
	for _, module := range manifest.Modules {
		dirs = append(dirs, module.Dir)
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		entries, err := os.ReadDir(filepath.Join(root, dir))
		if err != nil || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
			return configurationFile.MatchString(entry.Name()) && !configuresPlainly(filepath.Join(root, dir, entry.Name()), dir == ".")
		}) {
			return false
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
	content, _, problems := file.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"name"}}}})
	return !problems.HasErrors() && !slices.ContainsFunc(content.Blocks, func(block *hcl.Block) bool {
		arguments, _, _ := block.Body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "alias"}}})
		return !isRoot || len(arguments.Attributes) > 0
	})
}
