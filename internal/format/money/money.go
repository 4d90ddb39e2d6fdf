// Package money is exact amounts, which are numbers in JSON and numeric in SQL.
package money

import (
	"errors"
	"strings"

	"github.com/shopspring/decimal"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/format/numeral"
)

// mostDigits is how many a number may have on either side of its point. Arithmetic on 1e999999999 would never end.
const mostDigits = 15

// Amount is an exact decimal number. The zero value is 0.
type Amount struct{ decimal.Decimal }

var errNoAmount = errors.New(
	"this must be a number of 0 or more, such as 0.08, with at most 15 digits on either side of its point")

// Parse reads a number that is not negative.
func Parse(text string) (Amount, error) {
	if len(text) > 4*mostDigits || numeral.HasHugeExponent(text) {
		return Amount{}, errNoAmount
	}
	number, err := decimal.NewFromString(text)
	if err != nil || number.IsNegative() || !number.Equal(number.Truncate(mostDigits)) ||
		number.GreaterThanOrEqual(decimal.New(1, mostDigits)) {
		return Amount{}, errNoAmount
	}
	return Amount{number}, nil
}

// Whole makes an amount of a whole number.
func Whole(n int64) Amount { return Amount{decimal.NewFromInt(n)} }

// DecodeValue reads an amount in a definition.
func (a *Amount) DecodeValue(value any) (err error) {
	*a, err = Parse(jsonval.Text(value))
	return err
}

// MarshalJSON writes a number with all its digits.
func (a Amount) MarshalJSON() ([]byte, error) { return []byte(a.String()), nil }

// Plus gives the sum.
func (a Amount) Plus(b Amount) Amount { return Amount{a.Add(b.Decimal)} }

// Minus gives the difference.
func (a Amount) Minus(b Amount) Amount { return Amount{a.Sub(b.Decimal)} }

// Times gives the product.
func (a Amount) Times(b Amount) Amount { return Amount{a.Mul(b.Decimal)} }

// Exceeds reports whether a is more than b.
func (a Amount) Exceeds(b Amount) bool { return a.GreaterThan(b.Decimal) }

// Rounded is the amount for people, with two decimals. One that would round to 0 keeps its digits.
func (a Amount) Rounded() string {
	if !a.IsZero() && a.Round(2).IsZero() {
		return a.String()
	}
	return a.StringFixed(2)
}

// In is Rounded with a currency.
func (a Amount) In(currency string) string { return strings.TrimSpace(a.Rounded() + " " + currency) }

// Signed is Rounded, with a plus before what is not negative.
func (a Amount) Signed() string {
	if a.IsNegative() {
		return a.Rounded()
	}
	return "+" + a.Rounded()
}
