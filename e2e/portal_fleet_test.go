package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestBrowserOrdersUpdatesAndDestroysAnEnvironment(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Publish("net", FakeTemplate(t, `{variables: [{name: zone}], outputs: [id]}
---
resources: [{name: net, input: {{json .zone}}}]
outputs: {id: "net-{{.zone}}"}`))
	s.Apply(`{kind: Blueprint, name: shop, parameters: [{name: zone, type: string, required: true}], outputs: {net: {$output: net.id}},
  parts: [{name: net, item: net, parameters: {zone: {$parameter: zone}}}, {name: app, item: text, parameters: {text: {$output: net.id}}}]}`)
	b := newTab(s)
	b.signIn("kim", "requester")
	b.open("/catalog")
	b.see("Environment of 2 parts")
	b.open("/blueprints/shop")
	b.fill("Environment name", "no good")
	b.fill("zone", "a")
	b.click("Order")
	b.errorAt("Environment name", "letters")
	b.fill("Environment name", "dev")
	Contains(t, b.copied("Copy as CLI command"), "cmpd order shop --environment dev", "--set zone=a")
	b.click("Preview")
	b.see("Plan of net", "can't be planned until net exists")
	b.inspect("blueprint")

	s.Cloud.Hold("thing.net")
	b.click("Order")
	b.see("It waits for net", "Cancel the change")
	s.Cloud.Release()
	b.awaitStatus("dev", "Active")
	b.see("net-a", "Active · text")
	b.inspect("environment")
	b.tablesFit()

	b.click("Update")
	b.see("Update dev")
	b.fill("zone", "b")
	b.click("Update")
	b.see("net-b")
	b.awaitStatus("dev", "Active")
	b.click("Destroy")
	b.fill("Type the environment's name", "dev")
	b.click("Destroy the environment")
	b.awaitStatus("dev", "Terminated")
}

func TestBrowserPreviewsAndSteersARollout(t *testing.T) {
	s := Start(t)
	dir := FakeTemplate(t, "\n---\nresources: [{name: x, input: one}]")
	s.Publish("app", dir)
	for _, env := range []string{"dev", "prod"} {
		s.CLI("order", "app", "--stack", env, "--label", "env="+env)
	}
	Rewrite(t, dir, FakeFile, "\n---\nresources: [{name: x, input: two}]")
	s.Publish("app", dir)
	b := newTab(s)
	b.signIn("kim", "operator, designer")
	b.open("/catalog/app/versions")
	b.click("Compare")
	b.see("+resources: [{name: x, input: two}]")
	b.inspect("versions")
	b.click("Roll a version out")
	b.fill("Waves", "env")
	b.click("Start")
	b.see("KEY=VALUE,KEY=VALUE")
	b.fill("Waves", "all")
	b.click("Start")
	b.see("2 stacks: update thing.x")

	b.open("/catalog/app/versions")
	b.click("Roll a version out")
	b.fill("Waves", "env=dev\nall ?")
	b.click("Only plan, and group the equal plans")
	b.click("Start")
	b.see("Wave 2 waits for a go-ahead", "1 of 2 stacks have succeeded")
	b.inspect("rollout")
	b.tablesFit()
	b.click("Go ahead with wave 2")
	b.see("2 of 2 stacks have succeeded")
	Equal(t, s.Cloud.Input("prod", "thing.x"), "two")
}
