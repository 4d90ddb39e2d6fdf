package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestServiceNowEditOutlivesAnUpdateOfTheStack(t *testing.T) {
	s := StartProcess(t)
	s.Item("text")
	s.Order("text", "t", Object{"text": "one"}, "succeeded")
	id := s.CIs("stack=t", "id")[0]
	record := "/table/cmdb_ci_cmp_resource/" + id
	s.Now(200, "PATCH "+record, Object{"short_description": "Ask Kim first", "u_cost_centre": "42"})
	s.Update("t", Object{"text": "two"}, "succeeded")
	s.Now(200, "GET "+record, nil, `"short_description":"Ask Kim first"`, `"u_cost_centre":"42"`)
	Equal(t, s.Get("/cis/"+id).At("sources.short_description"), "user admin")
	s.Now(409, "DELETE "+record, nil, "belongs to a stack")

	s.Destroy("t")
	Equal(t, s.Now(200, "GET /table/cmdb_ci?u_cost_centre=42&sysparm_fields=install_status,state", nil).At("result"),
		`[{"install_status":"7","state":"terminated"}]`)
	Equal(t, s.Now(200, "GET /table/cmdb_ci_cmp_resource?sysparm_query=install_status!=7", nil).At("result"), "[]")
}
