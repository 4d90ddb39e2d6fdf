package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"cmpd/internal/blocks"
	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// FormRequest asks for an item's form. With an account, the form is the one that holds there.
type FormRequest struct {
	Caller                  auth.Caller
	Item, Account, Location string
	// TemplateVersion is empty for the item's own.
	TemplateVersion string
	// Values are those chosen so far, which narrow the pools that depend on them.
	Values map[string]any
}

// Form gives an item's order form. It needs no account, provider or download.
func (s *Service) Form(ctx context.Context, db postgres.DB, request FormRequest) (*Schema, error) {
	item, err := s.Find(ctx, db, request.Caller, request.Item)
	if err != nil {
		return nil, err
	}
	return s.formOf(ctx, db, item, request)
}

func (s *Service) formOf(ctx context.Context, db postgres.DB, item *Item, request FormRequest) (*Schema, error) {
	template, err := s.firstTemplate(ctx, db, request.Caller, item, request.TemplateVersion)
	if err != nil {
		return nil, err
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
		access, err = s.placeMain(ctx, db, request.Caller, &problems, item, template, accounts,
			Placement{request.Account, request.Location})
		if err != nil {
			return nil, err
		}
		// A form may be read before its location is chosen.
		if access == nil || request.Location != "" {
			if err := problems.Err("the form can't be made"); err != nil {
				return nil, err
			}
		}
	}
	rules, err := s.formRules(ctx, db, request.Caller, item, template, access)
	if err != nil {
		return nil, err
	}
	form := rules.form()
	rules.anyAccount = request.Caller.Can(auth.SeeAll)
	for _, account := range accounts {
		if !slices.Contains(choices, account.Name) {
			continue
		}
		form.Accounts = append(form.Accounts, Choice{account.Name, account.Cloud, account.Locations})
		rules.possible = append(rules.possible, account.Account)
	}
	return form, s.addChoices(ctx, db, rules, form, request.Values)
}

// UpdateForm gives the form of a change to a stack's inputs.
// The redactor knows the stack's secrets, and no value with one is shown.
func (s *Service) UpdateForm(
	ctx context.Context, db postgres.DB, base Inputs, access creds.Access, change Change, redactor *seal.Redactor,
) (*Schema, error) {
	rules, err := s.revisedRules(ctx, db, base, access, change)
	if err != nil {
		return nil, err
	}
	kept, err := s.Values(ctx, db, base, redactor)
	if err != nil {
		return nil, err
	}
	form, written := rules.form(), base.Written()
	for _, property := range form.Properties {
		value, isKept := written[property.Name]
		// It may have been sensitive in the stack's own template version.
		if _, isLinked := base.Links[property.Name]; !isLinked && seal.HasSecret(kept[property.Name]) {
			property.Schema.WriteOnly = true
		}
		if isKept {
			property.Schema.setValue(value, redactor)
		}
	}
	values := map[string]any{}
	maps.Copy(values, base.Values)
	maps.Copy(values, change.Parameters)
	return form, s.addChoices(ctx, db, rules, form, values)
}

// addChoices fills in the pools, as the values narrow them.
func (s *Service) addChoices(
	ctx context.Context, db postgres.DB, rules *formRules, form *Schema, values map[string]any,
) error {
	for _, property := range form.Properties {
		variable := rules.template.Variable(property.Name)
		offer, err := s.offer(ctx, db, rules, variable, values)
		if offer != nil {
			err = offer.describe(ctx, variable, property.Schema)
		}
		if err != nil {
			return err
		}
		// A default that is not among the choices is none.
		schema := property.Schema
		if schema.Enum != nil && schema.Default != nil && !slices.ContainsFunc(schema.Enum, func(choice any) bool {
			return jsonval.Text(choice) == jsonval.Text(*schema.Default)
		}) {
			if !isBlank(*schema.Default) && offer != nil {
				form.Required = append(form.Required, property.Name)
			}
			schema.Default = nil
		}
	}
	return nil
}

// asInvalid turns an error that the caller may see into one about a field.
func asInvalid(location string, err error) error {
	if fault.CodeOf(err) == fault.Internal {
		return err
	}
	return fault.At(location, "%s", err)
}

func (rules *formRules) form() *Schema {
	form := &Schema{
		Dialect: dialect, Type: "object", TemplateVersion: rules.template.Version, Engine: rules.item.Engine,
		Title: cmp.Or(rules.item.Title, rules.item.Name), Description: rules.item.Description,
		Properties: Properties{}, Required: []string{}, AdditionalProperties: false,
		Clouds: rules.clouds, Providers: rules.template.Configurations(),
	}
	for _, variable := range rules.item.inFormOrder(rules.template) {
		if !rules.asksFor(variable.Name) {
			continue
		}
		form.Properties = append(form.Properties, Property{variable.Name, rules.property(variable)})
		if rules.requires(variable) {
			form.Required = append(form.Required, variable.Name)
		}
	}
	return form
}

func (rules *formRules) property(variable *driver.Variable) *Schema {
	field := rules.field(variable.Name)
	schema := typeSchema(variable.Type)
	schema.Title, schema.Group = cmp.Or(field.Label, variable.Label), cmp.Or(field.Group, variable.Group)
	schema.Description = cmp.Or(field.Description, variable.Description)
	schema.WriteOnly, schema.Nullable = variable.Sensitive, variable.Nullable && !field.Required
	switch {
	case variable.Sensitive || rules.requires(variable):
	case field.Default != nil:
		schema.Default = new(variable.Check(new(fault.Problems), "", field.Default))
	default:
		schema.Default = &variable.Default
	}
	choices := rules.options(variable)
	if choices == nil {
		choices = rules.template.Choices(variable.Name)
	}
	if variable.Type.IsList() {
		schema.Items.Enum, schema.Items.Bounds = choices, variable.Bounds
	} else {
		schema.Enum, schema.Bounds = choices, variable.Bounds
	}
	return schema
}

// OperationForm gives the form of an operation's own parameters.
func OperationForm(operation *blocks.Operation) *Schema {
	form := &Schema{
		Dialect: dialect, Type: "object", Title: operation.Name, Description: operation.Description,
		Properties: Properties{}, Required: []string{},
	}
	for _, parameter := range operation.Parameters {
		schema := &Schema{
			Title: parameter.Label, Description: parameter.Description, Type: parameter.Type,
			Enum: parameter.Options, WriteOnly: parameter.Sensitive,
		}
		if parameter.Default != nil {
			schema.Default = &parameter.Default
		}
		form.Properties = append(form.Properties, Property{parameter.Name, schema})
		if parameter.Required {
			form.Required = append(form.Required, parameter.Name)
		}
	}
	return form
}
