package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTextArrivesAsItWasTyped(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	text := "\"quoted\" back\\slash\n${x} %{y} $(ci.a[b=c].d) $<parameter.StackName> é <b>&"
	order := s.Order("text", "rest", Object{"text": text, "serial": Number("9007199254740993")}, "succeeded")
	stack := s.Stack("rest")
	Equal(t, stack.At("outputs.text"), text)
	Equal(t, stack.At("outputs.serial"), "9007199254740993")
	Equal(t, stack.At("status"), "active")
	Equal(t, order.At("changes"), `[{"action":"create","address":"terraform_data.note"}]`)

	Contains(t, s.CLI("order", "text", "--stack", "cli", "--set", "text="+text, "--set", "serial=9007199254740993"),
		"terraform_data.note: Creation complete", "serial = 9007199254740993")
	Equal(t, s.Stack("cli").At("outputs.text"), text)
	Contains(t, s.CLI("get", "stack", "cli", "-o", "json"), `"serial": 9007199254740993`)
	Contains(t, s.CLI("get", "stack", "cli"), "serial: 9007199254740993")
}

func TestTerraformSaysWhereItFailedAndKeepsWhatItMade(t *testing.T) {
	s := StartProcess(t)
	s.Item("partial")
	order := s.Order("partial", "p", nil, "failed")
	Contains(t, order.Text("error"), "local-exec provisioner error", "terraform_data.second", "main.tf line 7")
	Equal(t, order.At("steps.0.status"), "failed")
	Equal(t, s.Stack("p").At("status"), "error")
	Equal(t, s.CIs("stack=p", "address"), `["terraform_data.first","terraform_data.second"]`)
	Equal(t, s.CIs("stack=p", "attributes.tainted"), `["","true"]`)
	s.Destroy("p")
	Equal(t, s.CIs("stack=p", "address"), `[]`)
}

func TestHugeAndBrokenOutputReachesTheLog(t *testing.T) {
	s := StartProcess(t)
	s.Item("noisy")
	Contains(t, s.CLI("order", "noisy", "--stack", "n"), "(local-exec): the end\n")
	log := s.CLI("logs", "1")
	Contains(t, log, "(local-exec): the end\n", "Order 1 succeeded")
	Equal(t, len(s.Stack("n").Text("outputs.big")), "2000000")
}

func TestCIsFollowTheirResources(t *testing.T) {
	s := StartProcess(t)
	s.Item("keys")
	s.Order("keys", "k", nil, "succeeded")
	Equal(t, strings.Join(s.CIs("stack=k", "address"), " "),
		`terraform_data.counted[0] terraform_data.named["0"] terraform_data.named["a.b"] terraform_data.named["say \"hi\""] terraform_data.named["zürich"]`)
	before := strings.Join(s.CIs("stack=k", "id"), " ")
	s.Update("k", Object{"keys": []string{"0"}}, "succeeded")
	Equal(t, len(s.CIs("stack=k", "id")), "2")
	Contains(t, before, s.CIs("stack=k", "id")...)

	s.Item("deposed")
	s.Order("deposed", "d", nil, "succeeded")
	s.Update("d", Object{"exit_code": 1}, "failed")
	Equal(t, s.CIs("stack=d", "attributes.deposed"), `["","true"]`)
	s.Update("d", Object{"exit_code": 0}, "succeeded")
	Equal(t, len(s.CIs("stack=d", "id")), "1")

	s.Publish("moved", Must(filepath.Abs("testdata/templates/moved/v1")))
	s.Order("moved", "m", nil, "succeeded")
	before = strings.Join(s.CIs("stack=m", "id"), " ")
	s.Publish("moved", Must(filepath.Abs("testdata/templates/moved/v2")))
	s.CLI("update", "m", "--template-version", "latest")
	Equal(t, s.CIs("stack=m", "address"), `["terraform_data.new"]`)
	Contains(t, before, s.CIs("stack=m", "id")...)
	Equal(t, s.CIs("stack=m&retired=true", "address"), `["terraform_data.dropped"]`)
}

func TestAStackThatMadeNothingCanBeDestroyed(t *testing.T) {
	s := StartProcess(t)
	s.Publish("bad", Write(t, "main.tf", `output "x" { value = nonesuch.thing.id }`))
	Contains(t, s.CLIFails("order", "bad", "--stack", "b"), "Reference to undeclared resource", "main.tf line 1",
		"cmpd retry 1")
	s.Destroy("b")
	Equal(t, s.Stack("b").At("status"), "terminated")
}
