package tfconfig

import (
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/driver"
)

// UsesProvider reports whether the module, or one that it calls, uses a provider of this type.
func (m *Module) UsesProvider(provider string) bool { return m.providers[path.Base(provider)] != "" }

// IsOpaque reports whether it calls a module whose address does not say which provider it is for.
func (m *Module) IsOpaque() bool { return m.HasComputedSource || len(m.Remote) > len(m.FromRegistry()) }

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

// Arguments gives each use of a provider's argument with its value where that can be worked out from the
// given variables.
func (m *Module) Arguments(provider, argument string, values map[string]any) []driver.Argument {
	s := m.scopeOf(values)
	var uses []driver.Argument
	for i, b := range slices.Concat(m.root.providers, m.root.resources) {
		use := driver.Argument{Configuration: m.root.configuration(b), InResource: i >= len(m.root.providers)}
		attribute := b.attributes[argument]
		if attribute == nil || m.root.providerType(b.name) != path.Base(provider) {
			continue
		}
		if chosen := b.attributes["provider"]; chosen != nil && use.InResource {
			traversal, _ := hcl.AbsTraversalForExpr(chosen.Expr)
			_, alias := reference(traversal)
			use.Configuration = strings.TrimSuffix(path.Base(provider)+"."+alias, ".")
		}
		value, seen := s.eval(native(attribute.Expr)), map[string]bool{}
		use.Known, use.Variables = value.IsKnown(), m.root.dependencies(attribute.Expr, seen)
		if use.Known && value.Type() == cty.String && !value.IsNull() {
			use.Value = value.AsString()
		}
		if loop := b.attributes["for_each"]; loop != nil && !use.Known {
			use.Variables = append(use.Variables, m.root.dependencies(loop.Expr, seen)...)
		}
		uses = append(uses, use)
	}
	return uses
}

// dependencies lists the variables that an expression reads, through locals too.
func (f *folder) dependencies(expression hcl.Expression, seen map[string]bool) (variables []string) {
	for _, traversal := range expression.Variables() {
		switch root, name := reference(traversal); {
		case root == "var":
			variables = append(variables, name)
		case root == "local" && f.locals[name] != nil && !seen[name] && len(seen) < maxLocals:
			seen[name] = true
			variables = append(variables, f.dependencies(f.locals[name].Expr, seen)...)
		}
	}
	return variables
}

// Schema gives what the rest of cmpd knows of the module. Its Rules are the module itself.
func (m *Module) Schema() *driver.Schema {
	variables := make([]*driver.Variable, len(m.Variables))
	for i, variable := range m.Variables {
		variables[i] = &variable.Variable
	}
	schema := driver.NewSchema(variables, m.providers, m)
	schema.ProviderBlocks, schema.Outputs = m, m.root.outputs
	schema.Downloads, schema.Opaque = len(m.Remote) > 0 || m.HasComputedSource, m.IsOpaque()
	if m.Incomplete != nil {
		schema.Incomplete = m.Incomplete.Error()
	}
	return schema
}
