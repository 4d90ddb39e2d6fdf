package tfconfig

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
)

// instance is one instance of a module in a run. It evaluates as far as the run's values settle an expression: what
// comes from a resource, a data source or another module is unknown, and leaves the rest of a value known.
type instance struct {
	folder *folder
	// prefix starts the addresses in it, and key is what init calls the module.
	prefix, key string
	// call is nil for the root. It is evaluated in the caller, as this copy of it.
	call   *block
	caller *instance
	copy   blockCopy

	root *scope
	// reading bounds the text that all instances together evaluate.
	reading   *budget
	workspace string
	// named holds the variables and locals so far, by their reference.
	named map[[2]string]cty.Value
}

// blockCopy is one instance of a block that may have count or for_each.
type blockCopy struct {
	// index is such as [0], or empty.
	index string
	names map[string]cty.Value
}

// readingBudget is in bytes, of which each expression counts as at least leastReading.
const readingBudget, leastReading = 4 << 20, 100

// maxCopies is how many instances of one block are told apart.
const maxCopies = 1000

// copiesOf gives one copy with an unknown key where it can't tell which there are.
func (in *instance) copiesOf(b *block) (copies []blockCopy) {
	unknown := []blockCopy{{index: "[*]"}}
	if count := b.attributes["count"]; count != nil {
		number, _ := asText(in.eval(count, blockCopy{}))
		n, err := strconv.Atoi(number)
		if err != nil || n > maxCopies {
			return unknown
		}
		for i := range n {
			index := cty.ObjectVal(map[string]cty.Value{"index": cty.NumberIntVal(int64(i))})
			copies = append(copies, blockCopy{fmt.Sprintf("[%d]", i), map[string]cty.Value{"count": index}})
		}
		return copies
	}
	if b.attributes["for_each"] == nil {
		return []blockCopy{{}}
	}
	all := in.eval(b.attributes["for_each"], blockCopy{})
	if !all.IsKnown() || all.IsNull() || !all.CanIterateElements() || all.LengthInt() > maxCopies {
		return unknown
	}
	for key, value := range all.Elements() {
		text, known := asText(key)
		if !known {
			return unknown
		}
		each := cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})
		copies = append(copies, blockCopy{fmt.Sprintf("[%q]", text), map[string]cty.Value{"each": each}})
	}
	return copies
}

// asText gives a value as it would stand in a string.
func asText(value cty.Value) (text string, ok bool) {
	value, err := convert.Convert(value, cty.String)
	if err != nil || !value.IsKnown() || value.IsNull() {
		return "", false
	}
	return value.AsString(), true
}

func (in *instance) child(call *block, called *folder, one blockCopy) *instance {
	return &instance{
		folder: called, prefix: in.prefix + "module." + call.name + one.index + ".", key: keyOf(in.key, call),
		call: call, caller: in, copy: one, root: in.root, reading: in.reading, workspace: in.workspace,
		named: map[[2]string]cty.Value{},
	}
}

func keyOf(callerKey string, call *block) string {
	if callerKey == "" {
		return call.name
	}
	return callerKey + "." + call.name
}

// eval gives null for an attribute that is left out, and an unknown value for what it can't work out within the budget.
func (in *instance) eval(attribute *hcl.Attribute, one blockCopy) (value cty.Value) {
	defer func() {
		if recover() != nil {
			value = cty.DynamicVal
		}
	}()
	if in.reading.left < leastReading {
		return cty.DynamicVal
	}
	text := []byte(in.folder.written(attribute))
	if in.reading.left -= max(len(text), leastReading); checkNesting("", text) != nil {
		return cty.DynamicVal
	}
	expression, problems := hclsyntax.ParseExpression(text, "", hcl.InitialPos)
	if problems.HasErrors() {
		return cty.DynamicVal
	}
	run := &evaluation{functions: map[string]function.Function{}, keepsParts: true}
	watched, names := run.watch(expression), in.namesIn(expression, one)
	run.budget.left = in.root.budget.grant()
	defer func(granted int) { in.root.budget.left -= granted - run.budget.left }(run.budget.left)
	value, problems = watched.Value(&hcl.EvalContext{Variables: names, Functions: run.functions})
	if problems.HasErrors() || run.abandoned {
		return cty.DynamicVal
	}
	return value
}

func (in *instance) namesIn(expression hclsyntax.Expression, one blockCopy) map[string]cty.Value {
	names, members := map[string]cty.Value{}, map[string]map[string]cty.Value{}
	for _, traversal := range expression.Variables() {
		root := traversal.RootName()
		if value, ok := one.names[root]; ok {
			names[root] = value
			continue
		}
		_, name := reference(traversal)
		if members[root] == nil {
			members[root] = map[string]cty.Value{}
		}
		members[root][name] = in.lookUp(root, name)
	}
	for root, values := range members {
		names[root] = cty.ObjectVal(values)
	}
	return names
}

func (in *instance) lookUp(root, name string) cty.Value {
	switch reference := [2]string{root, name}; {
	case root == "var" || root == "local":
		if _, done := in.named[reference]; !done {
			in.named[reference] = cty.DynamicVal // in case it refers to itself
			if len(in.named) <= maxLocals {
				in.named[reference] = in.valueOf(root, name)
			}
		}
		return in.named[reference]
	case name == "workspace" && (root == "terraform" || root == "tofu"):
		return cty.StringVal(in.workspace)
	case root == "path" && name == "root":
		return cty.StringVal(".")
	case root == "path" && name == "module":
		if relative, err := filepath.Rel(in.root.module.root.path, in.folder.path); err == nil {
			return cty.StringVal(relative)
		}
	}
	return cty.DynamicVal
}

func (in *instance) valueOf(root, name string) cty.Value {
	i := slices.IndexFunc(in.folder.variables, func(b *block) bool { return b.name == name })
	switch {
	case root == "local" && in.folder.locals[name] != nil:
		return in.eval(in.folder.locals[name], blockCopy{})
	case root == "local" || i < 0:
		return cty.DynamicVal
	case in.call == nil:
		return in.root.variable(name)
	}
	variable, problems := readVariable(in.folder.variables[i])
	given := in.call.attributes[name]
	if given == nil && variable.HasDefault {
		return variable.value
	} else if given == nil || problems.HasErrors() {
		return cty.DynamicVal
	}
	value, err := variable.finish(in.caller.eval(given, in.copy))
	if err != nil {
		return cty.DynamicVal
	}
	return value
}
