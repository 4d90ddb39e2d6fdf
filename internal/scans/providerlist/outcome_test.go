package providerlist

import (
	"fmt"
	"testing"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/platform/seal"
)

func listed(parent string, pairs ...string) driver.ListedResource {
	resource := driver.ListedResource{Parent: parent, Attributes: map[string]any{}}
	for i := 0; i < len(pairs); i += 2 {
		resource.Attributes[pairs[i]] = pairs[i+1]
	}
	return resource
}

func TestAListingIsCompleteOnlyIfItsDefinitionSaysSoAndItsListHasSomething(t *testing.T) {
	networks := driver.Listed{Resources: []driver.ListedResource{
		listed("", "id", "west", "location", "West Europe"), listed("", "id", "north", "location", "northeurope"),
	}}
	inWest, inNorth := listed("west", "id", "a", "name", "A"), listed("north", "id", "b", "name", "B")
	both := []driver.ListedResource{inWest, inNorth}
	for _, c := range []struct {
		definition Definition
		list       driver.Listed
		want       string
	}{
		{Definition{}, driver.Listed{Resources: both}, "[a b] false <nil>"},
		{Definition{Complete: true}, driver.Listed{Resources: both}, "[a b] true <nil>"},
		{Definition{Complete: true}, driver.Listed{}, "[] false <nil>"},
		{Definition{Complete: true}, driver.Listed{Resources: both, Failure: "denied"}, "[a b] false denied"},
		{Definition{ImportID: "name"}, driver.Listed{Resources: both}, "[A B] false <nil>"},
		{Definition{Complete: true, Location: "location"}, driver.Listed{Resources: both}, "[a] true <nil>"},
		{Definition{Complete: true, Location: "location"}, driver.Listed{Resources: both[1:]}, "[] true <nil>"},
		{
			Definition{Complete: true, Location: "region"}, driver.Listed{Resources: both},
			"[] false a has no attribute region to tell its location",
		},
		{
			Definition{Complete: true}, driver.Listed{Resources: []driver.ListedResource{listed("", "id", seal.Mask), inWest}},
			"[a] false a resource has no id, or it is a secret: set import_id",
		},
	} {
		c.definition.Name = "subnet"
		line := []*Definition{&c.definition, {Header: defs.Header{Name: "network"}}}
		outcome := outcomeOf(line, map[string]driver.Listed{"network": networks, "subnet": c.list}, "westeurope")
		var ids []string
		for _, resource := range outcome.Resources {
			ids = append(ids, resource.ID)
		}
		if got := fmt.Sprint(ids, outcome.Complete, outcome.Err); got != c.want {
			t.Errorf("%+v gives %s, want %s", c.definition, got, c.want)
		}
	}
}
