package policy_test

import (
	"fmt"
	"sync"
	"testing"

	. "cmpd/internal/server/servertest"
)

// orderTwenty places 20 orders together, and counts them by how they end.
func orderTwenty(s *Server, item, prefix string, parameters Object) string {
	ends := make([]string, 20)
	var placing sync.WaitGroup
	for i := range ends {
		placing.Go(func() {
			reply := s.Send("POST /orders?wait=2m",
				Object{"item": item, "stack": fmt.Sprint(prefix, i), "parameters": parameters})
			ends[i] = reply.Text("status")
		})
	}
	placing.Wait()
	counts := map[string]int{}
	for _, end := range ends {
		counts[end]++
	}
	return ValueOf(counts).String()
}

func TestOfTwentyOrdersAtOnceExactlyTheQuotaPasses(t *testing.T) {
	s := Start(t)
	dana, kim := s.User("dana", "requester", "web"), s.User("kim", "requester", "data")
	s.Item("text")
	s.Apply("{kind: Quota, name: web, group: web, max_stacks: 5}\n---\n{kind: Quota, name: kim, user: kim, limits: [{class: cmp_resource, max: 5}]}")
	Equal(t, orderTwenty(dana, "text", "d", Object{"text": "x"}), `{"403":15,"succeeded":5}`)
	Equal(t, orderTwenty(kim, "text", "k", Object{"text": "x"}), `{"rejected":15,"succeeded":5}`)
	Equal(t, kim.Get("/usage").At("items"),
		`[{"max":5,"measure":"cmdb_ci_cmp_resource","quota":"kim","used":5,"user":"kim"}]`)

	own := dana.Get("/stacks").Text("items.0.name")
	dana.Expect(403, "PATCH /stacks/"+own, Object{"group": ""})
	dana.Expect(403, "PATCH /stacks/"+own, Object{"owner": "kim"}, "the quota kim")
	both := s.User("both", "requester", "web", "data")
	both.Expect(422, "POST /orders", Object{"item": "text", "stack": "x", "parameters": Object{"text": "x"}},
		"choose a group")
	dana.Expect(403, "POST /orders",
		Object{"item": "text", "stack": "x", "group": "data", "parameters": Object{"text": "x"}}, "not in the group")
	dana.Destroy(own)
	dana.Order("text", "again", Object{"text": "x"}, "succeeded")
}

func TestAFailedOrderGivesBackWhatItDidNotUse(t *testing.T) {
	s := Start(t)
	s.Apply("{kind: Quota, name: q, user: admin, limits: [{class: cmp_resource, max: 4}]}")
	s.Publish("app", FakeTemplate(t, `
variables: [{name: more, type: number, default: 3}]
---
resources:
  - {name: first, fails: it always does}
{{- range .more.Int64}}
  - {name: rest, key: {{.}}}
{{- end}}`))
	s.Order("app", "a", nil, "failed")
	Contains(t, s.CLI("usage", "-o", "json"), `"used": 1`)
	s.Order("app", "b", nil, "rejected")
	s.Order("app", "b", Object{"more": 2}, "failed")
}

func TestALimitOnUnmappedTypesStillCountsThoseThatHaveGainedAClass(t *testing.T) {
	s := Start(t)
	s.Apply("{kind: Quota, name: q, user: admin, limits: [{class: cmp_resource, max: 2}]}")
	s.Publish("app", FakeTemplate(t, "\n---\nresources: [{name: aws_route}, {name: aws_vpc}]"))
	s.Order("app", "a", nil, "succeeded")
	s.Order("app", "b", nil, "succeeded")
	Equal(t, len(s.CIs("class=route", "id")), "2")
	Equal(t, s.Get("/usage").At("items.0.used"), "2")
	s.Order("app", "c", nil, "rejected")

	s.Apply("{kind: ResourceMapping, name: aws_route, class: cmdb_ci_route}")
	Equal(t, s.Get("/usage").At("items.0.used"), "0")
	s.Order("app", "c", nil, "succeeded")
}
