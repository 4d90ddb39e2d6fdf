package postgres

import (
	"encoding/base64"
	"strconv"
	"strings"

	"cmpd/internal/platform/fault"
)

// Page asks for a part of a list.
type Page struct {
	Limit int
	// Cursor is the Next of the part before; empty for the first.
	Cursor string
}

// List is a part of a list.
type List[T any] struct {
	Items []T    `json:"items" nullable:"false"`
	Next  string `json:"next" doc:"The cursor of the next part; empty after the last."`
}

// ErrCursor refuses a cursor that no list gave.
var ErrCursor = fault.At("cursor", "this is not the cursor of an earlier reply")

// After gives the key of the last item of the part before.
func (p Page) After() (string, error) {
	key, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil || Text(string(key)) != string(key) {
		return "", ErrCursor
	}
	return string(key), nil
}

// Cut makes a List of items, which should hold one more than the limit if the list goes on.
func Cut[T any](page Page, items []T, key func(T) string) List[T] {
	if len(items) <= page.Limit {
		return List[T]{Items: append([]T{}, items...)}
	}
	items = items[:page.Limit]
	return List[T]{Items: items, Next: base64.RawURLEncoding.EncodeToString([]byte(key(items[len(items)-1])))}
}

// Filter builds a WHERE clause whose values are all arguments.
type Filter struct {
	conditions []string
	Args       []any
}

// Arg adds an argument, and gives its placeholder.
func (f *Filter) Arg(value any) string {
	f.Args = append(f.Args, value)
	return "$" + strconv.Itoa(len(f.Args))
}

// Add adds a condition in which each ? stands for the next value.
func (f *Filter) Add(condition string, values ...any) {
	for _, value := range values {
		condition = strings.Replace(condition, "?", f.Arg(value), 1)
	}
	f.conditions = append(f.conditions, condition)
}

// AddIf adds the condition unless the value is empty.
func (f *Filter) AddIf(condition, value string) {
	if value != "" {
		f.Add(condition, Text(value))
	}
}

// Where gives the clause.
func (f *Filter) Where() string {
	return " WHERE " + strings.Join(append([]string{"true"}, f.conditions...), " AND ")
}

// Paged adds the page's bound, and gives the clauses from WHERE to LIMIT for a list in the order of key.
func (f *Filter) Paged(page Page, key string, descending bool) (string, error) {
	after, err := page.After()
	if err != nil {
		return "", err
	}
	comparison, direction := " > ?", ""
	if descending {
		comparison, direction = " < ?", " DESC"
	}
	f.AddIf(key+comparison, after)
	return f.Where() + " ORDER BY " + key + direction + " LIMIT " + f.Arg(page.Limit+1), nil
}
