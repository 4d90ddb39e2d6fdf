package overrides

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fsutil"
	"cmpd/internal/platform/seal"
)

// object is a part of a module in HCL's JSON syntax, whose keys are the template's own names.
type object = map[string]any

// Providers is the two files that replace arguments of provider blocks with new variables.
// So no secret stands in a configuration file, which a diagnostic may quote.
type Providers struct {
	Blocks       string `json:"blocks"`
	Declarations string `json:"declarations"`
}

// ForProviders takes the arguments to replace, by NAME or NAME.ALIAS. It also gives the values of the new variables.
func ForProviders(arguments map[string]map[string]any) (Providers, map[string]any) {
	values := map[string]any{}
	if len(arguments) == 0 {
		return Providers{}, values
	}
	declarations, blocks := object{}, map[string][]object{}
	for configuration, ofBlock := range arguments {
		name, alias, aliased := strings.Cut(configuration, ".")
		block := object{}
		if aliased {
			block["alias"] = alias
		}
		for argument, value := range ofBlock {
			variable := fmt.Sprintf("cmpd-%s-%s-%s", name, alias, argument)
			block[argument], values[variable] = "${var."+variable+"}", value
			declarations[variable] = object{"sensitive": seal.HasSecret(value)}
		}
		blocks[name] = append(blocks[name], block)
	}
	return Providers{jsonval.Text(object{"provider": blocks}), jsonval.Text(object{"variable": declarations})}, values
}

const declarationsFile = "cmpd_provider_variables.tf.json"

// Write writes both files, if any argument is replaced.
func (p Providers) Write(root string) error {
	if p.Blocks == "" {
		return nil
	}
	if err := WriteLast(root, ".tf.json", []byte(p.Blocks)); err != nil {
		return err
	}
	return fsutil.Write(filepath.Join(root, declarationsFile), []byte(p.Declarations))
}

// Files gives what Write would, by name, for a root module that has these other files.
func (p Providers) Files(others []string) map[string][]byte {
	if p.Blocks == "" {
		return nil
	}
	return map[string][]byte{lastName(others, ".tf.json"): []byte(p.Blocks), declarationsFile: []byte(p.Declarations)}
}

const constraintsModule = "cmpd_provider_versions"

// Constraints gives, by path, the files of a module that asks for those versions, and of its call. So they hold beside
// the template's own constraints, which an override would replace.
func Constraints(versions map[string]string) map[string][]byte {
	const name = constraintsModule
	if len(versions) == 0 {
		return map[string][]byte{}
	}
	required := object{}
	for source, constraint := range versions {
		required[fmt.Sprint("p", len(required))] = object{"source": source, "version": constraint}
	}
	return map[string][]byte{
		name + "/main.tf.json": []byte(jsonval.Text(object{"terraform": object{"required_providers": required}})),
		name + ".tf.json":      []byte(jsonval.Text(object{"module": object{name: object{"source": "./" + name}}})),
	}
}

// ConstrainProviders writes those. Only init needs them, and remove takes them away again.
func ConstrainProviders(root string, versions map[string]string) (remove func() error, err error) {
	if len(versions) == 0 {
		return func() error { return nil }, nil
	}
	for name, data := range Constraints(versions) {
		if err := fsutil.Write(filepath.Join(root, name), data); err != nil {
			return nil, err
		}
	}
	moduleDir := filepath.Join(root, constraintsModule)
	return func() error { return errors.Join(os.Remove(moduleDir+".tf.json"), os.RemoveAll(moduleDir)) }, nil
}
