package tfconfig

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// This file reads what only matters while a root module still runs outside cmpd: where its own state is, and how its
// variables are given.

// LoadsUnasked reports whether the engine takes values from a file of this name in a root module's folder.
func LoadsUnasked(name string) bool { return isOwnValues(name) }

// blocksOf gives the root module's own blocks of a type, those of override files last.
func (m *Module) blocksOf(blockType string, tofu bool) (blocks hcl.Blocks) {
	for _, name := range moduleFiles(m.root.files, tofu) {
		if body, problems := parseFile(path.Join(m.root.path, name), m.root.files[name]); !problems.HasErrors() {
			content, _, _ := body.PartialContent(fileSchema) // Read has reported what is wrong
			blocks = append(blocks, content.Blocks.OfType(blockType)...)
		}
	}
	return blocks
}

// HasBackend reports whether it has a backend block, or a cloud block.
func (m *Module) HasBackend() bool { return m.root.backend != "" }

// OwnBackend gives that block's settings, which in OpenTofu may be made of variables. Without one, it is local.
func (m *Module) OwnBackend(values map[string]any, tofu bool) (backend driver.Backend, err error) {
	backend = driver.Backend{Type: "local", Config: map[string]any{}}
	for _, settings := range m.blocksOf("terraform", tofu) {
		content, _, _ := settings.Body.PartialContent(settingsSchema)
		for _, b := range slices.Concat(content.Blocks.OfType("backend"), content.Blocks.OfType("cloud")) {
			backend.Type = strings.Join(b.Labels, "")
			if b.Type == "cloud" {
				backend.Type = b.Type
			}
			backend.Config, err = m.scopeOf(values).settings(b.Body)
		}
	}
	return backend, err
}

// ParseBackendFile reads a file that is given to init as -backend-config.
func ParseBackendFile(name string, data []byte) (map[string]any, error) {
	body, problems := parseFile(name, data)
	if problems.HasErrors() {
		return nil, describe(problems)
	}
	return (&Module{root: &folder{}}).scopeOf(nil).settings(body)
}

// settings gives a body as an object, in which each nested block is an object too.
func (s *scope) settings(body hcl.Body) (map[string]any, error) {
	object := map[string]any{}
	for name, attribute := range attributesOf(body) {
		value := s.eval(native(attribute.Expr))
		if !value.IsWhollyKnown() {
			return nil, describe(problemAt(attribute.Range, "the backend's %s can't be worked out", name))
		}
		object[name] = toJSON(value)
	}
	if tree, ok := body.(*hclsyntax.Body); ok {
		for _, inner := range tree.Blocks {
			var err error
			if object[inner.Type], err = s.settings(inner.Body); err != nil {
				return nil, err
			}
		}
	}
	return object, nil
}

// StatesNamed gives the backend of each terraform_remote_state of the root module, as far as the values tell.
func (m *Module) StatesNamed(values map[string]any, tofu bool) (all []driver.Backend) {
	s := m.scopeOf(values)
	for _, b := range m.blocksOf("data", tofu) {
		if b.Labels[0] != "terraform_remote_state" {
			continue
		}
		known := map[string]any{}
		for name, attribute := range attributesOf(b.Body) {
			known[name] = s.knownPart(native(attribute.Expr))
		}
		config, _ := known["config"].(map[string]any)
		all = append(all, driver.Backend{
			Type: jsonval.Text(known["backend"]), Config: config, Workspace: jsonval.Text(known["workspace"]),
		})
	}
	return all
}

// knownPart gives a value with null for each member that only a run can work out.
func (s *scope) knownPart(expression hclsyntax.Expression) any {
	object, ok := expression.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return toJSON(s.eval(expression))
	}
	members := map[string]any{}
	for _, item := range object.Items {
		if key, _ := item.KeyExpr.Value(nil); key.Type() == cty.String && key.IsKnown() && !key.IsNull() {
			members[key.AsString()] = s.knownPart(item.ValueExpr)
		}
	}
	return members
}

// EncryptionAlone gives a file with OpenTofu's encryption blocks and nothing but what they are made of, and the names
// of the variables among that.
func (m *Module) EncryptionAlone() (file []byte, variables []string, err error) {
	text := func(where hcl.Range) []byte { return where.SliceBytes(m.root.files[path.Base(where.Filename)]) }
	locals := map[string]bool{}
	for _, b := range m.root.encryption {
		body, isNative := b.Body.(*hclsyntax.Body)
		if !isNative {
			return nil, nil, errors.New(
				"its encryption block is in JSON: write it in HCL, or put it into TF_ENCRYPTION")
		}
		file = fmt.Appendf(file, "terraform {\n%s\n}\n", text(hcl.RangeBetween(b.DefRange, body.Range())))
		_ = hclsyntax.VisitAll(body, func(node hclsyntax.Node) hcl.Diagnostics {
			if attribute, ok := node.(*hclsyntax.Attribute); ok {
				variables = append(variables, m.root.dependencies(attribute.Expr, locals)...)
			}
			return nil
		})
	}
	variables = slices.Compact(slices.Sorted(slices.Values(variables)))
	for _, name := range variables {
		file = fmt.Appendf(file, "variable %q {}\n", name)
	}
	for _, name := range slices.Sorted(maps.Keys(locals)) {
		file = fmt.Appendf(file, "locals {\n%s\n}\n", text(m.root.locals[name].Range))
	}
	return file, variables, nil
}

// ParseVariable reads the text of TF_VAR_name. That is HCL only for a variable with a type that is no plain one.
func (m *Module) ParseVariable(name, text string) (any, error) {
	isTyped := func(b *block) bool { return b.name == name && b.attributes["type"] != nil }
	if m.byName[name].constraint.IsPrimitiveType() || !slices.ContainsFunc(m.root.variables, isTyped) {
		return text, nil
	}
	values, err := ParseValues("TF_VAR_"+name, []byte("value = "+text+"\n"))
	return values["value"], err
}
