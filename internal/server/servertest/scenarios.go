package servertest

// These are run both on the fake driver and on the real engines.

// PreviewThenApply takes the template text through a create, an update and a destroy, each from a preview. Its one
// resource is at the address.
func (s *Server) PreviewThenApply(address string, item ...string) {
	t := s.T
	s.Item("text", item...)
	first := s.Await(s.Expect(202, "POST /orders",
		Object{"item": "text", "stack": "t", "parameters": Object{"text": "one"}, "preview": true}).Value, "succeeded")
	Equal(t, ChangesOf(first, "changes"), `["create `+address+`"]`)
	Equal(t, Attribute(first.List("changes"), address, "id"), " -> (known after apply)")
	s.Expect(404, "GET /stacks/t", nil)
	Equal(t, len(s.Get("/stacks").List("items"))+len(s.CIs("stack="+first.Text("stack_id"), "id")), "0")
	Contains(t, s.CLI("order", "text", "--from-preview", first.Text("number")), "Taking the saved plan", `text = "one"`)

	Contains(t, s.CLI("update", "t", "--set", "text=two", "--preview"), `input: "one" -> "two"`,
		"cmpd update t --from-preview 3")
	stale := s.Preview("t", Object{"text": "three"})
	Equal(t, []any{s.Stack("t").At("status").Any, s.Stack("t").At("outputs.text").Any, s.Stack("t").At("revision").Any},
		`["active","one",1]`)
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "3", "parameters": Object{"text": "x"}},
		"the preview has settled this")
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "3", "operation": "DeleteStack"},
		"is a preview of UpdateStack")
	s.Expect(422, "POST /stacks/t/orders", Object{"from_preview": "2"}, "no preview")
	s.Operate("t", Object{"from_preview": "3", "parameters": Object{"text": "two"}}, "succeeded")
	Equal(t, s.Stack("t").At("outputs.text"), "two")
	s.Expect(409, "POST /stacks/t/orders", Object{"from_preview": "3"}, "stale")
	s.Expect(409, "POST /stacks/t/orders", Object{"operation": "UpdateStack", "from_preview": stale.Text("id")},
		"stale")

	Contains(t, s.CLI("destroy", "t", "--preview"), "- "+address+" (delete)", "--from-preview 6")
	Equal(t, s.Stack("t").At("status"), "active")
	s.CLI("destroy", "t", "--from-preview", "6")
	Equal(t, s.Stack("t").At("status"), "terminated")
}

// WaitingForNode orders the example with IPAM, whose engine only a worker of the node edge may run. It gives the order
// once that waits for one. Call UseIPAM first.
func (s *Server) WaitingForNode(stack string) Value {
	s.T.Helper()
	item := s.Get("/catalog-items").At("items.0")
	s.Expect(200, "PUT /config-providers/"+item.Text("config_provider"), Object{"url": "edge"})
	order := s.Place(item.Text("name"), stack, nil)
	Eventually(s.T, "it waits", func() bool {
		order = s.Get("/orders/" + order.Text("id"))
		return order.Text("waiting") != ""
	})
	return order
}
