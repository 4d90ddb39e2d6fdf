package orders_test

import (
	"strings"
	"sync"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestABadOrderIsRefusedWithEachCause(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text")
	s.Expect(422, "POST /orders", Object{"item": "txet", "stack": "a"}, `did you mean "text"`)
	s.Expect(422, "POST /orders",
		Object{"item": "text", "stack": "a b", "location": "mars", "parameters": Object{"serial": "many", "txt": 1}},
		`"location":"stack"`, `no location "mars"`, `"location":"parameters.serial"`, `did you mean "text"`)
	s.Expect(422, "POST /orders", Object{"item": "text", "stack": strings.Repeat("a1", 16)}, "look like an id")
	s.Expect(422, "POST /orders", Object{"item": "text", "stack": "a", "parametrs": Object{}},
		`did you mean "parameters"`)
	s.Expect(422, "POST /orders", `{"item":"text","stack":"a","parameters":{"serial":1e999999999}}`,
		"exponent under 1000")
	s.Expect(422, "POST /orders", `{"parameters":`+strings.Repeat("[", 200)+strings.Repeat("]", 200)+"}", "nested")
	s.Expect(400, "POST /orders", `{"item":`, "not JSON")
	s.Expect(413, "POST /orders", Object{"item": strings.Repeat("x", 5<<20)}, "4 MB")
	s.Expect(200, "POST /orders?dry_run=true", Object{"item": "text", "stack": "a"})
	Equal(t, s.Get("/orders").At("items"), "[]")
	Equal(t, s.Get("/stacks").At("items"), "[]")
}

func TestAnOrderThatIsCancelledInTheQueueFreesItsName(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Item("text")
	order := s.Place("text", "a", nil)
	Equal(t, s.Get("/orders/1?wait=200ms").At("status"), "queued")
	s.Expect(422, "POST /stacks/a/orders", Object{"operation": "DeleteStak"}, `did you mean "DeleteStack"`)
	Contains(t, s.CLI("cancel", order.Text("number")), "cancelled")
	Equal(t, s.Stack("a").At("status"), "terminated")
	s.Place("text", "a", nil)
	s.Expect(409, "POST /orders/1/retry", nil, "already a stack named a")
}

func TestTheSameRequestMakesOneOrder(t *testing.T) {
	s := Start(t)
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
