package intrinsic

import (
	"encoding/base64"
	"math/big"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/seal"
)

// pureFunctions depend on their argument alone. Each gives nil for one that AWS would refuse.
var pureFunctions = map[string]func(argument any) any{
	"Fn::Base64": func(text any) any { return base64.StdEncoding.EncodeToString([]byte(jsonval.Text(text))) },
	"Fn::Cidr":   subnets,
	"Fn::Equals": ofTwo(func(a, b any) any { return jsonval.Text(a) == jsonval.Text(b) }),
	"Fn::Join":   ofTwo(join),
	"Fn::Split":  ofTwo(split),
	// These three are for a template's Rules.
	"Fn::Contains": ofTwo(func(list, item any) any { return slices.Contains(texts(list), jsonval.Text(item)) }),
	"Fn::EachMemberEquals": ofTwo(func(list, item any) any {
		return isSubset(texts(list), []string{jsonval.Text(item)})
	}),
	"Fn::EachMemberIn": ofTwo(func(list, allowed any) any { return isSubset(texts(list), texts(allowed)) }),
}

func ofTwo(function func(first, second any) any) func(any) any {
	return func(argument any) any {
		if pair, _ := argument.([]any); len(pair) == 2 {
			return function(pair[0], pair[1])
		}
		return nil
	}
}

// texts reads a list, or takes any other value as a list of one.
func texts(value any) []string {
	list, ok := value.([]any)
	if !ok {
		return []string{jsonval.Text(value)}
	}
	all := make([]string, len(list))
	for i, item := range list {
		all[i] = jsonval.Text(item)
	}
	return all
}

func isSubset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(one string) bool { return !slices.Contains(all, one) })
}

func join(delimiter, list any) any {
	items, between, size := texts(list), jsonval.Text(delimiter), 0
	for _, item := range items {
		size += len(item) + len(between)
	}
	if size > maxText {
		return nil
	}
	return unlessDynamic(strings.Join(items, between))
}

func split(delimiter, text any) any {
	var list []any
	for part := range strings.SplitSeq(jsonval.Text(text), jsonval.Text(delimiter)) {
		list = append(list, part)
	}
	return list
}

// selectItem needs only the item that it picks to be known.
func selectItem(argument any) any {
	pair, _ := argument.([]any)
	if len(pair) != 2 {
		return unknown
	}
	item, _ := jsonval.Child(pair[1], jsonval.Text(seal.Reveal(pair[0])))
	return orUnknown(item)
}

// subnets is Fn::Cidr: the first so many blocks of a range, each with so many bits for its hosts.
func subnets(argument any) any {
	const maxCount = 256
	arguments := texts(argument)
	if len(arguments) != 3 {
		return nil
	}
	whole, errRange := netip.ParsePrefix(arguments[0])
	count, errCount := strconv.Atoi(arguments[1])
	hostBits, errBits := strconv.Atoi(arguments[2])
	width := whole.Addr().BitLen()
	if errRange != nil || errCount != nil || errBits != nil || count > maxCount || hostBits < 0 ||
		hostBits > width-whole.Bits() {
		return nil
	}
	next := new(big.Int).SetBytes(whole.Masked().Addr().AsSlice())
	step := new(big.Int).Lsh(big.NewInt(1), uint(hostBits))
	blocks := []any{}
	for range count {
		if next.BitLen() > width {
			return nil
		}
		address, _ := netip.AddrFromSlice(next.FillBytes(make([]byte, width/8)))
		if !whole.Contains(address) {
			return nil
		}
		blocks = append(blocks, netip.PrefixFrom(address, width-hostBits).String())
		next.Add(next, step)
	}
	return blocks
}

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

// subArguments reads the argument of Fn::Sub, which is a text, or a text and its own variables.
func subArguments(argument any) (text string, variables map[string]any, ok bool) {
	if pair, _ := argument.([]any); len(pair) == 2 {
		argument = pair[0]
		variables, _ = pair[1].(map[string]any)
	}
	text, ok = argument.(string)
	return text, variables, ok
}

func (s *Scope) substitute(argument any) any {
	text, variables, ok := subArguments(argument)
	if !ok {
		return unknown
	}
	own := make(map[string]any, len(variables))
	for name, variable := range variables {
		own[name] = s.Evaluate(variable)
	}
	parts, done := []any{}, 0
	for _, match := range placeholder.FindAllStringSubmatchIndex(text, -1) {
		parts = append(parts, text[done:match[0]], s.placeholderValue(text[match[2]:match[3]], own))
		done = match[1]
	}
	return apply(pureFunctions["Fn::Join"], []any{"", append(parts, text[done:])})
}

func (s *Scope) placeholderValue(name string, own map[string]any) any {
	if literal, escaped := strings.CutPrefix(name, "!"); escaped {
		return "${" + literal + "}"
	}
	name = strings.TrimSpace(name)
	if value, ok := own[name]; ok {
		return value
	}
	if logicalID, attribute, ok := strings.Cut(name, "."); ok {
		return s.resource(logicalID, attribute)
	}
	return s.ref(name)
}
