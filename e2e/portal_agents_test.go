package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestBrowserAddsAnAgentAndRevokesIt(t *testing.T) {
	s := StartProcess(t)
	b := newTab(s)
	b.signIn("kim", "admin")
	b.open("/agents")
	b.see("There is no agent pool")
	s.Apply("{kind: AgentPool, name: dc}")
	b.open("/agents")
	b.click("New token")
	b.fill("What it is for", "rack 4")
	b.click("Make token")
	b.see("cmpd agent --url " + s.URL)
	a := s.AgentProcess(s.URL, b.eval(`document.getElementById("secret").textContent`), "--name", "<b>one</b>")
	a.Launch()
	b.click("Done")
	b.see("<b>one</b>", "Idle", "dc")
	b.inspect("agents")
	b.click("Revoke rack 4")
	b.click("Revoke")
	b.see("No agent is connected.")
	Contains(t, (<-a.Exited).Error()+a.Log(), "exit status 1", "has been revoked")
	a.Cmd = nil
}
