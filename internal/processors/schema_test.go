package processors

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/shipped"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shippedOfKind(kind string) map[string]any {
	byName := map[string]any{}
	for _, document := range must(shipped.Documents()) {
		if jsonval.At(document.Value, "kind") == kind {
			byName[jsonval.Text(jsonval.At(document.Value, "name"))] = document.Value
		}
	}
	return byName
}

func shippedMappings(t *testing.T) map[string]*Mapping {
	mappings := map[string]*Mapping{}
	for name, document := range shippedOfKind("ResourceMapping") {
		var problems fault.Problems
		mappings[name] = &Mapping{}
		defs.Decode(&problems, name, document, mappings[name])
		if err := problems.Err("a shipped mapping is not valid"); err != nil {
			t.Fatal(err)
		}
	}
	return mappings
}

// declaredType gives the type of an attribute in a shipped class or above it, and the class that a reference is to.
func declaredType(classes map[string]any, class, attribute string) (kind, to string) {
	if attribute == "name" {
		return "string", ""
	}
	switch declared := jsonval.At(classes[class], "attributes."+attribute).(type) {
	case string:
		return declared, ""
	case map[string]any:
		return jsonval.Text(declared["type"]), jsonval.Text(declared["class"])
	}
	if class == "cmdb_ci" {
		return "", ""
	}
	return declaredType(classes, cmp.Or(jsonval.Text(jsonval.At(classes[class], "parent")), "cmdb_ci"), attribute)
}

func TestShippedMappingsUseDeclaredClassesAndAttributes(t *testing.T) {
	classes, mappings := shippedOfKind("CIClass"), shippedMappings(t)
	docs := string(must(os.ReadFile("../../docs/resource-types.md")))
	if len(mappings) < 60 {
		t.Errorf("only %d types are mapped", len(mappings))
	}
	for name, mapping := range mappings {
		var checker defs.Checker
		mapping.checkExpressions(&checker)
		if err := checker.Err(name); err != nil {
			t.Error(err)
		}
		if classes[mapping.Class] == nil {
			t.Errorf("%s: there is no class %s", name, mapping.Class)
		}
		if _, short, _ := strings.Cut(strings.Replace(name, "::", "_", 1), "_"); !strings.Contains(docs, "`"+short+"`") {
			t.Errorf("the docs don't list %s", name)
		}
		for attribute := range mapping.Attributes {
			if kind, _ := declaredType(classes, mapping.Class, attribute); kind == "" || kind == "reference" {
				t.Errorf("%s: %s has no plain attribute %s", name, mapping.Class, attribute)
			}
		}
		for _, reference := range mapping.references() {
			column := strings.TrimPrefix(reference.Class, "cmdb_ci_")
			if classes[reference.Class] == nil {
				t.Errorf("%s: there is no class %s", name, reference.Class)
			}
			if _, to := declaredType(classes, mapping.Class, column); to != reference.Class && !isPart(classes, mapping) {
				t.Errorf("%s: %s has no reference %s", name, mapping.Class, column)
			}
			// A pool takes free text only until its class has a CI, and a mere reference gives a CI no name.
			if slices.Contains([]string{"availability_zone", "compute_template", "cloud_key_pair", "resource_group"}, column) {
				t.Errorf("%s refers to %s, whose pool offers names", name, reference.Class)
			}
		}
	}
}

func isPart(classes map[string]any, mapping *Mapping) bool {
	return jsonval.At(classes[mapping.Class], "parent") == cmdb.PartClass
}

// shapeOf is the same for two mappings that give the same CI. A part is known by its address, so only its place counts.
func shapeOf(classes map[string]any, mapping *Mapping) string {
	if isPart(classes, mapping) {
		return fmt.Sprint(mapping.Class, mapping.Global, cmp.Or(mapping.PartOf, &Reference{}).Class)
	}
	var related []string
	for _, reference := range mapping.references() {
		related = append(related, reference.Class)
	}
	// CloudFormation's driver has no way to learn a Kubernetes cluster's endpoint.
	attributes := slices.DeleteFunc(defs.Keys(mapping.Attributes), func(attribute string) bool {
		return attribute == "endpoint" && mapping.Class == "cmdb_ci_kubernetes_cluster"
	})
	return fmt.Sprint(mapping.Class, strings.Contains(mapping.ObjectID, "arn"), mapping.Global, attributes, related)
}

func TestCloudFormationsTypesAreMappedAsTerraformsAre(t *testing.T) {
	classes, mappings := shippedOfKind("CIClass"), shippedMappings(t)
	shapes, mapped := map[string]bool{}, map[string]bool{}
	for name, mapping := range mappings {
		shapes[name[:4]+shapeOf(classes, mapping)], mapped[name[:4]+mapping.Class] = true, true
	}
	// CloudFormation has no type for these, or has them as properties.
	onlyTerraform := []string{"cmdb_ci_dns_delegation_set", "cmdb_ci_lb_pool_member"}
	for name, mapping := range mappings {
		switch shape := shapeOf(classes, mapping); name[:4] {
		case "AWS:":
			if !shapes["aws_"+shape] {
				t.Errorf("no type of Terraform's is mapped as %s is: %s", name, shape)
			}
		case "aws_":
			if !mapped["AWS:"+mapping.Class] && !slices.Contains(onlyTerraform, mapping.Class) {
				t.Errorf("no type of CloudFormation's has the class of %s", name)
			}
		}
	}
}

// schemaBlock is a block in the output of terraform providers schema.
type schemaBlock struct {
	Attributes map[string]struct {
		Type      any  `json:"type"`
		Sensitive bool `json:"sensitive"`
	} `json:"attributes"`
	Blocks map[string]struct {
		Nesting string      `json:"nesting_mode"`
		Block   schemaBlock `json:"block"`
	} `json:"block_types"`
}

// secretType stands for the type of a sensitive attribute.
const secretType = "sensitive"

// asType writes a block as Terraform writes types: "string", ["list", TYPE] or ["object", {NAME: TYPE}].
func (b schemaBlock) asType() any {
	fields := map[string]any{}
	for name, attribute := range b.Attributes {
		if fields[name] = attribute.Type; attribute.Sensitive {
			fields[name] = secretType
		}
	}
	for name, nested := range b.Blocks {
		if fields[name] = nested.Block.asType(); nested.Nesting != "single" {
			fields[name] = []any{nested.Nesting, fields[name]}
		}
	}
	return []any{"object", fields}
}

// kindAt gives string, number, bool, list or object for what a path finds.
func kindAt(schema any, path string) (string, error) {
	kindOf := func(schema any) string { return jsonval.Text(cmp.Or(jsonval.At(schema, "0"), schema)) }
	for key := range strings.SplitSeq(path, ".") {
		kind, inner := kindOf(schema), jsonval.At(schema, "1")
		_, notIndex := strconv.Atoi(key)
		switch {
		case kind == "object":
			schema = jsonval.At(inner, key)
		case kind == "map", (kind == "list" || kind == "set") && (key == "*" || notIndex == nil):
			schema = inner
		case kind != secretType:
			schema = nil
		}
		if schema == nil {
			return "", fmt.Errorf("the provider has no %s in %s", key, path)
		}
	}
	switch kind := kindOf(schema); {
	case strings.Contains(jsonval.Text([]any{schema}), strconv.Quote(secretType)):
		return "", errors.New(path + " is sensitive")
	case kind == "set" || strings.Contains(path, "*"):
		return "list", nil
	case kind == "map":
		return "object", nil
	default:
		return kind, nil
	}
}

// providerSchemas asks the installed providers, with no network and no credentials.
func providerSchemas(t *testing.T, providers []string) map[string]schemaBlock {
	tools, dir := must(filepath.Abs("../../.tools")), t.TempDir()
	var template string
	for _, provider := range providers {
		template += fmt.Sprintf("provider %q {}\n", provider)
	}
	config := fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n filesystem_mirror { path = %q }\n}\n",
		filepath.Join(tools, "aws/plugins"), filepath.Join(tools, "schemas/plugins"))
	for name, text := range map[string]string{"main.tf": template, "config": config} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	terraform := func(args ...string) []byte {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), filepath.Join(tools, "aws/bin/terraform"), args...)
		cmd.Dir, cmd.Stderr = dir, &stderr
		cmd.Env = []string{"HOME=" + dir, "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "config")}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("terraform %s: %v (scripts/test --peers installs the engine and the providers)\n%s", args[0], err, &stderr)
		}
		return out
	}
	terraform("init", "-no-color")
	var output struct {
		Providers map[string]struct {
			Resources map[string]struct{ Block schemaBlock } `json:"resource_schemas"`
		} `json:"provider_schemas"`
	}
	if err := json.Unmarshal(terraform("providers", "schema", "-json"), &output); err != nil {
		t.Fatal(err)
	}
	schemas := map[string]schemaBlock{}
	for provider := range maps.Values(output.Providers) {
		for name, resource := range provider.Resources {
			schemas[name] = resource.Block
		}
	}
	return schemas
}

// checkFits fails unless each alternative exists, is no secret, and gives one of the kinds.
func checkFits(t *testing.T, name string, schema any, expression string, kinds ...string) {
	t.Helper()
	for _, c := range choices(expression) {
		kind, err := kindAt(schema, c.path)
		if c.filter == "tags" && kind == "list" {
			kind = "object"
		}
		if c.filter == "vcpus" && kind == "string" {
			kind = "number"
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !slices.Contains(kinds, kind) {
			t.Errorf("%s: %s is of the type %s, want one of %v", name, c.path, kind, kinds)
		}
	}
}

func TestPeerShippedMappingsFitTheSchemasThatEnginesReport(t *testing.T) {
	providers := []string{"aws", "azurerm", "google"}
	schemas, classes := providerSchemas(t, providers), shippedOfKind("CIClass")
	kindFor := map[string]string{"integer": "number", "boolean": "bool"}
	for name, mapping := range shippedMappings(t) {
		if provider, _, _ := strings.Cut(name, "_"); !slices.Contains(providers, provider) {
			continue
		}
		schema := schemas[name].asType()
		checkFits(t, name, schema, cmp.Or(mapping.ObjectID, "id"), "string")
		checkFits(t, name, schema, mapping.Location, "string")
		for _, reference := range mapping.references() {
			checkFits(t, name, schema, reference.path(), "string", "list")
		}
		for attribute, source := range mapping.Attributes {
			declared, _ := declaredType(classes, mapping.Class, attribute)
			checkFits(t, name, schema, source.From, cmp.Or(kindFor[declared], declared))
		}
		for _, path := range []string{"tags", "labels"} {
			if kind, _ := kindAt(schema, path); kind == "object" && mapping.Attributes["tags"].From == "" {
				t.Errorf("%s: its %s are not mapped", name, path)
			}
		}
	}
	for path, want := range map[string]string{"password": "is sensitive", "no_such": "has no", "address.0": "has no"} {
		if _, err := kindAt(schemas["aws_db_instance"].asType(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the check itself gave %v for %s", err, path)
		}
	}
}
