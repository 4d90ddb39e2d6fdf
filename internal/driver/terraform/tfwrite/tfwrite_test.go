package tfwrite

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"

	"cmpd/internal/driver"
)

// schema serves every type of these tests.
const schema = `{"block": {
	"attributes": {
		"id": {"type": "string", "optional": true, "computed": true},
		"arn": {"type": "string", "computed": true},
		"region": {"type": "string", "optional": true, "computed": true},
		"name": {"type": "string", "optional": true},
		"zone": {"type": "string", "optional": true, "computed": true},
		"zone_id": {"type": "string", "optional": true, "computed": true},
		"bucket": {"type": "string", "optional": true},
		"policy": {"type": "string", "optional": true},
		"user_data": {"type": "string", "optional": true},
		"pin": {"type": "string", "optional": true, "sensitive": true},
		"enabled": {"type": "bool", "optional": true},
		"force": {"type": "bool", "optional": true},
		"peers": {"type": ["list", "string"], "optional": true},
		"addresses": {"type": ["set", "string"], "computed": true},
		"tags": {"type": ["map", "string"], "optional": true},
		"tags_all": {"type": ["map", "string"], "optional": true, "computed": true},
		"shape": {"optional": true, "nested_type": {"nesting_mode": "single", "attributes": {
			"size": {"type": "number", "optional": true}, "serial": {"type": "string", "computed": true}}}}
	},
	"block_types": {"login": {"nesting_mode": "list", "block": {"attributes": {
		"user": {"type": "string", "optional": true},
		"password": {"type": "string", "required": true, "sensitive": true}}}}}
}}`

// draftOf takes the type, the name and the attributes of each resource, with a space between them.
func draftOf(t *testing.T, resources ...string) *Draft {
	t.Helper()
	adoption := driver.Adoption{
		Location: "north", Arguments: []driver.ProviderArgument{{Name: "region", IsLocation: true}},
	}
	var stored []string
	schemas := map[string]*tfjson.Schema{}
	for _, resource := range resources {
		parts := strings.SplitN(resource, " ", 3)
		adoption.Resources = append(adoption.Resources, driver.Stray{Type: parts[0], Name: parts[1]})
		stored = append(stored,
			fmt.Sprintf(`{"type": %q, "name": %q, "instances": [{"attributes": %s}]}`, parts[0], parts[1], parts[2]))
		schemas[parts[0]] = &tfjson.Schema{}
		succeed(t, json.Unmarshal([]byte(schema), schemas[parts[0]]))
	}
	state, err := ParseState([]byte(`{"resources": [` + strings.Join(stored, ",") + `]}`))
	succeed(t, err)
	draft, err := NewDraft(adoption, state, schemas, []string{"canary-of-the-account"})
	succeed(t, err)
	return draft
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writes fails unless the draft is sound HCL, and is the text but for its spaces and comments.
func writes(t *testing.T, draft *Draft, want string) {
	t.Helper()
	main := draft.Main()
	if _, problems := hclsyntax.ParseConfig([]byte(main), MainFile, hcl.InitialPos); problems.HasErrors() {
		t.Error(problems)
	}
	var words []string
	for text := range strings.Lines(main) {
		text, _, _ = strings.Cut(text, " # ")
		words = append(words, strings.Fields(text)...)
	}
	if !slices.Equal(words, strings.Fields(want)) {
		t.Errorf("it wrote:\n%s", main)
	}
}

func TestADraftHasNoNoiseAndKeepsTextAsText(t *testing.T) {
	writes(t, draftOf(t, `x_box a {"id": "box-12345678", "arn": "a", "region": "north", "name": "${x} %{y} \"z\"\n",
		"zone": "", "enabled": false, "peers": [], "login": [], "shape": {"size": 12345678901234567890, "serial": "s"},
		"tags": {"for": "1", "a.b": "2"}, "tags_all": {"for": "1"}}`),
		`resource "x_box" "a" { name = "$${x} %%{y} \"z\"\n" shape = { size = 12345678901234567890 }
		tags = { "a.b" = "2" "for" = "1" } }`)
}

func TestIDsBecomeReferencesWhereThatIsSure(t *testing.T) {
	writes(t, draftOf(t,
		`x_box a {"id": "box-1111111a", "peers": ["box-2222222b", "box-1111111a", "logs"], "bucket": "logs",
			"policy": "{\"Resource\": \"arn:x:bucket:logs/*\"}"}`,
		`x_box b {"id": "box-2222222b", "peers": ["box-1111111a"], "tags": {"Like": "arn:x:bucket:logs"}}`,
		`x_bucket c {"id": "logs", "name": "logs", "arn": "arn:x:bucket:logs"}`),
		`resource "x_bucket" "c" { name = "logs" }
		resource "x_box" "b" { peers = ["box-1111111a"] tags = { Like = "arn:x:bucket:logs" } }
		resource "x_box" "a" { bucket = x_bucket.c.id peers = [x_box.b.id, "box-1111111a", "logs"]
		policy = jsonencode({ Resource = "${x_bucket.c.arn}/*" }) }`)
}

func TestSecretsStayOutOfTheTemplate(t *testing.T) {
	writes(t, draftOf(t, `x_box a {"pin": "canary-marked", "user_data": "canary", "name": "has canary-marked",
		"peers": ["postgres://u:canary@db", "jdbc:mysql://db/shop?user=u&password=canary", "plain",
			"Server=db;Pwd=canary;", "AccountName=a;AccountKey=canary"],
		"login": [{"user": "root", "password": null}],
		"policy": "{\"image\": \"web\", \"environment\": [{\"name\": \"A\", \"value\": \"canary\"}]}",
		"tags": {"Environment": "prod", "ApiKey": "canary", "note": "canary-of-the-account"}}`),
		`resource "x_box" "a" { peers = ["plain"] policy = jsonencode({ image = "web" }) tags = { Environment = "prod" }
		login { password = uuid() user = "root" }
		lifecycle { ignore_changes = [ login[0].password, name, peers, pin, policy, tags["ApiKey"], tags["note"],
		user_data, ] } }`)
}

// errorOn gives one on the first line of the draft that has the text.
func errorOn(draft *Draft, text, detail string) tfjson.Diagnostic {
	before, _, _ := strings.Cut(draft.Main(), text)
	start := tfjson.Pos{Line: strings.Count(before, "\n") + 1}
	return tfjson.Diagnostic{Detail: detail, Range: &tfjson.Range{Filename: MainFile, Start: start}}
}

func TestADraftIsMendedByItsPlans(t *testing.T) {
	draft := draftOf(t, `x_box a {"zone": "a", "zone_id": "z1", "name": "None", "enabled": false, "force": null}`)
	if !draft.MendErrors([]tfjson.Diagnostic{
		errorOn(draft, "zone_id", `"zone_id": conflicts with zone`),
		errorOn(draft, "zone", `"zone": conflicts with zone_id`),
		errorOn(draft, "name", `expected name to be one of ["a" "b"], got None`),
		errorOn(draft, "resource", "\"policy\": one of `bucket,policy` must be specified"),
		errorOn(draft, "resource", "\"bucket\": one of `bucket,policy` must be specified"),
	}) || draft.MendErrors([]tfjson.Diagnostic{errorOn(draft, "resource", "access denied")}) {
		t.Error("it was wrong about what it could mend")
	}
	plan := func(before, after string) bool {
		isMended, err := draft.MendChanges(fmt.Appendf(nil, `{"resource_changes": [{"address": "x_box.a",
			"change": {"actions": ["update"], "before": %s, "after": %s, "after_unknown": {"addresses": true}}}]}`,
			before, after))
		succeed(t, err)
		return isMended
	}
	if !plan(`{"name": "None", "enabled": false, "tags": {}}`, `{"name": "a", "enabled": true, "force": false}`) ||
		!strings.Contains(string(draft.State()), `"addresses":[],"enabled":false,"force":false`) {
		t.Errorf("the state is %s", draft.State())
	}
	writes(t, draft, `resource "x_box" "a" { bucket = "replace-me" enabled = false zone = "a"
		lifecycle { ignore_changes = [ bucket, name, ] } }`)
	// A change to what the template has exactly is reported, and not ignored.
	if plan(`{"enabled": true}`, `{"enabled": false}`) {
		t.Error("it has hidden a change")
	}
}

func TestEachResourceGetsANameOfItsOwn(t *testing.T) {
	var strays []driver.Stray
	for _, name := range []string{"Shop VPC", "shop-vpc", "vpc-0a1b2c3d4e", "", "日本", "2nd", "arn:x:y/jobs", "facade"} {
		strays = append(strays, driver.Stray{Type: "x_vpc", Name: name, ID: name})
	}
	const want = "shop_vpc shop_vpc_2 main main_2 main_3 vpc_2nd jobs facade"
	if got := strings.ReplaceAll(strings.Join(Addresses(strays), " "), "x_vpc.", ""); got != want {
		t.Errorf("got %s", got)
	}
	if _, err := Outline(driver.Adoption{Resources: []driver.Stray{{Type: "AWS::EC2::VPC"}}}, nil); err == nil {
		t.Error("another engine's type has passed")
	}
}
