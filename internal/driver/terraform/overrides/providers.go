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

// Write writes both files, if any argument is replaced.
func (p Providers) Write(root string) error {
	if p.Blocks == "" {
		return nil
	}
	if err := WriteLast(root, ".tf.json", []byte(p.Blocks)); err != nil {
		return err
	}
	return fsutil.Write(filepath.Join(root, "cmpd_provider_variables.tf.json"), []byte(p.Declarations))
}

// ConstrainProviders adds a module that asks for those versions, so that they hold beside the template's own
// constraints, which an override would replace. Only init needs it, and remove takes it away again.
func ConstrainProviders(root string, versions map[string]string) (remove func() error, err error) {
	const name = "cmpd_provider_versions"
	if len(versions) == 0 {
		return func() error { return nil }, nil
	}
	required := object{}
	for source, constraint := range versions {
		required[fmt.Sprint("p", len(required))] = object{"source": source, "version": constraint}
	}
	moduleDir, callFile := filepath.Join(root, name), filepath.Join(root, name+".tf.json")
	module := jsonval.Text(object{"terraform": object{"required_providers": required}})
	if err := fsutil.Write(filepath.Join(moduleDir, "main.tf.json"), []byte(module)); err != nil {
		return nil, err
	}
	call := jsonval.Text(object{"module": object{name: object{"source": "./" + name}}})
	if err := fsutil.Write(callFile, []byte(call)); err != nil {
		return nil, err
	}
	return func() error { return errors.Join(os.Remove(callFile), os.RemoveAll(moduleDir)) }, nil
}
