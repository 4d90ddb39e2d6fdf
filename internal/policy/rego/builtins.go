package rego

import (
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
	"github.com/open-policy-agent/opa/v1/types"

	"cmpd/internal/format/jsonval"
)

// conftest's own functions.
const (
	parseConfig      = "parse_config"
	parseConfigFile  = "parse_config_file"
	parseConfigFiles = "parse_combined_config_files"
)

// unavailable has the functions that reach outside, each with what it would need. They stay declared, so that a
// *_test.rego file which uses them still compiles.
var unavailable = map[string]string{
	"http.send": "network", "net.lookup_ip_addr": "network", parseConfigFile: "files", parseConfigFiles: "files",
}

func errUnavailable(name string) error {
	return fmt.Errorf("%s is not available, since a policy has no %s; give what it needs under data",
		name, unavailable[name])
}

// registerBuiltins changes OPA's tables for the whole process.
func registerBuiltins() {
	object := types.NewObject(nil, types.NewDynamicProperty(types.S, types.A))
	for name, args := range map[string][]types.Type{
		parseConfig: {types.S, types.S}, parseConfigFile: {types.S}, parseConfigFiles: {types.NewArray(nil, types.S)},
	} {
		ast.RegisterBuiltin(&ast.Builtin{Name: name, Decl: types.NewFunction(args, object)})
	}
	topdown.RegisterBuiltinFunc(parseConfig, callParseConfig)
	for name := range unavailable {
		refuse := func(call topdown.BuiltinContext, _ []*ast.Term, _ func(*ast.Term) error) error {
			return halt(call, errUnavailable(name))
		}
		topdown.RegisterBuiltinFunc(name, refuse)
	}
}

// halt ends the evaluation. Any other error of a function only makes its value undefined.
func halt(call topdown.BuiltinContext, err error) error {
	return topdown.Halt{Err: &topdown.Error{Code: topdown.BuiltinErr, Message: err.Error(), Location: call.Location}}
}

func callParseConfig(call topdown.BuiltinContext, args []*ast.Term, give func(*ast.Term) error) error {
	parser, err := builtins.StringOperand(args[0].Value, 1)
	if err != nil {
		return err
	}
	text, err := builtins.StringOperand(args[1].Value, 2)
	if err != nil {
		return err
	}
	read := map[ast.String]func([]byte) (any, error){"json": jsonval.Decode, "yaml": readYAMLStream}[parser]
	if read == nil {
		return halt(call, fmt.Errorf("%s reads only json and yaml here, and not %s", parseConfig, parser))
	}
	parsed, err := read([]byte(text))
	if err != nil {
		return err
	}
	value, err := ast.InterfaceToValue(parsed)
	if err != nil {
		return err
	}
	return give(ast.NewTerm(value))
}
