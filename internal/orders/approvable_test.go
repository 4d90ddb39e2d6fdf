package orders_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestAnOrderThatWouldFailForItsRequesterCanOnlyBeRejected(t *testing.T) {
	s := Start(t)
	s.Item("text")
	kim := s.User("kim", "approver")
	s.User("erin", "requester", "web").Order("text", "shared", nil, "succeeded")
	s.Apply("{kind: Policy, name: all, stage: order, action: require_approval}")
	order := s.User("dana", "requester", "web").Update("shared", Object{"text": "new"}, "awaiting_approval")
	approve := "POST /orders/" + order.Text("id") + "/approve"
	for user, cause := range map[string]string{
		"roles: [requester], groups: [web], disabled: true": "the user dana is disabled",
		"roles: [], groups: [web]":                          "dana has lost the role or the group",
		"roles: [requester], groups: []":                    "dana has lost the role or the group",
	} {
		s.Apply("{kind: User, name: dana, " + user + "}")
		kim.Expect(409, approve, nil, "can only be rejected", cause)
	}
	s.CLI("delete", "user", "dana")
	kim.Expect(409, approve, nil, "disabled or gone")
	Equal(t, s.Audited("action=approve"), "")
	kim.Decide(order, "reject", "rejected")

	lee := s.User("lee", "requester", "web")
	order = lee.Order("text", "new", nil, "awaiting_approval")
	s.Apply("{kind: Group, name: data}")
	s.Item("text", "groups: [data]")
	kim.Expect(409, "POST /orders/"+order.Text("id")+"/approve", nil, "can only be rejected")
	s.Item("text")
	kim.Decide(order, "approve", "succeeded")
}

func TestAnApproverListsWhatIsTheirsToDecide(t *testing.T) {
	s := Start(t)
	s.Item("text")
	kim, lee := s.User("kim", "approver, requester", "web"), s.User("lee", "approver", "finance")
	dana := s.User("dana", "requester", "web")
	s.Apply("{kind: Policy, name: first, stage: order, action: require_approval, approvers: [web]}\n---\n" +
		"{kind: Policy, name: second, stage: order, action: require_approval, approvers: [finance]}")
	order := dana.Order("text", "danas", nil, "awaiting_approval")
	kim.Order("text", "kims", nil, "awaiting_approval")
	mine := func(s *Server) string { return s.Get("/orders?awaits_me=true").Column("items", "stack") }
	Equal(t, []string{mine(kim), mine(lee), mine(dana), mine(s)}, `["danas","kims danas","",""]`)
	Equal(t, kim.Get("/orders?awaits_me=true").At("items.0.approvals.0.policy"), "first")
	kim.Decide(order, "approve", "awaiting_approval")
	Equal(t, []string{mine(kim), mine(lee)}, `["","kims danas"]`)
}
