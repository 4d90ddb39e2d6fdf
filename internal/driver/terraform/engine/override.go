package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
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

// providerOverride is the two files that replace arguments of provider blocks with new variables.
// So no secret stands in a configuration file, which a diagnostic may quote.
type providerOverride struct {
	Blocks       string `json:"blocks"`
	Declarations string `json:"declarations"`
}

func (o providerOverride) write(root string) error {
	if o.Blocks == "" {
		return nil
	}
	path, err := lastOverride(root, ".tf.json")
	return errors.Join(err, writeFile(path, []byte(o.Blocks)), writeFile(filepath.Join(root, "cmpd_provider_variables.tf.json"), []byte(o.Declarations)))
}

// overrideProviders also gives the values of the new variables.
func overrideProviders(providers map[string]map[string]any) (providerOverride, map[string]any) {
	values := map[string]any{}
	if len(providers) == 0 {
		return providerOverride{}, values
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
	return providerOverride{jsonval.Text(object{"provider": blocks}), jsonval.Text(object{"variable": declarations})}, values
}

// overrideBackend points the template at a local state outside its source, and gives that path.
// The path is relative, so that it holds in each copy of the folder.
func overrideBackend(dir folder, root string) (string, error) {
	state, err := filepath.Rel(root, dir.statePath(""))
	if err != nil {
		return "", err
	}
	path, err := lastOverride(root, ".tf")
	if err != nil {
		return "", err
	}
	text := fmt.Appendf(nil, "terraform {\n  backend \"local\" {\n    path          = %q\n    workspace_dir = %q\n  }\n}\n",
		state, filepath.Dir(state))
	return state, writeFile(path, text)
}

// checkBackend makes sure of the override. With another backend, the state would go elsewhere and the engine would exit 0.
func checkBackend(root, statePath string) error {
	var recorded struct {
		Backend struct {
			Type   string `json:"type"`
			Config struct {
				Path string `json:"path"`
			} `json:"config"`
		} `json:"backend"`
	}
	data, err := os.ReadFile(filepath.Join(root, ".terraform", "terraform.tfstate"))
	if err == nil {
		err = json.Unmarshal(data, &recorded)
	}
	if err != nil {
		return fmt.Errorf("reading the backend that init recorded: %w", err)
	}
	if recorded.Backend.Type != "local" || recorded.Backend.Config.Path != statePath {
		return fmt.Errorf("the template would keep its state in the backend %q, where cmpd can't save it", recorded.Backend.Type)
	}
	return nil
}
