// Package backends knows where each of Terraform's backends keeps a state, so that a backend block and a
// terraform_remote_state that mean the same state come to the same address. It never calls a backend.
package backends

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
)

const defaultWorkspace = "default"

// setting is one that has a say in where a state is. A dot in its name leads into an object.
type setting struct {
	name string
	// env is the variable that the engine takes it from if it is left out, and otherwise its default.
	env, otherwise string
	required       bool
}

// kind is one type of backend.
type kind struct {
	settings []setting
	// locate also takes the credentials out of the settings that may hold some.
	locate func(s state) (driver.StateAddress, error)
}

// state is a backend's settings, with their defaults, and the workspace and the template that a state is of.
type state struct {
	settings                map[string]string
	workspace, templatePath string
}

func (s state) isDefault() bool { return s.workspace == defaultWorkspace }

// Settings names those that decide where a type of backend keeps a state. A dot leads into an object.
func Settings(backendType string) (names []string) {
	for _, one := range kinds[backendType].settings {
		names = append(names, one.name)
	}
	return names
}

// valueOf gives a setting that is there and not null. A block may be written as a list of one.
func valueOf(config map[string]any, name string) (string, bool) {
	var value any = config
	for key := range strings.SplitSeq(name, ".") {
		if blocks, ok := value.([]any); ok && len(blocks) == 1 {
			value = blocks[0]
		}
		value = jsonval.At(value, key)
	}
	return jsonval.Text(value), value != nil
}

// Set gives a setting a value. A dot in its name leads into an object.
func Set(config map[string]any, name, value string) {
	outer, inner, isNested := strings.Cut(name, ".")
	if !isNested {
		config[name] = value
		return
	}
	object, ok := config[outer].(map[string]any)
	if !ok {
		object = map[string]any{}
		config[outer] = object
	}
	object[inner] = value
}

// WithEnv gives a backend with only its Settings, and with those that the engine would take from its environment.
func WithEnv(backend driver.Backend, getenv func(string) string) driver.Backend {
	config := map[string]any{}
	for _, one := range kinds[backend.Type].settings {
		if value, given := valueOf(backend.Config, one.name); given {
			Set(config, one.name, value)
		} else if one.env != "" && getenv(one.env) != "" {
			Set(config, one.name, getenv(one.env))
		}
	}
	backend.Config = config
	return backend
}

// Locate is that of a driver.Locator. Its errors quote no setting's value.
func Locate(backend driver.Backend, templatePath string) (address driver.StateAddress, kept driver.Backend, err error) {
	of, known := kinds[backend.Type]
	if !known {
		return address, kept, fmt.Errorf("there is no backend %.40q%s",
			backend.Type, fault.Suggest(backend.Type, slices.Sorted(maps.Keys(kinds))))
	}
	s := state{map[string]string{}, cmp.Or(backend.Workspace, defaultWorkspace), templatePath}
	var given []string
	for _, one := range of.settings {
		value, isGiven := valueOf(backend.Config, one.name)
		switch {
		case value == "" && one.required:
			return address, kept, fmt.Errorf("the backend %s needs %s in its config", backend.Type, one.name)
		case isGiven:
			s.settings[one.name], given = value, append(given, one.name)
		default:
			s.settings[one.name] = one.otherwise
		}
	}
	if address, err = of.locate(s); err != nil {
		return address, kept, err
	}
	kept = driver.Backend{Type: backend.Type, Config: map[string]any{}, Workspace: backend.Workspace}
	for _, name := range given {
		Set(kept.Config, name, s.settings[name])
	}
	return address, kept, nil
}
