package e2e

import (
	"fmt"
	"maps"
	"strings"
)

// user makes a user and their groups, and gives the server as they reach it, over REST and with the CLI.
func (s *server) user(name, roles string, groups ...string) *server {
	s.t.Helper()
	yaml := fmt.Sprintf("{kind: User, name: %s, roles: [%s], groups: [%s]}", name, roles, strings.Join(groups, ", "))
	for _, group := range groups {
		if s.send("GET /groups/"+group, nil).status == 404 {
			yaml += "\n---\n{kind: Group, name: " + group + "}"
		}
	}
	s.apply(yaml)
	return s.with(s.expect(201, "POST /users/"+name+"/tokens", nil).text("token"))
}

func (s *server) with(token string) *server {
	as := &server{t: s.t, url: s.url, dir: s.dir, databaseURL: s.databaseURL, clientEnv: maps.Clone(s.clientEnv)}
	as.clientEnv["CMPD_TOKEN"] = token
	return as
}
