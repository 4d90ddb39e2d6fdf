package awslist

import (
	"encoding/json"
	"strings"

	"cmpd/internal/platform/awsapi"
)

// attributes are those of a resource, by the provider's names.
type attributes map[string]any

func (a attributes) text(name string) string {
	text, _ := a[name].(string)
	return text
}

// shape is what a field makes of the elements at its path.
type shape int

const (
	aText shape = iota
	aNumber
	aFlag
	someTexts
	someBlocks
	// tagPairs are elements with a key and a value, and a tagObject is one whose children are named after the keys.
	tagPairs
	tagObject
)

// field says where an attribute is in an answer. The empty path is the element itself.
type field struct {
	path  string
	shape shape
	// inner are the fields of a block, or the key and the value of a tag.
	inner fields
}

// fields holds them by the attribute's name.
type fields map[string]field

func text(path string) field                 { return field{path: path} }
func number(path string) field               { return field{path: path, shape: aNumber} }
func flag(path string) field                 { return field{path: path, shape: aFlag} }
func texts(path string) field                { return field{path: path, shape: someTexts} }
func blocks(path string, inner fields) field { return field{path, someBlocks, inner} }
func tagsIn(path string) field               { return field{path: path, shape: tagObject} }

func tags(path, key, value string) field {
	return field{path, tagPairs, fields{"key": text(key), "value": text(value)}}
}

// readInto leaves out what the element lacks. It adds tags to those of an earlier page.
func (all fields) readInto(a attributes, element awsapi.Element) attributes {
	for name, f := range all {
		found := []awsapi.Element{element}
		if f.path != "" {
			found = element.All(f.path)
		}
		if f.shape == tagPairs || f.shape == tagObject {
			a.addTags(f.readTags(found))
		} else if value := f.read(found); value != nil {
			a[name] = value
		}
	}
	return a
}

func (f field) read(found []awsapi.Element) any {
	var values []any
	for _, element := range found {
		switch text := strings.TrimSpace(element.Text); {
		case f.shape == someBlocks:
			values = append(values, map[string]any(f.inner.readInto(attributes{}, element)))
		case text == "":
		case f.shape == someTexts:
			values = append(values, text)
		case f.shape == aFlag:
			return strings.EqualFold(text, "true")
		case f.shape == aText:
			return text
		case strings.Trim(text, "0123456789") == "":
			return json.Number(text)
		}
	}
	if values == nil {
		return nil
	}
	return values
}

func (f field) readTags(found []awsapi.Element) map[string]string {
	read := map[string]string{}
	for _, element := range found {
		if f.shape == tagObject {
			for _, tag := range element.Children {
				read[tag.XMLName.Local] = tag.Text
			}
			continue
		}
		// The spaces around a tag's key and value are a part of it.
		parts := map[string]string{}
		for _, part := range element.Children {
			parts[part.XMLName.Local] = part.Text
		}
		read[parts[f.inner["key"].path]] = parts[f.inner["value"].path]
	}
	return read
}

// addTags leaves out those that AWS itself has set, as the provider does.
func (a attributes) addTags(added map[string]string) {
	all, _ := a["tags"].(map[string]any)
	if all == nil {
		all = map[string]any{}
	}
	for key, value := range added {
		if key != "" && !strings.HasPrefix(key, "aws:") {
			all[key] = value
		}
	}
	a["tags"] = all
}
