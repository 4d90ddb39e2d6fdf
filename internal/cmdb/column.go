package cmdb

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
)

// ColumnType is the type of an attribute. It is empty for one that no class declares.
type ColumnType string

// The types of attribute.
const (
	String    ColumnType = "string"
	Integer   ColumnType = "integer"
	Number    ColumnType = "number"
	Boolean   ColumnType = "boolean"
	DateTime  ColumnType = "datetime"
	Reference ColumnType = "reference"
	Object    ColumnType = "object"
	List      ColumnType = "list"
)

var columnTypes = []ColumnType{String, Integer, Number, Boolean, DateTime, Reference, Object, List}

// Column declares an attribute.
type Column struct {
	Type  ColumnType `json:"type" enum:"string,integer,number,boolean,datetime,reference,object,list"`
	Class string     `json:"class,omitempty" doc:"What a reference points to."`
	// yields marks a shipped attribute that gives way to a user's. displaces marks a user's that has another type.
	yields, displaces bool
}

// Shorthand lets the type stand for the whole object.
func (Column) Shorthand() string { return "type" }

// ownColumn is a column that every CI has, outside its attributes.
type ownColumn struct {
	Column
	sql string
}

var ownColumns = map[string]ownColumn{
	"sys_id":         {Column{Type: String}, "id"},
	"sys_class_name": {Column{Type: String}, "class"},
	"name":           {Column{Type: String}, "name"},
	"object_id":      {Column{Type: String}, "object_id"},
	"stack_id":       {Column{Type: String}, "stack_id"},
	"address":        {Column{Type: String}, "address"},
	"sys_created_on": {Column{Type: DateTime}, "to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS')"},
	"sys_updated_on": {Column{Type: DateTime}, "to_char(updated_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS')"},
}

var (
	wholeNumber = regexp.MustCompile(`^\+?(-?)0*(\d{1,30})(\.0*)?$`)
	decimal     = regexp.MustCompile(`^\+?(-?)0*(\d{1,30}(\.\d{1,30})?([eE][-+]?\d{1,2})?)$`)
)

// convert gives a value in the column's type. ServiceNow's clients send everything as text, and empty text is no value.
func (c Column) convert(value any) (any, error) {
	text := strings.TrimSpace(jsonval.Text(value))
	switch {
	case c.Type == "" || value == nil:
		return value, nil
	case c.Type == String:
		return jsonval.Text(value), nil
	case text == "":
		return nil, nil
	}
	if converted := c.parse(text); converted != nil {
		return converted, nil
	}
	return nil, fmt.Errorf("it is of type %s, and %q is not", c.Type, jsonval.Shorten(text, 60))
}

func (c Column) parse(text string) any {
	switch c.Type {
	case Integer, Number:
		shape := wholeNumber
		if c.Type == Number {
			shape = decimal
		}
		if match := shape.FindStringSubmatch(text); match != nil {
			if c.Type == Number && strings.ContainsAny(text, "eE") {
				f, _ := strconv.ParseFloat(text, 64)
				return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
			}
			return json.Number(match[1] + match[2])
		}
	case Boolean:
		if value, err := strconv.ParseBool(text); err == nil {
			return value
		}
	case DateTime:
		for _, layout := range []string{time.DateTime, time.RFC3339, time.DateOnly, "2006-01-02T15:04:05.999-0700"} {
			if at, err := time.Parse(layout, text); err == nil {
				return at.UTC().Format(time.DateTime)
			}
		}
	case Reference:
		return text
	default:
		// Tags are an object in most clouds, and a list in some.
		if value, _ := jsonval.Decode([]byte(text)); jsonval.Depth(value) > 0 && (c.Type == Object || text[0] == '[') {
			return jsonval.MapWithKeys(value, storable, postgres.Text)
		}
	}
	return nil
}
