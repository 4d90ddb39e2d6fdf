package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const serviceItem = `title: Web service
description: Replicas, a database and a network.
category: Compute
icon: server
lease: {default: 3d, max: 30d}
fields:
  name: {label: Service name}
  tier: {label: Tier, group: Billing}
  plan: {label: Plan, group: Billing, pool: {name: Plans, filter: {tier: tier}}}
---
kind: ResourcePool
name: Plans
options: [{value: free, label: Free}, {value: team, label: Team, when: {tier: standard}}]
---
kind: ResourceBlock
name: Local Datacenter
interfaces:
  - name: Scaling
    operations:
      - name: Scale
        parameters: [{name: to, label: Copies, type: number, required: true, sets: replicas}]
        steps: [{name: apply, block: Local Datacenter, operation: CreateStack}]`

// copied presses a button, and gives what it puts on the clipboard.
func (b *tab) copied(button string) string {
	b.t.Helper()
	b.eval(`void (window.clip = "", navigator.clipboard.writeText = async text => { clip = text; })`)
	b.click(button)
	b.until("clip")
	return b.eval("clip")
}

func (b *tab) awaitStatus(title, status string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelector("h1").innerText === %q && document.querySelector("#page-head .status")?.innerText === %q`, title, status))
}

func TestBrowserJourneyOfARequester(t *testing.T) {
	s := StartProcess(t)
	b := newTab(s)
	b.signIn("dana", "requester", "web")
	for path, advice := range map[string]string{"/catalog": "nothing for you to order", "/stacks": "No stacks yet",
		"/orders": "No orders yet"} {
		b.open(path)
		b.see(advice)
	}
	s.Publish("service", Must(filepath.Abs("testdata/service")), serviceItem)
	s.Item("text", "title: <b>Notes</b>", "category: Storage", "icon: bucket")
	b.open("/catalog")
	b.see("<b>Notes</b>")
	b.inspect("catalog")
	b.fill("Search the catalog", "DATABASE")
	b.click("Search")
	b.until(`document.querySelectorAll(".item").length === 1`)
	b.click("Web service")
	b.see("A service", "a diagram")
	Equal(t, b.eval(`document.querySelectorAll("#readme img, #groups [open]").length`), "0")

	const secret, hostile = "canary-5e1f-portal", `it's <img src=x onerror="throw 1"> $HOME`
	b.fill("Stack name", "shop")
	b.fill("Service name", "Shop!")
	b.fill("password", secret)
	b.click("Add to listeners")
	b.fill("port", "eighty")
	b.click("Billing")
	b.fill("Tier", "standard")
	b.fill("Plan", "Team")
	b.fill("Find a setting", "quota")
	b.fill("quota", "9007199254740993")
	b.fill("Find a setting", "note")
	b.fill("note", hostile)
	b.fill("Find a setting", "tags")
	b.click("Add to tags")
	b.click("Order")
	b.see("Give a key")
	b.fill("tags 1 key", "cost.center")
	b.fill("tags 1 value", "007")
	b.click("Order")
	b.see("Use small letters only, please.", "This must be a number")
	Equal(t, b.eval(`[...document.querySelectorAll("[aria-invalid]")].map(e => e.value)`), `["Shop!","eighty"]`)
	b.inspect("form-errors")
	b.fill("Service name", "shop")
	b.fill("port", "80")

	// The copied line is split by a real shell, and asks for what the form does.
	words := Must(exec.Command("sh", "-c", `cmpd() { printf '%s\n' "$@"; }; `+b.copied("Copy as CLI command")).Output())
	Equal(t, strings.Contains(string(words), secret), "false")
	line := strings.Replace(strings.TrimSpace(string(words)), "secrets.tfvars",
		Write(t, "s.tfvars", `password = "other"`)+"/s.tfvars", 1)
	s.CLI(append(strings.Split(line, "\n"), "--stack", "twin")...)

	b.fill("Find a setting", "")
	b.click("Preview")
	b.see("4 to create")
	b.inspect("form-preview")
	b.click("Apply this plan")
	b.awaitStatus("Create shop", "Succeeded")
	b.see("4 of 4 done", "Apply complete!")
	b.inspect("order")
	given := s.Stack("shop").At("outputs.given")
	Equal(t, given.At("listeners").String()+given.Text("quota")+given.Text("tags")+given.Text("plan")+
		given.Text("note"),
		`[{"hosts":null,"port":80,"tls":true}]9007199254740993{"cost.center":"007"}team`+hostile)
	Equal(t, s.Stack("twin").At("outputs.given"), given.String())
	var sent []string
	for _, input := range s.Get("/stacks/shop/diff").List("inputs") {
		sent = append(sent, input.Text("path"))
	}
	Equal(t, strings.Contains(fmt.Sprint(sent), "replicas") || strings.Contains(fmt.Sprint(sent), "public"), "false")

	b.click("Open the stack")
	b.see("https://shop.example.com", "database", "in 3 days")
	Equal(t, strings.Contains(b.eval("document.documentElement.outerHTML"), secret), "false")
	b.inspect("stack")
	Equal(t, b.copied("Copy url")+" "+b.copied("Copy password"), "https://shop.example.com "+secret)
	b.click("Reveal password")
	b.see(secret)
	b.click("Extend")
	b.fill("By", "60d")
	b.click("Extend")
	b.see("lives for 30d at most")
	b.fill("By", "2d")
	b.click("Extend")
	b.see("in 5 days")

	b.click("Update")
	b.until(`document.querySelector("[aria-label='tags 1 value']")?.value === "007"`)
	Equal(t, strings.Contains(b.eval("document.documentElement.outerHTML"), secret), "false")
	b.click("Use the default: note")
	b.fill("Find a setting", "outside")
	b.click("public")
	Equal(t, b.copied("Copy as CLI command"), "cmpd update shop --set public=true --unset note")
	b.fill("Find a setting", "")
	b.click("Settings that this stack has")
	b.inspect("update")
	b.click("Update")
	b.awaitStatus("Update shop", "Succeeded")
	Equal(t, s.Get("/stacks/shop/outputs/password").Text("value"), secret)
	b.click("Open the stack")
	b.click("Scale")
	b.fill("Copies", "1")
	b.click("Scale")
	b.awaitStatus("Scale shop", "Succeeded")
	b.click("Open the stack")
	b.click("Revisions")
	b.see("From revision 2 to 3", "terraform_data.replica[1]")
	b.click("Revision 2")
	b.see("From revision 1 to 2", "public")
	b.inspect("revisions")
	b.open("/stacks")
	b.see("shop")
	b.inspect("stacks")

	b.click("shop")
	b.click("Destroy")
	b.fill("Type the stack's name", "shoe")
	Equal(t, b.eval("found.form.checkValidity()"), "false")
	b.fill("Type the stack's name", "shop")
	b.click("Destroy the stack")
	b.awaitStatus("Destroy shop", "Succeeded")
	b.open("/orders")
	b.inspect("orders")
}

func TestBrowserFollowsALongOrderToItsEnd(t *testing.T) {
	s := StartProcess(t)
	s.Item("slow")
	s.Item("partial")
	b := newTab(s)
	b.signIn("kim", "operator")
	dir := t.TempDir()
	order := s.Place("slow", "slow", Object{"dir": dir, "seconds": 600})
	b.open("/orders/1")
	b.see("3 of 4 done", "terraform_data.slow: Creating")

	// Lines reach a page from the table, whoever wrote them.
	Must(s.Database().Exec(t.Context(), `
		INSERT INTO order_logs SELECT $1::text, (SELECT max(until) FROM order_logs) + length(data), data
		FROM (SELECT convert_to(string_agg('line <b>' || n || E'\n', ''), 'UTF8') AS data FROM generate_series(1, 50000) n) chunk`, order.Text("id")))
	b.click("Cancel the order")
	b.see("Let it go on")
	b.click("Stop it")
	b.awaitStatus("Create slow", "Cancelled")
	b.fill("Search the log", "<B>4999")
	b.see("11 of 50,0", "line <b>49999")
	b.fill("Search the log", "")
	b.until(`document.querySelectorAll(".line").length > 20 && document.querySelectorAll(".line").length < 200`)
	Rewrite(t, dir, "go", "")
	b.click("Retry")
	b.awaitStatus("Create slow", "Succeeded")

	s.Order("partial", "half", nil, "failed")
	Must(s.Database().Exec(t.Context(),
		`INSERT INTO unsettled SELECT id, 'aws_vpc.lost', stack_id, '', 'begun' FROM orders WHERE status = 'failed'`))
	b.open("/stacks/half")
	b.inspect("stack-failed")
	b.click("It is absent")
	b.click("Settle as absent")
	b.until(`!document.body.innerText.includes("aws_vpc.lost")`)
	b.click("See the order")
	b.until(`document.querySelector("#live > :first-child")?.innerText.includes("exit status 1") && document.querySelector(".line.bad")`)
	b.inspect("order-failed")
}

func TestBrowserFoldsAwayHundredsOfVariables(t *testing.T) {
	s := StartProcess(t)
	module := `variable "last" { type = string }`
	for i := range 250 {
		module = fmt.Sprintf("variable \"v%d\" {\n type = list(object({ port = optional(number, 443) }))\n default = [{}]\n}\n", i) + module
	}
	s.Publish("large", Write(t, "main.tf", module))
	b := newTab(s)
	b.signIn("dana", "requester")
	b.open("/catalog/large")
	shown := `[...document.querySelectorAll(".variable")].filter(e => e.checkVisibility()).map(e => e.querySelector(".label").innerText)`
	Equal(t, b.eval(shown), `["last"]`)
	b.fill("Find a setting", "v249")
	Equal(t, b.eval(shown), `["last","v249"]`)
	b.fill("How to give v249", "JSON")
	b.fill("v249", `[{"port": 1}, {"port": 2}]`)
	b.fill("How to give v249", "Value")
	b.click("Remove v249 1")
	Equal(t, b.copied("Copy as CLI command"),
		`cmpd order large --account local --location local --set 'v249=[{"port":2}]'`)
}
