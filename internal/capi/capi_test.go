package capi

import (
	"fmt"
	"strings"
	"testing"
)

var registry = Registry{
	{Key: Key{"IPAM", "Addresses", "Reserve", "1.0"}},
	{Key: Key{"IPAM", "Addresses", "Reserve", "2.0"}, Parameters: []Parameter{{Name: "subnet", Required: true}}},
	{Key: Key{"Desk", "Tickets", "Open", "1.0"}},
}

func TestAMethodIsFoundByItsWholeKey(t *testing.T) {
	for _, want := range registry {
		if got, _, err := registry.Find(want.Key); err != nil || got.Key != want.Key {
			t.Errorf("%v gave %v, %v", want.Key, got.Key, err)
		}
	}
}

func TestTheFirstUnknownPartOfAKeyIsNamed(t *testing.T) {
	for key, want := range map[Key]string{
		{"IPAN", "Adresses", "Reserve", "1.0"}: `provider: unknown CAPI provider "IPAN"; did you mean "IPAM"`,
		{"IPAM", "Tickets", "Open", "1.0"}:     `interface: unknown CAPI interface "Tickets"`,
		{"IPAM", "Addresses", "Reserv", "1.0"}: `method: unknown CAPI method "Reserv"; did you mean "Reserve"`,
		{"Desk", "Tickets", "Open", "2.0"}:     `version: unknown CAPI version "2.0"`,
	} {
		_, field, err := registry.Find(key)
		if got := fmt.Sprint(field, ": ", err); !strings.HasPrefix(got, want) {
			t.Errorf("%v gave %s, want %s", key, got, want)
		}
	}
}

func TestAParameterBelongsToOneVersionOfAMethod(t *testing.T) {
	if parameter, err := registry[1].Parameter("subnet"); err != nil || !parameter.Required {
		t.Errorf("version 2.0 gave %v, %v", parameter, err)
	}
	if _, err := registry[0].Parameter("subnet"); fmt.Sprint(err) != `Reserve has no parameter "subnet"` {
		t.Errorf("version 1.0 gave %v", err)
	}
}
