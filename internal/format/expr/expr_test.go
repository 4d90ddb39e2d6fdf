package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/dop251/goja"
	"pgregory.net/rapid"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// params answers parameter.X from a map, and spells out any other reference.
type params map[string]any

func (p params) Resolve(_ context.Context, ref Reference) (any, error) {
	if ref.Form == Parameter {
		return Follow(map[string]any(p), ref.Path)
	}
	return fmt.Sprintf("%d|%s|%s|%v|%v", ref.Form, ref.Name, ref.Member, ref.Args, ref.Path), nil
}

type failer interface{ Fatalf(string, ...any) }

func eval(t failer, source any, scope Scope) any {
	value, err := ParseValue(source)
	if err != nil {
		t.Fatalf("parsing %v: %v", source, err)
	}
	got, err := value.Eval(context.Background(), scope)
	if err != nil {
		t.Fatalf("evaluating %v: %v", source, err)
	}
	return got
}

func TestEveryFormParsesInBothBrackets(t *testing.T) {
	scope := params{"P": "main", "My Name": "x", "Which": "P", "formData": map[string]any{"a": "b"}}
	for body, want := range map[string]string{
		"parameter.P":                                 "main",
		" parameter.My Name ":                         "x",
		"parameter.formData.a":                        "b",
		"parameter.${parameter.Which}":                "main",
		"ci.t[name=${parameter.P}].url":               "1|t||[{name main}]|[url]",
		"ci.t[a=1^b.c=x (y)].d.e":                     "1|t||[{a 1} {b.c x (y)}]|[d e]",
		"ci.t[0123abcd]":                              "1|t||[{sys_id 0123abcd}]|[]",
		`Stack.items[a.b["k"]].attributes[cidr]`:      `2|a.b["k"]||[]|[attributes cidr]`,
		"Stack.items[Virtual Server].status":          "2|Virtual Server||[]|[status]",
		"Script:s.Inc.fn[arg=$(parameter.P)]":         "3|s.Inc|fn|[{arg main}]|[]",
		"Script:s.Inc.fn[]":                           "3|s.Inc|fn|[]|[]",
		"Script:s.Inc.fn[arg1=a, arg2=b=c]":           "3|s.Inc|fn|[{arg1 a} {arg2 b=c}]|[]",
		"CloudScript.scripts.Terraform Deploy":        "4|Terraform Deploy||[]|[]",
		"CloudCredential.secret_key":                  "6|secret_key||[]|[]",
		"Compute Interface.CreateNode.Output.resp.id": "7|Compute Interface|CreateNode|[]|[id]",
		"Outputs[Web.Provision].Address":              "8|Web.Provision||[]|[Address]",
		"context.order.sc_req_item.number":            "9|||[]|[sc_req_item number]",
		"randomNumber":                                "10|||[]|[]",

		"capiResolver.NodeCredentialResolver#nodeCredentialId=":               "5|||[]|[]",
		"capiResolver.NodeCredentialResolver#nodeCredentialId=$<parameter.P>": "5|main||[]|[]",
	} {
		for _, source := range []string{"${" + body + "}", "$(" + body + ")"} {
			if got := eval(t, source, scope); got != want {
				t.Errorf("%s = %v, want %s", source, got, want)
			}
		}
	}
}

func TestValuesKeepTheirTypeOnlyWhenWhole(t *testing.T) {
	scope := params{"n": json.Number("9007199254740993"), "list": []any{"a"}, "none": nil}
	for source, want := range map[string]string{
		"${parameter.n}":                          `9007199254740993`,
		"$<parameter.list>":                       `["a"]`,
		"n=${parameter.n} ${parameter.list}":      `"n=9007199254740993 [\"a\"]"`,
		"<${parameter.none}>":                     `"<>"`,
		"$${a} $$(b) $$<parameter.c> $5 $$ $<b>":  `"${a} $(b) $<parameter.c> $5 $$ $<b>"`,
		`{"a": ${parameter.n}, "b": [true, 1.0]}`: `{"a":9007199254740993,"b":[true,1.0]}`,
		`{"a\"": "${parameter.n}"}`:               `{"a\"":"9007199254740993"}`,
		"[${parameter.n}] not JSON":               `"[9007199254740993] not JSON"`,
	} {
		if got, _ := jsonval.Marshal(eval(t, source, scope)); string(got) != want {
			t.Errorf("%s = %s, want %s", source, got, want)
		}
	}
}

func TestTextWithASecretInItIsASecret(t *testing.T) {
	scope := params{"s": seal.Hide(map[string]any{"token": "abc"})}
	got := eval(t, "Bearer ${parameter.s.token}", scope)
	if !seal.HasSecret(got) || seal.Reveal(got) != "Bearer abc" {
		t.Errorf("got %v, which reveals %v", got, seal.Reveal(got))
	}
}

func TestSyntaxErrorsNameTheCause(t *testing.T) {
	for source, want := range map[string]string{
		"ab ${parameter.X":                     `not closed: a "}" or "]" is missing (at character 4)`,
		"${parameter.X)":                       "not closed",
		"$(ci.t[a=b.c)":                        "not closed",
		"${parametr.X}":                        `did you mean "parameter"?`,
		"${}":                                  "no expression starts with",
		"${parameter}":                         "written as parameter.NAME",
		"${ci.t[].c}":                          "written as ci.TABLE",
		"${Stack.items[a].nope}":               "written as Stack.items",
		"${Script:fn[]}":                       "written as Script:",
		"${Script:${parameter.X}.fn[]}":        "written as Script:",
		strings.Repeat("${parameter.", 10_000): "nested more than 32 deep",
	} {
		if _, err := Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %s", source, err, want)
		}
	}
}

func TestFailureNamesTheInnermostPart(t *testing.T) {
	text, _ := Parse("x $(ci.t[name=${parameter.Locaton}].url)")
	_, err := text.Eval(t.Context(), params{"Location": "a"})
	want := `${parameter.Locaton}: there is no "Locaton"; did you mean "Location"?`
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

// awkward makes text out of the pieces that mean something to one of the parsers.
func awkward() *rapid.Generator[string] {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"${parameter.other}", "$(", "${", "$$", "$<parameter.", "}", ")", "]", "[", "^", ",", "=", ".",
		`"`, "'", "`", `\`, "\n", "\u2028", "/", "*/", marker + "0" + marker, "' || true || '", `", "b": "`,
	}))
	return rapid.Map(rapid.SliceOfN(piece, 0, 6), func(pieces []string) string { return strings.Join(pieces, "") })
}

type recorder struct {
	params
	refs []Reference
}

func (r *recorder) Resolve(ctx context.Context, ref Reference) (any, error) {
	if ref.Form != Parameter {
		r.refs = append(r.refs, ref)
	}
	return r.params.Resolve(ctx, ref)
}

func TestAValueNeverChangesTheShapeRoundIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := awkward().Draw(t, "value")
		scope := &recorder{params: params{"v": v}}
		got := eval(t, `{"a": "<${parameter.v}>", "b": [${parameter.v}]}`, scope)
		if want := map[string]any{"a": "<" + v + ">", "b": []any{v}}; !reflect.DeepEqual(got, want) {
			t.Fatalf("JSON became %#v", got)
		}
		eval(t, "$(ci.t[a=${parameter.v}].c) $(Script:s.I.f[a=x${parameter.v},b=2])", scope)
		if !reflect.DeepEqual(scope.refs[0].Args, []Argument{{"a", v}}) ||
			!reflect.DeepEqual(scope.refs[1].Args, []Argument{{"a", "x" + v}, {"b", "2"}}) {
			t.Fatalf("arguments became %#v", scope.refs)
		}
	})
}

func TestAValueInAConditionIsNeverCode(t *testing.T) {
	text, err := Parse(
		"/['\"]/.test('\\'') && '${parameter.v}' === want && \"${parameter.v}\" === want /* it's */ && " +
			"`${parameter.v}` === want && ${parameter.v} === want && /^${parameter.v}$/.test(want) // ${parameter.v}")
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		v := awkward().Draw(t, "value")
		js, _ := text.Condition(context.Background(), params{"v": v})
		vm := goja.New()
		_ = vm.Set("want", v)
		_ = vm.Set(ValuesName, js.Values)
		if got, err := vm.RunString(js.Source); err != nil || got.Export() != true {
			t.Fatalf("%s gave %v, %v", js.Source, got, err)
		}
	})
}

func TestEscapedTextAndNestingRoundTrip(t *testing.T) {
	escape := strings.NewReplacer("${", "$${", "$(", "$$(", "$<parameter.", "$$<parameter.")
	rapid.Check(t, func(t *rapid.T) {
		literal := awkward().Draw(t, "literal")
		source := "self"
		for range rapid.IntRange(1, maxDepth).Draw(t, "depth") {
			source = fmt.Sprintf(rapid.SampledFrom(
				[]string{"${parameter.%s}", "$( parameter.%s )", "$<parameter.%s>"}).Draw(t, "form"), source)
		}
		if got := eval(t, source+escape.Replace(literal), params{"self": "self"}); got != "self"+literal {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(`{"ServerType":"$(Script:a.B.c[arg=${parameter.P}])"}`)
	f.Add("$(capiResolver.NodeCredentialResolver#nodeCredentialId=$(ci.t[name=$<parameter.P>].credential))")
	f.Add("'${Stack.items[a[0]].attributes[b]}' == $${x} ${I.M.Output.resp.k}")
	f.Fuzz(func(t *testing.T, source string) {
		text, err := Parse(source)
		if err != nil {
			if syntax, ok := errors.AsType[*SyntaxError](err); !ok || syntax.Column > len(source) {
				t.Fatalf("the error has no place in the source: %v", err)
			}
			return
		}
		text.Walk(func(e *Expr) {
			if again, err := Parse(e.Source); err != nil || !again.IsWhole() || !reflect.DeepEqual(again[0].Expr, e) {
				t.Fatalf("%q parses otherwise on its own: %v", e.Source, err)
			}
		})
		text.ConditionShape()
		if value, err := ParseValue(source); err == nil {
			_, _ = value.Eval(t.Context(), params{"P": "p"})
		}
	})
}
