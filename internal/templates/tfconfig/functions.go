package tfconfig

import (
	"errors"
	"net/netip"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functions are those that give what the engine's give. cty's own length, replace, lookup and
// coalesce don't, so they are written here. Those that can make a huge value from a small one, such
// as range and setproduct, are left to the engine, which doesn't run in the server's memory.
var functions = map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "can": tryfunc.CanFunc, "ceil": stdlib.CeilFunc, "chomp": stdlib.ChompFunc,
	"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
	"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
	"flatten": stdlib.FlattenFunc, "floor": stdlib.FloorFunc, "format": stdlib.FormatFunc,
	"formatdate": stdlib.FormatDateFunc, "join": stdlib.JoinFunc, "jsondecode": stdlib.JSONDecodeFunc,
	"jsonencode": stdlib.JSONEncodeFunc, "keys": stdlib.KeysFunc, "lower": stdlib.LowerFunc, "max": stdlib.MaxFunc,
	"merge": stdlib.MergeFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc, "regex": stdlib.RegexFunc,
	"regexall": stdlib.RegexAllFunc, "reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
	"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc,
	"sort": stdlib.SortFunc, "split": stdlib.SplitFunc, "substr": stdlib.SubstrFunc, "timeadd": stdlib.TimeAddFunc,
	"title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
	"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc, "try": tryfunc.TryFunc,
	"upper": stdlib.UpperFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number), "tostring": stdlib.MakeToFunc(cty.String),
	"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)), "toset": stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"tomap": stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),

	"alltrue": truth(false), "anytrue": truth(true),
	"startswith": stringTest(strings.HasPrefix), "endswith": stringTest(strings.HasSuffix), "strcontains": stringTest(strings.Contains),
	"length":      define(length, cty.DynamicPseudoType),
	"replace":     define(replace, cty.String, cty.String, cty.String),
	"lookup":      variadic(lookup),
	"coalesce":    variadic(coalesce),
	"cidrhost":    define(cidrHost, cty.String, cty.Number),
	"cidrnetmask": define(cidrNetmask, cty.String),
	"cidrsubnet":  define(cidrSubnet, cty.String, cty.Number, cty.Number),
}

// implementation gets wholly known arguments. It gives cty.DynamicVal where it can't be sure of the engine's answer.
type implementation func(args []cty.Value) (cty.Value, error)

func newFunction(run implementation, spec *function.Spec) function.Function {
	spec.Type = function.StaticReturnType(cty.DynamicPseudoType)
	spec.Impl = func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if !cty.TupleVal(args).IsWhollyKnown() {
			return cty.DynamicVal, nil
		}
		return run(args)
	}
	return function.New(spec)
}

func define(run implementation, types ...cty.Type) function.Function {
	spec := &function.Spec{}
	for _, t := range types {
		spec.Params = append(spec.Params, function.Parameter{Type: t, AllowDynamicType: true})
	}
	return newFunction(run, spec)
}

func variadic(run implementation) function.Function {
	return newFunction(run, &function.Spec{VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true}})
}

// truth makes anytrue, which looks for a true, or alltrue, which looks for anything else.
func truth(lookFor bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		for _, item := range args[0].AsValueSlice() {
			if (!item.IsNull() && item.True()) == lookFor {
				return cty.BoolVal(lookFor), nil
			}
		}
		return cty.BoolVal(!lookFor), nil
	}, cty.List(cty.Bool))
}

func stringTest(test func(text, part string) bool) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

func length(args []cty.Value) (cty.Value, error) {
	switch {
	case args[0].Type() == cty.String:
		return stdlib.Strlen(args[0])
	case args[0].CanIterateElements():
		return cty.NumberIntVal(int64(args[0].LengthInt())), nil
	}
	return cty.NilVal, errors.New("it has no length")
}

func replace(args []cty.Value) (cty.Value, error) {
	text, old, replacement := args[0].AsString(), args[1].AsString(), args[2].AsString()
	if len(old) < 2 || old[0] != '/' || old[len(old)-1] != '/' {
		return cty.StringVal(strings.ReplaceAll(text, old, replacement)), nil
	}
	pattern, err := regexp.Compile(old[1 : len(old)-1])
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(pattern.ReplaceAllString(text, replacement)), nil
}

func lookup(args []cty.Value) (cty.Value, error) {
	if len(args) < 2 || len(args) > 3 || args[0].IsNull() || args[1].IsNull() || args[1].Type() != cty.String {
		return cty.DynamicVal, nil
	}
	t := args[0].Type()
	if !t.IsMapType() && !t.IsObjectType() {
		return cty.DynamicVal, nil
	}
	if value, ok := args[0].AsValueMap()[args[1].AsString()]; ok {
		return value, nil
	}
	switch {
	case len(args) == 2:
		return cty.NilVal, errors.New("there is no such key")
	case t.IsMapType():
		return convert.Convert(args[2], t.ElementType())
	}
	return args[2], nil
}

func coalesce(args []cty.Value) (cty.Value, error) {
	types := make([]cty.Type, len(args))
	for i, arg := range args {
		types[i] = arg.Type()
	}
	common, _ := convert.UnifyUnsafe(types)
	if common == cty.NilType || common.HasDynamicTypes() {
		return cty.DynamicVal, nil
	}
	for _, arg := range args {
		if value, err := convert.Convert(arg, common); err != nil || !value.IsNull() && !value.RawEquals(cty.StringVal("")) {
			return value, err
		}
	}
	return cty.NilVal, errors.New("every argument is null or empty")
}

// leadingZero is refused by Go, and read as decimal by the engine.
var leadingZero = regexp.MustCompile(`(^|[./:])0\d`)

// withIPv4 runs a function on an IPv4 prefix and small whole numbers. Anything else that may be valid is left to the engine.
func withIPv4(args []cty.Value, run func(base uint64, free int, numbers []int64) (string, bool)) (cty.Value, error) {
	text := args[0].AsString()
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil && !leadingZero.MatchString(text):
		return cty.NilVal, err
	case err != nil || !prefix.Addr().Is4():
		return cty.DynamicVal, nil
	}
	var numbers []int64
	for _, arg := range args[1:] {
		number, accuracy := arg.AsBigFloat().Int64()
		if accuracy != 0 || number < 0 || number > 1<<32 {
			return cty.DynamicVal, nil
		}
		numbers = append(numbers, number)
	}
	b := prefix.Masked().Addr().As4()
	result, ok := run(uint64(b[0])<<24|uint64(b[1])<<16|uint64(b[2])<<8|uint64(b[3]), 32-prefix.Bits(), numbers)
	if !ok {
		return cty.NilVal, errors.New("the prefix is too small for that")
	}
	return cty.StringVal(result), nil
}

func ipv4(n uint64) netip.Addr {
	return netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)})
}

func cidrHost(args []cty.Value) (cty.Value, error) {
	return withIPv4(args, func(base uint64, free int, n []int64) (string, bool) {
		return ipv4(base + uint64(n[0])).String(), n[0] < 1<<free
	})
}

func cidrNetmask(args []cty.Value) (cty.Value, error) {
	return withIPv4(args, func(_ uint64, free int, _ []int64) (string, bool) {
		return ipv4(uint64(0xffffffff) << free).String(), true
	})
}

func cidrSubnet(args []cty.Value) (cty.Value, error) {
	return withIPv4(args, func(base uint64, free int, n []int64) (string, bool) {
		if n[0] > int64(free) || n[1] >= 1<<n[0] {
			return "", false
		}
		left := free - int(n[0])
		return netip.PrefixFrom(ipv4(base+uint64(n[1])<<left), 32-left).String(), true
	})
}
