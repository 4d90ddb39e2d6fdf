package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"cmpd/internal/capi/deploy"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/git"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Inputs are all that an order deploys. They hold secrets in clear, and are stored encrypted.
type Inputs struct {
	// Item is the item as it was last seen. A stack outlives its item.
	Item *Item `json:"item"`
	// Detached is set where the item was gone or had another template, so that Item is what the stack had kept.
	Detached        bool           `json:"detached,omitempty"`
	TemplateVersion string         `json:"template_version"`
	Values          map[string]any `json:"values"`
	// Providers holds the places of further providers and aliases. They never change.
	Providers map[string]Placement `json:"providers,omitempty"`
	// Links holds, by variable, what its value has from other stacks.
	Links map[string]Link `json:"links,omitempty"`
	// Overruled names the variables that a policy has set in this order.
	Overruled []string `json:"overruled,omitempty"`
}

// Link is a value with other stacks' outputs in it.
type Link struct {
	// Written is the value with each {"$output": "STACK_ID.NAME"}.
	Written any      `json:"written"`
	Sources []Source `json:"sources"`
	// Secrets are the outputs among them that are sensitive.
	Secrets []any `json:"secrets,omitempty"`
}

// Source is one output, with a digest of the value that was taken. That is empty for a null.
type Source struct {
	StackID string `json:"stack_id"`
	Output  string `json:"output"`
	Digest  string `json:"digest"`
}

// Request is an order for a new stack, as far as the catalog checks it.
type Request struct {
	Item string `json:"item"`
	Placement
	Parameters      map[string]any       `json:"parameters,omitempty" doc:"By variable."`
	Providers       map[string]Placement `json:"providers,omitempty" doc:"The place of a further provider or alias, such as aws.west."`
	TemplateVersion string               `json:"template_version,omitempty" doc:"Another version than the item's own, unless the item is pinned."`
	Caller          auth.Caller          `json:"-"`
}

// Check gives the inputs and the place of a new stack. What is wrong is added to problems.
func (s *Service) Check(
	ctx context.Context, db postgres.DB, problems *fault.Problems, request Request,
) (Inputs, creds.Access, error) {
	item, err := s.Find(ctx, db, request.Caller, request.Item)
	if err != nil {
		return Inputs{}, creds.Access{}, asInvalid("item", err)
	}
	if !item.CanBeOrderedBy(request.Caller) {
		return Inputs{}, creds.Access{}, fault.New(fault.Forbidden,
			"you may not order %s: it is granted to none of your groups", item.Name)
	}
	template, err := s.firstTemplate(ctx, db, request.Caller, item, request.TemplateVersion)
	if err != nil {
		return Inputs{}, creds.Access{}, err
	}
	candidates, err := s.candidates(ctx, db, item, template)
	if err != nil {
		return Inputs{}, creds.Access{}, err
	}
	access, err := s.placeMain(ctx, db, request.Caller, problems, item, template, candidates, request.Placement)
	if access != nil {
		err = s.placeFurther(ctx, db, request.Caller, problems, item, template, candidates, access, request.Providers)
	}
	if err != nil {
		return Inputs{}, creds.Access{}, err
	}
	rules, err := s.formRules(ctx, db, request.Caller, item, template, access)
	if err != nil {
		return Inputs{}, creds.Access{}, err
	}
	inputs := Inputs{
		Item: item, TemplateVersion: template.Version, Values: rules.fill(problems, nil, request.Parameters),
	}
	checkKeepsNothing(problems, request.Parameters)
	checkVersionRuns(problems, "item", item, template)
	if err := s.checkPools(ctx, db, problems, rules, inputs.Values, variableNames(template)); err != nil {
		return Inputs{}, creds.Access{}, err
	}
	checkBucket(problems, "account", template, access)
	access = cmp.Or(access, &creds.Access{})
	inputs.Providers = map[string]Placement{}
	for configuration, further := range access.Further {
		inputs.Providers[configuration] = Placement{further.Account.Name, further.Location}
	}
	return inputs, *access, s.checkEngine(ctx, db, problems, item, template, *access, "")
}

// firstTemplate gives the template of a new stack, in the version that is asked for or else in the item's own.
func (s *Service) firstTemplate(
	ctx context.Context, db postgres.DB, caller auth.Caller, item *Item, asked string,
) (*driver.Template, error) {
	template, err := s.revisedTemplate(ctx, db, item, Inputs{}, cmp.Or(asked, "latest"))
	switch {
	case err == nil:
		return template, nil
	case asked == "" || asked == "latest":
		return nil, asInvalid("item", withoutSource(caller, err))
	}
	return nil, asInvalid("template_version", withoutSource(caller, err))
}

// Reach adds to a stack's own access those of its further providers, as they are today.
func (s *Service) Reach(
	ctx context.Context, db postgres.DB, access creds.Access, inputs Inputs,
) (_ creds.Access, err error) {
	access.Further = map[string]creds.Access{}
	for configuration, place := range inputs.Providers {
		if access.Further[configuration], err = s.creds.Access(ctx, db, place.Account, place.Location); err != nil {
			break
		}
	}
	return access, err
}

// checkBucket takes nil for an order that has no account yet.
func checkBucket(problems *fault.Problems, location string, template *driver.Template, access *creds.Access) {
	if template.NeedsBucket != "" && access != nil && access.Bucket() == "" {
		problems.Add(location, "%s, and the account %s has no artifact_bucket to pass it through",
			template.NeedsBucket, access.Account.Name)
	}
}

func (s *Service) checkEngine(
	ctx context.Context, db postgres.DB, problems *fault.Problems, item *Item, template *driver.Template,
	access creds.Access, last string,
) error {
	if err := access.CheckOnePlace(); err != nil {
		problems.Add("providers", "%s", err)
	}
	if service, err := s.ServiceOf(ctx, db, item); err != nil {
		return err
	} else if service != "" {
		return s.checkService(problems, item, access)
	}
	hasHost, err := s.templates.RunsOnHost(ctx, db, item.ConfigProvider)
	if err != nil {
		return err
	}
	hasPool := access.Account != nil && access.Account.AgentPool != ""
	if hasPool && hasHost {
		problems.Add("account", "the runs of %s go to the agent pool %s, and those of the config provider %s "+
			"to an SSH host: choose another account, or take one of the two out",
			access.Account.Name, access.Account.AgentPool, item.ConfigProvider)
	}
	// Only the machine that runs the order can tell which engines it has.
	if !s.runsOrders || hasPool || hasHost {
		return nil
	}
	engine, err := s.drivers.For(item.Engine)
	if err != nil {
		return err
	}
	err = engine.CheckEngine(ctx, item.Settings(), template.Schema, last)
	if fault.CodeOf(err) == fault.Invalid {
		problems.Add("item", "%s", err)
		return nil
	}
	return err
}

// Parameters gives what a block's expressions read of the inputs: each variable by its name, and
// the built-in parameters of the deploy step. The redactor learns the secrets among them.
func (s *Service) Parameters(
	ctx context.Context, db postgres.DB, inputs Inputs, access creds.Access, redactor *seal.Redactor,
) (variables, builtIn map[string]any, err error) {
	item := inputs.Item
	template, err := s.Template(ctx, db, inputs)
	if err != nil {
		return nil, nil, err
	}
	provider, err := s.templates.Providers.Get(ctx, db, item.ConfigProvider)
	if err != nil {
		return nil, nil, err
	}
	access.AddSecrets(redactor)
	supply := access.Supply(template)
	variables, given := map[string]any{}, map[string]any{}
	for _, variable := range template.Variables {
		value, isGiven := inputs.Values[variable.Name]
		if !isGiven {
			value = variable.Default
		}
		value = inputs.hide(variable, value, redactor)
		variables[variable.Name] = value
		if isGiven {
			given[variable.Name] = value
		}
	}
	maps.Copy(variables, supply.Variables)
	configuration := deploy.Configuration{
		TemplateVersion: template.Version, Settings: item.Settings(), SourceOrigin: git.Origin(provider.Source),
		SourceCredential: provider.SourceCredential, Organization: provider.Organization,
	}
	return variables, map[string]any{
		"WorkloadConfigProvider":       item.ConfigProvider,
		deploy.ConfigurationParameters: jsonval.Of(configuration),
		deploy.ProviderParameters:      supply.Value(),
		deploy.TemplateParameters:      given,
	}, nil
}

// Template reads the template version of the inputs.
func (s *Service) Template(ctx context.Context, db postgres.DB, inputs Inputs) (*driver.Template, error) {
	return s.templates.Read(ctx, db, inputs.TemplateVersion, inputs.Item.Engine)
}

// Values gives the values of the inputs with a handle for each secret, which the redactor learns.
func (s *Service) Values(
	ctx context.Context, db postgres.DB, inputs Inputs, redactor *seal.Redactor,
) (map[string]any, error) {
	template, err := s.Template(ctx, db, inputs)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for name, value := range inputs.Values {
		values[name] = inputs.hide(template.Variable(name), value, redactor)
	}
	return values, nil
}

func (inputs Inputs) hide(variable *driver.Variable, value any, redactor *seal.Redactor) any {
	secrets := inputs.Links[variable.Name].Secrets
	for _, secret := range secrets {
		redactor.Add([]any{secret, variable.Split(secret)})
	}
	if variable.Sensitive {
		redactor.AddAs(variable.Name, value)
	}
	if value != nil && (variable.Sensitive || len(secrets) > 0) {
		return seal.Hide(value)
	}
	return value
}

// Overrule lays a policy's values over the inputs, whatever the form allows. A map is merged into the variable's,
// and a variable that the template lacks is left out.
func (s *Service) Overrule(ctx context.Context, db postgres.DB, inputs *Inputs, values map[string]any) error {
	template, err := s.Template(ctx, db, *inputs)
	if err != nil {
		return err
	}
	var problems fault.Problems
	for _, name := range defs.Keys(values) {
		variable := template.Variable(name)
		if variable == nil {
			continue
		}
		current, isSet := inputs.Values[name]
		if !isSet {
			current = variable.Default
		}
		inputs.Values[name] = variable.Check(&problems, name, jsonval.Overlay(current, values[name]))
		if !slices.Contains(inputs.Overruled, name) {
			inputs.Overruled = append(inputs.Overruled, name)
		}
	}
	return problems.Err("its values do not fit the template")
}

// Uses lists the definitions that a stack with these inputs depends on. Its item is not one of them.
func (s *Service) Uses(inputs Inputs, access creds.Access) []defs.Ref {
	return append(s.creds.Uses(access), s.templates.Providers.Ref(inputs.Item.ConfigProvider))
}
