package e2e

import (
	"crypto/md5"
	"fmt"
	"os"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTerraformTakesWhatAFormHasPassed(t *testing.T) {
	s := StartProcess(t)
	s.Item("choices")
	s.Order("choices", "c", Object{"size": "small", "zone": nil, "disk": Object{"label": "d", "gb": nil}}, "succeeded")
	Equal(t, s.Stack("c").At("outputs.all"), `{"disk":{"gb":20,"label":"d"},"note":null,"zone":"a"}`)
	s.Expect(422, "POST /stacks/c/orders", Object{"operation": "UpdateStack", "parameters": Object{"size": "huge"}},
		"Size is small or large.")

	clean := string(Must(os.ReadFile("testdata/templates/choices/main.tf")))
	for name, saved := range map[string]string{"windows": SavedOnWindows(clean), "utf16": InUTF16(clean)} {
		s.Publish(name, Write(t, "main.tf", saved))
		Equal(t, s.Form(name).At("properties"), s.Form("choices").Text("properties"))
		s.Order(name, name, Object{"size": "large"}, "succeeded")
	}
}

func TestAModuleInJSONWithNoResources(t *testing.T) {
	s := StartProcess(t)
	s.Item("shapes")
	s.Order("shapes", "s", Object{"tags": Object{"Cost Center": "7", "a.b/c": "", "1st": "x"}}, "succeeded")
	Equal(t, s.Stack("s").At("outputs"),
		`{"names":["1st","Cost Center","a.b/c"],"tags":{"1st":"x","Cost Center":"7","a.b/c":""}}`)
	Equal(t, s.CIs("stack=s", "id"), "[]")
	s.Update("s", Object{"tags": Object{"b": "2"}}, "succeeded")
	Equal(t, s.Stack("s").At("outputs.names"), `["b"]`)
	s.Destroy("s")
	Equal(t, s.Stack("s").At("outputs"), "{}")
}

func TestTerraformGetsTheDesignersValuesAlsoOnceTheItemIsGone(t *testing.T) {
	s := StartProcess(t)
	s.UseDesignedItem()
	s.CLI("order", "d", "--stack", "d", "--account", "prod", "--set", "size=large", "--set", "owner=no")
	Equal(t, s.Stack("d").At("outputs.all"),
		fmt.Sprintf(`["007","large","no","live",false,1,"quoted type","%x"]`, md5.Sum([]byte("canary-in-an-item"))))
	s.Hidden("canary-in-an-item")

	// The rules stay with the stack when its item is gone.
	s.CLI("delete", "item", "d")
	Contains(t, s.CLIFails("update", "d", "--set", "size=small"), "must be one of: large")
	Contains(t, s.CLIFails("update", "d", "--unset", "size"), "this is required")
	s.CLI("update", "d", "--set", "most=7")
}

func TestTheDemoItemsCanBeOrdered(t *testing.T) {
	s := StartProcess(t, "--demo")
	Contains(t, s.CLI("order", "hello", "--stack", "h", "--set", "name=you", "--set", "language=fr"), "Bonjour, you!")
	Contains(t, s.CLIFails("order", "team-space", "--stack", "t", "--set", "name=web", "--set", "plan=team"),
		"for this tier; it has: free")
	Contains(t, s.CLI("order", "team-space", "--stack", "t", "--set", "name=web", "--set", "plan=team", "--set",
		"tier=standard",
		"--set", "members={build: {storage_gb: 10}, deploy: {}}"), "storage_gb = 15")

	Contains(t, s.CLIFails("update", "t", "--unset", "tier"), "not in the pool Plans")
	Contains(t, strings.Join(s.Check(Object{"item": "team-space",
		"parameters": Object{"name": "web", "plan": "team", "tier": nil}}), ""), "not in the pool")
	s.CLI("order", "service-staging", "--stack", "w", "--set", "name=api")

	// A later start leaves an admin's edits alone.
	s.Expect(200, "PUT /catalog-items/hello", Object{"config_provider": "hello", "template": "hello", "title": "Ours"})
	s.Stop()
	s.Launch()
	Equal(t, s.Get("/catalog-items/hello").At("title"), "Ours")
}
