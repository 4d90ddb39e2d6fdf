package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cmpd/internal/jsonval"
	"cmpd/internal/seal"
)

// lastOverride names an override file that sorts after every file in the folder, since the last by name wins.
func lastOverride(root, ending string) (string, error) {
	entries, err := os.ReadDir(root)
	name := "zz"
	if n := len(entries); n > 0 && entries[n-1].Name() >= name {
		name = entries[n-1].Name()
	}
	return filepath.Join(root, name+"_cmpd_override"+ending), err
}

// overrideProviders replaces arguments of provider blocks with new variables, whose values it gives.
// So no secret stands in a configuration file, which a diagnostic may quote.
func overrideProviders(root string, providers map[string]map[string]any) (map[string]any, error) {
	values := map[string]any{}
	if len(providers) == 0 {
		return values, nil
	}
	type object = map[string]any
	declarations, blocks := object{}, map[string][]object{}
	for configuration, arguments := range providers {
		name, alias, aliased := strings.Cut(configuration, ".")
		block := object{}
		if aliased {
			block["alias"] = alias
		}
		for argument, value := range arguments {
			variable := fmt.Sprintf("cmpd-%s-%s-%s", name, alias, argument)
			block[argument], values[variable] = "${var."+variable+"}", value
			declarations[variable] = object{"sensitive": seal.HasSecret(value)}
		}
		blocks[name] = append(blocks[name], block)
	}
	path, err := lastOverride(root, ".tf.json")
	return values, errors.Join(err,
		writeFile(path, []byte(jsonval.Text(object{"provider": blocks}))),
		writeFile(filepath.Join(root, "cmpd_provider_variables.tf.json"), []byte(jsonval.Text(object{"variable": declarations}))))
}
