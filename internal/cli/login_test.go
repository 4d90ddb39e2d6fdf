package cli_test

import (
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestLoginKeepsAGoodTokenForLaterCommands(t *testing.T) {
	s := Start(t)
	issued := s.Expect(201, "POST /users/admin/tokens", nil).Text("token")
	s.ClientEnv = map[string]string{"CMPD_URL": "", "CMPD_TOKEN": ""}
	Contains(t, s.CLIFails("get", "stacks"), "cmpd login")
	_, refusal, _ := s.Run("wrong\n", "login", s.URL)
	Contains(t, refusal, "the token is not valid")
	out, _, _ := s.Run(issued+"\r\n", "login", s.URL+"/")
	Contains(t, out, "as admin")
	Contains(t, s.CLI("get", "accounts"), "local")
	s.Replies.Reset()
	if strings.Contains(s.Dump(), issued) {
		t.Error("the database holds a token in clear")
	}
}
