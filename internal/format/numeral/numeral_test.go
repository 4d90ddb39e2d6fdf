package numeral

import (
	"encoding/json"
	"testing"

	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"cmpd/internal/format/jsonval"
)

func TestANumberHasOneShortSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"007": "7", "1.10": "1.1", "+.5": "0.5", "5.": "5", "-0.0": "-0", "1e3": "1000", "25E-3": "0.025", "01.0e999": "1e999",
		"9007199254740993": "9007199254740993", "1e1000": "", "1e-99999999999999999999": "", "0x10": "",
	} {
		if got := jsonval.Text(Normal(text)); got != want {
			t.Errorf("%s became %q, want %q", text, got, want)
		}
	}
}

func TestANumberKeepsTheValueThatTheEngineReads(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{0,4}\.?[0-9]{0,4}([eEp_][-+]?[0-9]{0,2})?`).Draw(t, "text")
		want, err := cty.ParseNumberVal(text)
		normal := Normal(text)
		if (err == nil) != (normal != nil) {
			t.Fatalf("we read %v, and cty says %v", normal, err)
		}
		if normal == nil {
			return
		}
		written := jsonval.Text(normal)
		if _, isNumber := normal.(json.Number); isNumber && !json.Valid([]byte(written)) ||
			Normal(written) != normal || !cty.MustParseNumberVal(written).RawEquals(want) {
			t.Fatalf("it became %s", written)
		}
	})
}

func FuzzNormal(f *testing.F) {
	f.Add("007.10e+2")
	f.Add("-.5")
	f.Fuzz(func(t *testing.T, text string) {
		if number, ok := Normal(text).(json.Number); ok && !json.Valid([]byte(number)) {
			t.Errorf("%q gave %q, which is no JSON", text, number)
		}
	})
}
