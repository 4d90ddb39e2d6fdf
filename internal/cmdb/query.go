package cmdb

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"cmpd/internal/platform/fault"
)

const (
	maxQuery = 64 << 10
	maxTerms = 200
)

// Exactly is the operator of expressions and pools. Unlike =, it tells capitals from small letters.
const Exactly = ""

// Condition is one term of a query.
type Condition struct {
	Field    string `json:"field"`
	Operator string `json:"operator"`
	Value    string `json:"value"`
}

// Sort is one key that records are sorted by.
type Sort struct {
	Field      string `json:"field"`
	Descending bool   `json:"descending"`
}

// encodedQuery holds if any of its parts does. A part holds if each of its groups has a condition that does.
type encodedQuery struct {
	parts [][][]Condition
	order []Sort
}

var (
	symbolOperator = regexp.MustCompile(`!=|<=|>=|=|<|>`)
	wordOperator   = regexp.MustCompile(`ANYTHING|EMPTYSTRING|DOES ?NOT ?CONTAIN|CONTAINS|INSTANCEOF|ISNOTEMPTY|` +
		`ISEMPTY|NOT ?LIKE|NOT ?IN|STARTSWITH|ENDSWITH|BETWEEN|LIKE|IN`)
	// rareTerm has the operators that are looked for only where there is no other, since ON is also in tags.REGION.
	rareTerm = regexp.MustCompile(`(?s)^([a-z_][a-z0-9_]*(?:\.[a-z0-9_]+)*)(NOTON|ON|RELATIVE(?:GT|GE|LT|LE|EE)|` +
		`N?SAMEAS|[GL]T_FIELD|(?:GT|LT|LE)_OR_EQUALS_FIELD|NOTEMPTY|EMPTY|!\*|\*|%)(.*)$`)
	// spelledOut gives the usual name of an operator that some clients write otherwise.
	spelledOut = map[string]string{
		"*": "LIKE", "!*": "NOT LIKE", "%": "ENDSWITH", "LE_OR_EQUALS_FIELD": "LT_OR_EQUALS_FIELD",
		"EMPTY": "ISEMPTY", "EMPTYSTRING": "ISEMPTY", "NOTEMPTY": "ISNOTEMPTY",
	}
	fieldPath = regexp.MustCompile(`^[A-Za-z_]\w*(\.[^.]+)*$`)
)

// parseQuery reads ServiceNow's encoded query.
// A term that it can't read is an error, since dropping one would widen the result.
func parseQuery(text string) (q encodedQuery, err error) {
	if len(text) > maxQuery || strings.Count(text, "^") > maxTerms || strings.ContainsRune(text, 0) {
		return q, fault.New(fault.Invalid, "a query may have %d KB and %d terms, and no NUL", maxQuery>>10, maxTerms)
	}
	// ^^ is a caret in a value.
	terms := strings.Split(strings.ReplaceAll(text, "^^", "\x00"), "^")
	var part [][]Condition
	now := time.Now()
	for i, term := range terms {
		term = strings.ReplaceAll(term, "\x00", "^")
		if field, ok := strings.CutPrefix(term, "ORDERBY"); ok {
			field, descending := strings.CutPrefix(field, "DESC")
			if !fieldPath.MatchString(field) {
				return q, fault.New(fault.Invalid, "%q names no field to order by", term)
			}
			q.order = append(q.order, Sort{field, descending})
			continue
		}
		if term == "" || term == "EQ" {
			continue
		}
		isOr, isNew := i > 0 && strings.HasPrefix(term, "OR"), i > 0 && strings.HasPrefix(term, "NQ")
		if isOr || isNew {
			term = term[2:]
		}
		condition, err := parseTerm(term, now)
		switch {
		case err != nil:
			return q, err
		case (isOr || isNew) && len(part) == 0:
			return q, fault.New(fault.Invalid, "no condition stands before %q", terms[i])
		case isOr:
			part[len(part)-1] = append(part[len(part)-1], condition)
		case isNew:
			q.parts, part = append(q.parts, part), [][]Condition{{condition}}
		default:
			part = append(part, []Condition{condition})
		}
	}
	if part != nil {
		q.parts = append(q.parts, part)
	}
	return q, nil
}

// splitTerm finds the operator of a term.
func splitTerm(term string) (c Condition, ok bool) {
	at := symbolOperator.FindStringIndex(term)
	for _, word := range wordOperator.FindAllStringIndex(term, -1) {
		if word[0] == 0 || at != nil && word[0] > at[0] {
			continue
		}
		// The IN of tags.DOMAIN=x is part of the field.
		if before := term[word[0]-1]; before != '.' && (at == nil || before < 'A' || before > 'Z') {
			at = word
			break
		}
	}
	if at != nil && fieldPath.MatchString(term[:at[0]]) {
		return Condition{term[:at[0]], term[at[0]:at[1]], term[at[1]:]}, true
	}
	if match := rareTerm.FindStringSubmatch(term); match != nil {
		return Condition{match[1], match[2], match[3]}, true
	}
	return c, false
}

func parseTerm(term string, now time.Time) (Condition, error) {
	c, ok := splitTerm(term)
	if !ok {
		return c, fault.New(fault.Invalid,
			"%q is not a field, an operator and a value, such as state=on or nameLIKEweb", term)
	}
	c.Operator = cmp.Or(spelledOut[c.Operator], c.Operator)
	if (strings.HasSuffix(c.Operator, "EMPTY") || c.Operator == "ANYTHING") && c.Value != "" {
		return c, fault.New(fault.Invalid, "%q: %s takes no value", term, c.Operator)
	}
	if c.Operator == "<" && strings.HasPrefix(c.Value, ">") || c.Operator == "=" && strings.HasPrefix(c.Value, "=") {
		return c, fault.New(fault.Invalid,
			"%q: the operators are = and !=; for a value that starts with =, use IN", term)
	}
	if err := c.resolveTimes(now); err != nil {
		return c, fault.New(fault.Invalid, "%q: %s", term, err)
	}
	return c, nil
}
