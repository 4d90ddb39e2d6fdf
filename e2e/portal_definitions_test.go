package e2e

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const quotaYAML = "kind: Quota\nname: web\nuser: admin\nmax_stacks: "

// marked waits until the editor marks a line, and says this of it.
func (b *tab) marked(line, message string) {
	b.t.Helper()
	b.see("Line " + line + ": " + message)
	Equal(b.t,
		b.eval(`[...document.querySelectorAll(".editor-code > div")].findIndex(row => row.matches(".marked")) + 1`),
		line)
}

func TestBrowserEditsADefinitionBesideAnother(t *testing.T) {
	s := StartProcess(t)
	b := newTab(s)
	b.signIn("ada", "admin")
	b.click("Definitions")
	b.see("Resource mappings", "shipped")
	b.inspect("definitions")
	b.click("Quotas")
	b.see("There are no quotas yet")
	b.click("New quota")
	for _, bad := range [][3]string{
		{"kind: Quota\nname: web\n\tuser: admin", "3", "this is not valid YAML"},
		{"", "1", "there is no definition here"},
		{"name: web\nkind: Group", "2", "kind: on this page it must be Quota"},
		{"kind: Quota\nname: ..", "2", "name: a name is required"},
		{quotaYAML + "1\n---\nkind: Group", "6", "a second definition starts here"},
		{quotaYAML + "1\ndescription: {env: HOME}", "5", "description: this must be text"},
		{quotaYAML + "many\n\nlimit: 1", "4", "max_stacks: this must be a whole number"},
	} {
		b.fill("YAML", bad[0])
		b.click("Create")
		b.marked(bad[1], bad[2])
	}
	b.inspect("definition-new")
	b.click("Line 6")
	b.marked("6", `limit: unknown field "limit"`)
	b.fill("YAML", quotaYAML+"5")
	b.click("Check")
	b.see("No problems")
	s.Expect(404, "GET /quotas/web", nil)
	b.click("Create")
	b.see("Version 1, saved by ada")

	// Another saves first.
	const hostile = `<img src=x onerror="throw 1">`
	s.Apply(quotaYAML + "5\ndescription: " + hostile)
	b.fill("YAML", quotaYAML+"7")
	b.click("Save")
	b.see("admin saved version 2 while you were editing", "+ description: "+hostile)
	Equal(t, b.eval(`document.getElementById("yaml").value`), quotaYAML+"7")
	Equal(t, s.Get("/quotas/web").At("max_stacks"), "5")
	b.inspect("definition-conflict")
	s.Apply(quotaYAML + "6")
	b.click("Replace theirs with mine")
	b.see("admin saved version 3 while you were editing", "+ max_stacks: 6")
	b.click("Replace theirs with mine")
	b.see("Version 4, saved by ada")
	Equal(t, s.Get("/quotas/web").At("max_stacks"), "7")

	b.click("Versions")
	b.see("Version 3 → Version 4", "- max_stacks: 6", "+ max_stacks: 7")
	b.fill("From", "Version 2")
	b.click("Compare")
	b.see("Version 2 → Version 4", "- description: "+hostile, "- max_stacks: 5")
	b.inspect("definition-versions")
	b.click("Restore version 1")
	b.see("This is an earlier version")
	b.click("Save")
	b.see("Version 5, saved by ada")
	Equal(t, s.Get("/quotas/web").At("max_stacks"), "5")

	// Neither a copy nor a deletion goes over what it has not seen.
	b.click("Duplicate")
	b.see("New quota")
	b.fill("YAML", quotaYAML+"9")
	b.click("Create")
	b.marked("2", "name: Quota web exists already")
	b.fill("YAML", strings.Replace(quotaYAML, "web", "a b?#%", 1)+"9")
	b.click("Create")
	b.see("a b?#%", "Version 1, saved by ada")
	s.Expect(204, "DELETE /quotas/a%20b%3F%23%25", nil)
	b.click("Save")
	b.see("admin deleted this while you were editing")
	b.click("Create it again from mine")
	b.see("Version 3, saved by ada")
	b.open("/definitions/quotas/web")
	s.Apply(quotaYAML + "8")
	b.click("Delete")
	b.click("Delete")
	b.see("has changed since it was read")
	b.click("Cancel")
	b.fill("YAML", quotaYAML+"1")
	b.click("Save")
	b.click("Discard mine")
	b.see("Version 6, saved by admin")
	Equal(t, b.eval(`document.getElementById("yaml").value`), quotaYAML+"8\n")
	b.click("Delete")
	b.click("Delete")
	b.until(`location.pathname === "/definitions/quotas"`)
	s.Expect(404, "GET /quotas/web", nil)

	b.open("/definitions/credential-mappings/aws")
	b.see("It comes with cmpd")
	b.fill("YAML", b.eval(`document.getElementById("yaml").value`)+"description: 1.0\n")
	b.click("Save")
	b.see("Shipped, changed")
	b.click("Credential mappings")
	b.see("AWS Datacenter · 1.0", "Shipped")
	b.inspect("definitions-list")
	b.fill("Origin", "Yours")
	b.until(`document.querySelectorAll("tbody tr").length === 1`)
	b.fill("Search", "azure")
	b.click("Filter")
	b.see("None matches")
	b.open("/definitions/credential-mappings/aws/versions")
	b.see("As shipped → Version 1", `+ description: "1.0"`)
	b.click("Revert to shipped")
	b.click("Revert to shipped")
	b.see("It comes with cmpd")
}
