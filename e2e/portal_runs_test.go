package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

const typeTheName = "Type the stack's name"

// tablesFit fails if a table of the page scrolls sideways in its card, on a phone.
func (b *tab) tablesFit() {
	b.t.Helper()
	b.resize(360, "light")
	defer b.resize(1280, "light")
	Equal(b.t, b.eval(`[...document.querySelectorAll(".scroll:has(table), dialog[open]")]
		.filter(e => e.scrollWidth > e.clientWidth).map(e => e.ariaLabel ?? e.id)`), "[]")
}

func TestBrowserSaysWhenAnOrdersPageLosesTouchAndKeepsItsDialogs(t *testing.T) {
	s := Start(t)
	b := newTab(s)
	b.signIn("kim", "operator, approver")
	order := s.Hanging("slow")
	b.open("/orders/1")
	b.awaitStatus("Create slow", "Running")
	// A tab that comes into sight asks at once, which spares the test the pause between two tries.
	const askNow = `document.dispatchEvent(new Event("visibilitychange"))`

	b.eval(`void (window.online = fetch, window.fetch = () => Promise.reject(new TypeError("offline")))`)
	b.see("The server does not answer", "Last seen: running")
	b.eval(`(window.fetch = online, fetch("/sign-out", {method: "POST"}).then(() => ` + askNow + `))`)
	b.see("You are signed out")
	Lacks(t, "the head", b.eval(`document.getElementById("page-head").innerText`), "Running")
	b.eval(`fetch("/sign-in", {method: "POST", body: new URLSearchParams({name: "kim", password: ` +
		jsonval.Quote(Password) + `})}).then(() => ` + askNow + `)`)
	b.until(`!/lost touch|Last seen/.test(document.body.innerText)`)

	b.click("Cancel the order")
	s.Cloud.Release()
	s.Await(order, "succeeded")
	b.see("Cancel this order?", "Its status is succeeded", "Order 1 succeeded")
	Equal(t, b.eval(`document.querySelector("dialog[open] .primary").disabled`), "true")
	b.click("Close")
	b.until(`!document.querySelector("dialog")`)

	s.Apply("{kind: Policy, name: four-eyes, stage: order, action: require_approval}")
	s.Operate("slow", Object{"operation": "DeleteStack", "comment": "the trial is <over>"}, "awaiting_approval")
	b.open("/orders")
	b.tablesFit()
	b.open("/orders/2")
	b.see("the trial is <over>")
	b.click("Approve")
	b.see("Approve order 2?", "4 to delete")
	Equal(t, s.Get("/orders/2").Text("status"), "awaiting_approval")
	b.fill("Comment", "fine by me")
	b.click("Approve the order")
	b.awaitStatus("Destroy slow", "Succeeded")
	b.see("kim: fine by me")
}

func TestBrowserOrdersOnSeveralStacks(t *testing.T) {
	s := Start(t)
	const template = "\n---\nresources: [{name: note, input: %s}]"
	s.Publish("note", FakeTemplate(t, fmt.Sprintf(template, "one")))
	names := []string{"a", "b", "c", strings.Repeat("d", 63)}
	for _, name := range names {
		s.Order("note", name, nil, "succeeded")
	}
	s.Cloud.SetInput("b", "thing.note", "by hand")
	s.Publish("note", FakeTemplate(t, fmt.Sprintf(template, "two")))
	b := newTab(s)
	b.signIn("kim", "operator")
	outcomes := func(text string, count int) {
		b.until(fmt.Sprintf(`document.getElementById("several-stacks").innerText.split(%q).length === %d`, text, count+1))
	}
	b.open("/stacks")
	b.tablesFit()
	b.click("Select b")
	b.click("Select c")
	b.click("Check drift")
	b.click("Start")
	outcomes("succeeded, drift was found", 1)
	outcomes("succeeded, no drift", 1)
	b.click("Close")
	b.see("Drifted")

	b.click("Select all on this page")
	b.click("Move to the item's version")
	b.click("Preview each")
	outcomes("succeeded, 1 resource change", 4)
	Equal(t, len(s.Get("/stacks?behind=true").List("items")), "4")
	b.inspect("stacks-several")
	b.fill("Comment", "the new note")
	b.click("Start")
	Eventually(t, "all have moved", func() bool { return len(s.Get("/stacks?behind=true").List("items")) == 0 })
	Equal(t, s.Get("/orders").At("items.0.comment"), "the new note")

	s.SQL(`INSERT INTO unsettled SELECT id, address, stack_id, '', 'begun'
		FROM orders, unnest('{thing.lost,module.a_long_name.aws_security_group_rule.lost_too}'::text[]) address WHERE number = 4`)
	b.open("/stacks/" + names[3])
	b.inspect("stack-unsettled")
	b.tablesFit()
	b.click("All are absent")
	b.click("Settle all as absent")
	b.until(`!document.body.innerText.includes("thing.lost")`)
	Equal(t, s.Listed(names[3]), "{}")
	b.click("Revisions")
	b.see("Preview going back")
	b.tablesFit()
	b.resize(360, "light")
	Contains(t, b.eval(`document.querySelector("tbody").innerText`), "Succeeded")

	b.click("Destroy")
	b.fill(typeTheName, names[3])
	b.do(chromedp.KeyEvent("\r"))
	b.awaitStatus("Destroy "+names[3], "Succeeded")
}

func TestBrowserDoesAnOperatorsWorkOnAStack(t *testing.T) {
	s := StartProcess(t)
	s.Publish("app", Write(t, "main.tf", twoResources+`
resource "terraform_data" "checked" {
  lifecycle {
    precondition {
      condition     = var.name != "bad"
      error_message = "That name is taken."
    }
  }
}`))
	s.User("dana", "requester", "web")
	s.Order("app", "app", Object{"name": "old"}, "succeeded")
	s.Update("app", Object{"name": "bad"}, "failed")
	b := newTab(s)
	b.signIn("kim", "operator")
	b.open("/stacks/app")
	b.see("Order 2 failed before it changed any resource", "That name is taken.")
	s.Update("app", Object{"name": "old"}, "succeeded")
	b.click("Change the owner")
	b.fill("New owner", "dana")
	b.click("Change the owner")
	b.until(`!document.querySelector("dialog[open]")`)
	b.click("Change the group")
	b.fill("New group", "web")
	b.click("Change the group")
	b.until(`!document.querySelector("dialog[open]")`)
	Equal(t, s.Stack("app").Text("owner")+" "+s.Stack("app").Text("group"), "dana web")

	manage := func(button string) {
		b.open("/stacks/app?tab=manage")
		b.click(button)
	}
	b.click("Manage")
	b.see("Forget a resource")
	b.click("Replace")
	b.click("Preview the replacement")
	b.see("Choose at least one resource")
	b.click("terraform_data.a")
	b.inspect("stack-replace")
	b.fill("Comment", "it is stuck")
	b.click("Preview the replacement")
	b.awaitStatus("Update (preview) app", "Succeeded")
	b.see("1 to replace", "Known after apply: id")
	b.click("Apply this plan")
	b.see("This deletes 1 resource")
	b.click("Apply it")
	b.awaitStatus("Update app", "Succeeded")
	b.see("it is stuck", "Replaces")

	manage("Move")
	b.fill("Address", "terraform_data.b")
	b.fill("New address", "terraform_data.a")
	b.click("Move it")
	b.see("The state has a terraform_data.a already")
	b.fill("New address", "terraform_data.c")
	b.click("Move it")
	b.awaitStatus("Move a resource of app", "Succeeded")
	manage("Forget")
	b.fill("Address", "terraform_data.c")
	Equal(t, b.eval("found.form.checkValidity()"), "false")
	b.fill(typeTheName, "app")
	b.click("Forget it")
	b.awaitStatus("Forget a resource of app", "Succeeded")
	Equal(t, s.CIs("stack=app", "address"), `["terraform_data.a","terraform_data.checked"]`)
	manage("Target")
	b.fill("Another address", "terraform_data.b")
	b.click("Preview the update")
	b.awaitStatus("Update (preview) app", "Succeeded")
	b.see("1 to create", "Updates only")

	manage("Destroy")
	b.click("Read the cloud first")
	b.click("Preview what would go")
	b.awaitStatus("Destroy (preview) app", "Succeeded")
	b.see("The cloud is not read first")
	b.click("Apply this plan")
	b.fill(typeTheName, "ap")
	Equal(t, b.eval("found.form.checkValidity()"), "false")

	manage("Abandon")
	b.fill(typeTheName, "app")
	b.click("Abandon the stack")
	b.awaitStatus("Abandon app", "Succeeded")
	Equal(t, s.Stack("app").Text("status"), "unmanaged")

	files := Write(t, "terraform.tfstate", InUTF16(s.CLI("get", "state", "app")), "app.tfvars", `name = "old"`)
	b.open("/stacks")
	b.click("Import")
	b.click("app")
	b.fill("Stack name", "again")
	b.until(`document.querySelector(".variable")`)
	b.do(chromedp.SetUploadFiles("#var-file", []string{files + "/app.tfvars"}, chromedp.ByQuery))
	b.see("The form has the values of app.tfvars")
	b.click("Preview the import")
	b.see("give the state file")
	b.do(chromedp.SetUploadFiles("#state", []string{files + "/terraform.tfstate"}, chromedp.ByQuery))
	b.click("Preview the import")
	b.see("It can't be imported like this", "1 to create")
	Lacks(t, "the browser's history", b.eval("JSON.stringify(history.state)"), "lineage", "terraform_data")
	b.inspect("import")
	b.click("Import it even if")
	b.until(`document.getElementById("preview").hidden`)
	b.click("Preview the import")
	b.click("Import this stack")
	b.awaitStatus("Import again", "Succeeded")
	Equal(t, s.CIs("stack=again", "address"), `["terraform_data.a","terraform_data.checked"]`)

	s.Publish("shared", Write(t, "main.tf", twoResources))
	b.open("/stacks/again?tab=manage")
	b.fill("The new item", "shared")
	b.click("Go on")
	b.until(`document.querySelector(".variable")`)
	b.click("Preview the move")
	b.see("1 to delete")
	b.inspect("stack-move")
	b.click("Apply this plan")
	b.awaitStatus("Update again", "Succeeded")
	Equal(t, s.Stack("again").At("item"), "shared")
}
