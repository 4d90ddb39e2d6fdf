package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestBrowserSendsAgainWhatASyncHadRefused(t *testing.T) {
	s, other := StartProcess(t), NewServer(t).StartSeeded()
	const class = "{kind: CIClass, name: u_rack}"
	s.Apply(class)
	s.Record("u_rack", Object{"name": "rack4"})
	s.Apply(fmt.Sprintf("{kind: Credential, name: snow, type: servicenow, fields: {username: admin, password: %s}}\n"+
		"---\n{kind: CMDBSync, name: corp, url: %q, credential: snow}", Token, other.URL))
	b := newTab(s)
	b.signIn("olga", "operator")
	show := func(texts ...string) {
		s.CLI("sync", "status", "--wait")
		b.open("/definitions/cmdb-syncs/corp/status")
		b.see(texts...)
	}
	press := func(button, audited string) {
		b.click(button)
		Eventually(t, "the resend is audited", func() bool { return strings.Contains(fmt.Sprint(s.AuditLines()), audited) })
	}
	show("rack4", "there is no CI class")
	b.inspect("sync")
	press("Send again", "corp: the CI")
	show("Refused: 1")
	other.Apply(class)
	press("Send these again", "corp: what was refused")
	show("Nothing stands refused")
	b.click("Send everything again")
	press("Send everything", "corp: everything")
	Equal(t, other.CIs("class=u_rack", "name"), `["rack4"]`)
}
