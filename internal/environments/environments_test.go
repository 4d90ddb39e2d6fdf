package environments_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const shop = `
kind: Blueprint
name: shop
parameters:
  - {name: size, default: small}
  - {name: zone, type: string, default: a}
  - {name: password, type: string, sensitive: true}
  - {name: cache, type: boolean, default: false}
parts:
  - name: app
    item: app
    parameters:
      size: {$parameter: size}
      subnet: {$output: "net.subnets[0].id"}
      login: {$output: db.login}
  - {name: net, item: net, parameters: {zone: {$parameter: zone}}}
  - {name: db, item: db, parameters: {password: {$parameter: password}}}
  - {name: cache, item: text, when: parameters.cache, after: [net], parameters: {text: cached}}
outputs:
  url: {$output: app.url}
  login: {$output: db.login}
`

func startShop(t *testing.T) *Server {
	t.Helper()
	s := Start(t)
	s.Item("text")
	s.Publish("net", FakeTemplate(t, `{variables: [{name: zone, type: string}], outputs: [subnets]}
---
resources: [{name: net, input: {{json .zone}}}]
outputs: {subnets: [{id: "subnet-{{.zone}}"}]}`))
	s.Publish("db", FakeTemplate(t, `{variables: [{name: password, sensitive: true, default: the-default}], outputs: [login]}
---
resources: [{name: db}]
secret_outputs: {login: "login-{{.password}}"}`))
	s.Publish("app", FakeTemplate(t, `
variables: [{name: size, type: string, default: tiny}, {name: subnet, type: string}, {name: login, type: string}]
outputs: [url]
---
resources: [{name: app, input: "{{.size}} in {{.subnet}}", secret: {{json .login}}}]
outputs: {url: "http://{{.size}}"}`), "fields: {size: {options: [tiny, small, large]}}")
	s.Apply(shop)
	return s
}

func create(s *Server, name string, parameters Object) Value {
	s.T.Helper()
	return s.Expect(202, "POST /environments?wait=60s", Object{"blueprint": "shop", "name": name, "parameters": parameters}).Value
}

func change(s *Server, name string, request Object) Value {
	s.T.Helper()
	if request["operation"] == nil {
		request["operation"] = "UpdateStack"
	}
	return s.Expect(202, "POST /environments/"+name+"/orders?wait=60s", request).Value
}

// has checks an environment's status, and then what its change has done with each part.
func has(t *testing.T, environment Value, want string) {
	t.Helper()
	got := []string{environment.Text("status") + ":"}
	for _, part := range environment.List("parts") {
		got = append(got, part.Text("name")+"="+part.Text("step"))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("got %s, want %s, in %s", strings.Join(got, " "), want, environment)
	}
}

func TestPartsRunSideBySideAndOutputsFlowAlsoAcrossARestart(t *testing.T) {
	s := startShop(t)
	s.Cloud.Hold("thing.net")
	s.Cloud.Hold("thing.db")
	request := Object{"blueprint": "shop", "name": "dev", "labels": Object{"env": "dev"}, "parameters": Object{"password": "hunter2hunter2"}}
	placed := s.Send("POST /environments", request, "Idempotency-Key", "k").Value
	has(t, placed, "processing: db=ordered net=ordered app=waiting")
	Equal(t, s.Send("POST /environments", request, "Idempotency-Key", "k").Text("id"), placed.Text("id"))
	Eventually(t, "both run", func() bool { return s.Cloud.Waiting("thing.net")+s.Cloud.Waiting("thing.db") == 2 })
	s.Expect(409, "POST /environments/dev/orders", Object{"operation": "DeleteStack"}, "is being changed")
	s.Apply("{kind: Policy, name: ask, stage: order, items: [app], action: require_approval}")
	s.Cloud.Release("thing.net", "thing.db")
	waiting := s.Get("/environments/dev?wait=60s")
	Equal(t, waiting.Text("awaits_approval"), "true")
	s.Restart()
	s.Another()
	s.User("ann", "approver").CLI("approve", waiting.Text("parts.2.order"))
	done := s.Get("/environments/dev?wait=60s")
	has(t, done, "active: db=succeeded net=succeeded app=succeeded")
	Equal(t, []any{done.At("outputs").Any, done.Text("parameters.password"), len(s.Get("/orders").List("items"))},
		`[{"login":"(sensitive)","url":"http://small"},"(sensitive)",3]`)
	Equal(t, []any{s.Cloud.Input("dev-app", "thing.app"), s.Stack("dev-app").Text("inputs.login"), s.Stack("dev-app").Text("labels.env")},
		`["small in subnet-a","(sensitive)","dev"]`)
	s.Hidden("hunter2hunter2")
	Contains(t, s.AuditLines(), "environment dev")
	impact := s.Get("/cis/" + s.CIs("stack=dev-net", "id")[0] + "/impact")
	Contains(t, impact.Column("items", "class"), "cmdb_ci_environment")
}

func TestABlueprintIsRefusedWithItsLine(t *testing.T) {
	s := startShop(t)
	for _, wrong := range [][3]string{
		{"item: app", "item: ap", `:11`},
		{"size: {$parameter: size}", "sise: {$parameter: size}", `:13`},
		{"{$parameter: size}", "{$parameter: sice}", `no parameter "sice"`},
		{"net.subnets[0]", "net.subnet[0]", `:14`},
		{"net.subnets[0]", "nett.subnets[0]", `no part or stack "nett"`},
		{"{zone: {$parameter: zone}}", "{zone: {$output: app.url}}", "app needs net needs app"},
		{"after: [net]", "after: [cache]", "cache needs cache"},
		{"after: [net]", "after: [nte]", `no part "nte"`},
		{"{zone: {$parameter: zone}}", "{zone: {$parameter: password}}", "the stack would show it"},
		{"when: parameters.cache", `when: "parameters.("`, "when"},
		{"{name: db,", "{name: net,", "named net already"},
		{"url: {$output: app.url}", "url: {$output: app.uri}", `no output "uri"`},
	} {
		s.Refused(strings.Replace(shop, wrong[0], wrong[1], 1), wrong[2])
	}
	s.Expect(409, "DELETE /catalog-items/net", nil, "shop")
}

func TestAllPartsAreCheckedBeforeTheFirstStarts(t *testing.T) {
	s := startShop(t)
	dana := s.User("dana", "requester", "web")
	refused := func(status int, request Object, parts ...string) {
		t.Helper()
		request["blueprint"] = "shop"
		dana.Expect(status, "POST /environments", request, parts...)
	}
	refused(422, Object{"name": "a", "parameters": Object{"size": "huge"}}, "parameters.size", "one of", "part app")
	refused(422, Object{"name": "a", "parameters": Object{"sise": "small"}}, "no such parameter")
	refused(422, Object{"name": strings.Repeat("a", 62)}, "1 to 63")
	s.Order("text", "a-app", Object{"text": "x"}, "succeeded")
	refused(409, Object{"name": "a"}, "already a stack named a-app")
	s.Apply("{kind: Quota, name: few, group: web, max_stacks: 2}")
	refused(403, Object{"name": "b"}, "the part app", "few")
	s.CLI("delete", "quota", "few")
	s.Item("text", "groups: [web]")
	eve := s.User("eve", "requester", "other")
	eve.Expect(422, "POST /environments", Object{"blueprint": "shop", "name": "c", "parameters": Object{"cache": true}}, "parts.cache")
	dana.Expect(200, "POST /environments?dry_run=true", Object{"blueprint": "shop", "name": "b"})
	Equal(t, []int{len(s.Get("/orders").List("items")), len(s.Get("/environments").List("items"))}, "[1,0]")
	Lacks(t, "a requester's blueprint", eve.Get("/blueprints/shop").String(), "cached")
}

func TestAnUpdateTakesUpAFailureAndOrdersOnlyWhatIsAffected(t *testing.T) {
	s := startShop(t)
	s.Cloud.Refuse("thing.net", "no addresses are left")
	failed := create(s, "dev", nil)
	has(t, failed, "error: db=succeeded net=failed app=blocked")
	Contains(t, failed.Text("change.error"), "no addresses are left")
	s.Cloud.Refuse("thing.net", "")
	has(t, change(s, "dev", Object{}), "active: db=unchanged net=succeeded app=succeeded")
	has(t, change(s, "dev", Object{}), "active: db=unchanged net=unchanged app=unchanged")
	has(t, change(s, "dev", Object{"parameters": Object{"size": "large"}}), "active: db=unchanged net=unchanged app=succeeded")
	has(t, change(s, "dev", Object{"parameters": Object{"zone": "b"}}), "active: db=unchanged net=succeeded app=succeeded")
	Equal(t, s.Cloud.Input("dev-app", "thing.app"), "large in subnet-b")
	s.Update("dev-app", Object{"size": "small"}, "succeeded")
	s.Apply(strings.Replace(shop, "size: {$parameter: size}", "", 1))
	has(t, change(s, "dev", Object{}), "active: db=unchanged net=unchanged app=succeeded")
	Equal(t, s.Cloud.Input("dev-app", "thing.app"), "tiny in subnet-b")

	has(t, change(s, "dev", Object{"parameters": Object{"cache": true}}), "active: db=unchanged net=unchanged app=unchanged cache=succeeded")
	without := Object{"operation": "UpdateStack", "unset": []string{"cache"}}
	s.Expect(409, "POST /environments/dev/orders", without, "would destroy dev-cache", "preview")
	Contains(t, s.CLI("update", "--environment", "dev", "--unset", "cache", "--preview"), "cache: preview of destroy", "Plan of cache")
	Equal(t, s.Stack("dev-cache").Text("status"), "active")
	s.Expect(409, "POST /environments/dev/orders", Object{"operation": "UpdateStack", "parameters": Object{"cache": false, "size": "tiny"}}, "would destroy")
	has(t, change(s, "dev", without), "active: db=unchanged net=unchanged app=unchanged cache=succeeded")
	Equal(t, s.Stack("dev-cache").Text("status"), "terminated")

	s.Apply(strings.Replace(shop, "item: net, parameters: {zone: {$parameter: zone}}", "item: net, location: nowhere", 1))
	s.Expect(409, "POST /environments/dev/orders", Object{"operation": "UpdateStack"}, "the part net", "can change")
}

func TestARejectedOrCancelledPartIsTakenUpAgain(t *testing.T) {
	s := startShop(t)
	s.Apply("{kind: Policy, name: ask, stage: order, items: [net], action: require_approval}")
	_, said, code := s.Run("", "order", "shop", "--environment", "dev")
	Equal(t, code, "2")
	Contains(t, said, "awaits approval")
	order := s.Get("/environments/dev").Text("parts.1.order")
	s.User("ann", "approver").CLI("reject", order, "--comment", "no")
	has(t, s.Get("/environments/dev?wait=60s"), "error: db=succeeded net=failed app=blocked")
	has(t, change(s, "dev", Object{}), "processing: db=unchanged net=ordered app=waiting")
	Contains(t, s.CLI("cancel", "--environment", "dev"), "has stopped")
	has(t, s.Get("/environments/dev"), "error: db=unchanged net=failed app=cancelled")
	s.CLI("delete", "policy", "ask")
	Contains(t, s.CLI("update", "--environment", "dev", "--set", "size=large"), "app: create", `url = "http://large"`)

	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	s.CLI("cancel", change(s, "dev", Object{"parameters": Object{"zone": "refused"}}).Text("parts.1.order"))
	Equal(t, s.Get("/environments/dev?wait=60s").Text("parameters.zone"), "a")
}

func TestAPreviewSaysWhatCannotBePlannedYet(t *testing.T) {
	s := startShop(t)
	Contains(t, s.CLI("order", "shop", "--environment", "dev", "--preview"),
		"Plan of net: 1 to create", "app: deferred: it can't be planned until db exists")
	Equal(t, len(s.Get("/environments").List("items"))+len(s.Get("/stacks").List("items")), "0")
	create(s, "dev", nil)
	preview := change(s, "dev", Object{"parameters": Object{"zone": "b"}, "preview": true})
	has(t, preview, "active: db=unchanged net=succeeded app=unchanged")
	Equal(t, []string{preview.Text("parts.2.note"), preview.Text("parameters.zone")}, `["more may change once net has new outputs","a"]`)
	Contains(t, s.CLI("destroy", "--environment", "dev", "--preview"), "Plan of app: 1 to delete")
	Equal(t, s.Cloud.Input("dev-net", "thing.net"), "a")
}

func TestADestroyGoesInReverseAndIsRefusedBeforehand(t *testing.T) {
	s := startShop(t)
	dana := s.User("dana", "requester", "web")
	create(dana, "dev", Object{"cache": true})
	destroy := Object{"operation": "DeleteStack"}
	dana.Expect(409, "POST /stacks/dev-app/orders", destroy, "part of the environment dev")
	dana.Expect(409, "POST /stacks/dev-app/extend", Object{"by": "1h"}, "part of the environment dev")
	s.Expect(409, "PATCH /stacks/dev-app", Object{"owner": "admin"}, "part of the environment dev")
	dana.CLI("amend", "dev-db", "--protected")
	dana.Expect(409, "POST /environments/dev/orders", destroy, "dev-db is protected")
	dana.CLI("amend", "--environment", "dev", "--protected=false")
	dana.Order("text", "outside", Object{"text": Output("dev-net.subnets[0].id")}, "succeeded")
	dana.Expect(409, "POST /environments/dev/orders", destroy, "outside takes its outputs")
	dana.Destroy("outside")

	s.CLI("destroy", "dev-cache", "--force")
	Equal(t, s.Get("/environments/dev").Text("status"), "error")
	has(t, change(dana, "dev", Object{}), "active: db=unchanged net=unchanged app=unchanged cache=succeeded")
	s.Cloud.Refuse("thing.app", "it is busy")
	has(t, change(dana, "dev", destroy), "error: app=failed cache=succeeded db=blocked net=blocked")
	s.Cloud.Refuse("thing.app", "")
	gone := change(dana, "dev", destroy)
	has(t, gone, "terminated: app=succeeded db=succeeded net=succeeded")
	Equal(t, s.Get("/cis/"+gone.Text("id")).Text("retired"), "true")
	has(t, create(dana, "dev", nil), "active: db=succeeded net=succeeded app=succeeded")
}

func TestAnEnvironmentHasOneOwnerAndOneLease(t *testing.T) {
	s := startShop(t)
	s.Item("text", "lease: {default: 1h, max: 1d}")
	dana, mate := s.User("dana", "requester", "web"), s.User("mate", "requester", "web")
	dana.Expect(422, "POST /environments", Object{"blueprint": "shop", "name": "dev", "lease": "2d", "parameters": Object{"cache": true}}, "longest lease")
	create(dana, "endless", nil)
	dana.Expect(409, "POST /environments/endless/orders", Object{"operation": "UpdateStack", "parameters": Object{"cache": true}}, "may live for 1d at most")
	s.Cloud.Refuse("thing.net", "later")
	create(dana, "dev", Object{"cache": true})
	s.Cloud.Refuse("thing.net", "")
	change(mate, "dev", Object{})
	Equal(t, []any{s.Stack("dev-cache").Text("owner"), s.Stack("dev-cache").At("lease_expires_at").Any}, `["dana",null]`)
	Contains(t, dana.CLI("extend", "--environment", "dev", "--by", "2h"), "The lease of dev ends at")
	Contains(t, dana.CLIFails("extend", "--environment", "dev", "--by", "1d"), "1d at most")
	dana.CLI("amend", "--environment", "dev", "--owner", "mate", "--label", "tier=gold")
	Equal(t, s.Get("/stacks?owner=mate&label=tier=gold").Column("items", "environment"), "dev dev dev dev")

	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	change(mate, "dev", Object{"parameters": Object{"size": "large"}})
	s.CLI("amend", "dev-db", "--protected")
	s.SQL(`UPDATE environments SET lease_expires_at = now()`)
	Eventually(t, "it is refused", func() bool { return strings.Contains(s.AuditLines(), "expiry of the environment dev") })
	Equal(t, s.Stack("dev-app").Text("status"), "active")
	s.CLI("amend", "--environment", "dev", "--protected=false")
	Eventually(t, "it is destroyed", func() bool { return s.Get("/environments/dev").Text("status") == "terminated" })
}

func TestAWebhookEnsuresAndDestroysAnEnvironment(t *testing.T) {
	s := startShop(t)
	s.User("ci", "requester")
	s.Apply("{kind: Webhook, name: pr, secret: " + HookSecret + ", run_as: ci, blueprints: [shop]}")
	send := func(status int, action string, more Object) Value {
		more["action"], more["environment"] = action, "pr-7"
		return s.Signed(status, "pr?wait=60s", more).Value
	}
	has(t, send(202, "ensure", Object{}), "active: db=succeeded net=succeeded app=succeeded")
	has(t, send(202, "ensure", Object{"parameters": Object{"size": "large"}}), "active: db=unchanged net=unchanged app=succeeded")
	Equal(t, send(200, "status", Object{}).Text("outputs.url"), "http://large")
	s.Signed(403, "pr", Object{"action": "ensure", "item": "net", "stack": "alone"})
	s.Signed(403, "pr", Object{"action": "ensure", "blueprint": "other", "environment": "x"})
	Equal(t, send(202, "destroy", Object{}).Text("status"), "terminated")
	Contains(t, send(200, "destroy", Object{}).Text("message"), "no live environment")
}

func TestACascadeUpdatesWhatIsOutOfDateInOrder(t *testing.T) {
	s := Start(t)
	s.Publish("echo", FakeTemplate(t, `{variables: [{name: a}, {name: b, default: "-"}]}
---
resources: [{name: x, input: "{{.a}}{{.b}}"}]
outputs: {out: "{{.a}}{{.b}}"}`))
	s.Order("echo", "top", Object{"a": "x"}, "succeeded")
	s.Order("echo", "low", Object{"a": Output("top.out")}, "succeeded")
	s.Order("echo", "mid", Object{"a": Output("top.out")}, "succeeded")
	s.Update("low", Object{"b": Output("mid.out")}, "succeeded")
	said := s.CLI("update", "top", "--set", "a=y", "--cascade")
	Equal(t, []any{strings.Count(said, "UpdateStack of"), s.Cloud.Input("low", "thing.x")}, `[3,"y-y--"]`)
	Contains(t, s.CLI("update", "top", "--cascade"), "No stack that you can see has become out of date")
}

func TestThePortalShowsBlueprintsAndEnvironments(t *testing.T) {
	s := startShop(t)
	read := s.PageReader("dana", "designer", "web")
	s.Expect(202, "POST /environments?wait=60s", Object{"blueprint": "shop", "name": "dev", "group": "web", "parameters": Object{"password": "hunter2hunter2"}})
	for path, want := range map[string]string{
		"/catalog": "Environment of 4 parts", "/blueprints/shop": "Optional · text", "/environments": ">dev<",
		"/environments/dev": "Active · app", "/environments/dev/update": "Update dev", "/stacks/dev-app": "Part of",
		"/definitions/blueprints/shop": "Its parts, as saved",
	} {
		status, page := read(path)
		Equal(t, status, "200")
		Contains(t, page, want)
		Lacks(t, path, page, "hunter2")
	}
}

func TestAPartTakesAnotherItemOnceItsStackHasMoved(t *testing.T) {
	s := startShop(t)
	create(s, "e", Object{"zone": "a"})
	s.Publish("db2", FakeTemplate(t, `{variables: [{name: password, sensitive: true, default: the-default}], outputs: [login]}
---
resources: [{name: db}]
secret_outputs: {login: "login-{{.password}}"}`))
	s.Apply(strings.Replace(shop, "item: db,", "item: db2,", 1))
	update := Object{"operation": "UpdateStack"}
	Contains(t, s.Send("POST /environments/e/orders", update).Body, "have an operator move e-db to db2")
	preview := s.Operate("e-db", Object{"operation": "UpdateStack", "item": "db2", "preview": true}, "succeeded")
	Contains(t, s.OrderLog(preview), "only if its blueprint gives this part the item db2")
	s.Operate("e-db", Object{"from_preview": preview.Text("id")}, "succeeded")
	Equal(t, change(s, "e", update).At("status"), "active")
}
