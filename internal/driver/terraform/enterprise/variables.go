package enterprise

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver/terraform/overrides"
	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// ownVariable is the description by which cmpd tells its variables from those that somebody has added in the service.
const ownVariable = "Set by cmpd for each run."

// variables gives those that the run needs. All of the environment is sensitive, since the mapped credentials are in
// it. Of the template's variables only the secrets are, since the service makes a sensitive one so in the template
// too, where it can then be in no for_each and no plain output.
func (s *session) variables() []tfe.Variable {
	_, values := overrides.ForProviders(s.request.Providers)
	maps.Copy(values, s.request.Variables)
	var all []tfe.Variable
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, tfe.Variable{
			Key: name, Category: tfe.CategoryTerraform, HCL: true, Sensitive: seal.HasSecret(values[name]),
			Value: literal(seal.Reveal(values[name])),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(s.request.Env)) {
		value := jsonval.Text(seal.Reveal(s.request.Env[name]))
		// The service takes no line break here, and a key of Google's is JSON that has some.
		if oneLine := new(bytes.Buffer); strings.Contains(value, "\n") && json.Compact(oneLine, []byte(value)) == nil {
			value = oneLine.String()
		}
		all = append(all, tfe.Variable{Key: name, Category: tfe.CategoryEnv, Sensitive: true, Value: value})
	}
	// An error may quote a secret as it is written here.
	jsonval.Walk(values, func(leaf any) {
		if secret, ok := leaf.(seal.Handle); ok {
			jsonval.Walk(seal.Reveal(secret), s.maskQuoted)
		}
	})
	return all
}

func (s *session) maskQuoted(secret any) {
	if text, ok := secret.(string); ok {
		if quoted := tfstate.Quote(text); quoted[1:len(quoted)-1] != text {
			s.request.Redactor.Add(quoted[1 : len(quoted)-1])
		}
	}
}

// literal writes a JSON value as an expression of HCL in which nothing is evaluated.
func literal(value any) string {
	var parts []string
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return tfstate.Quote(v)
	case []any:
		for _, item := range v {
			parts = append(parts, literal(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			parts = append(parts, tfstate.Quote(key)+" = "+literal(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return jsonval.Text(value)
}

// variableKey is unique in a workspace.
type variableKey struct {
	category tfe.CategoryType
	name     string
}

func keyOf(variable *tfe.Variable) variableKey { return variableKey{variable.Category, variable.Key} }

func (s *session) listVariables(ctx context.Context) (map[variableKey]*tfe.Variable, error) {
	all := map[variableKey]*tfe.Variable{}
	for variable, err := range pages(func(page tfe.ListOptions) ([]*tfe.Variable, *tfe.Pagination, error) {
		list, err := fetch(ctx, s.client, "listing the variables", func() (*tfe.VariableList, error) {
			return s.Variables.List(ctx, s.workspace.ID, &tfe.VariableListOptions{ListOptions: page})
		})
		if err != nil {
			return nil, nil, err
		}
		return list.Items, list.Pagination, nil
	}) {
		if err != nil {
			return nil, err
		}
		all[keyOf(variable)] = variable
	}
	return all, nil
}

// setVariables gives the workspace those of the run, and takes away what cmpd has set for earlier ones.
func (s *session) setVariables(ctx context.Context) error {
	present, err := s.listVariables(ctx)
	if err != nil {
		return err
	}
	for _, wanted := range s.variables() {
		if err := s.setVariable(ctx, wanted, present[keyOf(&wanted)]); err != nil {
			return err
		}
		delete(present, keyOf(&wanted))
	}
	for _, left := range present {
		if left.Description != ownVariable {
			continue
		}
		if err := s.deleteVariable(ctx, left); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) setVariable(ctx context.Context, wanted tfe.Variable, present *tfe.Variable) error {
	switch {
	case present == nil:
		return s.createVariable(ctx, wanted)
	case present.Sensitive != wanted.Sensitive || present.HCL != wanted.HCL:
		// Neither can be changed of a sensitive one.
		if err := s.deleteVariable(ctx, present); err != nil {
			return err
		}
		return s.createVariable(ctx, wanted)
	case !wanted.Sensitive && present.Value == wanted.Value && present.Description == ownVariable:
		return nil
	}
	return s.call(ctx, "setting the variable "+wanted.Key, func() error {
		_, err := s.Variables.Update(ctx, s.workspace.ID, present.ID,
			tfe.VariableUpdateOptions{Value: &wanted.Value, Description: new(ownVariable)})
		return err
	})
}

func (s *session) createVariable(ctx context.Context, v tfe.Variable) error {
	isRepeat := false
	return s.call(ctx, "setting the variable "+v.Key, func() error {
		if isRepeat {
			if present, err := s.listVariables(ctx); err != nil || present[keyOf(&v)] != nil {
				return err
			}
		}
		isRepeat = true
		_, err := s.Variables.Create(ctx, s.workspace.ID, tfe.VariableCreateOptions{
			Key: &v.Key, Value: &v.Value, Category: &v.Category, HCL: &v.HCL, Sensitive: &v.Sensitive,
			Description: new(ownVariable),
		})
		return err
	})
}

func (s *session) deleteVariable(ctx context.Context, v *tfe.Variable) error {
	return s.call(ctx, "deleting the variable "+v.Key, func() error {
		return unlessMissing(s.Variables.Delete(ctx, s.workspace.ID, v.ID))
	})
}
