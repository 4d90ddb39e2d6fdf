package creds

import (
	"context"
	"errors"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/fault"
	"cmpd/internal/seal"
)

// Mapping says, for one cloud, which credential or account field feeds which provider argument.
// Each value is credential.FIELD, account.FIELD or location. Of several joined by " or ", the first that is set counts.
type Mapping struct {
	defs.Header
	Provider  Names             `json:"provider,omitempty" doc:"The Terraform providers that it serves. One name may stand for a list of one."`
	Block     string            `json:"block" doc:"The ResourceBlock that runs the stacks of such accounts."`
	Arguments map[string]string `json:"arguments,omitempty" doc:"By provider argument. cmpd fills whichever variable feeds it."`
	Variables map[string]string `json:"variables,omitempty" doc:"By variable name, in any template that uses the provider."`
	Env       map[string]string `json:"env,omitempty" doc:"By environment variable."`
}

// Names is a list that may be written as its only item.
type Names []string

// DecodeValue reads a name or a list of them.
func (n *Names) DecodeValue(value any) error {
	items, ok := value.([]any)
	if !ok {
		items = []any{value}
	}
	for _, item := range items {
		name, _ := defs.Scalar(item)
		if name == "" {
			return errors.New("this must be a name, or a list of names")
		}
		*n = append(*n, name)
	}
	return nil
}

const locationSource = "location"

var accountSources = []string{"account.account_id", "account.cloud", "account.name", locationSource}

func alternatives(source string) []string {
	parts := strings.Split(source, " or ")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return parts
}

func (s *Service) checkMapping(ctx context.Context, c *defs.Checker, mapping *Mapping) error {
	s.CheckBlock(ctx, c, "block", mapping.Block)
	if len(mapping.Provider) == 0 && len(mapping.Arguments)+len(mapping.Variables) > 0 {
		c.Add("provider", "arguments and variables need the name of the provider")
	}
	for _, name := range defs.Keys(mapping.Env) {
		checkEnvName(c, "env."+name, name)
	}
	sections := map[string]map[string]string{"arguments": mapping.Arguments, "variables": mapping.Variables, "env": mapping.Env}
	for _, section := range defs.Keys(sections) {
		for _, name := range defs.Keys(sections[section]) {
			for _, source := range alternatives(sections[section][name]) {
				field, ok := strings.CutPrefix(source, "credential.")
				if (!ok || field == "" || strings.Contains(field, " ")) && !slices.Contains(accountSources, source) {
					// The value is not quoted: it may be a secret, pasted here by mistake.
					c.Add(section+"."+name, "this must be credential.FIELD or one of %s", strings.Join(accountSources, ", "))
				}
			}
		}
	}
	return nil
}

func (m *Mapping) credentialFields() []string {
	var fields []string
	for _, section := range []map[string]string{m.Arguments, m.Variables, m.Env} {
		for _, sources := range section {
			for _, source := range alternatives(sources) {
				if field, ok := strings.CutPrefix(source, "credential."); ok {
					fields = append(fields, field)
				}
			}
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// fits is an error if the credential has none of the fields that the mapping reads.
func (m *Mapping) fits(credential *Credential) error {
	fields := m.credentialFields()
	if len(fields) == 0 || slices.ContainsFunc(fields, func(field string) bool { return credential.Reveal(field) != "" }) {
		return nil
	}
	return fault.New(fault.Invalid, "the credential %s has none of the fields that the cloud %s reads: %s",
		credential.Name, m.Name, strings.Join(fields, ", "))
}

// Template is what a mapping needs to know of a template.
type Template interface {
	// UsesProvider reports whether the template, or a module of it, uses the provider.
	UsesProvider(provider string) bool
	// Feeding lists the root variables that feed an argument of the provider's configurations, and
	// apart from them those that feed only an aliased one.
	Feeding(provider, argument string) (main, aliased []string)
	// Declares reports whether the root module has the variable, and whether it has a default.
	Declares(variable string) (declared, hasDefault bool)
}

// Serves reports whether the template uses one of the mapping's providers.
func (m *Mapping) Serves(template Template) bool {
	return slices.ContainsFunc(m.Provider, template.UsesProvider)
}

// Fills gives, for each variable of the template that the mapping fills, where its value comes from.
func (m *Mapping) Fills(template Template) map[string]string {
	fills := map[string]string{}
	if !m.Serves(template) {
		return fills
	}
	for name, source := range m.Variables {
		if declared, _ := template.Declares(name); declared {
			fills[name] = source
		}
	}
	for _, provider := range m.Provider {
		for _, argument := range defs.Keys(m.Arguments) {
			source := m.Arguments[argument]
			main, aliased := template.Feeding(provider, argument)
			for _, name := range main {
				fills[name] = source
			}
			for _, name := range aliased {
				// An alias with a region of its own is there to work somewhere else.
				if _, hasDefault := template.Declares(name); source != locationSource || !hasDefault {
					fills[name] = source
				}
			}
		}
	}
	return fills
}

// value gives text or a handle, or nil if none of the sources is set.
func (a Access) value(sources string) any {
	plain := map[string]string{
		locationSource: a.Location, "account.account_id": a.Account.AccountID,
		"account.cloud": a.Account.Cloud, "account.name": a.Account.Name,
	}
	for _, source := range alternatives(sources) {
		if field, ok := strings.CutPrefix(source, "credential."); ok && a.Credential.Reveal(field) != "" {
			return seal.Hide(a.Credential.Reveal(field))
		}
		if plain[source] != "" {
			return plain[source]
		}
	}
	return nil
}

// Supply is what a template is given of an account. Credential fields are handles.
type Supply struct {
	Variables, Env map[string]any
}

// Supply works out the variables and the environment for a template.
func (a Access) Supply(template Template) Supply {
	supply := Supply{Variables: map[string]any{}, Env: map[string]any{}}
	for name, source := range a.Mapping.Fills(template) {
		// An optional field that the credential lacks, such as a session token, is null where it must be given.
		if _, hasDefault := template.Declares(name); a.value(source) != nil || !hasDefault {
			supply.Variables[name] = a.value(source)
		}
	}
	for name, value := range a.Account.Env {
		supply.Env[name] = value
	}
	for name, source := range a.Mapping.Env {
		if value := a.value(source); value != nil {
			supply.Env[name] = value
		}
	}
	return supply
}
