package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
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

func TestAFailedApplyKeepsWhatItMade(t *testing.T) {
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
	retired := s.Get("/cis?stack=p&retired=true").List("items")
	Equal(t, len(retired), "2")
	attributes := retired[0].At("attributes")
	Equal(t, []string{attributes.Text("install_status"), attributes.Text("operational_status"), attributes.Text("state")}, `["7","6","terminated"]`)
	Contains(t, attributes.Text("terminated_on"), "20")
	Equal(t, s.Stack("p").At("status"), "terminated")
	Equal(t, s.CIs("class=cloud_service_account", "name"), `["local"]`)
	s.Expect(409, "POST /orders/"+order.Text("id")+"/retry", nil, "came after it")
	s.Expect(409, "POST /stacks/p/orders", Object{"operation": "DeleteStack"}, "terminated")

	s.Order("partial", "p", Object{"exit_code": 0}, "succeeded")
	Equal(t, len(s.CIs("stack=p", "id")), "3")
}

func TestHugeAndBrokenOutputReachesTheLog(t *testing.T) {
	s := StartProcess(t)
	s.Item("noisy")
	Contains(t, s.CLI("order", "noisy", "--stack", "n"), "(local-exec): the end\n")
	log := s.CLI("logs", "1")
	Contains(t, log, "(local-exec): the end\n", "Order 1 succeeded")
	Equal(t, len(s.Stack("n").Text("outputs.big")), "2000000")
}

func TestALogCanBeFollowedAndResumed(t *testing.T) {
	s := StartProcess(t)
	s.Item("slow")
	order := s.Place("slow", "s", Object{"dir": t.TempDir(), "seconds": 3})
	s.AwaitLog(order, "terraform_data.slow: Creating")
	Equal(t, s.Get("/orders/"+order.Text("id")+"?wait=10ms").At("status"), "running")
	Equal(t, s.Stack("s").At("status"), "processing")

	path, seen := "GET /orders/"+order.Text("id")+"/log", s.OrderLog(order)
	events := s.Send(path, nil, "Accept", "text/event-stream", "Last-Event-ID", fmt.Sprint(len(seen)))
	Equal(t, events.Header.Get("Content-Type"), "text/event-stream")
	rest, ended := strings.CutSuffix(events.Body, "event: end\ndata: succeeded\n\n")
	for line := range strings.Lines(rest) {
		if text, ok := strings.CutPrefix(line, "data: "); ok {
			seen += text
		}
	}
	Equal(t, ended, "true")
	Equal(t, seen, s.OrderLog(order))
}

func TestOrdersOnOneStackRunInTurn(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	orders := []Value{s.Place("text", "t", Object{"text": "one"})}
	for _, request := range []Object{
		{"operation": "UpdateStack", "parameters": Object{"serial": 2}},
		{"operation": "UpdateStack", "parameters": Object{"text": "three"}},
	} {
		orders = append(orders, s.Expect(202, "POST /stacks/t/orders", request).Value)
	}
	for i := range orders {
		if orders[i] = s.Await(orders[i], "succeeded"); i > 0 && orders[i].Text("started_at") < orders[i-1].Text("finished_at") {
			t.Errorf("order %d started before the one before it had ended", i+1)
		}
	}
	Equal(t, s.Stack("t").At("outputs"), `{"serial":2,"text":"three"}`)
	s.CLI("update", "t", "--unset", "serial")
	Equal(t, s.Stack("t").At("outputs"), `{"serial":1,"text":"three"}`)
	Equal(t, s.Get("/stacks/t/revisions").At("items.0.number"), "4")
}

func TestTheSameRequestMakesOneOrder(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	request := Object{"item": "text", "stack": "once", "parameters": Object{"text": "a"}}
	ids := make([]string, 8)
	var all sync.WaitGroup
	for i := range ids {
		all.Go(func() { ids[i] = s.Send("POST /orders", request, "Idempotency-Key", "k").Text("id") })
	}
	all.Wait()
	orders := s.Get("/orders").List("items")
	Equal(t, len(orders), "1")
	Equal(t, strings.Join(ids, ""), strings.Repeat(orders[0].Text("id"), len(ids)))
	s.Expect(409, "POST /orders", request, "already a stack named once")
	request["stack"] = "other"
	Equal(t, s.Send("POST /orders", request, "Idempotency-Key", "k").Status, "422")
}

func TestABadOrderIsRefusedWithEachCause(t *testing.T) {
	s := StartProcess(t, "--workers", "0")
	s.Item("text")
	s.Expect(422, "POST /orders", Object{"item": "txet", "stack": "a"}, `did you mean "text"`)
	s.Expect(422, "POST /orders", Object{"item": "text", "stack": "a b", "location": "mars", "parameters": Object{"serial": "many", "txt": 1}},
		`"location":"stack"`, `no location "mars"`, `"location":"parameters.serial"`, `did you mean "text"`)
	s.Expect(422, "POST /orders", Object{"item": "text", "stack": strings.Repeat("a1", 16)}, "look like an id")
	s.Expect(422, "POST /orders", Object{"item": "text", "stack": "a", "parametrs": Object{}}, `did you mean "parameters"`)
	s.Expect(422, "POST /orders", `{"item":"text","stack":"a","parameters":{"serial":1e999999999}}`, "exponent under 1000")
	s.Expect(422, "POST /orders", `{"parameters":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"}", "nested")
	s.Expect(400, "POST /orders", `{"item":`, "not JSON")
	s.Expect(413, "POST /orders", Object{"item": strings.Repeat("x", 5<<20)}, "4 MB")
	s.Expect(200, "POST /orders?dry_run=true", Object{"item": "text", "stack": "a"})
	Equal(t, s.Get("/orders").At("items"), "[]")
	Equal(t, s.Get("/stacks").At("items"), "[]")

	// With no workers an order waits. Cancelled there, it frees its name.
	order := s.Place("text", "a", nil)
	Equal(t, s.Get("/orders/1?wait=200ms").At("status"), "queued")
	s.Expect(422, "POST /stacks/a/orders", Object{"operation": "DeleteStak"}, `did you mean "DeleteStack"`)
	Contains(t, s.CLI("cancel", order.Text("number")), "cancelled")
	Equal(t, s.Stack("a").At("status"), "terminated")
	s.Place("text", "a", nil)
	s.Expect(409, "POST /orders/1/retry", nil, "already a stack named a")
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
	Contains(t, s.CLIFails("order", "bad", "--stack", "b"), "Reference to undeclared resource", "main.tf line 1", "cmpd retry 1")
	s.Destroy("b")
	Equal(t, s.Stack("b").At("status"), "terminated")
}
