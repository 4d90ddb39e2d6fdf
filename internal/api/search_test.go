package api_test

import (
	"net/url"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// found gives the kind and the name of each hit.
func found(s *Server, text string) string {
	var hits []string
	for _, hit := range s.Get("/search?q=" + url.QueryEscape(text)).List("items") {
		hits = append(hits, hit.Text("kind")+" "+hit.Text("name"))
	}
	return strings.Join(hits, ", ")
}

func TestOneSearchFindsStacksCIsAndOrdersOfTheCallersOwn(t *testing.T) {
	s := Start(t)
	s.Item("text")
	dana, eve := s.User("dana", "requester"), s.User("eve", "requester")
	first := dana.Order("text", "Store_front", nil, "succeeded")
	eve.Order("text", "storexfront", nil, "succeeded")
	ci := s.CIs("stack=Store_front", "id")[0]
	s.SQL(`UPDATE cis SET name = 'vm', object_id = 'i-0A1b2c3d4e', address = 'module.app.aws_instance.web["a"]',
		attributes = attributes || '{"ip_address": "10.0.3.17", "fqdn": "vm.example.com"}' WHERE id = $1`, ci)

	for text, want := range map[string]string{
		" RE_FR ": "stack Store_front, order 1", "front": "stack Store_front, order 1",
		first.Text("stack_id"): "stack Store_front", first.Text("id"): "order 1",
		"1": "order 1", "#1": "order 1", "Order 1": "order 1", "RITM0000001": "order 1",
		"10.0.3.17": "ci vm", "10.0.3.": "ci vm", `aws_instance.web["a"]`: "ci vm", "a1B2c": "ci vm", "VM": "ci vm",
		"example.com": "ci vm", ci: "ci vm", ci[:20]: "ci vm",
		"2": "", "storex": "", "%": "", `\`: "", "\x00\xff'?$1": "", "10.0.3.18": "", "99999999999999999999": "",
	} {
		Equal(t, text+": "+found(dana, text), text+": "+want)
		if want != "" {
			Lacks(t, "eve's search for "+text, found(eve, text), "Store_front", "order 1", "ci vm")
		}
	}
	Equal(t, found(s, "front"), "stack storexfront, stack Store_front, order 2, order 1")
	hit := dana.Get("/search?q=0.3.17").At("items.0")
	Equal(t, []string{hit.Text("stack"), hit.Text("field"), hit.Text("value"), hit.Text("link")},
		`["Store_front","ip_address","10.0.3.17","/cmdb/`+ci+`"]`)
	s.SQL(`UPDATE cis SET name = 'frontend' WHERE id = $1`, ci)
	for text, want := range map[string]string{
		"NTEND": "name frontend", "a1B2c": "object_id i-0A1b2c3d4e", ci[:20]: "sys_id " + ci,
	} {
		hit := dana.Get("/search?q=" + text).At("items.0")
		Equal(t, hit.Text("field")+" "+hit.Text("value"), want)
		Equal(t, hit.Text("object_id"), "i-0A1b2c3d4e")
	}
	s.SQL(`UPDATE cis SET name = 'vm' WHERE id = $1`, ci)
	Equal(t, dana.CIs("search=3.17", "name"), `["vm"]`)
	Equal(t, eve.CIs("search=3.17", "name"), `[]`)

	out, errOut, _ := s.Run("", "search", "front", "--limit", "1")
	Contains(t, out, "KIND", "storexfront", "CreateStack")
	Contains(t, errOut, "more than 1 of the kind stack, order")
	_, errOut, _ = s.Run("", "search", "nothing")
	Contains(t, errOut, "No stacks, CIs or orders were found.")
	s.Expect(422, "GET /search?q=+", nil, "give 1 to")

	// A name that is used again finds the live stack first, and a whole address what once had it.
	dana.Destroy("Store_front")
	dana.Order("text", "store_front2", nil, "succeeded")
	Equal(t, found(dana, "store_front"), "stack store_front2, stack Store_front, order 4, order 3, order 1")
	Equal(t, dana.Get("/search?q=10.0.3.17").At("items.0.status"), "retired")
}
