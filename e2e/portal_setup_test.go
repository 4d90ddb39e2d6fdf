package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	. "cmpd/internal/server/servertest"
)

// choose gives a file, or a folder, to the file control that shows.
func (b *tab) choose(path string) {
	b.t.Helper()
	const control = `:is(dialog[open], .card.definition-form) [type=file]:enabled`
	b.until(`document.querySelector("` + control + `")`)
	b.do(chromedp.SetUploadFiles(control, []string{path}, chromedp.ByQuery))
	b.until(`document.querySelector("` + control + `").files.length`)
}

// refusedAt waits until the control of that name has the focus, and is described by an error with this text.
func (b *tab) refusedAt(name, text string) {
	b.t.Helper()
	b.see(text)
	Equal(b.t, b.eval(`document.activeElement.name`), name)
	Contains(b.t,
		b.eval(`document.getElementById(document.activeElement.getAttribute("aria-describedby").split(" ")[0]).innerText`), text)
}

func TestBrowserAddsACredentialAndAnAccount(t *testing.T) {
	s := StartProcess(t)
	aws := startMoto(t)
	s.Apply("{kind: Group, name: web}")
	b := newTab(s)
	b.signIn("ada", "admin")
	b.open("/new/credentials")
	b.fill("Name", "aws-dev")
	b.fill("Access key", "EXAMPLE")
	b.fill("Secret key", "hush-hush")
	Equal(t, b.eval("found.type"), "password")
	b.inspect("new-credential")
	b.click("Create")
	b.see("Version 1, saved by ada", "A secret is never shown")
	Equal(t, b.eval(`document.documentElement.outerHTML.includes("hush")`), "false")

	b.click("Add an account")
	b.see("New service account")
	b.fill("Name", "local")
	b.fill("Account ID", "1234-5678-9012")
	b.fill("Locations", "us-east-1 eu-west-1, eu-west-1, eu-west-1")
	b.fill("Environment", "nonsense")
	b.click("web")
	b.click("Create")
	b.refusedAt("name", "ServiceAccount local exists already")
	b.errorAt("Account ID", "12 digits")
	b.errorAt("Locations", "is not one location")
	b.see("is listed twice")
	b.errorAt("Environment", "Line 1 must read NAME=VALUE")
	b.inspect("new-account")
	b.fill("Name", "dev")
	b.fill("Account ID", "123456789012")
	b.fill("Environment", "AWS_ENDPOINT_URL="+aws.url+"\n\nNOTE = a=b")
	b.fill("Locations", "eu-west-1, us-east-1,")
	b.click("Create")
	b.see("Version 1, saved by ada")
	account := s.Get("/service-accounts/dev")
	Equal(t, []any{account.Text("cloud"), account.Text("credential"), account.Text("env.NOTE")},
		`["aws","aws-dev","a=b"]`)
	Equal(t, account.Text("locations")+account.Text("groups"), `["eu-west-1","us-east-1"]["web"]`)

	// Changing one secret keeps the other.
	b.open("/definitions/credentials/aws-dev")
	b.fill("YAML", strings.Replace(b.eval(`document.getElementById("yaml").value`), "secret_key: {set: true}",
		"secret_key: hush-again", 1))
	b.click("Save")
	b.see("Version 2, saved by ada")
	b.click("Test")
	b.see("The test passed", "in the AWS account 123456789012")
	Equal(t, aws.takeSigners(), `["EXAMPLE in eu-west-1"]`)
	b.inspect("credential-test")
	aws.owners.Store("EXAMPLE", "999999999999")
	b.click("Test")
	b.see("The test failed", "999999999999")
	s.Apply("{kind: Credential, name: next, type: aws, fields: {access_key: NEXT, secret_key: hush-next}}")
	b.open("/definitions/credentials/next")
	b.click("Try in another account")
	b.fill("Account", "dev")
	b.click("Test")
	b.see("The test passed", "Account dev")

	b.open("/new/credentials")
	b.fill("Name", "own")
	b.fill("Access key", "left behind")
	b.fill("Type", "Another")
	b.fill("Name of the type", "shelf")
	b.click("Add a field")
	for _, n := range []string{"1", "2"} {
		b.fill("Name of field "+n, "token")
		b.fill("Value of field "+n, "hush")
	}
	b.click("Create")
	b.refusedAt("fields.token", "Two fields have this name")
	b.fill("Name of field 2", "user")
	b.click("Create")
	b.see("Version 1, saved by ada")
	Equal(t, s.Get("/credentials/own").Text("type")+s.Get("/credentials/own").Text("fields"),
		`shelf{"token":{"set":true},"user":{"set":true}}`)
}

func TestBrowserTurnsASourceIntoAnItem(t *testing.T) {
	s := StartProcess(t)
	long := "ünï/" + strings.Repeat("long/", 30) + "app"
	dir := Write(t, "web/main.tf", `output "text" { value = file("${path.module}/text") }`, "web/text",
		strings.Repeat("x", 512),
		"web/empty", "", "web/terraform.tfstate", "{}", "broken/main.tf", "variable {", long+"/main.tf",
		`output "a" { value = 1 }`)
	b := newTab(s)
	b.signIn("des", "designer")
	b.click("Templates")
	b.click("New config provider")
	b.fill("Name", "infra")
	b.fill("Git URL", "file://"+filepath.Join(dir, "missing"))
	b.click("Create")
	b.until(`document.activeElement.name === "source" && document.activeElement.ariaInvalid`)
	b.click("A tar.gz archive")
	b.choose(filepath.Join(dir, "web/text"))
	b.click("Create")
	b.refusedAt("source", "The source is not a tar.gz archive")
	b.click("A folder")
	b.choose(dir)
	b.inspect("new-provider")
	b.click("Create")
	b.see("Broken", "broken/main.tf", long)
	b.inspect("templates")
	s.Apply("{kind: ConfigProvider, name: by-cli, source: " + dir + "}")
	Equal(t, s.Get("/config-providers/infra").At("source"), s.Get("/config-providers/by-cli").Text("source"))

	b.click("Make a catalog item of web")
	b.fill("Title", "A web server")
	b.fill("Category", "Servers")
	b.fill("Lease", "soon")
	b.click("Create")
	b.until(`document.activeElement.name === "lease"`)
	b.inspect("new-item")
	b.fill("Lease", "7d")
	b.click("Create")
	b.see("A web server · infra · web")
	Equal(t, s.Get("/catalog-items/web").Text("category")+s.Get("/catalog-items/web").Text("lease"),
		`Servers{"default":"7d"}`)
	s.Order("web", "first", nil, "succeeded")
	Equal(t, s.Stack("first").At("outputs.text"), strings.Repeat("x", 512))

	Rewrite(t, dir, "broken/main.tf", `output "a" { value = 1 }`)
	archive := filepath.Join(t.TempDir(), "source.tar.gz")
	Must(exec.Command("tar", "czf", archive, "-C", dir, ".").Output())
	b.open("/templates?provider=infra")
	b.see("offered as")
	b.click("Upload to infra")
	b.click("A tar.gz archive")
	b.choose(archive)
	b.inspect("templates-upload")
	b.click("Upload")
	b.until(`document.querySelector("[aria-label='Make a catalog item of broken']")`)

	repo := NewRepo(t, t.TempDir(), "repo", "one/main.tf", says("one"))
	b.click("New config provider")
	b.fill("Name", "from-git")
	b.fill("Git URL", repo.URL())
	b.click("Create")
	b.see(repo.Git("rev-parse", "HEAD")[:8])
	commit := repo.Commit("two/main.tf", "terraform {\n  backend \"s3\" {}\n}")
	b.click("Discover from-git")
	b.see(commit[:8], "1 warning", "block is overridden")
	repo.Git("update-ref", "-d", "refs/heads/main")
	b.click("Discover from-git")
	b.see("The last discovery failed", "1 warning")
}
