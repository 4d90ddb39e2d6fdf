package tfstate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/hashicorp/go-version"

	"cmpd/internal/platform/seal"
)

// Before 1.8, an engine's state does not mark what only a provider's schema calls sensitive. Such a mark can't simply
// be added, since that engine would plan to take it away again. So it goes into a field of cmpd's own, which engines
// ignore.
const sensitiveField = `"cmpd_sensitive":`

// Sensitive holds the paths of attributes, by the type of their resource. The step * stands for each item.
type Sensitive map[string][][]string

// LacksSchemaMarks reports whether the engine of a version writes states without those marks.
func LacksSchemaMarks(engineVersion string) bool {
	v, err := version.NewVersion(engineVersion)
	return err == nil && slices.Compare(v.Segments(), []int{1, 8}) < 0
}

// schemaBlock is a block of a provider's schema, or an attribute that has attributes of its own.
type schemaBlock struct {
	Attributes map[string]struct {
		Sensitive bool         `json:"sensitive"`
		Nested    *schemaBlock `json:"nested_type"`
	} `json:"attributes"`
	Blocks  map[string]schemaBlock `json:"block_types"`
	Block   *schemaBlock           `json:"block"`
	Nesting string                 `json:"nesting_mode"`
}

// ReadSchemas takes what `providers schema -json` prints.
func ReadSchemas(data []byte) (Sensitive, error) {
	var all struct {
		Providers map[string]struct {
			Resources map[string]schemaBlock `json:"resource_schemas"`
			Data      map[string]schemaBlock `json:"data_source_schemas"`
		} `json:"provider_schemas"`
	}
	if err := json.Unmarshal(data, &all); err != nil {
		return nil, fmt.Errorf("reading the providers' schemas: %w", err)
	}
	sensitive := Sensitive{}
	for _, provider := range all.Providers {
		for prefix, schemas := range map[string]map[string]schemaBlock{"": provider.Resources, "data.": provider.Data} {
			for name, schema := range schemas {
				if paths := schema.sensitivePaths(nil); paths != nil {
					slices.SortFunc(paths, slices.Compare)
					sensitive[prefix+name] = paths
				}
			}
		}
	}
	return sensitive, nil
}

func (b schemaBlock) sensitivePaths(at []string) (paths [][]string) {
	if b.Nesting == "list" || b.Nesting == "set" || b.Nesting == "map" {
		at = append(slices.Clip(at), "*")
	}
	if b.Block != nil {
		return b.Block.sensitivePaths(at)
	}
	for name, attribute := range b.Attributes {
		if path := append(slices.Clip(at), name); attribute.Sensitive {
			paths = append(paths, path)
		} else if attribute.Nested != nil {
			paths = append(paths, attribute.Nested.sensitivePaths(path)...)
		}
	}
	for name, inner := range b.Blocks {
		paths = append(paths, inner.sensitivePaths(append(slices.Clip(at), name))...)
	}
	return paths
}

// Mark gives a state in which Parse finds those attributes marked. What is no state stays as it is.
func (s Sensitive) Mark(data []byte) []byte {
	if len(s) == 0 {
		return data
	}
	state, err := Parse(data)
	if err != nil || state.Marks != nil {
		return data
	}
	used := Sensitive{}
	for _, resource := range state.Resources {
		if paths := s[resource.schemaName()]; paths != nil {
			used[resource.schemaName()] = paths
		}
	}
	encoded, err := json.Marshal(used)
	if err != nil || len(used) == 0 {
		return data
	}
	start := bytes.IndexByte(data, '{') + 1
	return slices.Concat(data[:start], []byte("\n  "+sensitiveField), encoded, []byte(","), data[start:])
}

func (r Resource) schemaName() string {
	if r.Mode == "data" {
		return "data." + r.Type
	}
	return r.Type
}

// applyMarks adds those of cmpd's own field to each instance's.
func (s *State) applyMarks() {
	for _, resource := range s.Resources {
		for _, path := range s.Marks[resource.schemaName()] {
			for i := range resource.Instances {
				instance := &resource.Instances[i]
				instance.SensitiveAttributes = append(instance.SensitiveAttributes,
					expand(instance.Attributes, path, nil)...)
			}
		}
	}
}

// expand gives each place in a value that a path leads to.
func expand(value any, path []string, at []PathStep) (places [][]PathStep) {
	if len(path) == 0 {
		return [][]PathStep{at}
	}
	follow := func(key string, child any) {
		if path[0] == "*" || path[0] == key {
			places = append(places, expand(child, path[1:], append(slices.Clip(at), PathStep{Value: key}))...)
		}
	}
	switch v := value.(type) {
	case map[string]any:
		for key, child := range v {
			follow(key, child)
		}
	case []any:
		for i, child := range v {
			follow(strconv.Itoa(i), child)
		}
	}
	return places
}

// Mask takes the attributes of a resource that is in no state, and may change them. It gives them with a mask for each
// that is sensitive, and for its value wherever another attribute repeats that.
func (s Sensitive) Mask(resourceType string, attributes map[string]any) map[string]any {
	if len(s[resourceType]) == 0 {
		return attributes
	}
	var redactor seal.Redactor
	for _, path := range s[resourceType] {
		for _, place := range expand(attributes, path, nil) {
			replaceAt(attributes, place, func(secret any) any {
				redactor.Add(secret)
				return seal.Mask
			})
		}
	}
	masked, _ := redactor.Value(attributes).(map[string]any)
	return masked
}
