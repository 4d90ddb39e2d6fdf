package creds

import (
	"maps"
	"path"
	"slices"
	"strings"

	"cmpd/internal/defs"
	"cmpd/internal/platform/seal"
)

// Template is what a mapping needs to know of a template.
type Template interface {
	// UsesProvider reports whether the template, or a module of it, uses the provider.
	UsesProvider(provider string) bool
	// IsOpaque reports whether it calls a module whose providers can't be told without downloading it.
	IsOpaque() bool
	// Feeding lists the root variables that feed an argument of the provider's configurations, by
	// their alias. That of the main one is empty.
	Feeding(provider, argument string) map[string][]string
	// Declares reports whether the root module has the variable, and whether it has a default.
	Declares(variable string) (declared, hasDefault bool)
	// BlockName gives the name under which the root module has a block for the configuration, if it has one.
	BlockName(configuration string) string
}

// Serves reports whether the template uses one of the mapping's providers.
func (m *Mapping) Serves(template Template) bool {
	return slices.ContainsFunc(m.Provider, template.UsesProvider)
}

// Covers reports whether the mapping is one for the provider of a configuration, such as aws or aws.west.
func (m *Mapping) Covers(configuration string) bool {
	provider, _, _ := strings.Cut(configuration, ".")
	return slices.ContainsFunc(m.Provider, func(name string) bool { return path.Base(name) == provider })
}

// LocationArguments lists the provider arguments that take the location.
func (m *Mapping) LocationArguments() []string {
	return slices.DeleteFunc(defs.Keys(m.Arguments), func(argument string) bool {
		return m.Arguments[argument] != locationSource
	})
}

// Fill says where a variable's value comes from.
type Fill struct {
	Access Access
	source string
	rank   int
}

// Where a variable would be filled twice, the higher rank wins, and of equal ones the order's own account.
const (
	byName = iota
	byAlias
	byMainConfiguration
)

// Fills gives the variables of the template that are filled from an account. It needs only the mappings.
func (a Access) Fills(template Template) map[string]Fill {
	fills := map[string]Fill{}
	for _, access := range a.Whole() {
		if !access.Mapping.Serves(template) && !template.IsOpaque() {
			continue
		}
		put := func(name string, fill Fill) {
			if declared, _ := template.Declares(name); declared && fill.rank >= fills[name].rank {
				fills[name] = fill
			}
		}
		for name, source := range access.Mapping.Variables {
			put(name, Fill{access, source, byName})
		}
		for _, provider := range access.Mapping.Provider {
			for _, argument := range defs.Keys(access.Mapping.Arguments) {
				a.fillArgument(template, access, provider, argument, put)
			}
		}
	}
	return fills
}

func (a Access) fillArgument(template Template, owner Access, provider, argument string, put func(string, Fill)) {
	feeding := template.Feeding(provider, argument)
	for _, alias := range defs.Keys(feeding) {
		access, placed := a.Further[path.Base(provider)+"."+alias]
		if !placed {
			access = owner
		}
		source := access.Mapping.Arguments[argument]
		for _, name := range feeding[alias] {
			switch _, hasDefault := template.Declares(name); {
			case alias == "":
				put(name, Fill{access, source, byMainConfiguration})
			// An alias with a region of its own is there to work somewhere else.
			case placed || source != locationSource || !hasDefault:
				put(name, Fill{access, source, byAlias})
			}
		}
	}
}

// Whole lists the accesses that serve a whole provider rather than one alias. The order's own comes last.
func (a Access) Whole() []Access {
	var all []Access
	for _, configuration := range defs.Keys(a.Further) {
		if !strings.Contains(configuration, ".") {
			all = append(all, a.Further[configuration])
		}
	}
	return append(all, a)
}

// Value gives text or a handle, or nil if none of its sources is set.
func (f Fill) Value() any { return f.Access.value(f.source) }

func (a Access) value(sources string) any {
	value, _ := a.lookUp(sources)
	return value
}

// lookUp reports whether one of the sources is set. A workload identity may set one to nil.
func (a Access) lookUp(sources string) (value any, isSet bool) {
	plain := map[string]string{
		locationSource: a.Location, "account.account_id": a.Account.AccountID,
		"account.cloud": a.Account.Cloud, "account.name": a.Account.Name,
	}
	for _, source := range alternatives(sources) {
		if field, ok := strings.CutPrefix(source, "credential."); ok {
			if a.Credential.has(field) {
				return seal.Hide(a.Credential.Reveal(field)), true
			} else if standIn, ok := a.federation().fields[field]; ok {
				return standIn, true
			}
		}
		if plain[source] != "" {
			return plain[source], true
		}
	}
	return nil, false
}

// Supply is what a template is given of its accounts. Credential fields are handles.
type Supply struct {
	Variables map[string]any `json:"variables"`
	Env       map[string]any `json:"env"`
	// Providers holds the arguments that take the place of the template's own in a provider block,
	// by NAME or NAME.ALIAS.
	Providers map[string]map[string]any `json:"providers"`
	// Bucket is the account's artifact bucket in this location.
	Bucket string `json:"bucket"`
}

// Bucket gives the account's artifact bucket in this location; empty if it names none.
func (a Access) Bucket() string {
	return strings.ReplaceAll(a.Account.ArtifactBucket, locationPlaceholder, a.Location)
}

// Supply works out what a template is given.
func (a Access) Supply(template Template) Supply {
	supply := Supply{Variables: map[string]any{}, Env: map[string]any{}, Providers: map[string]map[string]any{}}
	supply.Bucket = a.Bucket()
	fills := a.Fills(template)
	for name, fill := range fills {
		// An optional field that the credential lacks, such as a session token, is null where it must be given.
		value, isSet := fill.Access.lookUp(fill.source)
		if _, hasDefault := template.Declares(name); isSet || !hasDefault {
			supply.Variables[name] = value
		}
	}
	for _, access := range a.Whole() {
		supply.addSessionToken(template, access.Mapping, fills)
	}
	// The block's own arguments won't do: it may share its variables with another, or have none.
	for configuration, access := range a.Further {
		for name, value := range access.Account.Env {
			supply.Env[name] = value
		}
		if block := template.BlockName(configuration); block != "" {
			supply.Providers[block] = map[string]any{}
			for argument, source := range access.Mapping.Arguments {
				supply.Providers[block][argument] = access.argument(argument, source)
			}
			maps.Copy(supply.Providers[block], access.federation().arguments)
		}
	}
	for _, access := range a.Whole() {
		supply.addEnv(access)
	}
	supply.addIdentity(a)
	return supply
}

// addEnv lays an account's environment over that of those before it.
func (s Supply) addEnv(access Access) {
	for name, value := range access.Account.Env {
		s.Env[name] = value
	}
	for name, source := range access.Mapping.Env {
		switch value, isSet := access.lookUp(source); {
		case !isSet:
		case value == nil || value == "":
			// A provider would take another account's key before this one's token.
			delete(s.Env, name)
		default:
			s.Env[name] = value
		}
	}
	maps.Copy(s.Env, access.federation().env)
}

var keyArguments = []string{"access_key", "secret_key", tokenField}

func (a Access) isRenewed() bool { return a.Credential != nil && a.Credential.isRenewed }

// argument gives the value of one in a provider block. A key there would never be renewed, so one that can be is left
// for the provider to find in its environment.
func (a Access) argument(name, source string) any {
	if a.isRenewed() && slices.Contains(keyArguments, name) {
		return ""
	}
	return a.value(source)
}

// addSessionToken serves the provider blocks that take an AWS key through variables, but no token. Given a key in its
// block, the provider does not look for the token in the environment.
func (s Supply) addSessionToken(template Template, mapping *Mapping, fills map[string]Fill) {
	for _, provider := range mapping.Provider {
		for alias, variables := range template.Feeding(provider, "access_key") {
			access := fills[variables[0]].Access
			takesToken := template.Feeding(provider, tokenField)[alias]
			if !access.Credential.has(tokenField) || access.Credential.Type != awsType ||
				len(takesToken) > 0 && !access.isRenewed() {
				continue
			}
			block := template.BlockName(strings.TrimSuffix(path.Base(provider)+"."+alias, "."))
			if block == "" {
				// The block is a module's, which no override reaches.
				// With an empty key, it takes all three from the environment.
				takesSecret := template.Feeding(provider, "secret_key")[alias]
				for _, name := range slices.Concat(variables, takesSecret, takesToken) {
					s.Variables[name] = ""
				}
				continue
			}
			if s.Providers[block] == nil {
				s.Providers[block] = map[string]any{}
			}
			for _, argument := range keyArguments {
				s.Providers[block][argument] = access.argument(argument, access.Mapping.Arguments[argument])
			}
		}
	}
}

// Value gives the supply as a JSON value, with its handles.
func (s Supply) Value() map[string]any {
	value := map[string]any{"variables": s.Variables, "env": s.Env}
	if s.Bucket != "" {
		value["bucket"] = s.Bucket
	}
	if len(s.Providers) > 0 {
		providers := map[string]any{}
		for block, arguments := range s.Providers {
			providers[block] = arguments
		}
		value["providers"] = providers
	}
	return value
}

// AddSecrets tells the redactor the secrets of every credential.
func (a Access) AddSecrets(redactor *seal.Redactor) {
	a.Credential.AddSecrets(redactor)
	for _, access := range a.Further {
		access.AddSecrets(redactor)
	}
}
