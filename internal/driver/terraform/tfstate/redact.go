package tfstate

import (
	"slices"
	"strconv"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// PathStep is one step of the path to a sensitive attribute.
type PathStep struct {
	Type string `json:"type"`
	// Value is an attribute's name, or {"value": KEY, "type": …} for an index.
	Value any `json:"value"`
}

func (p PathStep) key() string {
	if index, ok := p.Value.(map[string]any); ok {
		return jsonval.Text(index["value"])
	}
	return jsonval.Text(p.Value)
}

// replaceAt replaces, in place, what stands at path. Where a path can't be followed, as into a
// set, the whole of what it reached is replaced.
func replaceAt(value any, path []PathStep, replace func(any) any) any {
	if value == nil {
		return nil
	}
	if len(path) == 0 {
		return replace(value)
	}
	key := path[0].key()
	switch v := value.(type) {
	case map[string]any:
		if child, ok := v[key]; ok {
			v[key] = replaceAt(child, path[1:], replace)
			return v
		}
		// The file wraps an attribute of dynamic type as {"value": …, "type": …}; paths don't.
		if inner, ok := v["value"]; ok && len(v) == 2 && v["type"] != nil {
			v["value"] = replaceAt(inner, path, replace)
		}
		return v
	case []any:
		if i, err := strconv.Atoi(key); err == nil {
			if i >= 0 && i < len(v) {
				v[i] = replaceAt(v[i], path[1:], replace)
			}
			return v
		}
	}
	return replace(value)
}

// unwrap drops the type from an attribute of dynamic type, since "string" is no secret.
func unwrap(value any) any {
	if v, ok := value.(map[string]any); ok && len(v) == 2 && v["type"] != nil && v["value"] != nil {
		return v["value"]
	}
	return value
}

// secrets lists the state's sensitive values. Masking them where the state marks them is not
// enough: terraform_data.output, for one, repeats a sensitive input unmarked.
func (s *State) secrets() (secrets []any) {
	ids := map[string]bool{}
	for _, object := range s.Objects() {
		ids[object.ID] = true
		for _, path := range object.SensitiveAttributes {
			replaceAt(object.Attributes, path, func(value any) any {
				secrets = append(secrets, unwrap(value))
				return value
			})
		}
	}
	// Authors mark a whole resource, or its id, as a sensitive output. Masking those by value
	// would blank names and ids all over the CMDB, so only other plain strings count.
	for _, output := range s.Outputs {
		if text, ok := output.Value.(string); ok && output.Sensitive && !ids[text] {
			secrets = append(secrets, text)
		}
	}
	return secrets
}

func (s *State) redactedOutputs(redactor *seal.Redactor) map[string]Output {
	outputs := make(map[string]Output, len(s.Outputs))
	for name, output := range s.Outputs {
		if output.Sensitive {
			output = Output{Value: seal.Mask, Sensitive: true}
		}
		output.Value = redactor.Value(output.Value)
		outputs[name] = output
	}
	return outputs
}

// redacted copies the state with its secrets masked and its large integers as strings.
// The redactor must know its secrets.
func (s *State) redacted(redactor *seal.Redactor) *State {
	out := *s
	out.Marks = nil
	out.Outputs = s.redactedOutputs(redactor)
	for name, output := range out.Outputs {
		output.Value = jsonval.ForScript(output.Value)
		out.Outputs[name] = output
	}
	out.Resources = append([]Resource{}, s.Resources...)
	for i := range out.Resources {
		instances := slices.Clone(out.Resources[i].Instances)
		for j := range instances {
			instances[j].Attributes = redactAttributes(&instances[j], redactor)
			instances[j].IndexKey = redactor.Value(instances[j].IndexKey)
			instances[j].Dependencies = slices.Clone(instances[j].Dependencies)
			for k, address := range instances[j].Dependencies {
				instances[j].Dependencies[k] = redactor.Text(address)
			}
			// A path into a set spells out the sensitive member.
			instances[j].SensitiveAttributes = nil
		}
		resource := &out.Resources[i]
		resource.Instances = instances
		// A module's key is a part of its address, as any key may be of another engine's address.
		resource.Module = redactor.Text(resource.Module)
		if resource.Address != "" {
			resource.Address, resource.Name = redactor.Text(resource.Address), redactor.Text(resource.Name)
		}
	}
	return &out
}

func redactAttributes(instance *Instance, redactor *seal.Redactor) map[string]any {
	copied := jsonval.ForScript(instance.Attributes)
	for _, path := range instance.SensitiveAttributes {
		if len(path) > 0 {
			replaceAt(copied, path, func(any) any { return seal.Mask })
		}
	}
	attributes, _ := redactor.Value(copied).(map[string]any)
	return attributes
}

// hiddenAttributes copies the attributes with a handle for each sensitive one, and without the types of dynamic ones.
func (i *Instance) hiddenAttributes() map[string]any {
	copied := jsonval.Map(i.Attributes, func(leaf any) any { return leaf }).(map[string]any)
	for _, path := range i.SensitiveAttributes {
		if len(path) > 0 {
			replaceAt(copied, path, func(value any) any { return seal.Hide(value) })
		}
	}
	for name, value := range copied {
		copied[name] = unwrap(value)
	}
	return copied
}
