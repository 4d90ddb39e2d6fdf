package awsapi

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Element is a part of an answer, in XML or in JSON.
type Element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []Element `xml:",any"`
}

// All gives the elements at a path of names, such as addressesSet/item.
func (e Element) All(path string) []Element {
	first, rest, deeper := strings.Cut(path, "/")
	var found []Element
	for _, child := range e.Children {
		switch {
		case child.XMLName.Local != first:
		case deeper:
			found = append(found, child.All(rest)...)
		default:
			found = append(found, child)
		}
	}
	return found
}

// At gives the text of the first element at a path; empty if there is none.
func (e Element) At(path string) string {
	if found := e.All(path); len(found) > 0 {
		return strings.TrimSpace(found[0].Text)
	}
	return ""
}

// elementsOf gives a JSON value as elements of a name. A list gives one for each item, and null gives none.
func elementsOf(name string, value any) (elements []Element) {
	element := Element{XMLName: xml.Name{Local: name}}
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		for _, item := range value {
			elements = append(elements, elementsOf(name, item)...)
		}
		return elements
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			element.Children = append(element.Children, elementsOf(key, value[key])...)
		}
	default:
		element.Text = fmt.Sprint(value)
	}
	return []Element{element}
}
