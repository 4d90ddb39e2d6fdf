package tfquery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	tfjson "github.com/hashicorp/terraform-json"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/shipped"
)

// shippedListing has the fields of a ResourceListing that name something of its provider's.
type shippedListing struct {
	Kind, Name, Provider, Version, Location string
	ProviderConfig                          map[string]any `json:"provider_config"`
	Config                                  map[string]any
	Within                                  struct {
		Type      string
		Arguments map[string]string
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// validatedSchema has the engine check the files of the listings. That configures no provider, and so calls no cloud.
func validatedSchema(t *testing.T, listings []shippedListing) *tfjson.ProviderSchema {
	tools, err := filepath.Abs("../../../../.tools")
	check(t, err)
	dir, first := t.TempDir(), listings[0]
	files := map[string]string{
		"config": fmt.Sprintf("provider_installation {\n filesystem_mirror { path = %q }\n}\n", tools+"/schemas/plugins"),
		"main.tf.json": Module(driver.QueryProvider{
			Source: first.Provider, Version: first.Version, Config: first.ProviderConfig,
		}),
	}
	var lists []driver.QueryList
	for _, l := range listings {
		lists = append(lists, driver.QueryList{Type: l.Name, Config: l.Config, Within: l.Within.Type, FromParent: l.Within.Arguments})
		if l.Version != first.Version || jsonval.Text(l.ProviderConfig) != jsonval.Text(first.ProviderConfig) {
			t.Errorf("%s would need a run of its own", l.Name)
		}
	}
	for _, list := range lists {
		files[FileName(list.Type)] = File(list, lists, LocalName(first.Provider))
	}
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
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
	terraform("validate", "-no-color", "-query")
	var schemas tfjson.ProviderSchemas
	check(t, json.Unmarshal(terraform("providers", "schema", "-json"), &schemas))
	return schemas.Schemas["registry.terraform.io/"+first.Provider]
}

func TestPeerShippedListingsFitTheirProviders(t *testing.T) {
	documents, err := shipped.Documents()
	check(t, err)
	byProvider, isMapped := map[string][]shippedListing{}, map[string]bool{}
	for _, document := range documents {
		switch jsonval.At(document.Value, "kind") {
		case "ResourceMapping":
			isMapped[jsonval.Text(jsonval.At(document.Value, "name"))] = true
		case "ResourceListing":
			var l shippedListing
			check(t, json.Unmarshal([]byte(jsonval.Text(document.Value)), &l))
			byProvider[l.Provider] = append(byProvider[l.Provider], l)
		}
	}
	if len(byProvider) != 2 {
		t.Errorf("%d providers have listings", len(byProvider))
	}
	for _, listings := range byProvider {
		schema := validatedSchema(t, listings)
		for name := range schema.ListResourceSchemas {
			if isMapped[name] != slices.ContainsFunc(listings, func(l shippedListing) bool { return l.Name == name }) {
				t.Errorf("%s should have both a mapping and a listing, or neither", name)
			}
		}
		for _, l := range listings {
			checkAttributes(t, schema, l)
		}
	}
}

// checkAttributes checks what the engine can't before it has listed something.
func checkAttributes(t *testing.T, schema *tfjson.ProviderSchema, l shippedListing) {
	has := func(resourceType, attribute string) bool {
		found := schema.ResourceSchemas[resourceType].Block.Attributes[attribute]
		return found != nil && !found.Sensitive
	}
	for argument, attribute := range l.Within.Arguments {
		if schema.ListResourceSchemas[l.Name].Block.Attributes[argument] == nil || !has(l.Within.Type, attribute) {
			t.Errorf("%s can't take %s from a parent's %s", l.Name, argument, attribute)
		}
	}
	if !has(l.Name, "id") {
		t.Errorf("%s has no id", l.Name)
	}
	if l.Location != "" && !has(l.Name, l.Location) && !has(cmp.Or(l.Within.Type, l.Name), l.Location) {
		t.Errorf("neither %s nor its parent has a %s", l.Name, l.Location)
	}
}
