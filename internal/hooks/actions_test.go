package hooks_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

// startWithWebhook gives a server whose webhook ci runs as dana, and may order the item text.
func startWithWebhook(t *testing.T) (s, dana *Server) {
	s = Start(t)
	s.Item("text")
	s.Item("secret")
	dana = s.User("dana", "requester")
	s.Webhook("ci", "items: [text]")
	s.Apply(s.CLI("get", "webhook", "ci"))
	t.Cleanup(func() { Equal(t, strings.Contains(s.Replies.String()+s.Log(), HookSecret), "false") })
	return s, dana
}

func ensure(action, text string) Object {
	return Object{"action": action, "stack": "app", "parameters": Object{"text": text}, "sent_at": time.Now()}
}

func TestEnsureMakesAStackOnceAndThenUpdatesIt(t *testing.T) {
	s, _ := startWithWebhook(t)
	var racing sync.WaitGroup
	operations := make([]string, 2)
	for i := range operations {
		racing.Go(func() { operations[i] = s.Signed(202, "ci?wait=1m", ensure("ensure", "a")).Text("operation") })
	}
	racing.Wait()
	Equal(t, slices.Sorted(slices.Values(operations)), `["CreateStack","UpdateStack"]`)
	order := s.Signed(202, "ci", ensure("ensure", "b"), "Idempotency-Key", "k")
	Equal(t, s.Signed(202, "ci", ensure("ensure", "b"), "Idempotency-Key", "k").Text("id"), order.Text("id"))
	s.Signed(422, "ci", ensure("ensure", "c"), "Idempotency-Key", "k")
	Equal(t, s.Signed(200, "ci?wait=1m", Object{"action": "status", "order": order.Text("number")}).Text("status"),
		"succeeded")
	Equal(t, s.Hook("ci?wait=1m", ensure("preview", "c"), "X-Gitlab-Token", HookSecret).Text("changes.0.action"),
		"update")
	stack := s.Signed(200, "ci", Object{"action": "status", "stack": "app"})
	Equal(t, stack.Text("owner")+" "+stack.Text("outputs.text"), "dana b")
}

func TestAWebhookActsAsItsUserOnItsItems(t *testing.T) {
	s, dana := startWithWebhook(t)
	other := dana.Order("secret", "db", Object{"password": "x"}, "succeeded")
	s.Signed(403, "ci", Object{"action": "ensure", "item": "secret", "stack": "new"})
	s.Signed(403, "ci", Object{"action": "discover", "item": "secret"})
	s.Signed(409, "ci", Object{"action": "ensure", "stack": "db", "parameters": Object{"text": "x"}})
	s.Signed(404, "ci", Object{"action": "destroy", "stack": "db"})
	s.Signed(404, "ci", Object{"action": "status", "order": other.Text("id")})
	Equal(t, s.Audited("action=denied"), "dana denied, dana denied")
}

func TestADestroyThatIsSentAgainSparesANewStack(t *testing.T) {
	s, _ := startWithWebhook(t)
	s.Signed(202, "ci?wait=1m", ensure("ensure", "a"))
	destroy := Object{"action": "destroy", "stack": "app"}
	Contains(t, s.Signed(200, "ci", Object{"action": "destroy", "stack": "never"}).Body, "no live stack")
	Equal(t, s.Signed(202, "ci?wait=1m", destroy).Text("status"), "succeeded")
	s.Signed(200, "ci", destroy, "Idempotency-Key", "d")
	s.Signed(202, "ci?wait=1m", ensure("ensure", "again"))
	s.Signed(200, "ci", destroy, "Idempotency-Key", "d")
	Equal(t, s.Stack("app").Text("status"), "active")
}

func TestABadBodyIsRefusedWithItsCause(t *testing.T) {
	s, _ := startWithWebhook(t)
	for cause, body := range map[string]Object{
		"5 minutes":                 {"action": "discover", "sent_at": time.Now().Add(-time.Hour).Unix()},
		"seconds since 1970":        {"action": "discover", "sent_at": "now"},
		"status does not take":      {"action": "status", "stack": "app", "item": "text"},
		"one of: destroy, discover": {"action": "apply"},
		"unknown field":             {"action": "ensure", "stak": "app"},
	} {
		Contains(t, s.Signed(422, "ci", body).Body, cause)
	}
}

func TestAWebhookNeedsItsSecretAndAnEnabledUser(t *testing.T) {
	s, _ := startWithWebhook(t)
	destroy := Object{"action": "destroy", "stack": "app"}
	for _, headers := range [][]string{nil, {"X-Gitlab-Token", "wrong"},
		{"X-Hub-Signature-256", HubSignature(HookSecret, "{}")}, {"X-Hub-Signature-256", HookSecret}} {
		Equal(t, s.Hook("ci", destroy, headers...).Status, "401")
	}
	s.Expect(401, "POST /hooks/ci", destroy)
	s.Signed(401, "nope", destroy)
	Equal(t, len(s.Get("/audit?action=refuse+webhook&source=127.0.0.1").List("items")), "2")
	s.Apply("{kind: User, name: dana, roles: [requester], disabled: true}")
	Contains(t, s.Signed(401, "ci", destroy).Body, "disabled")
}

func TestABadWebhookIsRefusedWhenStored(t *testing.T) {
	s, _ := startWithWebhook(t)
	s.Refused("{kind: Webhook, name: w, run_as: nobody}", "secret: this field is required", `no User "nobody"`,
		"at least one item")
	s.Refused("{kind: Webhook, name: w, secret: s, run_as: dana, items: [text], pull_requests: {stack_prefix: a b, variables: {text: title}}}",
		"not in git", "1 to 54 letters", `"title" is not known`)
}

func TestAWebhookDoesTheSameBytesOnce(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.User("dana", "requester", "web")
	s.Webhook("ci", "items: [text]")
	now := float64(time.Now().UnixMilli()) / 1000
	ensure := Object{"action": "ensure", "stack": "app", "parameters": Object{"text": "a"}, "sent_at": now}
	order := s.Signed(202, "ci?wait=1m", ensure, "X-GitHub-Event", "push")
	Equal(t, s.Signed(202, "ci", ensure).Text("id"), order.Text("id"))
	s.Signed(202, "ci", Object{"action": "discover", "item": "text", "stack": "app"})

	s.Apply(DeletionsNeedApproval)
	Equal(t, s.Signed(202, "ci?wait=1m", Object{"action": "destroy", "stack": "app"}).Text("status"),
		"awaiting_approval")
	ensure["sent_at"] = now + 1
	Contains(t, s.Signed(409, "ci", ensure).Body, "order 2 is to end the stack app")
	s.Apply("{kind: User, name: dana}")
	s.Signed(403, "ci", Object{"action": "discover"})
}

func TestAReplayUnderAnotherKeyDoesNothing(t *testing.T) {
	s, _ := startWithWebhook(t)
	body := ensure("ensure", "a")
	first := s.Signed(202, "ci?wait=1m", body, "Idempotency-Key", "theirs").Text("id")
	s.Signed(202, "ci?wait=1m", ensure("ensure", "b"))
	Equal(t, s.Signed(202, "ci", body, "Idempotency-Key", "a new one").Text("id"), first)
	Equal(t, s.Signed(202, "ci", body).Text("id"), first)
	Equal(t, len(s.Get("/orders").List("items")), "2")
}
