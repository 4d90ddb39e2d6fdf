package definitions_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestADeletedDefinitionKeepsItsPagesForThoseWhoMayReadIt(t *testing.T) {
	s := Start(t)
	s.Script("Ours", "cloud_script", "function evaluateTemplate() { return 'last'; }")
	s.Expect(204, "DELETE /scripts/Ours", nil)
	designer, auditor := s.PageReader("dee", "designer"), s.PageReader("aud", "auditor")
	_, list := designer("/definitions/scripts")
	Contains(t, list, "Deleted (1)")
	Lacks(t, "the list", list, "Ours")
	_, list = designer("/definitions/scripts?origin=deleted")
	Contains(t, list, `href="/definitions/scripts/Ours"`)
	_, page := designer("/definitions/scripts/Ours")
	Contains(t, page, "This script is deleted", "&#39;last&#39;", "Bring it back")
	_, page = auditor("/definitions/scripts/Ours/versions")
	Contains(t, page, ">Deleted<")
	Lacks(t, "the versions", page, "In effect")
	status, _ := s.PageReader("req", "requester")("/definitions/scripts/Ours")
	Equal(t, status, "404")
}

func TestGoingBackToTheShippedDefinitionIsNoDeletion(t *testing.T) {
	s := Start(t)
	s.Apply("{kind: CredentialMapping, name: aws, block: AWS Datacenter}")
	s.Expect(204, "DELETE /credential-mappings/aws", nil)
	read := s.PageReader("ada", "admin")
	_, page := read("/definitions/credential-mappings/aws/versions")
	Contains(t, page, "Back to shipped", "+ provider:")
	Lacks(t, "the versions", page, "Deleted")
	_, part := read("/definitions/credential-mappings/aws/since?version=1")
	Contains(t, part, "admin went back to the shipped one")
}

func TestAPolicyIsTriedAndANotifiersDeliveriesAreListed(t *testing.T) {
	s := Start(t)
	s.Apply(`{kind: Notifier, name: chat, type: slack, url: "` + s.URL + `/nothing", events: [order.succeeded]}`)
	s.Item("text")
	s.Order("text", "big", nil, "succeeded")
	s.Apply("{kind: Policy, name: p, stage: order, action: deny, message: Too large., disabled: true}")
	admin, designer := s.PageReader("ada", "admin"), s.PageReader("dee", "designer")
	_, page := admin("/definitions/policies/p")
	Contains(t, page, "/definitions/policies/p/verdicts")
	_, page = admin("/definitions/policies/p/verdicts")
	Contains(t, page, "big", "Too large.")
	_, page = admin("/definitions/notifiers/chat/deliveries")
	Contains(t, page, "order.succeeded", "Send a test message")
	for _, path := range []string{"/definitions/policies/p/verdicts", "/definitions/notifiers/chat/deliveries"} {
		status, _ := designer(path)
		Equal(t, status, "403")
	}
	status, _ := s.PageReader("aud", "auditor")("/apply")
	Equal(t, status, "403")
}
