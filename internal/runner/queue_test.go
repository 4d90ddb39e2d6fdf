package runner_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestGroupsTakeTurns(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text")
	var last Value
	for _, party := range []struct {
		as     *Server
		name   string
		orders int
	}{{s.User("ann", "requester", "a"), "a", 4}, {s.User("bob", "requester", "b"), "b", 2},
		{s.User("cy", "requester"), "c", 1}} {
		for i := range party.orders {
			if order := party.as.Place("text", fmt.Sprint(party.name, i), nil); party.name == "a" {
				last = order
			}
		}
	}
	worker := s.AddWorker("--workers", "1")
	s.Await(last, "succeeded")
	var started []string
	for _, match := range regexp.MustCompile(`"order started".*"stack":"(\w+)"`).FindAllStringSubmatch(worker.Log(),
		-1) {
		started = append(started, match[1])
	}
	Equal(t, strings.Join(started, " "), "a0 b0 c0 a1 b1 a2 a3")
}

func TestOrdersOnOneStackRunInTurn(t *testing.T) {
	s := Start(t)
	s.Item("text")
	orders := []Value{s.Place("text", "t", Object{"text": "one"})}
	for _, request := range []Object{
		{"operation": "UpdateStack", "parameters": Object{"serial": 2}},
		{"operation": "UpdateStack", "parameters": Object{"text": "three"}},
	} {
		orders = append(orders, s.Expect(202, "POST /stacks/t/orders", request).Value)
	}
	for i := range orders {
		if orders[i] = s.Await(orders[i], "succeeded"); i > 0 &&
			orders[i].Text("started_at") < orders[i-1].Text("finished_at") {
			t.Errorf("order %d started before the one before it had ended", i+1)
		}
	}
	Equal(t, s.Stack("t").At("outputs"), `{"serial":2,"text":"three"}`)
	s.CLI("update", "t", "--unset", "serial")
	Equal(t, s.Stack("t").At("outputs"), `{"serial":1,"text":"three"}`)
	Equal(t, s.Get("/stacks/t/revisions").At("items.0.number"), "4")
}

func TestAnOrderWaitsForItsNodeAndSaysSo(t *testing.T) {
	s := Start(t)
	ipam := s.UseIPAM()
	order := s.WaitingForNode("given-up")
	Contains(t, order.Text("status")+order.Text("waiting_command"), "queued", "cmpd worker --node edge")
	Contains(t, s.OrderLog(order), "waiting for the node edge")
	Equal(t, len(s.Get("/orders?waiting=true").List("items")), "1")
	s.CLI("cancel", order.Text("id"))
	Contains(t, ipam.Took(), "POST", "DELETE /api/reservations/r1")
	Equal(t, s.Stack("given-up").At("status"), "terminated")
}
