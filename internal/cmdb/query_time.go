package cmdb

import (
	"errors"
	"strings"
	"time"

	"cmpd/internal/format/glidetime"
)

const scriptPrefix = "javascript:"

var relativeOperators = map[string]string{
	"RELATIVEGT": ">", "RELATIVEGE": ">=", "RELATIVELT": "<", "RELATIVELE": "<=", "RELATIVEEE": "BETWEEN",
}

// resolveTimes turns a condition that names its times, by a helper or by their distance from now, into a plain one.
func (c *Condition) resolveTimes(now time.Time) (err error) {
	switch operator := c.Operator; {
	case operator == "ON" || operator == "NOTON":
		c.Operator = strings.Replace(operator, "ON", "BETWEEN", 1)
		c.Value, err = resolvePeriod(c.Value, now)
	case operator == "BETWEEN":
		c.Value, err = resolveRange(c.Value, now)
	case relativeOperators[operator] != "":
		at, span, ok := glidetime.Relative(c.Value, now)
		if !ok {
			return errors.New("it is written as fieldRELATIVEGE@hour@ago@3")
		}
		c.Operator, c.Value = relativeOperators[operator], at.Format(time.DateTime)
		if c.Operator == "BETWEEN" {
			c.Value = rangeOf(span)
		}
	default:
		c.Value, err = resolveTime(c.Value, now)
	}
	return err
}

// resolvePeriod reads LABEL@FIRST@LAST, or a label alone.
func resolvePeriod(value string, now time.Time) (string, error) {
	label, ends, hasEnds := strings.Cut(value, "@")
	if hasEnds {
		return resolveRange(ends, now)
	}
	span, ok := glidetime.Named(label, now)
	if !ok {
		return "", errors.New("it takes a date, a period such as Today, or label@first@last")
	}
	return rangeOf(span), nil
}

func resolveRange(value string, now time.Time) (_ string, err error) {
	ends := strings.SplitN(value, "@", 2)
	for i := range ends {
		if ends[i], err = resolveTime(ends[i], now); err != nil {
			return "", err
		}
	}
	return strings.Join(ends, "@"), nil
}

func resolveTime(value string, now time.Time) (string, error) {
	call, isCall := strings.CutPrefix(value, scriptPrefix)
	if !isCall {
		return value, nil
	}
	at, err := glidetime.Call(call, now)
	return at.Format(time.DateTime), err
}

func rangeOf(span glidetime.Span) string {
	return span.First.Format(time.DateTime) + "@" + span.Last.Format(time.DateTime)
}
