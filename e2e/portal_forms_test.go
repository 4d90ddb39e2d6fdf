package e2e

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// sent gives the lines under "What will be sent".
func (b *tab) sent() string {
	return b.eval(`[...document.querySelectorAll("#sent dt")].map(e => e.innerText + "=" + e.nextSibling.innerText).join(" ")`)
}

// shownIn gives what the control with that label shows.
func (b *tab) shownIn(label string) string {
	b.t.Helper()
	b.until(fmt.Sprintf(find, "input, textarea, select", jsonval.Quote(label)))
	return b.eval(`found.type === "checkbox" ? found.checked : found.selectedOptions?.[0].text ?? found.value`)
}

// keepOutOfCache listens for unload, so that Back has to build the page again.
func (b *tab) keepOutOfCache() { b.eval(`addEventListener("unload", () => {})`) }

// backToForm goes back to an order form.
func (b *tab) backToForm() {
	b.t.Helper()
	b.eval("history.back()")
	b.until(`document.querySelector("#sent dt")`)
}

// takeFile gives the form a file of variables.
func (b *tab) takeFile(name, text string) {
	b.t.Helper()
	b.chooseFile("#var-file", name, text)
}

// chooseFile gives a file with that text to the input that the selector finds.
func (b *tab) chooseFile(selector, name, text string) {
	b.t.Helper()
	b.do(chromedp.SetUploadFiles(selector, []string{Write(b.t, name, text) + "/" + name}, chromedp.ByQuery))
}

const shapesModule = `
variable "zones" { type = list(string) }
variable "limits" { type = object({ cpu = optional(number, 1), note = optional(string) }) }
variable "password" {
  type      = string
  sensitive = true
}
variable "size" {
  type    = string
  default = "small"
  validation {
    condition     = contains(["small", "large"], var.size)
    error_message = "No such size."
  }
}
variable "public" {
  type    = bool
  default = false
}
variable "count_of" {
  type    = number
  default = 1
}
variable "extra" { default = null }
variable "a_variable_whose_name_is_very_long_and_has_no_place_to_break_at_all" {
  type    = map(object({ port = number }))
  default = { web = { port = 80 } }
}`

func TestBrowserOrderFormSendsWhatItShows(t *testing.T) {
	s := Start(t, "--workers", "0")
	s.Publish("shapes", Write(t, "main.tf", shapesModule))
	s.Item("text")
	s.Place("text", "taken", nil)
	s.User("dana", "requester", "web")
	b := newTab(s)
	b.signIn("ops", "operator")
	b.open("/catalog/shapes")
	b.fill("Stack name", "taken")
	b.fill("On behalf of", "nobody")
	b.fill("Lease", "soon")
	b.fill("password", "canary-in-the-history")
	b.fill("size", "large")
	b.click("public")
	b.fill("count_of", "many")
	b.fill("extra", `{"a": [9007199254740993`)
	b.click("Order")
	b.see("Another stack has this name")
	Equal(t, b.eval(`[...document.querySelectorAll("[aria-invalid]")].map(e => e.labels[0].innerText)`),
		`["Stack name","On behalf of","Lease","count_of","extra"]`)
	Equal(t, b.eval(`document.querySelectorAll(".notice.error").length`), "0")
	Equal(t, b.eval("document.activeElement.id"), "stack")
	b.inspect("form-all-errors")

	b.fill("Stack name", "shop")
	b.fill("On behalf of", "dana")
	b.fill("Lease", "2d")
	b.fill("count_of", "")
	b.fill("extra", `{"a": [9007199254740993]}`)
	b.fill("Reason", "for the launch")
	want := `item=shapes account=local location=local stack=shop on_behalf_of=dana lease=2d comment=for the launch ` +
		`zones=[] limits={} %ssize=large public=true extra={"a":[9007199254740993]}`
	Equal(t, b.sent(), fmt.Sprintf(want, "password=•••••• "))
	Lacks(t, "the history", b.eval("history.state.form"), "canary")

	b.keepOutOfCache()
	b.open("/stacks")
	b.backToForm()
	b.see("give these again: password.")
	b.do(chromedp.Reload())
	b.see("give these again: password.")
	Equal(t, b.sent(), fmt.Sprintf(want, ""))
	Equal(t, []string{b.shownIn("size"), b.shownIn("public"), b.shownIn("password"), b.shownIn("Lease")}, `["large","true","","2d"]`)
	Contains(t, b.shownIn("extra"), "9007199254740993")

	for _, bad := range []struct{ name, text, said string }{
		{"bad.tfvars", "size = \"small\"\ncount_of = max(1, 2)", "Line 2 is not"},
		{"twice.tfvars", "size = \"small\"\nsize = \"large\"", "Line 2 sets size a second time"},
		{"latin.tfvars", "password = \"caf\xe9\"", "It is not UTF-8 text"},
		{"tab.yaml", "limits:\n\tcpu: 2", "Line 2: this is not valid YAML"},
		{"empty.json", "", "It has no values"},
	} {
		b.takeFile(bad.name, bad.text)
		b.see("Nothing was taken from " + bad.name + ". " + bad.said)
	}
	b.takeFile("a.tfvars", `# A comment.
password = "p\"\u00e9$${x}" // and another
limits   = { cpu = 2, "note" : <<-END
    two
      lines
    END
}
zones = ["a",
  "b", ]`)
	b.see("The form has the values of a.tfvars")
	Equal(t, b.shownIn("password"), `p"é${x}`)
	Lacks(t, "the form", b.text(), "give these again")
	Contains(t, b.sent(), `zones=["a","b"] limits={"cpu":2,"note":"two\n  lines\n"}`)
	b.takeFile("b.yaml", InUTF16("zones: []\nlimits: {}"))
	b.see("The form has the values of b.yaml")

	b.fill("Stack name", "shop")
	b.do(chromedp.KeyEvent("\r"))
	b.click("Only check the values")
	b.see("The order is valid")
	Equal(t, len(s.Get("/orders").List("items")), "1")
	b.keepOutOfCache()
	b.click("Order")
	b.awaitStatus("Create shop", "Queued")
	Equal(t, s.Get("/orders/2").Text("comment")+", "+s.Stack("shop").Text("owner"), "for the launch, dana")
	Equal(t, s.Stack("shop").At("inputs"),
		`{"extra":{"a":[9007199254740993]},"limits":{},"password":"(sensitive)","public":true,"size":"large","zones":[]}`)

	b.backToForm()
	b.see("You have already placed order 2 from this form.")
	b.fill("Stack name", "another")
	Lacks(t, "a changed form", b.text(), "already placed")

	s.CLI("cancel", "2")
	b.open("/orders/2/edit")
	b.see("The form has the values of order 2", "give them again: password", "large")
	Equal(t, b.shownIn("size")+" "+b.shownIn("On behalf of")+" "+b.shownIn("Group"), "large dana web")
}

const rowsTemplate = `variables:
  - {name: password, type: string, sensitive: true}
  - {name: keys, type: map, sensitive: true}
  - {name: env, type: map, default: {}}
  - {name: args, type: list, default: []}
  - {name: tags, type: map, default: {}}
  - {name: network, type: string, default: none}
  - {name: size, type: number, default: 1}
---
resources:
  - {name: all, input: [{{json .password}}, {{json .keys}}, {{json .env}}, {{json .args}}, {{json .tags}}, {{json .network}}, {{json .size}}]}
`

func TestBrowserUpdateChangesOnlyWhatItsUserDid(t *testing.T) {
	s := Start(t)
	dir := FakeTemplate(t, rowsTemplate)
	s.Publish("rows", dir)
	s.Item("text")
	mate := s.User("mate", "requester", "web")
	mate.Order("text", "net.eu", Object{"text": "vpc-1"}, "succeeded")
	mate.Order("rows", "app", Object{
		"password": "canary-one", "keys": Object{"a": "canary-two", "b": "canary-three"},
		"env": Object{"URL": "db://canary-one", "MODE": "x"}, "args": []string{"-v", "-pcanary-one"},
		"tags": Object{"team": "web"}, "network": Output("net.eu.text"),
	}, "succeeded")
	b := newTab(s)
	b.signIn("dana", "requester", "web")
	b.open("/stacks/app/update")
	b.see("No value is changed", "text = vpc-1")
	Lacks(t, "the page", b.eval("document.documentElement.outerHTML"), "canary")
	Equal(t, b.shownIn("network stack")+" "+b.sent(), "net.eu operation=UpdateStack")

	b.click("Add or change a row of keys")
	b.fill("keys 1 key", "c")
	b.fill("keys 1 value", "canary-four")
	b.click("Remove a row of keys")
	b.fill("keys: key to remove 1", "b")
	b.fill("env 1 value", "y")
	b.click("Add to tags")
	b.fill("tags 2 key", "mine")
	b.fill("tags 2 value", "1")
	b.click("Add an output to tags")
	b.fill("tags 3 key", "serial")
	b.fill("tags stack", "net.eu")
	b.fill("tags output", "serial")

	b.click("Preview")
	b.see("Apply this plan")
	b.click("Add to env")
	b.until(`document.getElementById("preview").hidden`)
	b.click("Remove env 3")

	mate.Update("app", Object{"size": 2, "tags": Object{"team": "web", "theirs": "2"}}, "succeeded")
	b.click("Update")
	b.see("Another order has changed this stack since you opened the form: tags, size.")
	Equal(t, b.shownIn("size")+" "+b.shownIn("tags 2 key"), "2 theirs")
	Equal(t, b.sent(), "operation=UpdateStack keys.b=(removed) keys.c=•••••• env.MODE=y tags.mine=1 "+
		"tags.serial=(the output serial of net.eu)")
	b.click("Remove args 1")
	b.click("Add to args")
	b.fill("args 2", "-q")
	b.inspect("update-moved-on")
	b.click("Update")
	b.awaitStatus("Update app", "Succeeded")
	const rest = `{"a":"canary-two","c":"canary-four"},{"MODE":"y","URL":"db://canary-one"},["-pcanary-one","-q"],` +
		`{"mine":"1","serial":"1","team":"web","theirs":"2"},`
	Equal(t, s.Cloud.Input("app", "thing.all"), `["canary-one",`+rest+`"vpc-1",2]`)
	Equal(t, s.Stack("app").Column("depends_on", "output"), "serial text")

	Rewrite(t, dir, FakeFile, "variables:\n  - {name: added, type: string}"+rowsTemplate[len("variables:"):])
	s.Publish("rows", dir)
	b.open("/stacks/app/update")
	b.fill("Template version", "Move to")
	b.fill("added", "new")
	b.fill("password", "canary-five")
	b.see("This replaces all of the stack's hidden value")
	b.fill("How to give network", "Value")
	b.fill("How to give size", "Another stack's output")
	b.fill("size stack", "net.eu")
	b.fill("size output", "serial")
	Equal(t, b.copied("Copy as CLI command"), "cmpd update app --template-version latest --set added=new "+
		"--set-output size=net.eu.serial --unset network --var-file secrets.tfvars")
	b.do(chromedp.Reload())
	Equal(t, b.shownIn("added")+" "+b.shownIn("size stack"), "new net.eu")
	b.fill("password", "canary-five")
	b.click("Update")
	b.awaitStatus("Update app", "Succeeded")
	Equal(t, s.Cloud.Input("app", "thing.all"), `["canary-five",`+rest+`"none",1]`)
	Equal(t, s.Stack("app").At("behind"), "false")
}

func TestBrowserBackToAnUpdateUndoesNoLaterOne(t *testing.T) {
	s := Start(t)
	s.Publish("rows", FakeTemplate(t, rowsTemplate))
	mate := s.User("mate", "requester", "web")
	mate.Order("rows", "app", Object{"password": "canary-one", "keys": Object{}, "size": 2}, "succeeded")
	b := newTab(s)
	b.signIn("dana", "requester", "web")
	b.open("/stacks/app/update")
	b.fill("size", "3")
	b.keepOutOfCache()
	b.open("/stacks")
	mate.Update("app", Object{"size": 4}, "succeeded")
	b.backToForm()
	b.see("since you opened the form: size.", "Your change of size would replace that order's.")
	b.click("Update")
	b.see("Nothing was sent, because the stack has changed. Press again to go on.")

	for i, buttons := range [][]string{{"Update"}, {"Preview", "Apply this plan"}} {
		b.fill("size", fmt.Sprint(10+i))
		b.keepOutOfCache()
		for _, button := range buttons {
			b.click(button)
		}
		b.awaitStatus("Update app", "Succeeded")
		mate.Update("app", Object{"size": 5}, "succeeded")
		b.backToForm()
		b.see(fmt.Sprintf("You placed order %d from this form.", 3+3*i))
		Equal(t, b.shownIn("size")+" "+b.sent(), "5 operation=UpdateStack")
		Lacks(t, "the form", b.text(), "Nothing has been sent")
	}
	b.inspect("update-after-back")
}
