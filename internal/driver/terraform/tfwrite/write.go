package tfwrite

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"cmpd/internal/driver/terraform/tfstate"
	"cmpd/internal/format/jsonval"
)

// line is one of the MainFile, with what an error on it would be about.
type line struct {
	text     string
	resource *resource
	// field is nil on a resource's own lines. Scope has the fields that a name in the error may mean.
	field *field
	scope []*field
}

// writer writes the resources of a draft, one after the other.
type writer struct {
	targets      targets
	dependencies dependencies
	resource     *resource
	lines        []line
	// isLiteral is set while a value is written that may have no reference or function in it.
	isLiteral bool
}

// Main gives the MainFile as the draft stands.
func (d *Draft) Main() string {
	w := writer{targets: d.targets, dependencies: dependencies{}}
	resources := slices.SortedFunc(slices.Values(d.resources), func(a, b *resource) int {
		return cmp.Compare(a.address, b.address)
	})
	blocks := map[*resource][]line{}
	for _, r := range resources {
		w.resource, w.lines = r, nil
		w.writeResource()
		blocks[r] = w.lines
	}
	d.lines = nil
	for _, r := range w.dependencies.inOrder(resources) {
		d.lines = append(append(d.lines, blocks[r]...), line{})
	}
	texts := make([]string, len(d.lines))
	for i, l := range d.lines {
		texts[i] = l.text
	}
	// Formatting moves nothing to another line.
	return string(hclwrite.Format([]byte(strings.Join(texts, "\n"))))
}

func (w *writer) add(f *field, scope []*field, text string) {
	for part := range strings.SplitSeq(text, "\n") {
		w.lines = append(w.lines, line{part, w.resource, f, scope})
	}
}

// separate leaves an empty line, but not at the start of a block.
func (w *writer) separate() {
	if !strings.HasSuffix(w.lines[len(w.lines)-1].text, "{") {
		w.add(nil, nil, "")
	}
}

func (w *writer) writeResource() {
	r := w.resource
	w.add(nil, r.fields, fmt.Sprintf("resource %q %q {", r.typeName, strings.TrimPrefix(r.address, r.typeName+".")))
	w.writeFields(r.fields)
	if len(r.ignored) > 0 {
		w.separate()
		w.add(nil, nil, "lifecycle {\nignore_changes = [")
		for _, path := range slices.Sorted(maps.Keys(r.ignored)) {
			w.add(nil, nil, path+", # "+r.ignored[path])
		}
		w.add(nil, nil, "]\n}")
	}
	w.add(nil, nil, "}")
}

// writeFields puts the name first, and what takes several lines last.
func (w *writer) writeFields(fields []*field) {
	type argument struct {
		*field
		text string
		rank int
	}
	var arguments []argument
	for _, f := range fields {
		if f.isBlock() || !f.isWritten() {
			continue
		}
		a := argument{field: f, text: f.standIn, rank: 1}
		if w.isLiteral = f.isLiteral || f.name == "tags" || f.name == "labels"; a.text == "" {
			a.text = w.expression(f.name, f.value)
		}
		if strings.Contains(a.text, "\n") {
			a.rank = 2
		} else if f.name == "name" {
			a.rank = 0
		}
		arguments = append(arguments, a)
	}
	slices.SortStableFunc(arguments, func(a, b argument) int { return a.rank - b.rank })
	for _, a := range arguments {
		if a.rank == 2 {
			w.separate()
		}
		w.add(a.field, fields, a.name+" = "+a.text)
	}
	for _, f := range fields {
		if !f.isBlock() || !f.isWritten() {
			continue
		}
		for _, item := range f.items {
			w.separate()
			w.add(f, slices.Concat(item, fields), f.name+" {")
			w.writeFields(item)
			w.add(f, fields, "}")
		}
	}
}

// bareKey matches a key of an object that needs no quotes, unless it is one of the keywords.
var (
	bareKey  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	keywords = []string{"for", "null", "true", "false"}
)

// longestList is how wide a list may be on one line.
const longestList = 70

// expression writes a value of the argument with that name.
func (w *writer) expression(argument string, value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		if document := asDocument(v); !isEmpty(document) && !w.isLiteral {
			return "jsonencode(" + w.expression("", document) + ")"
		}
		return w.text(argument, v)
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = w.expression(argument, item)
		}
		if all := strings.Join(items, ", "); len(items) < 2 || len(all) <= longestList && !strings.Contains(all, "\n") {
			return "[" + all + "]"
		}
		return "[\n" + strings.Join(items, ",\n") + ",\n]"
	case map[string]any:
		if len(v) == 0 {
			return "{}"
		}
		var members strings.Builder
		for _, key := range slices.Sorted(maps.Keys(v)) {
			written := key
			if !bareKey.MatchString(key) || slices.Contains(keywords, key) {
				written = tfstate.Quote(key)
			}
			members.WriteString(written + " = " + w.expression(key, v[key]) + "\n")
		}
		return "{\n" + members.String() + "}"
	}
	return jsonval.Text(value)
}
