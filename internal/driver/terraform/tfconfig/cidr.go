package tfconfig

import (
	"errors"
	"net/netip"
	"regexp"

	"github.com/zclconf/go-cty/cty"
)

// leadingZero is refused by Go, and read as decimal by the engine.
var leadingZero = regexp.MustCompile(`^([\da-fA-F.:]*[./:])?0\d[\da-fA-F.:/]*$`)

// withIPv4 runs a function on an IPv4 prefix and small whole numbers. Anything else that may be valid is
// left to the engine.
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
