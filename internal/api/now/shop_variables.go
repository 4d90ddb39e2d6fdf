package now

import (
	"cmp"
	"slices"

	"cmpd/internal/catalog"
	"cmpd/internal/format/jsonval"
)

// shopVariable is one field of an item's form.
type shopVariable struct {
	variableType
	ID           string       `json:"id"`
	Name         string       `json:"name"`
	Label        string       `json:"label"`
	HelpText     string       `json:"help_text"`
	Mandatory    bool         `json:"mandatory"`
	ReadOnly     bool         `json:"read_only"`
	Order        int          `json:"order"`
	Value        string       `json:"value"`
	DisplayValue string       `json:"displayvalue"`
	Choices      []shopChoice `json:"choices,omitempty"`
}

type shopChoice struct {
	Index int    `json:"index"`
	Label string `json:"label"`
	Value string `json:"value"`
}

// variableType is a kind of field, by ServiceNow's number and names for it.
type variableType struct {
	Type     int    `json:"type"`
	Friendly string `json:"friendly_type"`
	Display  string `json:"display_type"`
}

func typeOf(schema *catalog.Schema) variableType {
	switch {
	case schema.WriteOnly:
		return variableType{25, "masked", "Masked"}
	case schema.Enum != nil:
		return variableType{5, "select_box", "Select Box"}
	case schema.Type == "boolean":
		return variableType{7, "check_box", "CheckBox"}
	case takesJSON(schema):
		return variableType{2, "multi_line_text", "Multi Line Text"}
	}
	return variableType{6, "single_line_text", "Single Line Text"}
}

// variablesOf lists the fields that say where the stack goes, and then the item's own.
func variablesOf(item *catalog.Item, form *catalog.Schema) (variables []shopVariable) {
	accounts := &catalog.Schema{Title: "Cloud account", Description: "Needed if there are several."}
	for _, account := range form.Accounts {
		accounts.Enum = append(accounts.Enum, account.Name)
	}
	for i, field := range append(catalog.Properties{
		{Name: stackField, Schema: &catalog.Schema{Title: "Stack name", Description: "Left out, one is made up."}},
		{Name: accountField, Schema: accounts},
		{Name: locationField, Schema: &catalog.Schema{Description: "Needed if the account has several."}},
		{Name: groupField, Schema: &catalog.Schema{Title: "Group", Description: "The group that shares the stack."}},
	}, form.Properties...) {
		schema, value := field.Schema, jsonval.Text(defaultOf(field.Schema))
		variable := shopVariable{
			variableType: typeOf(schema), ID: sysID("item_option_new", item.Name+" "+field.Name), Name: field.Name,
			Label: cmp.Or(schema.Title, field.Name), HelpText: schema.Description, Order: 100 * (i + 1),
			Mandatory: slices.Contains(form.Required, field.Name), Value: value, DisplayValue: value,
		}
		for n, choice := range schema.Enum {
			label := jsonval.Text(choice)
			if n < len(schema.Labels) {
				label = schema.Labels[n]
			}
			variable.Choices = append(variable.Choices, shopChoice{n, label, jsonval.Text(choice)})
		}
		variables = append(variables, variable)
	}
	return variables
}
