package tfconfig

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Any function or provider may read a file, by a path that is only known in a run. What a module can reach outside its
// own folders is told from the text of its expressions: each path with .. in it counts, up to its first computed part.

var (
	notAPathInJSON = regexp.MustCompile(`"(description|error_message)"\s*:\s*"(\\.|[^"\\])*"|"source"\s*:\s*"[^"$]*"`)
	pathWithDots   = regexp.MustCompile(`[\pL\pN_.@+/${}%*-]*\.\.[\pL\pN_.@+/${}%*-]*`)
	parentOfModule = regexp.MustCompile(`((?:dirname\(\s*(?:abspath\(\s*)?)+)path\.(module|root|cwd)`)
)

// anywhere stands among the named paths for one whose start is only known in a run.
const anywhere = "\x00"

// appendExpressions leaves out prose, and the sources of modules, which are followed exactly.
func appendExpressions(texts [][]byte, body hcl.Body, file []byte, blockType string) [][]byte {
	native, ok := body.(*hclsyntax.Body)
	if !ok {
		return append(texts, notAPathInJSON.ReplaceAll(file, nil))
	}
	for name, attribute := range native.Attributes {
		isFixedSource := blockType == "module" && name == "source" && len(attribute.Expr.Variables()) == 0
		if name != "description" && name != "error_message" && !isFixedSource {
			texts = append(texts, attribute.SrcRange.SliceBytes(file))
		}
	}
	for _, inner := range native.Blocks {
		if inner.Type != "backend" { // it is overridden
			texts = appendExpressions(texts, inner.Body, file, inner.Type)
		}
	}
	return texts
}

// namedPaths gives what a folder's expressions name by way of a parent, from the top of the source.
func (f *folder) namedPaths(root string) (named []string) {
	for _, text := range f.expressions {
		if bytes.Contains(text, []byte("dirname(")) {
			for _, match := range parentOfModule.FindAllSubmatch(text, -1) {
				up := strings.Repeat("../", bytes.Count(match[1], []byte("dirname")))
				named = append(named, f.startAt(string(match[2]), root, up)...)
			}
		}
		if bytes.Contains(text, []byte("..")) {
			for _, match := range pathWithDots.FindAll(bytes.ReplaceAll(text, []byte(`\\`), []byte("/")), -1) {
				named = append(named, f.resolve(string(match), root)...)
			}
		}
	}
	return named
}

func (f *folder) resolve(written, root string) []string {
	parts, start := strings.Split(written, "/"), "cwd"
	isComputed := func(part string) bool { return strings.ContainsAny(part, "${}%*") }
	if len(parts) == 1 {
		start = "" // as in join("/", [path.module, ".."])
	} else if isComputed(parts[0]) || parts[0] == "" {
		start, parts = strings.TrimSuffix(strings.TrimPrefix(parts[0], "${path."), "}"), parts[1:]
	}
	last := -1
	for i, part := range parts {
		if part == ".." {
			last = i
		}
	}
	if last < 0 {
		return nil
	}
	if i := slices.IndexFunc(parts[last:], isComputed); i >= 0 {
		parts = parts[:last+i]
	}
	return f.startAt(start, root, strings.Join(parts, "/"))
}

// startAt joins a path to where it starts: the module's folder or the root's. If that is not known, it may be either,
// or lead anywhere.
func (f *folder) startAt(start, root, relative string) []string {
	switch start {
	case "module":
		return []string{path.Join(f.path, relative)}
	case "root", "cwd":
		return []string{path.Join(root, relative)}
	}
	return []string{path.Join(f.path, relative), path.Join(root, relative), anywhere}
}

func isOutside(name string) bool { return strings.HasPrefix(name+"/", "../") }

// Mentions reports whether an expression of the module, or of one that it calls, has the text.
func (m *Module) Mentions(text string) bool {
	has := func(expression []byte) bool { return bytes.Contains(expression, []byte(text)) }
	return slices.ContainsFunc(m.folders, func(f *folder) bool { return slices.ContainsFunc(f.expressions, has) })
}

// MayHave reports whether an address, without its keys, may be that of a resource or a module.
func (m *Module) MayHave(address string) bool {
	f := m.root
	for strings.HasPrefix(address, "module.") {
		name, rest, _ := strings.Cut(address[len("module."):], ".")
		child, isCalled := m.callees[moduleCall{f, name}]
		if !isCalled || child == nil || rest == "" {
			return isCalled
		}
		f, address = child, rest
	}
	return f.declared[address]
}
