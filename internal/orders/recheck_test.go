package orders_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

// pause stops the server's workers, and gives the function that starts them again.
func pause(s *Server) (resume func()) {
	s.Restart("--workers", "0")
	return func() { s.Restart("--workers", "2") }
}

// failsEitherWay takes an order that awaits approval. Approving it is refused for the cause, and had the approval come
// just before the cause did, its worker would fail it.
func failsEitherWay(s *Server, order Value, cause string) {
	s.T.Helper()
	s.Expect(409, "POST /orders/"+order.Text("id")+"/approve", nil, "can only be rejected", cause)
	s.SQL(`UPDATE approvals SET decision = 'approved' WHERE order_id = $1`, order.Text("id"))
	s.SQL(`UPDATE orders SET status = 'queued' WHERE id = $1`, order.Text("id"))
	Contains(s.T, s.Await(order, "failed").Text("error"), cause)
}

func TestALaterRunTakesNoOutputOfAnotherStackOfTheSameName(t *testing.T) {
	s := Start(t)
	s.Item("text")
	dana, erin := s.User("dana", "requester", "blue"), s.User("erin", "requester", "red")
	dana.Order("text", "a", Object{"text": "of blue"}, "succeeded")
	dana.Order("text", "b", nil, "succeeded")
	resume := pause(s)
	dana.URL = s.URL
	update := dana.Expect(202, "POST /stacks/b/orders",
		Object{"operation": "UpdateStack", "parameters": Object{"text": Output("a.text")}}).Value
	dana.CLI("cancel", update.Text("id"))
	resume()
	dana.URL, erin.URL = s.URL, s.URL
	dana.Destroy("a")
	erin.Order("text", "a", Object{"text": "of red"}, "succeeded")
	for _, retrier := range []*Server{dana, s} {
		retrier.Expect(422, "POST /orders/"+update.Text("id")+"/retry", nil, "which is terminated")
	}
	Equal(t, s.Stack("b").At("outputs.text"), "from the template")
}

func TestAQueuedOrderIsCheckedAgainAsItsRequester(t *testing.T) {
	s := Start(t)
	s.Item("text")
	dana := s.User("dana", "requester", "blue")
	s.User("erin", "requester", "blue").Order("text", "erins", nil, "succeeded")
	dana.Order("text", "danas", nil, "succeeded")
	resume := pause(s)
	dana.URL = s.URL
	link := Object{"text": Output("erins.text")}
	queued := []Value{
		dana.Expect(202, "POST /stacks/erins/orders", Object{"operation": "DeleteStack", "preview": true}).Value,
		dana.Expect(202, "POST /stacks/danas/orders", Object{"operation": "UpdateStack", "parameters": link}).Value,
		dana.Place("text", "new", link),
	}
	s.Apply("{kind: User, name: dana, roles: [requester], groups: []}")
	resume()
	Contains(t, s.Await(queued[0], "rejected").Text("error"), "you may only look at the stack erins")
	for _, order := range queued[1:] {
		Contains(t, s.Await(order, "failed").Text("error"), "there is no stack")
	}
}

func TestTheRetryOfACancelledCreateMeetsTodaysRules(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Apply("{kind: ServiceAccount, name: other, cloud: local}")
	s.Publish("it", FakeTemplate(t, "variables: [{name: size, type: string}]"+Says("one")))
	first := s.Get("/templates?config_provider=it").Text("items.0.version")
	order := s.Expect(202, "POST /orders",
		Object{"item": "it", "stack": "s", "account": "local", "parameters": Object{"size": "huge"}}).Value
	s.CLI("cancel", order.Text("id"))
	s.Publish("it", FakeTemplate(t, "variables: [{name: size, type: string}]"+Says("two")))
	second := s.Get("/templates?config_provider=it").Text("items.0.version")
	retry := "POST /orders/" + order.Text("id") + "/retry"
	item := func(rules string) {
		s.Apply("kind: CatalogItem\nname: it\nconfig_provider: it\ntemplate: .\n" + rules)
	}

	item("fields: {size: {options: [small]}}")
	s.Expect(422, retry, nil, "must be one of: small")
	item("fields: {size: {value: small}}")
	s.Expect(422, retry, nil, "the item sets this")
	item("accounts: [other]")
	s.Expect(409, retry, nil, "no longer offered in the account local")
	item("template_version: " + second)
	s.Expect(422, retry, nil, "pinned")
	item("template_version: " + first + "\nfields: {size: {options: [small, huge]}}")
	s.Expect(202, retry, nil)
}

func TestAnApprovedOrderMeetsTheRulesOfTheDayThatItRuns(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	dana := s.User("dana", "requester")
	fine := dana.Order("text", "fine", Object{"text": "small"}, "awaiting_approval")
	huge := dana.Order("text", "huge", Object{"text": "huge"}, "awaiting_approval")
	fixed := dana.Order("text", "fixed", Object{"text": "small"}, "awaiting_approval")
	s.Item("text", "fields: {text: {options: [small]}}")
	s.Decide(fine, "approve", "succeeded")
	failsEitherWay(s, huge, "must be one of: small")
	s.Item("text", "fields: {serial: {value: 7}}")
	failsEitherWay(s, fixed, "has fixed other values")

	// No rule stands in the way of a destroy.
	destroy := dana.Operate("fine", Object{"operation": "DeleteStack"}, "awaiting_approval")
	s.Item("text", "fields: {text: {value: other}}")
	s.Decide(destroy, "approve", "succeeded")
}

func TestAnOldDefaultMeetsTodaysOptionsAndAPolicysValueNeedNot(t *testing.T) {
	s := Start(t)
	s.Item("text", "fields: {text: {default: huge}}")
	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	dana := s.User("dana", "requester")
	byDefault := dana.Order("text", "by-default", nil, "awaiting_approval")
	s.Apply("{kind: Policy, name: force, stage: order, action: set, set: {text: forced}}")
	byPolicy := dana.Order("text", "by-policy", nil, "awaiting_approval")
	s.Item("text", "fields: {text: {options: [small], default: small}}")
	failsEitherWay(s, byDefault, "must be one of: small")
	s.Decide(byPolicy, "approve", "succeeded")
}

func TestAPreviewIsStaleOnceItsItemHasAnotherTemplate(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "s", nil, "succeeded")
	update := s.Preview("s", Object{"text": "new"})
	create := s.Await(s.Expect(202, "POST /orders", Object{"item": "text", "stack": "t", "preview": true}).Value, "succeeded")
	s.Apply("{kind: CatalogItem, name: text, config_provider: main, template: shapes}")
	s.Expect(409, "POST /orders", Object{"from_preview": create.Text("id")}, "stale")
	s.Expect(409, "POST /stacks/s/orders", Object{"from_preview": update.Text("id")}, "stale")
	// The stack keeps its own template, so a new preview of it stands.
	s.Operate("s", Object{"from_preview": s.Preview("s", Object{"text": "new"}).Text("id")}, "succeeded")
}

func TestALaterRunMeetsAPoolAsItIsThatDay(t *testing.T) {
	s := Start(t)
	s.Apply("{kind: ResourcePool, name: Sizes, options: [small, large]}")
	s.Item("text", "fields: {text: {pool: Sizes}}")
	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	large := s.User("dana", "requester").Order("text", "s", Object{"text": "large"}, "awaiting_approval")
	s.Apply("{kind: ResourcePool, name: Sizes, options: [small]}")
	failsEitherWay(s, large, "it has: small")
}
