package users_test

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestTheLastAdminStays(t *testing.T) {
	s := Start(t)
	s.Refused("{kind: User, name: admin, roles: [admin], disabled: true}", "last enabled admin")
	s.Refused("{kind: User, name: admin, roles: [auditor]}", "last enabled admin")
	s.Apply("{kind: Group, name: root, roles: [admin]}\n---\n{kind: User, name: admin, groups: [root]}")
	s.Refused("{kind: Group, name: root}", "last enabled admin")
	s.Expect(409, "DELETE /users/admin", nil, "last enabled admin")
	second := s.User("second", "admin")
	second.Refused("{kind: User, name: second}\n---\n{kind: User, name: admin}", "last enabled admin")
	second.Apply("{kind: User, name: admin, disabled: true}")
	second.Expect(409, "DELETE /users/second", nil, "last enabled admin")
}
