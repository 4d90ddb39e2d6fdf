package tfconfig

import (
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functions are those that give what the engine's give. cty's own length, replace, lookup and
// coalesce don't, so they are written here. One whose work can outgrow its arguments needs a case
// in callCost, and one that changed between engines a case in changed.
var functions = map[string]function.Function{
	"abs": stdlib.AbsoluteFunc, "can": tryfunc.CanFunc, "ceil": stdlib.CeilFunc, "chomp": stdlib.ChompFunc,
	"coalescelist": stdlib.CoalesceListFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
	"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "element": stdlib.ElementFunc,
	"flatten": stdlib.FlattenFunc, "floor": stdlib.FloorFunc, "format": stdlib.FormatFunc,
	"formatdate": stdlib.FormatDateFunc, "join": stdlib.JoinFunc, "jsondecode": stdlib.JSONDecodeFunc,
	"jsonencode": stdlib.JSONEncodeFunc, "keys": stdlib.KeysFunc, "lower": stdlib.LowerFunc, "max": stdlib.MaxFunc,
	"merge": stdlib.MergeFunc, "min": stdlib.MinFunc, "parseint": stdlib.ParseIntFunc,
	"regexall": stdlib.RegexAllFunc, "reverse": stdlib.ReverseListFunc, "setintersection": stdlib.SetIntersectionFunc,
	"setsubtract": stdlib.SetSubtractFunc, "setunion": stdlib.SetUnionFunc, "slice": stdlib.SliceFunc,
	"sort": stdlib.SortFunc, "split": stdlib.SplitFunc, "substr": stdlib.SubstrFunc, "timeadd": stdlib.TimeAddFunc,
	"title": stdlib.TitleFunc, "trim": stdlib.TrimFunc, "trimprefix": stdlib.TrimPrefixFunc,
	"trimspace": stdlib.TrimSpaceFunc, "trimsuffix": stdlib.TrimSuffixFunc, "try": tryfunc.TryFunc,
	"upper": stdlib.UpperFunc, "values": stdlib.ValuesFunc, "zipmap": stdlib.ZipmapFunc,
	"range": stdlib.RangeFunc, "strrev": stdlib.ReverseFunc,

	"tobool": stdlib.MakeToFunc(cty.Bool), "tonumber": stdlib.MakeToFunc(cty.Number),
	"tostring": stdlib.MakeToFunc(cty.String),
	"tolist":   stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
	"toset":    stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"tomap":    stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),

	"alltrue": truth(false), "anytrue": truth(true),
	"startswith": stringTest(strings.HasPrefix), "endswith": stringTest(strings.HasSuffix),
	"strcontains":  stringTest(strings.Contains),
	"length":       define(length, cty.DynamicPseudoType),
	"replace":      define(replace, cty.String, cty.String, cty.String),
	"regex":        define(regex, cty.String, cty.String),
	"sum":          define(sum, cty.DynamicPseudoType),
	"one":          define(one, cty.DynamicPseudoType),
	"index":        define(index, cty.DynamicPseudoType, cty.DynamicPseudoType),
	"timecmp":      define(timeCompare, cty.String, cty.String),
	"base64decode": define(base64Decode, cty.String),
	"base64encode": encoder(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
	"urlencode":    encoder(url.QueryEscape),
	"lookup":       variadic(lookup),
	"coalesce":     variadic(coalesce),
	"cidrhost":     define(cidrHost, cty.String, cty.Number),
	"cidrnetmask":  define(cidrNetmask, cty.String),
	"cidrsubnet":   define(cidrSubnet, cty.String, cty.Number, cty.Number),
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
	return newFunction(run, &function.Spec{
		VarParam: &function.Parameter{Type: cty.DynamicPseudoType, AllowNull: true, AllowDynamicType: true},
	})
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
		return cty.NilVal, errors.New("it needs a map")
	}
	if len(args) == 3 && t.IsMapType() {
		// The default must fit even where it isn't needed.
		fallback, err := convert.Convert(args[2], t.ElementType())
		if err != nil {
			return cty.NilVal, err
		}
		args = []cty.Value{args[0], args[1], fallback}
	}
	if value, ok := args[0].AsValueMap()[args[1].AsString()]; ok {
		return value, nil
	}
	if len(args) == 2 {
		return cty.NilVal, errors.New("there is no such key")
	}
	return args[2], nil
}

func coalesce(args []cty.Value) (cty.Value, error) {
	types := make([]cty.Type, len(args))
	for i, arg := range args {
		types[i] = arg.Type()
	}
	common, _ := convert.UnifyUnsafe(types)
	if common == cty.NilType {
		return cty.NilVal, errors.New("the arguments have no type in common")
	}
	if common.HasDynamicTypes() {
		return cty.DynamicVal, nil
	}
	for _, arg := range args {
		value, err := convert.Convert(arg, common)
		if err != nil || !value.IsNull() && !value.RawEquals(cty.StringVal("")) {
			return value, err
		}
	}
	return cty.NilVal, errors.New("every argument is null or empty")
}

func isSequence(t cty.Type) bool { return t.IsListType() || t.IsSetType() || t.IsTupleType() }

func sum(args []cty.Value) (cty.Value, error) {
	if !isSequence(args[0].Type()) || args[0].LengthInt() == 0 {
		return cty.NilVal, errors.New("it needs a list with items")
	}
	total := cty.Zero
	for _, item := range args[0].AsValueSlice() {
		number, err := convert.Convert(item, cty.Number)
		if err != nil || number.IsNull() {
			return cty.NilVal, errors.New("an item is not a number")
		}
		total = total.Add(number)
	}
	return total, nil
}

func one(args []cty.Value) (cty.Value, error) {
	switch t := args[0].Type(); {
	case !isSequence(t) || args[0].LengthInt() > 1:
		return cty.NilVal, errors.New("it needs a list of at most one item")
	case args[0].LengthInt() == 1:
		return args[0].AsValueSlice()[0], nil
	case t.IsTupleType():
		return cty.NullVal(cty.DynamicPseudoType), nil
	default:
		return cty.NullVal(t.ElementType()), nil
	}
}

func index(args []cty.Value) (cty.Value, error) {
	if t := args[0].Type(); t.IsListType() || t.IsTupleType() {
		for i, item := range args[0].AsValueSlice() {
			switch equal := item.Equals(args[1]); {
			case !equal.IsKnown():
				return cty.DynamicVal, nil
			case equal.True():
				return cty.NumberIntVal(int64(i)), nil
			}
		}
	}
	return cty.NilVal, errors.New("there is no such item")
}

func timeCompare(args []cty.Value) (cty.Value, error) {
	a, errA := time.Parse(time.RFC3339, args[0].AsString())
	b, errB := time.Parse(time.RFC3339, args[1].AsString())
	return cty.NumberIntVal(int64(a.Compare(b))), errors.Join(errA, errB)
}

func encoder(encode func(string) string) function.Function {
	return define(func(args []cty.Value) (cty.Value, error) {
		return cty.StringVal(encode(args[0].AsString())), nil
	}, cty.String)
}

func base64Decode(args []cty.Value) (cty.Value, error) {
	data, err := base64.StdEncoding.DecodeString(args[0].AsString())
	if err != nil || !utf8.Valid(data) {
		return cty.NilVal, errors.New("it is not text in Base64")
	}
	return cty.StringVal(string(data)), nil
}

var strictTime = regexp.MustCompile(`T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

// changed reports a call that is an error in some supported engines, and has a result in others.
func changed(name string, args []cty.Value) bool {
	switch name {
	case "contains":
		return args[1].IsNull()
	case "element":
		return args[1].LessThan(cty.Zero).True()
	case "merge":
		return slices.ContainsFunc(args, cty.Value.IsNull)
	case "formatdate", "timeadd", "timecmp":
		return slices.ContainsFunc(args, func(arg cty.Value) bool {
			_, err := time.Parse(time.RFC3339, arg.AsString())
			return err == nil && !strictTime.MatchString(arg.AsString())
		})
	}
	return false
}
