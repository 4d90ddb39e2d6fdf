package tfconfig

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
)

// readsOf lists what the module at the top of some files reads, with the outputs of each block.
func readsOf(t *testing.T, values map[string]any, files ...string) string {
	t.Helper()
	reader := &Reader{Source: func(dir string) map[string][]byte {
		config := map[string][]byte{}
		for i := 0; i < len(files); i += 2 {
			if path.Dir(files[i]) == dir {
				config[path.Base(files[i])] = []byte(files[i+1])
			}
		}
		return config
	}}
	module, err := reader.Read(".")
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	blocks, complete := module.RemoteStates(Run{Values: values, Workspace: "prod"})
	for _, block := range blocks {
		for _, one := range block.Instances {
			where := one.Doubt
			if where == "" {
				where = jsonval.Text(one.Backend.Config) + one.Backend.Workspace
			}
			lines = append(lines, fmt.Sprint(
				strings.Replace(one.Address, "data."+RemoteStateType+".", "", 1), " ", where, " ", block.Outputs, block.TakesAll))
		}
	}
	if !complete {
		return "too many"
	}
	return strings.Join(lines, "\n")
}

func TestTheStatesThatAModuleReadsFollowFromItsValues(t *testing.T) {
	got := readsOf(t, map[string]any{"stage": "dev"}, "main.tf", `
variable "stage" {}
locals { config = merge({ bucket = "b", region = data.aws_region.r.name, token = file("t") }, { key = var.stage }) }
data "terraform_remote_state" "a" {
  backend   = "s3"
  config    = local.config
  workspace = terraform.workspace
}
data "terraform_remote_state" "none" {
  count   = var.stage == "dev" ? 0 : 1
  backend = "s3"
}
data "terraform_remote_state" "computed" {
  backend = "s3"
  config  = { bucket = "state-${data.aws_caller_identity.me.account_id}", key = "k" }
}
check "c" {
  data "terraform_remote_state" "checked" { backend = "local" }
}
module "m" {
  source   = "./m"
  for_each = toset(["x", "y"])
  name     = each.key
}
output "o" { value = [data.terraform_remote_state.a.outputs.vpc, data.terraform_remote_state.a.outputs["zone"]] }
output "p" { value = lookup(data.terraform_remote_state.computed.outputs, "vpc", "") }`,
		"override.tf", `
data "terraform_remote_state" "none" { backend = "gcs" }`,
		"m/main.tf.json", `{
"variable": {"name": {}, "bucket": {"default": "g"}},
"data": {"terraform_remote_state": {"j": {
  "count": "${1}", "backend": "gcs", "config": {"bucket": "${var.bucket}", "prefix": "${path.module}/${var.name}-${count.index}"}
}}},
"output": {"o": {"value": "${data.terraform_remote_state.j[0].outputs.id}"}}}`)
	want := `a {"bucket":"b","key":"dev"}prod [vpc zone] false
computed only the run itself knows its bucket [] true
checked it stands in a check block [] false
module.m["x"].j[0] {"bucket":"g","prefix":"m/x-0"} [id] false
module.m["y"].j[0] {"bucket":"g","prefix":"m/y-0"} [id] false`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTheSearchForStatesEnds(t *testing.T) {
	got := readsOf(t, nil, "main.tf", `
module "m" {
  source = "./m"
  count  = 1000
}`, "m/main.tf", `
locals { a = local.a }
data "terraform_remote_state" "a" {
  count   = 1000
  backend = local.a
}`)
	if got != "too many" {
		t.Errorf("got %.200s", got)
	}
}
