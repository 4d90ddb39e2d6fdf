// Package tfquery writes the files that `terraform query` reads, and reads what it prints.
package tfquery

import (
	"fmt"
	"path"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// Oldest is the first version of Terraform that has the command.
const Oldest = "1.14.0"

// Limit is the most that one list may have. Without one, the engine would stop at 100 and say nothing.
const Limit = 50_000

const fileSuffix = ".tfquery.json"

// object is a part of a file in HCL's JSON syntax.
type object = map[string]any

// Module gives the text of a root module that has only the provider.
func Module(provider driver.QueryProvider) string {
	name, required := LocalName(provider.Source), object{"source": provider.Source}
	if provider.Version != "" {
		required["version"] = provider.Version
	}
	return jsonval.Text(object{
		"terraform": object{"required_providers": object{name: required}},
		"provider":  object{name: literal(provider.Config)},
	})
}

// LocalName is what the Module calls its provider.
func LocalName(source string) string { return strings.ToLower(path.Base(source)) }

// FileName gives each list a file of its own, so that an error's place tells whose it is.
func FileName(resourceType string) string { return resourceType + fileSuffix }

// File gives the text of a list's file. All has the list that it is within.
func File(list driver.QueryList, all []driver.QueryList, provider string) string {
	config := literal(list.Config)
	block := object{"provider": provider, "include_resource": true, "limit": Limit}
	if list.Within != "" {
		parents := fmt.Sprintf("list.%s.all.data", list.Within)
		if find(all, list.Within).Within != "" {
			parents = fmt.Sprintf("flatten([for part in list.%s.all : part.data])", list.Within)
		}
		// With the dots, a parent may have been listed twice.
		block["for_each"] = fmt.Sprintf("${{for parent in %s : parent.state.id => parent.state...}}", parents)
		for argument, attribute := range list.FromParent {
			config[argument] = fmt.Sprintf("${each.value[0].%s}", attribute)
		}
	}
	if len(config) > 0 {
		block["config"] = config
	}
	return jsonval.Text(object{"list": object{list.Type: object{"all": block}}})
}

func find(all []driver.QueryList, resourceType string) driver.QueryList {
	for _, list := range all {
		if list.Type == resourceType {
			return list
		}
	}
	return driver.QueryList{}
}

var escaper = strings.NewReplacer("${", "$${", "%{", "%%{")

// literal copies a block's arguments so that no text in them is read as a template.
func literal(arguments object) object {
	escaped := object{}
	for name, value := range arguments {
		escaped[name] = jsonval.MapWithKeys(value, func(leaf any) any {
			if text, ok := leaf.(string); ok {
				return escaper.Replace(text)
			}
			return leaf
		}, escaper.Replace)
	}
	return escaped
}
