package servertest

import (
	"slices"
	"strings"

	"cmpd/internal/format/jsonval"
)

// Await waits for an order, which must end in the status.
func (s *Server) Await(order Value, status string) Value {
	s.T.Helper()
	order = s.Get("/orders/" + order.Text("id") + "?wait=5m")
	if order.Text("status") != status {
		s.T.Fatalf("the order is %s, want %s: %s\n%s", order.Text("status"), status, order.Text("error"),
			jsonval.Shorten(s.OrderLog(order), 4000))
	}
	return order
}

// Place orders an item as a new stack, and does not wait.
func (s *Server) Place(item, stack string, parameters Object) Value {
	s.T.Helper()
	return s.Expect(202, "POST /orders", Object{"item": item, "stack": stack, "parameters": parameters}).Value
}

// Order places an order, which must end in the status.
func (s *Server) Order(item, stack string, parameters Object, status string) Value {
	s.T.Helper()
	return s.Await(s.Place(item, stack, parameters), status)
}

// Operate places an order on a stack, which must end in the status.
func (s *Server) Operate(stack string, request Object, status string) Value {
	s.T.Helper()
	return s.Await(s.Expect(202, "POST /stacks/"+stack+"/orders", request).Value, status)
}

// Update orders an update, which must end in the status.
func (s *Server) Update(stack string, parameters Object, status string) Value {
	s.T.Helper()
	return s.Operate(stack, Object{"operation": "UpdateStack", "parameters": parameters}, status)
}

// Destroy orders a destroy, which must succeed.
func (s *Server) Destroy(stack string) Value {
	s.T.Helper()
	return s.Operate(stack, Object{"operation": "DeleteStack"}, "succeeded")
}

// Retry retries an order, and the retry must end in the status.
func (s *Server) Retry(order Value, status string) Value {
	s.T.Helper()
	return s.Await(s.Expect(202, "POST /orders/"+order.Text("id")+"/retry", nil).Value, status)
}

// Preview previews an update, which must succeed.
func (s *Server) Preview(stack string, parameters Object) Value {
	s.T.Helper()
	return s.Operate(stack, Object{"operation": "UpdateStack", "parameters": parameters, "preview": true}, "succeeded")
}

// Decide approves or rejects an order, which must then come to the status.
func (s *Server) Decide(order Value, verb, status string) Value {
	s.T.Helper()
	return s.Await(s.Expect(202, "POST /orders/"+order.Text("id")+"/"+verb, nil).Value, status)
}

// OrderLog gives an order's log so far.
func (s *Server) OrderLog(order Value) string {
	return s.Send("GET /orders/"+order.Text("id")+"/log", nil).Body
}

// AwaitLog waits until an order's log has the text.
func (s *Server) AwaitLog(order Value, part string) {
	s.T.Helper()
	Eventually(s.T, "the log has "+part, func() bool { return strings.Contains(s.OrderLog(order), part) })
}

// Stack gives a stack.
func (s *Server) Stack(name string) Value {
	s.T.Helper()
	return s.Get("/stacks/" + name)
}

// Said orders an item as a new stack, and gives its output.
func (s *Server) Said(item, stack string) string {
	s.T.Helper()
	s.Order(item, stack, nil, "succeeded")
	return s.Stack(stack).Text("outputs.says")
}

// Listed gives the phase of each address that a stack lists as unsettled.
func (s *Server) Listed(stack string) map[string]string {
	s.T.Helper()
	phases := map[string]string{}
	for _, entry := range s.Stack(stack).List("unsettled") {
		phases[entry.Text("address")] = entry.Text("phase")
	}
	return phases
}

// AccountsFor fails unless each address is a live CI of the stack, or is listed as unsettled.
func (s *Server) AccountsFor(stack string, addresses ...string) {
	s.T.Helper()
	live, listed := s.CIs("stack="+stack, "address"), s.Listed(stack)
	for _, address := range addresses {
		if !slices.Contains(live, address) && listed[address] == "" {
			s.T.Errorf("%s of %s is neither a live CI nor listed as unsettled", address, stack)
		}
	}
}

// CIs gives a field of each CI that the query finds, sorted.
func (s *Server) CIs(query, field string) []string {
	s.T.Helper()
	texts := []string{}
	for _, ci := range s.Get("/cis?limit=1000&" + query).List("items") {
		texts = append(texts, ci.Text(field))
	}
	slices.Sort(texts)
	return texts
}

// Relations describes a CI's relations by the classes at their ends.
func (s *Server) Relations(ci Value) (described []string) {
	class := func(id string) string { return strings.TrimPrefix(s.Get("/cis/"+id).Text("class"), "cmdb_ci_") }
	for _, relation := range s.Get("/cis/" + ci.Text("id") + "/relations").List("items") {
		described = append(described, class(relation.Text("parent"))+" "+relation.Text("type")+" "+
			class(relation.Text("child")))
	}
	slices.Sort(described)
	return described
}

// ChangesOf gives the action and address of each change at a path, sorted.
func ChangesOf(of Value, path string) []string {
	all := []string{}
	for _, change := range of.List(path) {
		all = append(all, change.Text("action")+" "+change.Text("address"))
	}
	slices.Sort(all)
	return all
}

// Attribute gives how one attribute of the resource at an address differs.
func Attribute(changes []Value, address, path string) string {
	for _, change := range changes {
		for _, attribute := range change.List("attributes") {
			if change.Text("address") == address && attribute.Text("path") == path {
				return attribute.Text("before") + " -> " + attribute.Text("after")
			}
		}
	}
	return "no difference"
}

// StepStatuses gives each step's name and status, and its undo's.
func StepStatuses(order Value) string {
	var all []string
	for _, step := range order.List("steps") {
		all = append(all, strings.TrimSpace(step.Text("name")+" "+step.Text("status")+" "+step.Text("undo.status")))
	}
	return strings.Join(all, ", ")
}

// Output gives the parameter that takes another stack's output, such as net.id.
func Output(name string) Object { return Object{"$output": name} }
