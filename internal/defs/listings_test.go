package defs_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAResourceListingThatCanNeverRunIsRefused(t *testing.T) {
	s := Start(t)
	const head = "kind: ResourceListing\nname: aws_kms_key\nprovider: hashicorp/aws\n"
	for text, cause := range map[string]string{
		head + "engine: tofu":                                        "OpenTofu has no query command: listing takes Terraform 1.14.0 or later",
		head + "engine: cloudformation":                              "the engine cloudformation can't list",
		head + "version: newest":                                     "not a version constraint",
		head + "cloud: asw":                                          `did you mean "aws"`,
		head + `config: {region: "{region}"}`:                        "{region} stands for nothing",
		head + "global: true\nlocation: place":                       "a global type is in no location",
		head + "within: {type: aws_vpc}":                             "name the argument that takes the parent",
		head + `within: {type: aws_vpc, arguments: {id: "id}${1"}}`:  "the name of an attribute",
		head + "within: {type: aws_kms_key, arguments: {key: id}}":   "within itself",
		"kind: ResourceListing\nname: aws_kms_key\nprovider: aws":    "source address",
		"kind: ResourceListing\nname: Keys\nprovider: hashicorp/aws": "named after its type",
	} {
		s.Refused(text, cause)
	}
	Contains(t, s.Apply("{kind: ResourceListing, name: aws_vpc, provider: hashicorp/aws}"), "with its own calls")
	s.Apply("{kind: ResourceListing, name: azurerm_subnet, disabled: true}")
}
