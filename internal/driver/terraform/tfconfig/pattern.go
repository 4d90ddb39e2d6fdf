package tfconfig

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"
)

// patterns keeps short compiled patterns. cty's regex() compiles twice for each call, which is most of
// what checking an order takes.
var patterns = struct {
	sync.Mutex
	byText map[string]*regexp.Regexp
}{byText: map[string]*regexp.Regexp{}}

func compile(pattern string) (*regexp.Regexp, error) {
	const maxKept, maxCost = 256, 1000
	patterns.Lock()
	compiled := patterns.byText[pattern]
	patterns.Unlock()
	if compiled != nil {
		return compiled, nil
	}
	compiled, err := regexp.Compile(pattern)
	if err == nil && matchCost(pattern, "") <= maxCost {
		patterns.Lock()
		defer patterns.Unlock()
		if len(patterns.byText) >= maxKept {
			clear(patterns.byText)
		}
		patterns.byText[pattern] = compiled
	}
	return compiled, err
}

// regex gives the match, or its groups if the pattern has any: as an object if they have names.
func regex(args []cty.Value) (cty.Value, error) {
	pattern, err := compile(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	text := args[1].AsString()
	at := pattern.FindStringSubmatchIndex(text)
	if at == nil {
		return cty.NilVal, errors.New("the pattern doesn't match")
	}
	groups := make([]cty.Value, len(at)/2)
	named := map[string]cty.Value{}
	for i, name := range pattern.SubexpNames() {
		if groups[i] = cty.NullVal(cty.String); at[2*i] >= 0 {
			groups[i] = cty.StringVal(text[at[2*i]:at[2*i+1]])
		}
		if name != "" {
			named[name] = groups[i]
		}
	}
	switch {
	case len(groups) == 1:
		return groups[0], nil
	case len(named) == 0:
		return cty.TupleVal(groups[1:]), nil
	case slices.Contains(pattern.SubexpNames()[1:], ""):
		return cty.NilVal, errors.New("only some groups have names")
	}
	return cty.ObjectVal(named), nil
}

// wideRange takes milliseconds to parse where case is ignored.
var wideRange = regexp.MustCompile(`-(\\x\{|[^\x00-\x{24f}])`)

func matchCost(pattern, text string) int {
	const maxPattern = 4000
	if len(pattern) > maxPattern || strings.Contains(pattern, "(?") && wideRange.MatchString(pattern) {
		return tooMuch
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return len(pattern)
	}
	return len(pattern) + instructions(parsed)*(16+len(text))/48
}

// instructions estimates the length of a pattern's program.
func instructions(pattern *syntax.Regexp) int {
	count := 1 + len(pattern.Rune)/2
	for _, part := range pattern.Sub {
		count += instructions(part)
	}
	return count * max(1, pattern.Min, pattern.Max)
}
