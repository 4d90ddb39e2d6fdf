// Package numeral reads numbers as text, so that the cost stays in step with their length, which arithmetic would not.
package numeral

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Numeral is the text of a finite number, taken apart.
type Numeral struct {
	negative        bool
	whole, fraction string
	exponent        int
	// binary is for an exponent of two, as in 1p4.
	binary bool
}

func cutSign(text string) (rest string, negative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && '0' <= text[i] && text[i] <= '9' {
		i++
	}
	return text[:i], text[i:]
}

// Parse reports whether the text is such a number.
func Parse(text string) (n Numeral, ok bool) {
	text, n.negative = cutSign(text)
	n.whole, text = cutDigits(text)
	if rest, ok := strings.CutPrefix(text, "."); ok {
		n.fraction, text = cutDigits(rest)
	}
	if n.whole == "" && n.fraction == "" {
		return n, false
	}
	if text == "" {
		return n, true
	}
	unsigned, _ := cutSign(text[1:])
	if digits, rest := cutDigits(unsigned); digits == "" || rest != "" || !strings.ContainsAny(text[:1], "eEpP") {
		return n, false
	}
	exponent, _ := strconv.ParseInt(text[1:], 10, 32) // out of range, it is the nearest in range
	n.exponent, n.binary = int(exponent), text[0] == 'p' || text[0] == 'P'
	return n, true
}

// Exponent gives the power of ten, or of two, that the text has.
func (n Numeral) Exponent() int { return n.exponent }

// Huge reports whether its exponent would take minutes to write out in digits.
func (n Numeral) Huge() bool { return n.exponent >= 1000 || n.exponent <= -1000 }

// HasHugeExponent reports whether the text is a number that is Huge.
func HasHugeExponent(text string) bool {
	n, ok := Parse(text)
	return ok && n.Huge()
}

// Normal gives one spelling for each number, or nil for text that is none. What JSON has no
// spelling for stays text, which the engine converts.
func Normal(text string) any {
	const maxZeros = 21
	n, ok := Parse(text)
	switch unsigned, _ := cutSign(text); {
	case unsigned == "Inf" || unsigned == "inf":
		return text
	case !ok || n.Huge():
		return nil
	case n.binary:
		return text
	}
	digits := strings.TrimLeft(n.whole+n.fraction, "0")
	point := len(digits) - len(n.fraction) + n.exponent // how many digits stand before the point
	digits = strings.TrimRight(digits, "0")
	switch {
	case digits == "":
		digits = "0"
	case n.exponent != 0 && (point > len(digits)+maxZeros || point < -maxZeros):
		// The exponent stays as it is, so that the result passes again.
		digits = n.plain() + "e" + strconv.Itoa(n.exponent)
	case point >= len(digits):
		digits += strings.Repeat("0", point-len(digits))
	case point > 0:
		digits = digits[:point] + "." + digits[point:]
	default:
		digits = "0." + strings.Repeat("0", -point) + digits
	}
	if n.negative {
		digits = "-" + digits
	}
	return json.Number(digits)
}

// plain writes the part before the exponent as JSON has it.
func (n Numeral) plain() string {
	whole := strings.TrimLeft(n.whole, "0")
	if whole == "" {
		whole = "0"
	}
	return strings.TrimSuffix(whole+"."+strings.TrimRight(n.fraction, "0"), ".")
}
