package catalog_test

import (
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func TestAFormAndItsChecksComeFromTheModule(t *testing.T) {
	s := Start(t)
	s.Publish("choices", InCheckout("e2e/testdata/templates/choices"))
	reply := s.Expect(200, "GET /catalog-items/choices/form", nil)
	Equal(t, reply.At("required"), `["size"]`)
	Equal(t, reply.At("properties.size.enum"), `["small","large"]`)
	Equal(t, reply.At("properties.clouds.items.enum"), `["aws","azure","gcp"]`)
	Equal(t, reply.At("properties.disk.properties.gb.default"), "20")
	last := 0
	for _, name := range []string{"clouds", "size", "cidr", "note", "zone", "disk", "label", "gb"} {
		if at := strings.Index(reply.Body, `"`+name+`":{`); at < last {
			t.Errorf("%s is not where its author put it", name)
		} else {
			last = at
		}
	}

	Equal(t, s.Check(Object{"item": "choices",
		"parameters": Object{"size": "huge", "clouds": []string{"ibm"}, "cidr": "10.0.0"}}),
		`["parameters.clouds: Pick from aws, azure and gcp.","parameters.size: Size is small or large.","parameters.cidr: That is not a CIDR block."]`)
	Contains(t, s.Check(Object{"item": "choices",
		"parameters": Object{"size": "small", "disk": Object{"label": "d", "gbs": 50}}})[0], `did you mean "gb"`)
	Equal(t, s.Check(Object{"item": "choices"}), `["parameters.size: this is required"]`)
}

func TestARequesterCannotGetRoundADesigner(t *testing.T) {
	s := Start(t)
	s.UseDesignedItem()
	form := s.Form("d")
	Equal(t, s.FormFields("d"), `["least","most","name","owner","size"]`)
	Equal(t, form.At("required"), `["size","owner"]`)
	Equal(t, form.At("properties.name"),
		`{"default":"007","title":"Name","type":"string","x-group":"Basics","x-nullable":true}`)
	Equal(t, s.Get("/catalog-items/d/form?account=prod").At("properties.size.enum"), `["large"]`)

	Equal(t, s.Check(Object{"item": "d", "account": "prod", "parameters": Object{
		"size": "small", "owner": nil, "stage": "test", "debug": true, "expert": 2, "least": 9,
	}}), jsonval.Text([]string{
		"parameters.size: this must be one of: large", "parameters.owner: this is required, and can't be empty",
		"parameters.stage: the item sets this, and it can't be given",
		"parameters.debug: the item sets this, and it can't be given",
		"parameters.expert: the item sets this, and it can't be given",
		"parameters.most: The most is below the least, 9.",
	}))
	Contains(t, s.Apply(s.CLI("get", "item", "d")), "unchanged")
}

func TestARuleThatNoOrderCouldMeetIsRefused(t *testing.T) {
	s := Start(t)
	s.UseDesignedItem()
	for fields, want := range map[string]string{
		"expose: [nam]":  `did you mean "name"`,
		"expose: [size]": "name is required and the form doesn't ask for it",
		"fields: {least: {value: 9}, most: {value: 1}}":  "The most is below the least",
		"fields: {name: {default: []}}":                  "fields.name.default: this must be text",
		"fields: {name: {default: a, options: [b]}}":     "must be one of: b",
		"fields: {name: {accounts: {nope: {value: a}}}}": `no ServiceAccount "nope"`,
		"fields: {name: {pool: SubnetPol}}":              `did you mean "SubnetPool"`,
		"provider_versions: {aws: '~> 6.0'}":             `uses no provider "aws"`,
	} {
		s.Refused("kind: CatalogItem\nname: x\nconfig_provider: d\ntemplate: .\n"+fields, "defs.yaml:5:", want)
	}
}

func TestARuleIsNotLostWhenItsVariableIsRenamed(t *testing.T) {
	s := Start(t)
	r := NewRepo(t, t.TempDir(), "r", "main.tf", `variable "public" { default = true }`)
	s.Publish("r", r.URL(), "fields: {public: {value: false}}")
	r.Commit("main.tf", `variable "is_public" { default = true }`)
	s.CLI("discover", "r")
	Contains(t, s.Check(Object{"item": "r"})[0], "a rule for public, which this template version lacks")
}
