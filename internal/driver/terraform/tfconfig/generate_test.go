package tfconfig

import (
	"encoding/json"
	"math/rand/v2"

	"cmpd/internal/driver"
)

var (
	someTexts = []any{
		"a", "a", "b", "A", "", " a ", "ab", "a-b", "a.b", "a\n", "1", "0", "007", "1.10", "ff",
		"true", "false", "True", "null",
		"é", "e\u0301", "🇩🇪", "ß", "ǆ", "${a}", "%{", "<&>", "1h", "-5m", `{"a": 1}`, "[1]", "YQ==",
		"2024-02-29T12:00:00Z", "2023-02-29T12:00:00Z",
		"10.0.0.0/16", "10.0.0.1/32", "10.0.0.0/33", "010.0.0.0/8", "10.0.0.0/08", "10.0.0",
		"fd00::/56", "::ffff:10.0.0.0/104",
	}
	someNumbers = []json.Number{
		"0", "1", "1", "2", "3", "-1", "8", "9", "10", "11",
		"0.1", "1.0", "1.10", "-2.5", "1e2", "25E-1", "1e30", "9007199254740993",
	}
	someKeys = []string{"a", "a", "b", "c", "", "a.b", "1", "//"}
)

type generator struct{ *rand.Rand }

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

// value mostly fits the type. It never has an attribute that the type lacks, which only cmpd refuses.
func (g generator) value(t *driver.Type, depth int) any {
	switch roll := g.IntN(20); {
	case roll == 0:
		return nil
	case t.Kind == driver.Any && depth < 3:
		kinds := []driver.Kind{driver.String, driver.Number, driver.Bool, driver.List, driver.List, driver.Map}
		t = &driver.Type{Kind: pick(g, kinds), Element: &driver.Type{Kind: driver.Any}}
	case t.Kind == driver.Any || roll == 1:
		kinds := []driver.Kind{driver.String, driver.Number, driver.Bool, driver.List}
		t = &driver.Type{Kind: pick(g, kinds), Element: &driver.Type{Kind: driver.Bool}}
	}
	items, object := []any{}, map[string]any{}
	switch t.Kind {
	case driver.String:
		return pick(g, someTexts)
	case driver.Number:
		return pick(g, someNumbers)
	case driver.Bool:
		return g.IntN(2) == 0
	case driver.List, driver.SetOf:
		for range g.IntN(4) {
			items = append(items, g.value(t.Element, depth+1))
		}
		return items
	case driver.Tuple:
		for _, item := range t.Members {
			items = append(items, g.value(item.Type, depth+1))
		}
		return items
	case driver.Map:
		for range g.IntN(4) {
			object[pick(g, someKeys)] = g.value(t.Element, depth+1)
		}
	default:
		for _, attribute := range t.Members {
			if roll := g.IntN(12); roll > 5 || roll > 0 && !attribute.Optional {
				object[attribute.Name] = g.value(attribute.Type, depth+1)
			}
		}
	}
	return object
}
