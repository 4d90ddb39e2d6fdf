package tfconfig

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// UsesProvider reports whether the module, or one that it calls, uses a provider of this type.
func (m *Module) UsesProvider(provider string) bool { return m.providers[path.Base(provider)] != "" }

// IsOpaque reports whether it calls a module whose address does not say which provider it is for.
func (m *Module) IsOpaque() bool { return len(m.Remote) > len(m.FromRegistry()) }

// FromRegistry lists the remote modules that come from a registry.
func (m *Module) FromRegistry() []string {
	return slices.DeleteFunc(slices.Clone(m.Remote), func(source string) bool { return registryProvider(source) == "" })
}

// ProviderSources gives the source address of each provider that it uses, by type.
func (m *Module) ProviderSources() map[string]string { return m.providers }

func (f *folder) configuration(b *block) string {
	return strings.TrimSuffix(f.providerType(b.name)+"."+b.text("alias"), ".")
}

// Configurations lists the root module's provider blocks, as TYPE or TYPE.ALIAS.
func (m *Module) Configurations() []string {
	var all []string
	for _, b := range m.root.providers {
		all = append(all, m.root.configuration(b))
	}
	return all
}

// BlockName gives NAME or NAME.ALIAS for a configuration that the root module has a block for.
func (m *Module) BlockName(configuration string) string {
	for _, b := range m.root.providers {
		if m.root.configuration(b) == configuration {
			return strings.TrimSuffix(b.name+"."+b.text("alias"), ".")
		}
	}
	return ""
}

// Setting is the value of an argument in a provider block or a resource of the root module.
type Setting struct {
	// Configuration is TYPE or TYPE.ALIAS.
	Configuration string
	InResource    bool
	// Value is set if it is Known.
	Known bool
	Value string
	// Variables are those that it depends on.
	Variables []string
}

// Settings gives each use of a provider's argument with its value where that can be worked out from the given variables.
func (m *Module) Settings(provider, argument string, values map[string]any) []Setting {
	s := m.scopeOf(values)
	var settings []Setting
	for i, b := range slices.Concat(m.root.providers, m.root.resources) {
		setting := Setting{Configuration: m.root.configuration(b), InResource: i >= len(m.root.providers)}
		attribute := b.attributes[argument]
		if attribute == nil || m.root.providerType(b.name) != path.Base(provider) {
			continue
		}
		if chosen := b.attributes["provider"]; chosen != nil && setting.InResource {
			traversal, _ := hcl.AbsTraversalForExpr(chosen.Expr)
			_, alias := reference(traversal)
			setting.Configuration = strings.TrimSuffix(path.Base(provider)+"."+alias, ".")
		}
		value, seen := s.eval(native(attribute.Expr)), map[string]bool{}
		setting.Known, setting.Variables = value.IsKnown(), m.root.dependencies(attribute.Expr, seen)
		if setting.Known && value.Type() == cty.String && !value.IsNull() {
			setting.Value = value.AsString()
		}
		if loop := b.attributes["for_each"]; loop != nil && !setting.Known {
			setting.Variables = append(setting.Variables, m.root.dependencies(loop.Expr, seen)...)
		}
		settings = append(settings, setting)
	}
	return settings
}

// dependencies lists the variables that an expression reads, through locals too.
func (f *folder) dependencies(expression hcl.Expression, seen map[string]bool) (variables []string) {
	for _, traversal := range expression.Variables() {
		switch root, name := reference(traversal); {
		case root == "var":
			variables = append(variables, name)
		case root == "local" && f.locals[name] != nil && !seen[name]:
			seen[name] = true
			variables = append(variables, f.dependencies(f.locals[name].Expr, seen)...)
		}
	}
	return variables
}
