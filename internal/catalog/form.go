package catalog

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"cmpd/internal/auth"
	"cmpd/internal/blocks"
	"cmpd/internal/creds"
	"cmpd/internal/fault"
	"cmpd/internal/jsonval"
	"cmpd/internal/postgres"
	"cmpd/internal/templates/tfconfig"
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

	// The rest is set on the form itself.
	Clouds          []string `json:"x-clouds,omitempty"`
	Providers       []string `json:"x-providers,omitempty"`
	Accounts        []Choice `json:"x-accounts,omitempty"`
	TemplateVersion string   `json:"x-template-version,omitempty"`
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

// FormRequest asks for an item's form. With an account, the form is the one that holds there.
type FormRequest struct {
	Caller                  auth.Caller
	Item, Account, Location string
	// Values are those chosen so far, which narrow the pools that depend on them.
	Values map[string]any
}

// Form gives an item's order form. It needs no account, provider or download.
func (s *Service) Form(ctx context.Context, db postgres.DB, request FormRequest) (*Schema, error) {
	item, err := s.Find(ctx, db, request.Caller, request.Item)
	if err != nil {
		return nil, err
	}
	template, err := s.template(ctx, db, item, item.TemplateVersion)
	if err != nil {
		return nil, asInvalid("item", withoutSource(request.Caller, err))
	}
	accounts, err := s.candidates(ctx, db, item, template)
	if err != nil {
		return nil, err
	}
	choices := granted(request.Caller, accounts)
	if request.Account == "" && len(choices) == 1 {
		request.Account = choices[0]
	}
	var access *creds.Access
	if request.Account != "" {
		var problems fault.Problems
		access, err = s.placeMain(ctx, db, request.Caller, &problems, item, template, accounts, Placement{request.Account, request.Location})
		// A form may be read before its location is chosen.
		if access == nil || request.Location != "" {
			err = cmp.Or(err, problems.Err("the form can't be made"))
		}
		if err != nil {
			return nil, err
		}
	}
	sheet, err := s.sheet(ctx, db, request.Caller, item, template, access)
	if err != nil {
		return nil, err
	}
	form := sheet.form()
	if !request.Caller.Can(auth.SeeAll) {
		sheet.possible = []*creds.Account{}
	}
	for _, account := range accounts {
		if !slices.Contains(choices, account.Name) {
			continue
		}
		form.Accounts = append(form.Accounts, Choice{account.Name, account.Cloud, account.Locations})
		if sheet.possible != nil {
			sheet.possible = append(sheet.possible, account.Account)
		}
	}
	for _, property := range form.Properties {
		variable := template.Variable(property.Name)
		offer, err := s.offer(ctx, db, sheet, variable, request.Values)
		if offer != nil {
			err = offer.describe(ctx, variable, property.Schema)
		}
		if err != nil {
			return nil, err
		}
		// A default that is not among the choices is none.
		if schema := property.Schema; schema.Enum != nil && schema.Default != nil && !slices.ContainsFunc(schema.Enum, func(choice any) bool {
			return jsonval.Text(choice) == jsonval.Text(*schema.Default)
		}) {
			if !isBlank(*schema.Default) && offer != nil {
				form.Required = append(form.Required, property.Name)
			}
			schema.Default = nil
		}
	}
	return form, nil
}

// asInvalid turns an error that the caller may see into one about a field.
func asInvalid(location string, err error) error {
	if fault.CodeOf(err) == fault.Internal {
		return err
	}
	return fault.At(location, "%s", err)
}

func (sh *sheet) form() *Schema {
	form := &Schema{
		Dialect: dialect, Type: "object", TemplateVersion: sh.template.ID,
		Title: cmp.Or(sh.item.Title, sh.item.Name), Description: sh.item.Description,
		Properties: Properties{}, Required: []string{}, AdditionalProperties: false,
		Clouds: sh.clouds, Providers: sh.template.Configurations(),
	}
	for _, variable := range sh.template.Variables {
		if !sh.asks(variable.Name) {
			continue
		}
		form.Properties = append(form.Properties, Property{variable.Name, sh.property(variable)})
		if sh.needs(variable) {
			form.Required = append(form.Required, variable.Name)
		}
	}
	return form
}

func (sh *sheet) property(variable *tfconfig.Variable) *Schema {
	field := sh.field(variable.Name)
	schema := typeSchema(variable.Type)
	schema.Title, schema.Group = field.Label, field.Group
	schema.Description = cmp.Or(field.Description, variable.Description)
	schema.WriteOnly, schema.Nullable = variable.Sensitive, variable.Nullable && !field.Required
	switch {
	case variable.Sensitive || sh.needs(variable):
	case field.Default != nil:
		schema.Default = new(variable.Check(new(fault.Problems), "", field.Default))
	default:
		schema.Default = &variable.Default
	}
	choices := sh.options(variable)
	if choices == nil {
		choices = sh.template.Choices(variable)
	}
	if isList(variable) {
		schema.Items.Enum = choices
	} else {
		schema.Enum = choices
	}
	return schema
}

func typeSchema(t *tfconfig.Type) *Schema {
	switch t.Kind {
	case tfconfig.String, tfconfig.Number:
		return &Schema{Type: string(t.Kind)}
	case tfconfig.Bool:
		return &Schema{Type: "boolean"}
	case tfconfig.List, tfconfig.Set:
		return &Schema{Type: "array", Items: typeSchema(t.Element), UniqueItems: t.Kind == tfconfig.Set}
	case tfconfig.Map:
		return &Schema{Type: "object", AdditionalProperties: typeSchema(t.Element)}
	case tfconfig.Tuple:
		schema := &Schema{Type: "array"}
		for _, item := range t.Attributes {
			schema.PrefixItems = append(schema.PrefixItems, typeSchema(item.Type))
		}
		return schema
	case tfconfig.Object:
		schema := &Schema{Type: "object", Properties: Properties{}, AdditionalProperties: false}
		for _, attribute := range t.Attributes {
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

// OperationForm gives the form of an operation's own parameters.
func OperationForm(operation *blocks.Operation) *Schema {
	form := &Schema{
		Dialect: dialect, Type: "object", Title: operation.Name, Description: operation.Description,
		Properties: Properties{}, Required: []string{},
	}
	for _, parameter := range operation.Parameters {
		schema := &Schema{
			Title: parameter.Label, Description: parameter.Description, Type: parameter.Type, Enum: parameter.Options, WriteOnly: parameter.Sensitive,
		}
		if parameter.Default != nil {
			schema.Default = &parameter.Default
		}
		if form.Properties = append(form.Properties, Property{parameter.Name, schema}); parameter.Required {
			form.Required = append(form.Required, parameter.Name)
		}
	}
	return form
}
