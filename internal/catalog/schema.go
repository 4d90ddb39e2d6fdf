package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

const dialect = "https://json-schema.org/draft/2020-12/schema"

// Schema is a JSON Schema.
type Schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Type        string `json:"type,omitempty"`
	// Default points to nil for a default of null.
	Default *any  `json:"default,omitempty"`
	Enum    []any `json:"enum,omitzero"`
	driver.Bounds
	// WriteOnly marks a secret.
	WriteOnly   bool       `json:"writeOnly,omitempty"`
	Items       *Schema    `json:"items,omitempty"`
	PrefixItems []*Schema  `json:"prefixItems,omitempty"`
	UniqueItems bool       `json:"uniqueItems,omitempty"`
	Properties  Properties `json:"properties,omitzero"`
	Required    []string   `json:"required,omitzero"`
	// AdditionalProperties is false for an object, and a *Schema for a map.
	AdditionalProperties any `json:"additionalProperties,omitempty"`

	Group    string `json:"x-group,omitempty"`
	Nullable bool   `json:"x-nullable,omitempty"`
	// Labels stand beside Enum. They come from Pool, whose choices change with the variables in DependsOn.
	Labels    []string `json:"x-labels,omitempty"`
	Pool      string   `json:"x-pool,omitempty"`
	DependsOn []string `json:"x-depends-on,omitempty"`

	// Value is, in the form of an update, what the stack was given.
	Value *any `json:"x-value,omitempty"`
	// Kept is set where Value is masked. It is that value with {"$keep": PATH} for each of its secret parts.
	Kept any `json:"x-kept,omitempty"`
	// HoldsSecret marks a variable that is WriteOnly only because its value has the text of a secret.
	HoldsSecret bool `json:"x-holds-secret,omitempty"`

	// The rest is set on the form itself.
	Clouds          []string `json:"x-clouds,omitempty"`
	Providers       []string `json:"x-providers,omitempty"`
	Accounts        []Choice `json:"x-accounts,omitempty"`
	Engine          string   `json:"x-engine,omitempty"`
	TemplateVersion string   `json:"x-template-version,omitempty"`
	// BasedOn is, in the form of an update, the order that gave the stack these values.
	BasedOn string `json:"x-based-on,omitempty"`
}

// item gives the schema of a list's or a tuple's item; an empty one where the type doesn't say.
func (s *Schema) item(index int) *Schema {
	if index < len(s.PrefixItems) {
		return s.PrefixItems[index]
	}
	return cmp.Or(s.Items, &Schema{})
}

// member is item for a map or an object.
func (s *Schema) member(key string) *Schema {
	for _, property := range s.Properties {
		if property.Name == key {
			return property.Schema
		}
	}
	row, _ := s.AdditionalProperties.(*Schema)
	return cmp.Or(row, &Schema{})
}

// Property is a member of an object.
type Property struct {
	Name   string
	Schema *Schema
}

// Properties are written as a JSON object that keeps their order.
type Properties []Property

// MarshalJSON writes the object.
func (p Properties) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(p))
	for i, property := range p {
		schema, err := jsonval.Marshal(property.Schema)
		if err != nil {
			return nil, err
		}
		members[i] = append([]byte(jsonval.Quote(property.Name)+":"), schema...)
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), nil
}

// Choice is an account in which an item can be ordered.
type Choice struct {
	Name      string   `json:"name"`
	Cloud     string   `json:"cloud"`
	Locations []string `json:"locations"`
}

func typeSchema(t *driver.Type) *Schema {
	switch t.Kind {
	case driver.String, driver.Number:
		return &Schema{Type: string(t.Kind)}
	case driver.Bool:
		return &Schema{Type: "boolean"}
	case driver.List, driver.SetOf:
		return &Schema{Type: "array", Items: typeSchema(t.Element), UniqueItems: t.Kind == driver.SetOf}
	case driver.Map:
		return &Schema{Type: "object", AdditionalProperties: typeSchema(t.Element)}
	case driver.Tuple:
		schema := &Schema{Type: "array"}
		for _, item := range t.Members {
			schema.PrefixItems = append(schema.PrefixItems, typeSchema(item.Type))
		}
		return schema
	case driver.Object:
		schema := &Schema{Type: "object", Properties: Properties{}, AdditionalProperties: false}
		for _, attribute := range t.Members {
			member := typeSchema(attribute.Type)
			if attribute.Default != nil {
				member.Default = &attribute.Default
			}
			if !attribute.Optional {
				schema.Required = append(schema.Required, attribute.Name)
			}
			schema.Properties = append(schema.Properties, Property{attribute.Name, member})
		}
		return schema
	}
	return &Schema{}
}

// UnmarshalJSON reads the object, in its order.
func (p *Properties) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if _, err := decoder.Token(); err != nil {
		return err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		property := Property{Name: fmt.Sprint(name)}
		if err := decoder.Decode(&property.Schema); err != nil {
			return err
		}
		*p = append(*p, property)
	}
	return nil
}
