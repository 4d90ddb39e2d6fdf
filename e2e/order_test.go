package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestTextArrivesAsItWasTyped(t *testing.T) {
	s := start(t)
	s.item("text")
	text := "\"quoted\" back\\slash\n${x} %{y} $(ci.a[b=c].d) $<parameter.StackName> é <b>&"
	order := s.order("text", "rest", object{"text": text, "serial": number("9007199254740993")}, "succeeded")
	stack := s.stack("rest")
	equal(t, stack.at("outputs.text"), text)
	equal(t, stack.at("outputs.serial"), "9007199254740993")
	equal(t, stack.at("status"), "active")
	equal(t, order.at("changes"), `[{"action":"create","address":"terraform_data.note"}]`)

	contains(t, s.cli("order", "text", "--stack", "cli", "--set", "text="+text, "--set", "serial=9007199254740993"),
		"terraform_data.note: Creation complete", "serial = 9007199254740993")
	equal(t, s.stack("cli").at("outputs.text"), text)
	contains(t, s.cli("get", "stack", "cli", "-o", "json"), `"serial": 9007199254740993`)
	contains(t, s.cli("get", "stack", "cli"), "serial: 9007199254740993")
}

func TestAFailedApplyKeepsWhatItMade(t *testing.T) {
	s := start(t)
	s.item("partial")
	order := s.order("partial", "p", nil, "failed")
	contains(t, order.text("error"), "local-exec provisioner error", "terraform_data.second", "main.tf line 7")
	equal(t, order.at("steps.0.status"), "failed")
	equal(t, s.stack("p").at("status"), "error")
	equal(t, s.cis("stack=p", "address"), `["terraform_data.first","terraform_data.second"]`)
	equal(t, s.cis("stack=p", "attributes.tainted"), `["","true"]`)

	s.destroy("p")
	equal(t, s.cis("stack=p", "address"), `[]`)
	retired := s.get("/cis?stack=p&retired=true").list("items")
	equal(t, len(retired), "2")
	attributes := retired[0].at("attributes")
	equal(t, []string{attributes.text("install_status"), attributes.text("operational_status"), attributes.text("state")}, `["7","6","terminated"]`)
	contains(t, attributes.text("terminated_on"), "20")
	equal(t, s.stack("p").at("status"), "terminated")
	equal(t, s.cis("class=cloud_service_account", "name"), `["local"]`)
	s.expect(409, "POST /orders/"+order.text("id")+"/retry", nil, "came after it")
	s.expect(409, "POST /stacks/p/orders", object{"operation": "DeleteStack"}, "terminated")

	s.order("partial", "p", object{"exit_code": 0}, "succeeded")
	equal(t, len(s.cis("stack=p", "id")), "3")
}

func TestHugeAndBrokenOutputReachesTheLog(t *testing.T) {
	s := start(t)
	s.item("noisy")
	contains(t, s.cli("order", "noisy", "--stack", "n"), "(local-exec): the end\n")
	log := s.cli("logs", "1")
	contains(t, log, "(local-exec): the end\n", "Order 1 succeeded")
	equal(t, len(s.stack("n").text("outputs.big")), "2000000")
}

func TestALogCanBeFollowedAndResumed(t *testing.T) {
	s := start(t)
	s.item("slow")
	order := s.place("slow", "s", object{"dir": t.TempDir(), "seconds": 3})
	s.awaitLog(order, "terraform_data.slow: Creating")
	equal(t, s.get("/orders/"+order.text("id")+"?wait=10ms").at("status"), "running")
	equal(t, s.stack("s").at("status"), "processing")

	path, seen := "GET /orders/"+order.text("id")+"/log", s.orderLog(order)
	events := s.send(path, nil, "Accept", "text/event-stream", "Last-Event-ID", fmt.Sprint(len(seen)))
	equal(t, events.header.Get("Content-Type"), "text/event-stream")
	rest, ended := strings.CutSuffix(events.body, "event: end\ndata: succeeded\n\n")
	for line := range strings.Lines(rest) {
		if text, ok := strings.CutPrefix(line, "data: "); ok {
			seen += text
		}
	}
	equal(t, ended, "true")
	equal(t, seen, s.orderLog(order))
}

func TestOrdersOnOneStackRunInTurn(t *testing.T) {
	s := start(t)
	s.item("text")
	orders := []value{s.place("text", "t", object{"text": "one"})}
	for _, request := range []object{
		{"operation": "UpdateStack", "parameters": object{"serial": 2}},
		{"operation": "UpdateStack", "parameters": object{"text": "three"}},
	} {
		orders = append(orders, s.expect(202, "POST /stacks/t/orders", request).value)
	}
	for i := range orders {
		if orders[i] = s.await(orders[i], "succeeded"); i > 0 && orders[i].text("started_at") < orders[i-1].text("finished_at") {
			t.Errorf("order %d started before the one before it had ended", i+1)
		}
	}
	equal(t, s.stack("t").at("outputs"), `{"serial":2,"text":"three"}`)
	s.cli("update", "t", "--unset", "serial")
	equal(t, s.stack("t").at("outputs"), `{"serial":1,"text":"three"}`)
	equal(t, s.get("/stacks/t/revisions").at("items.0.number"), "4")
}

func TestTheSameRequestMakesOneOrder(t *testing.T) {
	s := start(t)
	s.item("text")
	request := object{"item": "text", "stack": "once", "parameters": object{"text": "a"}}
	ids := make([]string, 8)
	var all sync.WaitGroup
	for i := range ids {
		all.Go(func() { ids[i] = s.send("POST /orders", request, "Idempotency-Key", "k").text("id") })
	}
	all.Wait()
	orders := s.get("/orders").list("items")
	equal(t, len(orders), "1")
	equal(t, strings.Join(ids, ""), strings.Repeat(orders[0].text("id"), len(ids)))
	s.expect(409, "POST /orders", request, "already a stack named once")
	request["stack"] = "other"
	equal(t, s.send("POST /orders", request, "Idempotency-Key", "k").status, "422")
}

func TestABadOrderIsRefusedWithEachCause(t *testing.T) {
	s := start(t, "--workers", "0")
	s.item("text")
	s.expect(422, "POST /orders", object{"item": "txet", "stack": "a"}, `did you mean "text"`)
	s.expect(422, "POST /orders", object{"item": "text", "stack": "a b", "location": "mars", "parameters": object{"serial": "many", "txt": 1}},
		`"location":"stack"`, `no location "mars"`, `"location":"parameters.serial"`, `did you mean "text"`)
	s.expect(422, "POST /orders", object{"item": "text", "stack": strings.Repeat("a1", 16)}, "look like an id")
	s.expect(422, "POST /orders", object{"item": "text", "stack": "a", "parametrs": object{}}, `did you mean "parameters"`)
	s.expect(422, "POST /orders", `{"item":"text","stack":"a","parameters":{"serial":1e999999999}}`, "exponent under 1000")
	s.expect(422, "POST /orders", `{"parameters":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"}", "nested")
	s.expect(400, "POST /orders", `{"item":`, "not JSON")
	s.expect(413, "POST /orders", object{"item": strings.Repeat("x", 5<<20)}, "4 MB")
	s.expect(200, "POST /orders?dry_run=true", object{"item": "text", "stack": "a"})
	equal(t, s.get("/orders").at("items"), "[]")
	equal(t, s.get("/stacks").at("items"), "[]")

	// With no workers an order waits. Cancelled there, it frees its name.
	order := s.place("text", "a", nil)
	equal(t, s.get("/orders/1?wait=200ms").at("status"), "queued")
	s.expect(422, "POST /stacks/a/orders", object{"operation": "DeleteStak"}, `did you mean "DeleteStack"`)
	contains(t, s.cli("cancel", order.text("number")), "cancelled")
	equal(t, s.stack("a").at("status"), "terminated")
	s.place("text", "a", nil)
	s.expect(409, "POST /orders/1/retry", nil, "already a stack named a")
}

func TestCIsFollowTheirResources(t *testing.T) {
	s := start(t)
	s.item("keys")
	s.order("keys", "k", nil, "succeeded")
	equal(t, strings.Join(s.cis("stack=k", "address"), " "),
		`terraform_data.counted[0] terraform_data.named["0"] terraform_data.named["a.b"] terraform_data.named["say \"hi\""] terraform_data.named["zürich"]`)
	before := strings.Join(s.cis("stack=k", "id"), " ")
	s.update("k", object{"keys": []string{"0"}}, "succeeded")
	equal(t, len(s.cis("stack=k", "id")), "2")
	contains(t, before, s.cis("stack=k", "id")...)

	s.item("deposed")
	s.order("deposed", "d", nil, "succeeded")
	s.update("d", object{"exit_code": 1}, "failed")
	equal(t, s.cis("stack=d", "attributes.deposed"), `["","true"]`)
	s.update("d", object{"exit_code": 0}, "succeeded")
	equal(t, len(s.cis("stack=d", "id")), "1")

	s.publish("moved", must(filepath.Abs("testdata/templates/moved/v1")))
	s.order("moved", "m", nil, "succeeded")
	before = strings.Join(s.cis("stack=m", "id"), " ")
	s.publish("moved", must(filepath.Abs("testdata/templates/moved/v2")))
	s.cli("update", "m", "--template-version", "latest")
	equal(t, s.cis("stack=m", "address"), `["terraform_data.new"]`)
	contains(t, before, s.cis("stack=m", "id")...)
	equal(t, s.cis("stack=m&retired=true", "address"), `["terraform_data.dropped"]`)
}

func TestAStackThatMadeNothingCanBeDestroyed(t *testing.T) {
	s := start(t)
	s.publish("bad", write(t, "main.tf", `output "x" { value = nonesuch.thing.id }`))
	contains(t, s.cliFails("order", "bad", "--stack", "b"), "Reference to undeclared resource", "main.tf line 1", "cmpd retry 1")
	s.destroy("b")
	equal(t, s.stack("b").at("status"), "terminated")
}
