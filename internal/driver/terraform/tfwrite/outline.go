package tfwrite

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"cmpd/internal/driver"
	"cmpd/internal/driver/terraform/tfstate"
)

// The files of a template.
const (
	ProvidersFile = "providers.tf"
	MainFile      = "main.tf"
)

// sources has those providers of the shipped clouds that are not HashiCorp's.
var sources = map[string]string{"ibm": "ibm-cloud/ibm", "vsphere": "vmware/vsphere"}

// settings has what a provider's block needs besides its credential. Left to itself, azurerm registers services in the
// subscription even for a plan.
var settings = map[string][]string{"azurerm": {`resource_provider_registrations = "none"`, "features {}"}}

var typeName = regexp.MustCompile(`^([a-z][a-z0-9-]*)_[a-z0-9_]+$`)

// Outline gives the ProvidersFile. Versions has, by source, that of each provider, and may be nil.
func Outline(adoption driver.Adoption, versions map[string]string) (string, error) {
	used := map[string]bool{}
	for _, stray := range adoption.Resources {
		match := typeName.FindStringSubmatch(stray.Type)
		if match == nil {
			return "", fmt.Errorf("%q is not the name of a type in Terraform", stray.Type)
		}
		used[match[1]] = true
	}
	var required, blocks, variables strings.Builder
	for _, name := range slices.Sorted(maps.Keys(used)) {
		source, isOfCloud := sourceOf(name, adoption.Providers)
		fmt.Fprintf(&required, "%s = {\nsource = %s\n", name, tfstate.Quote(source))
		if version := versionOf(source, versions); version != "" {
			fmt.Fprintf(&required, "version = \"~> %s\"\n", version)
		}
		required.WriteString("}\n")
		var lines []string
		if isOfCloud {
			variables.Reset()
			for _, argument := range adoption.Arguments {
				lines = append(lines, argument.Name+" = var."+argument.Name)
				variables.WriteString(declaration(argument))
			}
		}
		if lines = append(lines, settings[name]...); len(lines) > 0 {
			fmt.Fprintf(&blocks, "\nprovider %q {\n%s\n}\n", name, strings.Join(lines, "\n"))
		}
	}
	text := "terraform {\nrequired_version = \">= 1.5\"\n\nrequired_providers {\n" + required.String() + "}\n}\n"
	return string(hclwrite.Format([]byte(text + blocks.String() + variables.String()))), nil
}

func sourceOf(name string, ofCloud []string) (source string, isOfCloud bool) {
	i := slices.IndexFunc(ofCloud, func(provider string) bool { return path.Base(provider) == name })
	if i >= 0 && strings.Contains(ofCloud[i], "/") {
		return ofCloud[i], true
	}
	return cmp.Or(sources[name], "hashicorp/"+name), i >= 0
}

// versionOf gives the major and the minor number.
func versionOf(source string, versions map[string]string) string {
	for address, version := range versions {
		numbers := strings.Split(version, ".")
		if strings.HasSuffix("/"+address, "/"+strings.ToLower(source)) && len(numbers) == 3 &&
			!strings.Contains(version, "-") {
			return numbers[0] + "." + numbers[1]
		}
	}
	return ""
}

func declaration(argument driver.ProviderArgument) string {
	text := fmt.Sprintf("\nvariable %q {\ndescription = \"cmpd fills this from the stack's account.\"\ntype = string\n",
		argument.Name)
	if !argument.IsLocation {
		text += "default = null\n"
	}
	if argument.IsSecret {
		text += "sensitive = true\n"
	}
	return text + "}\n"
}

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	// madeUpID matches a name that is only an id which the cloud has made up.
	madeUpID = regexp.MustCompile(`^([a-z]+_)?([0-9a-f]{8,}|[0-9a-f]{8}(_[0-9a-f]{4}){3}_[0-9a-f]{12}|[0-9_]*)$`)
)

// Addresses gives each resource one of its own, after what people call it.
func Addresses(strays []driver.Stray) []string {
	addresses, taken := make([]string, len(strays)), map[string]bool{}
	for i, stray := range strays {
		name := stray.Name
		if name == stray.ID {
			name = name[strings.LastIndexAny(name, "/:")+1:]
		}
		name = notInName.ReplaceAllString(strings.ToLower(name), "_")
		switch name = strings.Trim(name[:min(len(name), 60)], "_"); {
		case name == "" || madeUpID.MatchString(name) && strings.ContainsAny(name, "0123456789") && len(name) > 6:
			name = "main"
		case name[0] <= '9':
			name = noun(stray.Type) + "_" + name
		}
		address := stray.Type + "." + name
		for n := 2; taken[address]; n++ {
			address = fmt.Sprintf("%s.%s_%d", stray.Type, name, n)
		}
		addresses[i], taken[address] = address, true
	}
	return addresses
}

// noun gives the last word of a type's name, such as bucket.
func noun(resourceType string) string { return resourceType[strings.LastIndex(resourceType, "_")+1:] }
