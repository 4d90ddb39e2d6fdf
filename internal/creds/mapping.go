package creds

import (
	"context"
	"errors"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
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
	sections := map[string]map[string]string{
		"arguments": mapping.Arguments, "variables": mapping.Variables, "env": mapping.Env,
	}
	for _, section := range defs.Keys(sections) {
		for _, name := range defs.Keys(sections[section]) {
			for _, source := range alternatives(sections[section][name]) {
				field, ok := strings.CutPrefix(source, "credential.")
				if (!ok || field == "" || strings.Contains(field, " ")) && !slices.Contains(accountSources, source) {
					// The value is not quoted: it may be a secret, pasted here by mistake.
					c.Add(section+"."+name, "this must be credential.FIELD or one of %s",
						strings.Join(accountSources, ", "))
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

// reads reports whether the mapping reads each of the fields.
func (m *Mapping) reads(fields ...string) bool {
	read := m.credentialFields()
	return !slices.ContainsFunc(fields, func(field string) bool { return !slices.Contains(read, field) })
}

// fits is an error if the credential has none of the fields that the mapping reads.
func (m *Mapping) fits(credential *Credential) error {
	fields := m.credentialFields()
	if len(fields) == 0 || slices.ContainsFunc(fields, credential.has) {
		return nil
	}
	return fault.New(fault.Invalid, "the credential %s has none of the fields that the cloud %s reads: %s",
		credential.Name, m.Name, strings.Join(fields, ", "))
}
