package tfconfig

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"cmpd/internal/driver"
	"cmpd/internal/format/numeral"
)

// Costs are estimates, in units of about a microsecond. They are counted and not timed, so that an
// order gets the same answer on a busy server. What costs more is left to the engine.
const (
	// checkBudget is for finding the type of one value.
	checkBudget = 20_000
	// ruleBudget is for one expression.
	ruleBudget = 100_000
	// scopeBudget is for all the expressions of a scope, each of which adds ruleAllowance to it.
	scopeBudget   = 300_000
	ruleAllowance = 1000

	tooMuch = 1 << 24
	// maxDepth bounds cty's search for a common type, which can be exponential in it.
	maxDepth     = 12
	maxDigits    = 1100
	bytesPerUnit = 16
)

type budget struct{ left int }

// spend takes the cost if there is that much left.
// grant gives what the next expression of a scope may spend.
func (b *budget) grant() int {
	b.left += ruleAllowance
	return min(b.left, ruleBudget)
}

func (b *budget) spend(cost int) bool {
	if cost > b.left {
		return false
	}
	b.left -= cost
	return true
}

// square is the cost of finding one type for so many: cty compares each with each.
func square(types int) int { return types * types / 64 }

// size sums up a value, and stops once that is too big for any rule.
type size struct{ parts, cost int }

func (s *size) add(depth int) (more bool) {
	s.parts, s.cost = s.parts+1, s.cost+1
	if depth > maxDepth {
		s.cost += tooMuch
	}
	return s.cost <= ruleBudget
}

func (s *size) addText(text string) {
	s.cost += len(text) / bytesPerUnit
	// Any operator or function may read text as a number.
	if n, ok := numeral.Parse(text); ok && (n.Huge() || len(text) > maxDigits) {
		s.cost += tooMuch
	} else if ok {
		s.cost += max(n.Exponent(), -n.Exponent())
	}
}

// addJSON counts a value as it will be once it has the attributes that it leaves out.
func (s *size) addJSON(t *driver.Type, value any, depth int) {
	if !s.add(depth) {
		return
	}
	switch v := value.(type) {
	case string:
		s.addText(v)
	case json.Number:
		s.cost += 20 // it may be written out as text
		s.addText(string(v))
	case []any:
		before, parts := s.cost, s.parts
		for i := 0; i < len(v) && s.cost <= ruleBudget; i++ {
			s.addJSON(t.Item(i), v[i], depth+1)
		}
		if t.Kind == driver.SetOf {
			s.addSorting(s.cost-before, s.parts-parts == len(v))
		}
	case map[string]any:
		if t.Kind == driver.Object {
			for _, attribute := range t.Members {
				member := v[attribute.Name]
				if member == nil {
					member = attribute.Default
				}
				s.addJSON(attribute.Type, member, depth+1)
			}
			return
		}
		for key, item := range v {
			s.cost += len(key) / bytesPerUnit
			s.addJSON(t.Item(0), item, depth+1)
		}
	}
}

func (s *size) addValue(value cty.Value, depth int) {
	switch t := value.Type(); {
	case !s.add(depth) || !value.IsKnown() || value.IsNull():
	case t == cty.String:
		s.addText(value.AsString())
	case t == cty.Number:
		// cty compares and hashes a fraction by writing it out in decimal.
		number := value.AsBigFloat()
		if exponent := max(number.MantExp(nil), -number.MantExp(nil)); exponent > 4*maxDigits {
			s.cost += tooMuch
		} else if exponent > 64 || !number.IsInt() {
			s.cost += 40 + exponent
		}
	case value.CanIterateElements():
		before, keyed := s.cost, t.IsMapType() || t.IsObjectType()
		for it := value.ElementIterator(); s.cost <= ruleBudget && it.Next(); {
			key, item := it.Element()
			if keyed {
				s.cost += len(key.AsString()) / bytesPerUnit
			}
			s.addValue(item, depth+1)
		}
		if t.IsSetType() {
			s.addSorting(s.cost-before, t.ElementType().IsPrimitiveType())
		}
	}
}

// addSorting is for a set, which cty sorts for each visit: by hashes, unless its items are primitive.
func (s *size) addSorting(items int, primitive bool) {
	if primitive {
		s.cost += 3 * items
	} else {
		s.cost += 20 * items
	}
}

func typeParts(t cty.Type) int {
	parts := 1
	switch {
	case t.IsCollectionType():
		parts += typeParts(t.ElementType())
	case t.IsTupleType():
		for _, item := range t.TupleElementTypes() {
			parts += typeParts(item)
		}
	case t.IsObjectType():
		for _, attribute := range t.AttributeTypes() {
			parts += typeParts(attribute)
		}
	}
	return parts
}

// valueCost pays for whatever an operator or a plain function does with the value next.
func valueCost(value cty.Value) int {
	var s size
	if s.addValue(value, 0); s.cost > ruleBudget {
		return s.cost
	}
	return s.cost + square(typeParts(value.Type()))
}

var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*\d{4}`)

// callCost is what a call may cost beyond reading its arguments, which are known and of the right types.
func callCost(name string, args []cty.Value) int {
	text := func(i int) string { return args[i].AsString() }
	switch name {
	case "distinct":
		return args[0].LengthInt() * valueCost(args[0])
	case "split":
		return strings.Count(text(1), text(0))
	case "trim":
		return len(text(0)) * len(text(1)) / 256
	case "parseint", "formatdate":
		return 2 * valueCost(args[0]) * bytesPerUnit
	case "range":
		return 4 * valueCost(cty.TupleVal(args)) * bytesPerUnit
	case "join":
		return valueCost(args[0]) * valueCost(cty.TupleVal(args[1:]))
	case "jsondecode":
		// Each level of nesting reads all that is below it again.
		levels := strings.Count(text(0), "[") + strings.Count(text(0), "{")
		return len(text(0)) + len(text(0))*levels/64
	case "format":
		if wideVerb.MatchString(text(0)) {
			return tooMuch
		}
		return strings.Count(text(0), "%") * (64 + valueCost(cty.TupleVal(args[1:])))
	case "regex":
		return matchCost(text(0), text(1))
	case "regexall":
		return (matchCost(text(0), text(1)) + len(text(1))) * (1 + len(text(1))/32)
	case "replace":
		growth := (len(text(0)) + 1) * len(text(2)) / bytesPerUnit
		if pattern, ok := strings.CutPrefix(text(1), "/"); ok && strings.HasSuffix(pattern, "/") {
			return growth + matchCost(pattern[:len(pattern)-1], text(0))*(1+len(text(0))/32)
		}
		return growth
	}
	return 0
}
