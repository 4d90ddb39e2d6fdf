package defs_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestWhatWasDeletedIsListedUntilItIsBack(t *testing.T) {
	s := Start(t)
	key := Object{"type": "other", "description": "last", "fields": Object{"token": "hush-hush"}}
	s.Expect(201, "PUT /credentials/key", key)
	s.Expect(201, "PUT /credentials/stays", key)
	s.Expect(204, "DELETE /credentials/key", nil)
	Equal(t, s.Get("/credentials?deleted=true").At("items"),
		`[{"description":"last","fields":{"token":{"set":true}},"kind":"Credential","name":"key","type":"other"}]`)
	s.User("req", "requester").Expect(403, "GET /catalog-items?deleted=true", nil)
	s.Expect(201, "PUT /credentials/key", key)
	Equal(t, s.Get("/credentials?deleted=true").At("items"), "[]")

	s.Apply("{kind: CredentialMapping, name: aws, block: AWS Datacenter}")
	s.Expect(204, "DELETE /credential-mappings/aws", nil)
	Equal(t, s.Get("/credential-mappings?deleted=true").At("items"), "[]")
	Equal(t, s.Get("/credential-mappings/aws/versions").At("items.0.reverted"), "true")
	Contains(t, s.AuditLines(), "CredentialMapping aws, version 2: back to the shipped one")
}

func TestANameThatIsTakenHidesNoOtherProblem(t *testing.T) {
	s := Start(t)
	s.Script("Ours", "cloud_script", "function evaluateTemplate() {}")
	reply := s.Send("PUT /scripts/Ours", Object{"type": "step", "source": "function execute( {"}, "If-None-Match", "*")
	Equal(t, reply.Status, "412")
	Equal(t, []any{len(reply.List("errors")), reply.Text("errors.0.location"), reply.Text("errors.1.location")},
		`[2,"name","source"]`)
	Equal(t, s.Get("/scripts/Ours").At("type"), "cloud_script")
}
