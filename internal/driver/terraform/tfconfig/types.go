package tfconfig

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/driver"
)

// argument gives the first argument of a call such as list(…), or nil.
func argument(expression hcl.Expression) hcl.Expression {
	if expression != nil {
		if call, problems := hcl.ExprCall(expression); !problems.HasErrors() && len(call.Arguments) > 0 {
			return call.Arguments[0]
		}
	}
	return nil
}

// maxTypeDepth is far beyond any real type. The time to read one grows steeply with its depth.
const maxTypeDepth = 100

// typeDepth counts the calls within calls of a type, and stops once they are over the limit.
func typeDepth(expression hcl.Expression, limit int) (depth int) {
	if limit < 0 {
		return 0
	}
	if inner := argument(expression); inner != nil {
		return 1 + typeDepth(inner, limit-1)
	}
	members, _ := hcl.ExprList(expression)
	pairs, _ := hcl.ExprMap(expression)
	for _, pair := range pairs {
		members = append(members, pair.Value)
	}
	for _, member := range members {
		depth = max(depth, typeDepth(member, limit))
	}
	return depth
}

func describeType(t cty.Type, defaults *typeexpr.Defaults, expression hcl.Expression) *driver.Type {
	if defaults == nil {
		defaults = &typeexpr.Defaults{}
	}
	collection := func(kind driver.Kind) *driver.Type {
		return &driver.Type{
			Kind: kind, Element: describeType(t.ElementType(), defaults.Children[""], argument(expression)),
		}
	}
	switch {
	case t.IsPrimitiveType():
		return &driver.Type{Kind: driver.Kind(t.FriendlyName())}
	case t.IsListType():
		return collection(driver.List)
	case t.IsSetType():
		return collection(driver.SetOf)
	case t.IsMapType():
		return collection(driver.Map)
	case t.IsTupleType():
		tuple := &driver.Type{Kind: driver.Tuple}
		for i, item := range t.TupleElementTypes() {
			name := strconv.Itoa(i)
			tuple.Members = append(tuple.Members,
				driver.Member{Name: name, Type: describeType(item, defaults.Children[name], nil)})
		}
		return tuple
	case t.IsObjectType():
		return describeObject(t, defaults, argument(expression))
	}
	return &driver.Type{Kind: driver.Any}
}

func describeObject(t cty.Type, defaults *typeexpr.Defaults, members hcl.Expression) *driver.Type {
	position, written := map[string]int{}, map[string]hcl.Expression{}
	if members != nil {
		pairs, _ := hcl.ExprMap(members)
		for i, pair := range pairs {
			name := hcl.ExprAsKeyword(pair.Key)
			position[name], written[name] = i, pair.Value
		}
	}
	names := slices.SortedFunc(maps.Keys(t.AttributeTypes()), func(a, b string) int {
		return cmp.Or(cmp.Compare(position[a], position[b]), cmp.Compare(a, b))
	})
	object := &driver.Type{Kind: driver.Object}
	for _, name := range names {
		attribute := driver.Member{Name: name, Optional: t.AttributeOptional(name)}
		if attribute.Optional {
			written[name] = argument(written[name])
		}
		if value, ok := defaults.DefaultValues[name]; ok {
			attribute.Default = toJSON(value)
		}
		attribute.Type = describeType(t.AttributeType(name), defaults.Children[name], written[name])
		object.Members = append(object.Members, attribute)
	}
	return object
}

func toJSON(value cty.Value) any {
	t := value.Type()
	switch {
	case value.IsNull() || !value.IsKnown():
		return nil
	case t == cty.String:
		return value.AsString()
	case t == cty.Bool:
		return value.True()
	case t == cty.Number && !value.AsBigFloat().IsInf():
		return json.Number(value.AsBigFloat().Text('f', -1))
	case t.IsObjectType() || t.IsMapType():
		object := map[string]any{}
		for key, item := range value.AsValueMap() {
			object[key] = toJSON(item)
		}
		return object
	case value.CanIterateElements():
		items := []any{}
		for _, item := range value.AsValueSlice() {
			items = append(items, toJSON(item))
		}
		return items
	}
	return nil
}

// fromJSON reads a value as the engine reads it from a variables file. What is not JSON, such as a handle, is unknown.
func fromJSON(value any) cty.Value {
	switch v := value.(type) {
	case nil:
		return cty.NullVal(cty.DynamicPseudoType)
	case string:
		return cty.StringVal(v)
	case bool:
		return cty.BoolVal(v)
	case json.Number:
		if number, err := cty.ParseNumberVal(string(v)); err == nil {
			return number
		}
	case []any:
		items := make([]cty.Value, len(v))
		for i, item := range v {
			items[i] = fromJSON(item)
		}
		return cty.TupleVal(items)
	case map[string]any:
		object := make(map[string]cty.Value, len(v))
		for key, item := range v {
			object[key] = fromJSON(item)
		}
		// Of two keys that are the same in Unicode's normal form, cty keeps either.
		if value := cty.ObjectVal(object); value.LengthInt() == len(v) {
			return value
		}
	}
	return cty.DynamicVal
}
