package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// valueOf gives what the control with that label holds.
func (b *tab) valueOf(label string) string {
	b.t.Helper()
	b.until(fmt.Sprintf(find, "input, textarea, select", jsonval.Quote(label)))
	return b.eval("found.value")
}

// errorAt waits until the control with that label is marked, and described by an error that has the text.
func (b *tab) errorAt(label, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(find, "[aria-invalid=true]", jsonval.Quote(label)) +
		`&& document.getElementById(found.getAttribute("aria-describedby").split(" ")[0]).innerText.includes(` +
		jsonval.Quote(text) + `)`)
}

const recordsAVM = `function processResponse(response) {
  gs.info("<img src=x onerror='throw 1'> " + JSON.parse(JSON.parse(response).terraform.state).resources.length);
  return JSON.stringify([{cmdb_ci_vm_instance: {attributes: {object_id: "i-1", name: "drafted", cpus: 2}}}]);
}`

func TestBrowserScriptEditor(t *testing.T) {
	s := StartProcess(t)
	s.Publish("shop", Write(t, "main.tf", threeTiers))
	s.Order("shop", "storefront", nil, "succeeded")
	b := newTab(s)
	b.signIn("dee", "designer, operator")

	b.open("/designer/scripts")
	b.fill("Stack", "storefrnt")
	b.click("Run")
	b.errorAt("Stack", "storefrnt")
	b.fill("Stack", "storefront")
	b.click("Run")
	b.see("would change no CI")
	b.fill("Stack", "")
	state := Write(t, "state", jsonval.Text(s.Get("/stacks/storefront/state").Any))
	b.do(chromedp.SetUploadFiles("#state", []string{filepath.Join(state, "state")}, chromedp.ByQuery))
	b.fill("Account", "local")
	b.fill("Location", "attic")
	b.click("Run")
	b.see("terraform_data.balancer")
	b.until(`document.getElementById("outcome").textContent.includes("attic")`)
	b.open("/designer/scripts?stack=storefront")
	b.fill("Source", "function processResponse() {\n  var a = 1;\n  missing();\n}")
	b.click("Run")
	b.see("An order would fail", "missing is not defined", "Line 3: the dry run failed here")
	b.fill("Name", "Terraform Deploy Processor")
	b.click("Save")
	b.errorAt("Name", "exists already")
	b.fill("Name", "Record 100% #1")
	b.fill("Source", "function processResponse() {\n  var = 1;\n}")
	b.click("Save")
	b.see("Line 2: ")
	b.fill("Source", recordsAVM)
	b.click("Run")
	b.see("It would change 1 CI", "drafted", "<img src=x onerror='throw 1'> 4")
	b.inspect("designer-script")
	Equal(t, s.CIs("class=vm_instance", "name"), "[]")
	const route = "/scripts/Record%20100%25%20%231"
	s.Expect(404, "GET "+route, nil)
	b.click("Save")
	b.see("Saved as version 1")
	Equal(t, s.Get(route).At("source"), recordsAVM)
	Equal(t, b.valueOf("Stack"), "storefront")

	b.fill("Description", "Twice")
	b.click("Save")
	b.see("Saved as version 2")
	s.Expect(200, "PUT "+route, Object{"type": "response_processor", "source": recordsAVM + " // theirs"})
	b.fill("Source", recordsAVM+" // mine")
	b.click("Save")
	b.see("Somebody else has saved version 3")
	b.inspect("designer-conflict")
	Equal(t, b.valueOf("Source"), recordsAVM+" // mine")
	Equal(t, s.Get(route).At("source"), recordsAVM+" // theirs")
	b.click("Replace theirs with mine")
	b.see("Saved as version 4")
	Equal(t, s.Get(route).At("source"), recordsAVM+" // mine")

	b.open("/designer/scripts")
	b.fill("Type", "Step")
	b.fill("Parameters", "{name")
	b.click("Run")
	b.errorAt("Parameters", "not JSON")
	b.fill("Parameters", `{"name": "WEB"}`)
	b.click("Run")
	b.see(`"name": "web"`)
	b.fill("Type", "Cloud script")
	b.click("Run")
	b.see("It returns\n\"apply\"")
	b.fill("Type", "Include")
	b.fill("Name", "Names")
	b.fill("Function", "short")
	b.fill("Arguments", `["a-name-that-is-too-long"]`)
	b.click("Run")
	b.see(`"a-name-that-is-"`)
}

// network has every field that the designer has no control for, and values that are not text.
const network = `
{kind: Script, name: Echo, type: step, source: "function execute(parameters) { return parameters; }"}
---
kind: ResourceBlock
name: Network
interfaces:
  - name: Addresses
    operations:
      - name: Take
        set: {note: taken}
        parameters: [{name: subnet, description: Where, type: string, default: office, options: [office, lab]}]
        steps:
          - name: first
            script: Echo
            parameters: {big: 12345678901234567890, empty: "", count: 1, tags: {in: "${parameter.subnet}", on: true}}
            undo: {name: back, script: Echo}
            keep_after_apply: true
          - {name: second, script: Echo, read_only: true}
        outputs: {Count: "${Scripts.Echo.Output.resp.count}"}
`

// answerAt waits until the tester shows the text under the control with that label.
func (b *tab) answerAt(label, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(find, "textarea", jsonval.Quote(label)) +
		`?.parentNode.querySelector(".answer")?.textContent.includes(` + jsonval.Quote(text) + `)`)
}

func TestBrowserBlockDesigner(t *testing.T) {
	s := StartProcess(t)
	s.Publish("shop", Write(t, "main.tf", threeTiers))
	s.Order("shop", "storefront", nil, "succeeded")
	s.Apply(network)
	const route, take = "/resource-blocks/Network", "interfaces.0.operations.0"
	before := s.Get(route).Text(take)
	b := newTab(s)
	b.signIn("dee", "designer, operator")

	b.open("/designer/blocks/Network")
	b.click("Move step 1 down")
	Equal(t, b.eval("document.activeElement.ariaLabel"), "Move step 2 up")
	b.click("Remove step 2")
	b.click("Put step 2 back")
	b.click("Save")
	b.see("Saved as version 2")
	Equal(t, s.Get(route).At(take+".steps.1.name"), "first")
	b.click("Move step 2 up")
	b.click("Save")
	b.see("Saved as version 3")
	Equal(t, s.Get(route).At(take), before)

	b.click("Show values")
	b.errorAt("Stack", "Choose a stack")
	b.fill("Stack", "storefront")
	b.fill("Expression", "${Stack.items[terraform_data.network].status} in ${parameter.StackName}")
	b.click("Show values")
	b.answerAt("Expression", `"active in storefront"`)
	b.answerAt("tags", `"in": "office"`)
	b.answerAt("big", "12345678901234567890")
	b.answerAt("Count", "Known only in an order")
	b.fill("Value of subnet", "lab")
	b.answerAt("tags", `"in": "lab"`)
	b.fill("Condition", "'${parameter.Location}' == 'nowhere'")
	b.answerAt("Condition", "false")
	b.fill("count", "2")
	b.inspect("designer-block")

	b.click("Add operation")
	b.fill("Operation name", "Apply")
	b.click("Add step")
	b.fill("Step name", "terraform")
	b.fill("Method", "ExecuteCommand")
	b.see("ProviderParameters", "NodeAddress")
	b.fill("NodeAddress", "${parameter.Location")
	b.click("Add processor")
	b.click("Take")
	b.click("Save")
	b.errorAt("NodeAddress", "not closed")
	b.errorAt("Script", "required")
	b.errorAt("Processor 1", "Choose one")
	b.inspect("designer-block-errors")
	b.click("Remove processor 1")
	b.fill("Calls", "Another operation")
	b.fill("Block", "Network")
	b.fill("Operation", "Take")
	b.see("Take has no such parameter")
	b.click("Remove NodeAddress")
	b.fill("subnet", "lab")
	b.click("Save")
	b.see("Saved as version 4")
	Equal(t, s.Get(route).At(take+".steps.0.parameters.count").Any == Number("2"), "true")
	Equal(t, s.Get(route).At("interfaces.0.operations.1.steps"),
		`[{"block":"Network","name":"terraform","operation":"Take","parameters":{"subnet":"lab"},"type":"operation"}]`)

	b.open("/designer/blocks/Local Datacenter")
	b.see("As shipped")
	b.click("Remove operation")
	b.fill("Description", "Ours")
	b.click("Save")
	b.see("As shipped again: CreateStack", "Saved as version 1")

	b.click("Duplicate")
	b.fill("Name", "Copy")
	b.click("Save")
	b.see("Saved as version 1")
	Equal(t, s.Get("/resource-blocks/Copy").At("interfaces"),
		s.Get("/resource-blocks/Local%20Datacenter").Text("interfaces"))

	b.click("Sign out")
	b.see("User name")
	b.signIn("aud", "auditor")
	b.open("/designer/blocks/Network")
	b.click("Apply")
	b.see("You can read this block", "Network · Take")
	Equal(t, b.eval(`document.querySelectorAll("main :is(input:read-write, textarea:read-write, select:enabled, button:not(.menu-link))").length`), "0")
	b.open("/designer/scripts/Echo")
	Equal(t, b.eval(`document.querySelector(".editor textarea").readOnly`), "true")
	b.open("/designer/items/shop")
	b.see("You can read this item")
	b.until(`document.getElementById("as-seen-fields").children.length`)
	read := s.PageReader("req", "requester")
	for _, path := range []string{"blocks", "blocks/Network", "blocks?from=Network", "scripts", "scripts/Echo"} {
		status, _ := read("/designer/" + path)
		Equal(t, status, "403")
	}
}
