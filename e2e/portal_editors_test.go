package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func (b *tab) pressSaveKey() {
	b.t.Helper()
	b.do(chromedp.KeyEvent("s", chromedp.KeyModifiers(input.ModifierCtrl)))
}

// enterStartsNothing presses Enter in the control with that label, which must start no save.
func (b *tab) enterStartsNothing(label string) {
	b.t.Helper()
	b.until(fmt.Sprintf(find, "input", jsonval.Quote(label)))
	b.eval(`(found.focus(), window.wasBusy = false,
		new MutationObserver(() => { wasBusy = true }).observe(document.body, {subtree: true, attributeFilter: ["aria-busy"]}))
		&& ""`)
	b.do(chromedp.KeyEvent("\r"))
	Equal(b.t, b.eval("wasBusy"), "false")
}

func TestBrowserEditorsSaveWhatTheyShowAndOnlyWhenAsked(t *testing.T) {
	s := Start(t)
	s.Item("text")
	s.Order("text", "t", nil, "succeeded")
	b := newTab(s)
	b.signIn("ada", "admin")

	// Nobody is there to answer the question about unsaved changes.
	b.do(chromedp.ActionFunc(func(ctx context.Context) error {
		_, err := page.AddScriptToEvaluateOnNewDocument(
			`addEventListener("beforeunload", event => event.stopImmediatePropagation())`).Do(ctx)
		return err
	}))
	b.open("/designer/scripts")
	b.fill("Type", "Step")
	b.open("/templates")
	b.eval("history.back()")
	b.see("New script")
	shown := b.valueOf("Type")
	b.fill("Name", "Ours")
	b.enterStartsNothing("Name")
	b.pressSaveKey()
	b.see("Saved as version 1")
	Equal(t, s.Get("/scripts/Ours").At("type"), shown)

	b.open("/designer/blocks?from=Local+Datacenter&stack=t")
	b.enterStartsNothing("Step name")
	s.Script("Later", "response_processor", "function processResponse() {}")
	b.click("Add processor")
	b.fill("Processor 2", "Later")
	b.fill("Script", "terraform apply")
	b.fill("NodeAddress", "${Configuration Orchestration Interface.ExecuteCommand.Output.resp.terraform.state}")
	b.click("Show values")
	b.answerAt("Script", "must be apply or destroy")
	b.answerAt("NodeAddress", "no earlier step calls")
	b.see("5 of 7 have a value for t", "saved or not")
	b.click("Save")
	b.errorAt("Name", "name is required")
	b.errorAt("Script", "must be apply or destroy")
	b.fill("Name", "Copy")
	b.fill("Script", "apply")
	b.fill("NodeAddress", "")
	b.pressSaveKey()
	b.see("Saved as version 1")
	Equal(t, s.Get("/resource-blocks/Copy").At("interfaces.0.operations.0.steps.0.response_processors.1"), "Later")

	b.open("/new/credentials")
	b.enterStartsNothing("Name")
	b.pressSaveKey()
	for _, label := range []string{"Name", "Access key", "Secret key"} {
		b.errorAt(label, "required")
	}
	Equal(t, b.eval(`document.querySelectorAll("[data-problem]").length`), "3")

	const file = "kind: Group\nname: web\n---\nkind: Credential\nname: key\ntype: other\nfields:\n  token: "
	b.open("/apply")
	b.fill("YAML", file+"[]")
	b.click("Apply")
	b.marked("8", "fields.token: this must be text")
	const script = "kind: Script\nname: s\ntype: include\nsource: |\n  var a;\n  var b = = 1;\n"
	b.fill("YAML", script)
	b.click("Check")
	b.marked("6", "source: SyntaxError")
	b.chooseFile("#files", "latin.yaml", file+"caf\xe9")
	b.errorAt("Files", "latin.yaml. It is not UTF-8 text")
	Equal(t, b.valueOf("YAML"), script)
	b.chooseFile("#files", "a.yaml", InUTF16(file+"hush-hush"))
	b.until(`document.getElementById("yaml").value.includes("hush")`)
	b.click("Check")
	b.see("Would be created", "Credential key")
	s.Expect(404, "GET /groups/web", nil)
	b.pressSaveKey()
	b.see("Applied.")
	b.inspect("definitions-apply")

	b.open("/definitions/credentials/key")
	b.click("Delete")
	b.click("Delete")
	b.click("Deleted (1)")
	b.click("key")
	b.see("This credential is deleted", "Secrets are not brought back")
	b.inspect("definition-deleted")
	b.click("Bring it back")
	b.marked("5", "fields.token: {set: true} keeps a stored value")
	b.fill("YAML", strings.Replace(b.valueOf("YAML"), "{set: true}", "hush-again", 1))
	b.pressSaveKey()
	b.see("Version 3, saved by ada")

	s.Apply(`{kind: Notifier, name: chat, type: slack, url: "` + s.URL + `/api/v1/nothing", events: [order.failed]}`)
	b.open("/definitions/notifiers/chat/deliveries")
	b.click("Send a test message")
	b.see("The test failed", "To chat")
}

const fiveVariables = `
variable "name" { type = string }
variable "size" {
  type        = string
  default     = "small"
  description = "How large it is."
}
variable "count_of_disks" {
  type    = number
  default = 1
}
variable "zone" {
  type    = string
  default = "a"
}
variable "password" {
  type      = string
  default   = ""
  sensitive = true
}`

func TestBrowserEditsAnItemsFieldsBesideItsForm(t *testing.T) {
	s := Start(t)
	s.Apply(`{kind: ServiceAccount, name: dev, cloud: local}
---
{kind: ResourcePool, name: Zones, options: [north-zone, {value: south-zone, when: {size: large}}]}`)
	s.Publish("vm", Write(t, "main.tf", fiveVariables), "fields: {password: {default: hush-hush}}")
	b := newTab(s)
	b.signIn("dee", "designer")
	// showsFields waits until the form beside the editor has exactly these labels.
	showsFields := func(labels string) {
		t.Helper()
		b.until(`[...document.querySelectorAll("#as-seen .variable-head label")].filter(label => label.checkVisibility())
			.map(label => label.innerText).join() === ` + jsonval.Quote(labels))
	}
	b.open("/definitions/catalog-items/vm")
	b.click("Edit its fields")
	showsFields("name,size,count_of_disks,zone,password")
	b.see("Saved as version 1")

	b.click("name")
	b.click("Hidden")
	b.errorAt("Hidden", "is required and the form doesn't ask for it")
	b.see("once the errors are mended")
	b.fill("Fixed value", "web")
	showsFields("size,count_of_disks,zone,password")
	b.click("name")

	b.click("count_of_disks")
	b.fill("Label", "Disks")
	b.fill("Help", "<b>How many</b>")
	b.fill("Order", "first")
	b.fill("Options", "1\n2\nmany")
	b.errorAt("Options", "number")
	b.errorAt("Order", "whole number")
	b.fill("Order", "1")
	b.fill("Options", "1\n2")
	b.fill("Other values in one account", "dev")
	b.fill("Fixed value in dev", "2")
	showsFields("Disks,size,zone,password")
	b.see("<b>How many</b>", "Unsaved changes")
	b.inspect("designer-item")
	b.fill("Show it for the account", "In the account dev")
	showsFields("size,zone,password")
	b.click("count_of_disks")

	b.fill("Find a variable", "zone")
	b.click("zone")
	b.fill("Group", "Placement")
	b.fill("Pool", "Zones")
	b.fill("size comes from", "size")
	b.until(`/Placement.*north-zone/s.test(document.getElementById("as-seen").textContent)`)
	b.enterStartsNothing("Group")
	Equal(t, s.FormFields("vm"), `["count_of_disks","name","password","size","zone"]`)
	b.pressSaveKey()
	b.see("Saved as version 2")
	Equal(t, s.Get("/catalog-items/vm").At("fields"), `{"count_of_disks":{"accounts":{"dev":{"value":2}},`+
		`"description":"<b>How many</b>","label":"Disks","options":[1,2],"order":1},"name":{"hidden":true,"value":"web"},`+
		`"password":{"default":{"set":true}},`+
		`"zone":{"group":"Placement","pool":{"filter":{"size":"size"},"name":"Zones"}}}`)
	Equal(t, b.eval(`document.documentElement.outerHTML.includes("hush")`), "false")

	// An item that lists what it exposes hides the rest.
	s.Publish("few", Write(t, "main.tf", fiveVariables), "expose: [name]")
	b.open("/catalog/few")
	b.click("Edit its fields")
	showsFields("name")
	b.click("size")
	b.click("Hidden")
	showsFields("name,size")
	b.click("Save")
	b.see("Saved as version 2")
	Equal(t, s.Get("/catalog-items/few").At("expose"), `["name","size"]`)
}
