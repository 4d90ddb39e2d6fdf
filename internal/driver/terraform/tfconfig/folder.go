package tfconfig

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/format/filetree"
)

// block is a block with its overrides merged in.
type block struct {
	name       string
	attributes hcl.Attributes
	// body and where are the first declaration's.
	body  hcl.Body
	where hcl.Range
}

// constant evaluates an expression that may use no variable. Loops within loops could take hours,
// and are left to the engine, as an unknown value.
func constant(expression hcl.Expression) (cty.Value, hcl.Diagnostics) {
	loops := 0
	if tree, ok := expression.(hclsyntax.Expression); ok {
		_ = hclsyntax.VisitAll(tree, func(node hclsyntax.Node) hcl.Diagnostics {
			if _, isLoop := node.(*hclsyntax.ForExpr); isLoop {
				loops++
			}
			return nil
		})
	}
	if loops > 1 {
		return cty.DynamicVal, nil
	}
	return expression.Value(nil)
}

// text gives an attribute that is a plain string.
func (b *block) text(name string) string {
	if attribute := b.attributes[name]; attribute != nil {
		if value, _ := constant(attribute.Expr); value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
			return value.AsString()
		}
	}
	return ""
}

// folder is one module's own files.
type folder struct {
	path                        string
	files                       map[string][]byte
	variables, calls, providers []*block
	locals                      hcl.Attributes
	// resources are named after their provider.
	resources []*block
	// providerSources gives the source of each provider that required_providers names, by its local name.
	providerSources  map[string]string
	usedProviders    []string
	requiredVersions []string
	backend          string
	// declared holds the address of each resource and data block, and outputs the name of each output.
	declared map[string]bool
	outputs  []string
	// remoteStates are its terraform_remote_state blocks. No override reaches those in checks, which are only named.
	remoteStates   []*block
	statesInChecks []string
	// encryption holds OpenTofu's blocks of that name.
	encryption []*hcl.Block
	// expressions are the text of those that may name a file.
	expressions [][]byte
	problems    hcl.Diagnostics
}

var (
	moduleFile   = regexp.MustCompile(`^([^.#].*)\.(tf|tofu)(\.json)?$`)
	overrideFile = regexp.MustCompile(`(^|_)override\.(tf|tofu)(\.json)?$`)

	fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
		{Type: "terraform"},
		{Type: "locals"},
		{Type: "variable", LabelNames: []string{"name"}},
		{Type: "provider", LabelNames: []string{"name"}},
		{Type: "output", LabelNames: []string{"name"}},
		{Type: "module", LabelNames: []string{"name"}},
		{Type: "check", LabelNames: []string{"name"}},
		{Type: "resource", LabelNames: []string{"type", "name"}},
		{Type: "data", LabelNames: []string{"type", "name"}},
		{Type: "ephemeral", LabelNames: []string{"type", "name"}},
	}}
	settingsSchema = &hcl.BodySchema{
		Attributes: []hcl.AttributeSchema{{Name: "required_version"}},
		Blocks: []hcl.BlockHeaderSchema{
			{Type: "required_providers"}, {Type: "encryption"},
			{Type: "cloud"}, {Type: "backend", LabelNames: []string{"type"}},
		},
	}
)

// IsModuleFile reports whether an engine reads a file of this name as part of a module.
func IsModuleFile(name string) bool { return moduleFile.MatchString(name) }

// moduleFiles lists what the engine reads, in its order: overrides last. OpenTofu lets x.tofu hide x.tf.
func moduleFiles(files map[string][]byte, tofu bool) []string {
	var primary, overrides []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		match := moduleFile.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		_, hidden := files[match[1]+".tofu"+match[3]]
		switch {
		case match[2] == "tofu" && !tofu, match[2] == "tf" && tofu && hidden:
		case overrideFile.MatchString(name):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...)
}

func readFolder(dir string, files map[string][]byte, tofu bool) *folder {
	f := &folder{
		path: dir, files: files, locals: hcl.Attributes{}, providerSources: map[string]string{},
		declared: map[string]bool{},
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if name, ok := strings.CutSuffix(name, filetree.AbsentSuffix); ok && IsModuleFile(name) {
			where := hcl.Range{Filename: path.Join(dir, name), Start: hcl.InitialPos}
			f.problems = append(f.problems, problemAt(where, "this %s", files[name+filetree.AbsentSuffix])...)
		}
	}
	for _, name := range moduleFiles(files, tofu) {
		body, problems := parseFile(path.Join(dir, name), files[name])
		if f.problems = append(f.problems, problems...); problems.HasErrors() {
			continue
		}
		f.expressions = appendExpressions(f.expressions, body, files[name], "")
		content, _, problems := body.PartialContent(fileSchema)
		f.problems = append(f.problems, problems...)
		for _, b := range content.Blocks {
			f.readBlock(b, overrideFile.MatchString(name))
		}
	}
	return f
}

// attributesOf passes over nested blocks.
func attributesOf(body hcl.Body) hcl.Attributes {
	attributes, _ := body.JustAttributes()
	if attributes == nil {
		return hcl.Attributes{}
	}
	return attributes
}

func (f *folder) readBlock(b *hcl.Block, override bool) {
	switch b.Type {
	case "terraform":
		f.readSettings(b.Body, override)
	case "locals":
		maps.Copy(f.locals, attributesOf(b.Body))
	case "variable":
		f.variables = f.merge(f.variables, b, override)
	case "output":
		f.outputs = append(f.outputs, b.Labels[0])
	case "module":
		f.calls = f.merge(f.calls, b, override)
	case "provider":
		f.providers = f.merge(f.providers, b, override)
		f.usedProviders = append(f.usedProviders, b.Labels[0])
	case "check":
		f.readCheck(b)
	default:
		f.declared[strings.TrimPrefix(b.Type+"."+strings.Join(b.Labels, "."), "resource.")] = true
		provider, _, _ := strings.Cut(b.Labels[0], "_")
		f.usedProviders = append(f.usedProviders, provider)
		switch b.Type {
		case "resource":
			f.resources = append(f.resources, &block{name: provider, attributes: attributesOf(b.Body)})
		case "data":
			f.readData(b, override)
		}
	}
}

func (f *folder) merge(blocks []*block, b *hcl.Block, override bool) []*block {
	next := &block{name: b.Labels[0], attributes: attributesOf(b.Body), body: b.Body, where: b.DefRange}
	i := slices.IndexFunc(blocks, func(earlier *block) bool {
		return earlier.name == next.name && earlier.text("alias") == next.text("alias")
	})
	switch {
	case i < 0:
		return append(blocks, next)
	case override:
		maps.Copy(blocks[i].attributes, next.attributes)
	default:
		f.problems = append(f.problems, problemAt(next.where, "the %s %q is already declared in %s",
			b.Type, next.name, blocks[i].where.Filename)...)
	}
	return blocks
}

func (f *folder) readSettings(body hcl.Body, override bool) {
	content, _, problems := body.PartialContent(settingsSchema)
	f.problems = append(f.problems, problems...)
	if constraint := (&block{attributes: content.Attributes}).text("required_version"); constraint != "" {
		if override {
			f.requiredVersions = nil
		}
		f.requiredVersions = append(f.requiredVersions, constraint)
	}
	for _, b := range content.Blocks {
		if b.Type == "encryption" {
			f.encryption = append(f.encryption, b)
			continue
		}
		if b.Type != "required_providers" {
			f.backend = strings.TrimSpace(b.Type + " " + strings.Join(b.Labels, ""))
			continue
		}
		for name, attribute := range attributesOf(b.Body) {
			f.usedProviders = append(f.usedProviders, name)
			pairs, _ := hcl.ExprMap(attribute.Expr)
			for _, pair := range pairs {
				key, _ := pair.Key.Value(nil)
				source := &block{attributes: hcl.Attributes{"source": {Expr: pair.Value}}}
				if key.RawEquals(cty.StringVal("source")) {
					f.providerSources[name] = strings.ToLower(source.text("source"))
				}
			}
		}
	}
}

func (f *folder) providerType(localName string) string {
	return path.Base(cmp.Or(f.providerSources[localName], localName))
}
