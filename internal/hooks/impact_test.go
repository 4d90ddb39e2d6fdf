package hooks_test

import (
	"testing"

	"cmpd/internal/forge"
	. "cmpd/internal/server/servertest"
)

func TestACommentHasTheImpactAsTheWebhooksUserSeesIt(t *testing.T) {
	m := startTeam(t, forge.GitHub, "")
	id := m.Get("/cis?stack=net").Text("items.0.object_id")
	m.stack("app", "app-2", Object{"net": id})
	m.Item("text")
	m.Order("text", "hush-stack", Object{"text": id}, "succeeded")
	m.plan(7, "net/"+FakeFile, "\n---\noutputs: {id: net-1}\n")
	comment := m.comment(7)
	Contains(t, comment, "**affected elsewhere: 2**", "thing.net: thing.link in the stack app-2 (dana) has its id in input",
		"Not listed here: 1")
	Lacks(t, "the comment", comment, "hush")
}
