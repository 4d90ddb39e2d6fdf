package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// madeUpPrices has 50,000 prices of instance types in 40 regions, and then some that match the rest of fillCMDB.
func madeUpPrices() string {
	var list strings.Builder
	list.WriteString("kind: PriceList\nname: made-up\ncurrency: USD\nprices:\n")
	for i := range 50_000 {
		fmt.Fprintf(&list, "  - {class: vm_instance, location: %s, query: instance_type=type-%d, hourly: 0.0%d}\n",
			strings.TrimSuffix(fmt.Sprint("local-", i%40), "-0"), i/40, i)
	}
	return list.String() + "  - {class: vm_instance, per: cpus, hourly: 0.01}\n  - {class: network, monthly: 0}\n"
}

// benchmarkCosts gives medians: of a preview that changes 100 resources, before and after there are prices, and of the
// reports. The fake driver makes the plans, since a real engine's own time varies by more than is to be measured.
func benchmarkCosts(b *testing.B, count int) {
	s, times := NewServer(b, "--offline").StartSeeded(), &figures{}
	s.Apply("{kind: ResourceMapping, name: thing, class: cmdb_ci_vm_instance, attributes: {instance_type: input}}")
	s.Publish("it", FakeTemplate(b, `
variables: [{name: size, type: number, default: 1}]
---
resources:
{{- range 100}}
  - {name: vm, key: {{.}}, input: type-{{$.size}}{{.}}}
{{- end}}`))
	requester := s.User("first", "requester", "team-0")
	requester.Order("it", "first", nil, "succeeded")
	for _, sql := range []string{fillStacks, fillCMDB, "VACUUM ANALYZE", "CHECKPOINT"} {
		Must(s.Database().Exec(b.Context(), strings.ReplaceAll(sql, "COUNT", fmt.Sprint(count))))
	}
	previews := func(name string) (last Value) {
		for range 40 {
			times.time(name, func() { last = requester.Preview("first", Object{"size": 2}) })
			requester.Replies.Reset()
		}
		return last
	}
	previews("ms/preview-without-prices")
	times.time("ms/applying-the-list", func() { s.Apply(madeUpPrices()) })
	times.time("ms/pricing-all", func() {
		Eventually(b, "all is priced", func() bool { return s.Get("/costs").Text("updating") == "false" })
	})
	// The fixture's stacks were priced today. This spreads them over a month.
	s.SQL(`UPDATE cost_history SET day = day - abs(hashtext(owner) % 30)`)
	Equal(b, len(previews("ms/preview-with-prices").List("cost.resources")), "100")
	times.add("ms/cost-adds", times.median("ms/preview-with-prices")-times.median("ms/preview-without-prices"))
	readers := map[string]func(string) (int, string){
		"admin": s.PageReader("boss", "admin"), "requester": s.PageReader("ann", "requester", "team-0"),
	}
	for range 40 {
		for who, as := range map[string]*Server{"admin": s, "requester": requester} {
			for _, by := range []string{"group", "owner", "label:team"} {
				times.time("ms/rest/by-"+by+"/"+who, func() { as.Get("/costs?group_by=" + by) })
			}
			times.time("ms/rest/stacks/"+who, func() { as.Get("/stacks") })
			times.time("ms/page/"+who, func() {
				status, _ := readers[who]("/costs")
				Equal(b, status, "200")
			})
			as.Replies.Reset()
		}
	}
	times.report(b, 50)
}
