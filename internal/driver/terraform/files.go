package terraform

import (
	"slices"

	"cmpd/internal/driver/terraform/binaries"
	"cmpd/internal/driver/terraform/tfconfig"
	"cmpd/internal/format/filetree"
)

// IsModuleFile reports whether a file of this name is a part of the module in its folder.
func IsModuleFile(name string) bool { return tfconfig.IsModuleFile(name) }

// ParseValues reads a .tfvars file.
func ParseValues(name string, data []byte) (map[string]any, error) {
	return tfconfig.ParseValues(name, data)
}

// ReachesOutside reports whether the module in a folder calls a module, names a file or has a link above the top of its
// source.
func ReachesOutside(source *filetree.Tree, engineName, dir string) bool {
	reader := tfconfig.Reader{Source: source.Config, Tofu: engineName == binaries.Tofu}
	module := reader.Reach(dir)
	return module.ReachesOutside ||
		slices.ContainsFunc(newCoverage(source).below(append(module.Folders, module.Named...)), source.LinksAbove)
}
