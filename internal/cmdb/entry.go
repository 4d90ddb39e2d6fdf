package cmdb

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const maxReferenceDepth = 16

// Entry is one CI as a processor reports it.
type Entry struct {
	Class string
	// Chain identifies its hosts, outermost first, and last the CI itself.
	Chain      []Link
	Attributes map[string]any
	// References is nil if the entry says nothing of them, and then its relations stay as they are.
	References []Entry
	// Address and Deposed name the resource in the state that it stands for. Both may be empty.
	Address, Deposed string
	// IsWhole marks the reference to what a CI is a part of. ByName marks one whose object_id may be any name or id of
	// a CI, and that is passed over if no CI has it.
	IsWhole, ByName bool
	// Source names the script that reported it, for errors.
	Source string
}

// Link identifies one CI within the one before it.
type Link struct {
	Class     string
	Criterion map[string]any
}

type member struct {
	key   string
	value json.RawMessage
}

// members reads an object with its keys in order, which is the order of an identification.
func members(raw json.RawMessage, what string) ([]member, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	first, err := decoder.Token()
	if len(raw) == 0 || err == nil && first == nil {
		return nil, nil
	}
	if first != json.Delim('{') {
		return nil, fmt.Errorf("%s must be an object", what)
	}
	all := []member{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		m := member{key: fmt.Sprint(key)}
		if err := decoder.Decode(&m.value); err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, nil
}

// ParseEntries reads a processor's result: a list of objects, each with a class name as its key.
func (s Schema) ParseEntries(text []byte) ([]Entry, error) {
	var items []json.RawMessage
	if err := json.Unmarshal(text, &items); err != nil || items == nil {
		if !json.Valid(text) {
			return nil, fmt.Errorf("it is not JSON: %w", err)
		}
		return nil, errors.New("it is not a list")
	}
	var entries []Entry
	for i, item := range items {
		found, err := s.parseByClass(item, "an entry", 0)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

// parseByClass reads {"CLASS": ENTRY}. A list may stand for several entries of one class.
func (s Schema) parseByClass(raw json.RawMessage, what string, depth int) ([]Entry, error) {
	if depth > maxReferenceDepth {
		return nil, fmt.Errorf("references are nested more than %d deep", maxReferenceDepth)
	}
	classes, err := members(raw, what)
	if classes == nil {
		return nil, err
	}
	entries := []Entry{}
	for _, m := range classes {
		class, err := s.Class(m.key)
		if err != nil {
			return nil, err
		}
		var bodies []json.RawMessage
		if json.Unmarshal(m.value, &bodies) != nil {
			bodies = []json.RawMessage{m.value}
		}
		for _, body := range bodies {
			entry, err := s.parseEntry(class, body, depth)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", m.key, err)
			}
			if entry.Chain != nil {
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

// parseEntry gives an entry with no Chain for a reference that is left blank.
func (s Schema) parseEntry(class string, raw json.RawMessage, depth int) (Entry, error) {
	entry := Entry{Class: class}
	fields, err := members(raw, "its value")
	if err != nil {
		return Entry{}, err
	}
	for _, field := range fields {
		if err := entry.readField(s, field, depth); err != nil {
			return Entry{}, err
		}
	}
	if depth > 0 && len(entry.Chain) == 0 && len(entry.Attributes) == 0 {
		return Entry{}, nil
	}
	return s.identified(entry)
}

// NewEntry gives what ParseEntries would read of one with no references, for a caller that has no JSON. Each link of
// the chain is a class and an object_id.
func (s Schema) NewEntry(class string, chain [][2]string, attributes map[string]any, address string) (Entry, error) {
	class, err := s.Class(class)
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{Class: class, Address: address, Attributes: map[string]any{}}
	for _, link := range chain {
		linkClass, err := s.Class(link[0])
		if err != nil {
			return Entry{}, fmt.Errorf("identification: %w", err)
		} else if link[1] == "" {
			return Entry{}, fmt.Errorf("the identification of %s has no criterion, or an empty one", link[0])
		}
		entry.Chain = append(entry.Chain, byObjectID(linkClass, postgres.Text(link[1])))
	}
	for name, value := range attributes {
		if _, isText := value.(string); !isText && value != nil {
			value = jsonval.Of(value)
		}
		entry.Attributes[postgres.Text(name)] = jsonval.MapWithKeys(value, storable, postgres.Text)
	}
	return s.identified(entry)
}

// identified makes an entry's chain end with the entry itself.
func (s Schema) identified(entry Entry) (Entry, error) {
	class := entry.Class
	if last := len(entry.Chain) - 1; last >= 0 && s.family(class) == s.family(entry.Chain[last].Class) {
		entry.Chain[last].Class = class
		return entry, nil
	}
	id := entry.Attributes["object_id"]
	if jsonval.Text(id) == "" && (!s.isKnownByAddress(class) || entry.Address == "") {
		return entry, fmt.Errorf("nothing identifies it: its identification must end with %s and a criterion", class)
	}
	entry.Chain = append(entry.Chain, Link{class, map[string]any{"object_id": id}})
	return entry, nil
}

func (e *Entry) readField(s Schema, field member, depth int) (err error) {
	switch field.key {
	case "identification":
		e.Chain, err = s.parseChain(field.value)
	case "attributes":
		e.Attributes, err = parseObject(field.value, "attributes")
	case "references":
		e.References, err = s.parseByClass(field.value, "references", depth+1)
	case "address":
		err = json.Unmarshal(field.value, &e.Address)
	case "deposed":
		err = json.Unmarshal(field.value, &e.Deposed)
	case "whole":
		err = json.Unmarshal(field.value, &e.IsWhole)
	case "by_name":
		err = json.Unmarshal(field.value, &e.ByName)
	case "validator", "validator_overrides":
		// They name code of ServiceNow's own. cmpd checks every entry the same way.
	default:
		err = fmt.Errorf("unknown field %q%s", field.key,
			fault.Suggest(field.key, []string{"identification", "attributes", "references", "address"}))
	}
	return err
}

func (s Schema) parseChain(raw json.RawMessage) ([]Link, error) {
	links, err := members(raw, "identification")
	if err != nil {
		return nil, err
	}
	var chain []Link
	for _, m := range links {
		class, err := s.Class(m.key)
		if err != nil {
			return nil, fmt.Errorf("identification: %w", err)
		}
		body, err := parseObject(m.value, "the identification of "+m.key)
		if err != nil {
			return nil, err
		}
		criterion, _ := body["criterion"].(map[string]any)
		isSet := func(v any) bool { return jsonval.Text(v) != "" }
		if !slices.ContainsFunc(slices.Collect(maps.Values(criterion)), isSet) {
			return nil, fmt.Errorf("the identification of %s has no criterion, or an empty one", m.key)
		}
		chain = append(chain, Link{class, criterion})
	}
	return chain, nil
}

func parseObject(raw json.RawMessage, what string) (map[string]any, error) {
	value, err := jsonval.Decode(raw)
	object, ok := jsonval.MapWithKeys(value, storable, postgres.Text).(map[string]any)
	if err != nil || !ok && value != nil {
		return nil, fmt.Errorf("%s must be an object", what)
	}
	return object, nil
}

func storable(leaf any) any {
	if text, ok := leaf.(string); ok {
		return postgres.Text(text)
	}
	if number, ok := leaf.(json.Number); ok {
		// jsonb refuses a number that is too large, or too small.
		if f, err := number.Float64(); err != nil || f == 0 && len(number) > 3 {
			return string(number)
		}
	}
	return leaf
}
