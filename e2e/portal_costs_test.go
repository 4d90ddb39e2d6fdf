package e2e

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestBrowserShowsCostsOverTime(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply("{kind: PriceList, name: made-up, currency: EUR, prices: [{class: cmp_resource, hourly: 0.05}]}")
	for i := range 7 {
		s.User(fmt.Sprint("user", i), "requester", fmt.Sprint("team", i)).Order("text", fmt.Sprint("s", i), nil, "succeeded")
		s.Get("/costs")
		s.SQL(`UPDATE cost_history SET day = day - 3`)
	}
	preview := s.Operate("s0", Object{"operation": "DeleteStack", "preview": true}, "succeeded")
	b := newTab(s)
	b.signIn("kim", "operator")
	b.open("/costs")
	b.see("255.50 EUR", "team4", "All others")
	b.inspect("costs")
	b.fill("By", "Item")
	b.see("Today, by item")
	b.open("/stacks/s0")
	b.click("36.50 EUR a month")
	b.see("made-up[0]")
	b.inspect("stack-cost")
	b.open("/orders/" + preview.Text("number"))
	b.see("36.50 → 0.00 EUR a month (-36.50)")
	b.inspect("plan-cost")
}
