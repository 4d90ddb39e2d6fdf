package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestBrowserImportsWithAFormerBackendAndSharesTheOutputs(t *testing.T) {
	s := Start(t)
	s.Item("text")
	b := newTab(s)
	b.signIn("kim", "operator")
	b.open("/imports/text")
	b.fill("Stack name", "net")
	b.chooseFile("#state", "net.tfstate", `{"lineage": "l", "outputs": {"text": {"value": "vpc-1"}}}`)
	b.chooseFile("#former_backend", "terraform.tfstate", `{"version": 4}`)
	b.eval(`document.getElementById("allow_changes").click()`)
	b.click("Preview the import")
	b.see("names no backend")
	b.chooseFile("#former_backend", "terraform.tfstate", `{"backend": {"type": "fake", "config": {"path": "old/net"}}}`)
	b.click("Preview the import")
	b.click("Import this stack")
	b.awaitStatus("Import net", "Succeeded")

	bob := s.User("bob", "requester", "web")
	b.open("/stacks/net")
	b.click("Change who the outputs are shared with")
	b.fill("Groups", "web, wbe")
	b.click("Save")
	b.see(`no group "wbe"`)
	b.fill("Groups", "web")
	b.click("Save")
	b.until(`!document.querySelector("dialog[open]")`)
	bob.Order("text", "app", Object{"text": Output("net.text")}, "succeeded")
	bob.Get("/stacks/net/remote-state")
	b.open("/stacks/net")
	b.see("app, of web", "bob, as a remote state", "old/net")
	b.inspect("stack-sharing")
	b.click("Change the former backend")
	b.fill("Backend type", "fake")
	b.fill("Backend settings", `path = "moved/net"`)
	b.click("Set the backend")
	b.see(`{"path":"moved/net"}`)

	b = newTab(s)
	b.signIn("bob", "requester", "web")
	b.open("/catalog/text")
	b.fill("Stack name", "second")
	b.fill("How to give text", "Another stack's output")
	b.fill("text stack", "net")
	b.fill("text output", "text")
	b.click("Order")
	b.awaitStatus("Create second", "Succeeded")
	Equal(t, s.Stack("second").At("outputs.text"), "vpc-1")
}
