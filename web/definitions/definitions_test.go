package definitions_test

import (
	"html"
	"regexp"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

var editorText = regexp.MustCompile(`(?s)<textarea id="yaml"[^>]*>(.*)</textarea>`)

func TestEveryKindHasPagesAndAStarter(t *testing.T) {
	s := Start(t)
	s.Item("partial")
	s.Apply("{kind: Credential, name: key, type: other, fields: {token: hush-hush, username: u, password: hush-hush}}")
	admin, auditor, requester := s.PageReader("ada", "admin"), s.PageReader("aud", "auditor"),
		s.PageReader("req", "requester")
	// What a starter leaves to be filled in.
	blanks := strings.NewReplacer(`config_provider: ""`, "config_provider: main", "template: .", "template: partial",
		`group: ""`, "user: admin", `item: ""`, "item: partial",
		`run_as: ""`, "run_as: req", "items: []", "items: [partial]", `url: ""`, "url: http://127.0.0.1:1/",
		`credential: ""  `, "credential: key ", `source: ""`, "", `""`, strings.Repeat("x", 32))
	for _, kind := range s.Get("/kinds").List("items") {
		plural := kind.Text("plural")
		_, page := admin("/new/" + plural + "?as=yaml")
		match := editorText.FindStringSubmatch(page)
		if match == nil {
			t.Fatalf("%s has no starter", plural)
		}
		Contains(t, s.CLI("apply", "--dry-run", "-f",
			Write(t, "starter.yaml", blanks.Replace(html.UnescapeString(match[1])))), "would be created")
		listed, _ := auditor("/definitions/" + plural)
		made, _ := auditor("/new/" + plural)
		hidden, _ := requester("/definitions/" + plural)
		Equal(t, []int{listed, made, hidden}, "[200,403,403]")
	}
	// Without the config provider's credential, a block made from the starter could fetch no private module.
	_, starter := admin("/new/resource-blocks")
	Contains(t, starter, "ConfigMgmtProviderInfo: $(capiResolver.NodeCredentialResolver#")
	_, form := admin("/new/config-providers")
	Contains(t, form, `name="organization"`, `value="enterprise"`, `name="source_credential"`, `name="url"`, `name="credential"`)
	_, form = admin("/new/credentials")
	Contains(t, form, `<option value="ssh">SSH host</option>`, `id="ssh.private_key"`, `id="ssh.known_hosts"`, `id="tfe.token"`, `id="tfe.ca_certificate"`)
	for path, want := range map[string][2]int{
		"/definitions":                                       {200, 403},
		"/templates":                                         {200, 403},
		"/templates?provider=nothing":                        {404, 403},
		"/definitions/nothing":                               {404, 404},
		"/definitions/credentials/key":                       {200, 404},
		"/definitions/credentials/key?restore=1":             {200, 404},
		"/definitions/credentials/key/versions":              {200, 404},
		"/definitions/credentials/key/versions?from=0":       {404, 404},
		"/definitions/credentials/key/versions?to=x":         {422, 404},
		"/definitions/credentials/key/since?version=1":       {409, 404},
		"/definitions/credentials/key?restore=9999999999999": {404, 404},
		"/definitions/catalog-items/partial":                 {200, 403},
		"/definitions/catalog-items/partial/versions":        {200, 403},
		"/definitions/resource-blocks/AWS%20Datacenter":      {200, 404},
	} {
		for i, read := range []func(string) (int, string){auditor, requester} {
			if status, page := read(path); status != want[i] || strings.Contains(page, "hush") ||
				strings.Contains(page, `data-open="delete"`) {
				t.Errorf("%s gave reader %d the status %d, want %d, no secret and no way to delete", path, i, status,
					want[i])
			}
		}
	}
}
