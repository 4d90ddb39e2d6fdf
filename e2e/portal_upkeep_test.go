package e2e

import (
	"net/url"
	"strings"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

// download gives the name and the content of the file behind the link with that text.
func (b *tab) download(text string) string {
	b.t.Helper()
	b.until(`window.found = [...document.querySelectorAll("a[download]")].find(a => a.textContent.trim() === "` + text + `")`)
	return b.eval(`fetch(found.href).then(async reply => [reply.status, found.download, await reply.text()].join(" "))`)
}

func TestBrowserLooksAfterAStack(t *testing.T) {
	s := Start(t)
	s.Item("text", "lease: {default: 1h}")
	s.Apply("{kind: ServiceAccount, name: other, cloud: local}")
	receiver := NewService(t, Answer(500, strings.Repeat("unavailable", 20)))
	s.Apply(`{kind: Notifier, name: tickets, type: webhook, url: "` + receiver.URL + `", secret: hush-hush-hush-hush, events: ["order.*"]}`)
	s.CLI("order", "text", "--stack", "giver", "--account", "local")
	s.CLI("order", "text", "--stack", "taker", "--account", "other", "--set-output", "text=giver.text")
	s.Apply("{kind: Policy, name: never-on-a-friday, stage: order, action: deny, operations: [CreateStack], message: Not on a Friday.}")
	Contains(t, s.CLI("notifier", "deliveries"), " EVENT ", " STACK ")
	b := newTab(s)
	b.signIn("kim", "admin")

	b.open("/stacks")
	b.fill("Account", "other")
	b.click("Filter")
	b.until(`location.search.includes("account=other")`)
	b.see("taker")
	Lacks(t, "the stacks of one account", b.text(), "giver")

	b.open("/stacks/giver")
	day := time.Now().AddDate(0, 0, 9).Format(time.DateOnly)
	b.click("Extend")
	b.fill("Or until", day)
	b.click("Extend")
	b.until(`!document.querySelector("dialog[open]")`)
	Equal(t, Must(time.Parse(time.RFC3339, s.Stack("giver").Text("lease_expires_at"))).UTC().Format(time.DateTime),
		day+" 00:00:00")

	b.open("/orders/1")
	Contains(t, b.download("State after this order"), "200 order-1.tfstate {", "note")
	s.SQL(`INSERT INTO states SELECT order_id, true, stack_id, fence, serial, lineage, sealed_state FROM states`)
	b.open("/stacks/giver")
	Contains(t, b.download("Download it"), "200 giver-set-aside.tfstate {", "note")
	b.click("Give it up")
	b.click("Give up")
	b.until(`!document.body.innerText.includes("A state is set aside")`)

	b.click("Destroy")
	b.fill(typeTheName, "giver")
	b.click("Destroy the stack")
	b.until(`document.querySelector("dialog[open] [data-problem]")?.innerText.includes("taker")`)
	b.click("Even if other stacks take its outputs")
	b.click("Destroy the stack")
	b.awaitStatus("Destroy giver", "Succeeded")

	for page, shows := range map[string]string{
		"policies/never-on-a-friday/verdicts": "giver", "notifiers/tickets/deliveries": "unavailable",
	} {
		b.open("/definitions/" + page)
		b.see(shows)
		b.inspect(page)
		b.tablesFit()
	}
}

func TestBrowserImportsACloudFormationStackByItsName(t *testing.T) {
	s := StartProcess(t)
	useStandIn(s).Do(t, "CreateStack", url.Values{
		"StackName": {"ByHand"}, "TemplateBody": {appTemplate},
		"Parameters.member.1.ParameterKey": {"Name"}, "Parameters.member.1.ParameterValue": {"old"},
	})
	b := newTab(s)
	b.signIn("kim", "operator")
	b.open("/imports/app")
	b.fill("Stack name", "shop")
	b.click("Preview the import")
	b.see("no CloudFormation stack named shop")
	b.fill("Its name in the cloud", "ByHand")
	b.fill("Name", "old")
	b.click("Preview the import")
	b.see("Import this stack")
	b.inspect("import-by-name")
	b.click("Import this stack")
	b.awaitStatus("Import shop", "Succeeded")
	Equal(t, s.CIs("stack=shop", "name"), `["Host","old","old-data"]`)
}
