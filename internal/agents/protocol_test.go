package agents_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"cmpd/internal/executor/agent"
	. "cmpd/internal/server/servertest"
)

// caller asks as an agent would, and gives the status and the answer.
func caller(s *Server, token, key, process string) func(path string, body any) Response {
	version := s.Get("/me").Text("server_version")
	return func(path string, body any) Response {
		s.T.Helper()
		return s.With(token).Send("POST "+agent.Prefix[1:]+path, body,
			agent.KeyHeader, strings.Repeat(key, 20), agent.ProcessHeader, process, agent.VersionHeader, version)
	}
}

func TestAnAgentGetsItsOwnRunAndNothingElse(t *testing.T) {
	s, token := startWithPool(t)
	own, neighbour, twin := caller(s, token, "a", "1"), caller(s, token, "b", "1"), caller(s, token, "a", "2")
	hello := Object{"name": "a", "slots": 1, "engines": []string{"fake"}}
	Equal(t, own("/poll", hello).At("pool"), "dc")
	order := s.Place("text", "a", Object{"text": "for its eyes only"})
	var run string
	Eventually(t, "a run is offered", func() bool {
		run = "/runs/" + own("/poll", hello).Text("runs.0.id")
		return run != "/runs/"
	})
	Lacks(t, "the database", s.Column(`SELECT encode(sealed_spec, 'escape') FROM agent_runs`), "for its eyes only")

	Equal(t, []int{
		s.With(token).Send("GET /stacks", nil).Status, caller(s, Token, "a", "1")("/poll", hello).Status,
		neighbour(run+"/take", nil).Status, own(run+"/report", Object{}).Status, own("/calls/x/take", nil).Status,
	}, "[401,401,404,404,404]")
	Contains(t, own(run+"/take", nil).Body, "for its eyes only")
	Equal(t, []int{twin(run+"/take", nil).Status, neighbour(run+"/report", Object{}).Status}, "[404,404]")

	for _, bad := range []any{
		"[", Object{"after": -1}, Object{"next": 5}, Object{"lines": []string{"eA=="}}, Object{"lines": []int{1}, "next": 1},
		Object{"result": Object{"failure": Object{"cause": "moon"}}},
	} {
		if answer := own(run+"/report", bad); answer.Status != 422 {
			t.Errorf("%v was answered with %d: %s", bad, answer.Status, answer.Body)
		}
	}
	for _, bad := range []Object{{"name": "a\x00", "slots": 1}, {"name": "a", "slots": 0}, {"name": "a", "slots": 1 << 40}} {
		Equal(t, own("/poll", bad).Status, "422")
	}
	line := Object{"lines": [][]byte{[]byte("once\x00")}, "next": 6}
	Equal(t, []any{own(run+"/report", line).Any, own(run+"/report", line).Any}, `[{"position":6},{"position":6}]`)
	Equal(t, own(run+"/take", nil).Status, "404")
	failure := Object{"cause": "program_failed", "message": strings.Repeat("long ", 100_000)}
	own(run+"/report", Object{"after": 6, "next": 6, "state": []byte("no state"), "result": Object{"failure": failure}})
	if ended := s.Await(order, "failed"); len(ended.Text("error")) > 20_000 || strings.Count(s.OrderLog(order), "once") != 1 {
		t.Errorf("its error has %d bytes, and its log is: %.2000s", len(ended.Text("error")), s.OrderLog(order))
	}
	Equal(t, s.Saved("a"), "[]")
}

func TestTheAccountCheckIsMadeByAnAgent(t *testing.T) {
	s, token := startWithPool(t)
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body := Must(io.ReadAll(r.Body)); !strings.Contains(string(body), "GetCallerIdentity") ||
			!strings.Contains(r.Header.Get("Authorization"), "AKIATEST") {
			t.Errorf("it was asked %s", body)
		}
		fmt.Fprint(w, `<GetCallerIdentityResponse><GetCallerIdentityResult><Account>123456789012</Account>
			<Arn>arn:aws:iam::123456789012:user/ci</Arn></GetCallerIdentityResult></GetCallerIdentityResponse>`)
	}))
	defer sts.Close()
	s.Apply(`
{kind: Credential, name: key, type: aws, fields: {access_key: AKIATEST, secret_key: never-on-the-agent}}
---
{kind: ServiceAccount, name: aws, cloud: aws, account_id: "123456789012", credential: key, locations: [us-east-1],
 agent_pool: dc, env: {AWS_ENDPOINT_URL: ` + sts.URL + `}}`)
	a := s.AddAgent("one", token)
	var relayed atomic.Int32
	a.Link.LoseAnswers(func(r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/reply") {
			relayed.Add(1)
		}
		return false
	})
	Contains(t, s.CLI("credential", "test", "key"), "arn:aws:iam::123456789012:user/ci")
	Equal(t, []any{relayed.Load(), s.Column(`SELECT id::text FROM agent_calls`)}, `[1,""]`)
	sts.Close()
	Contains(t, s.Expect(200, "POST /credentials/key/test", nil).Body, "from an agent of the pool dc", "refused")
}

func TestAPollThatArrivesAfterAnAgentsLastWordDoesNotBringItBack(t *testing.T) {
	s, token := startWithPool(t)
	poll := func(flag string) {
		hello := Object{"name": "a", "slots": 1, "engines": []string{"fake"}, flag: true}
		Equal(t, caller(s, token, "a", "1")("/poll", hello).Status, "200")
	}
	poll("is_first")
	poll("is_gone")
	poll("is_leaving")
	Equal(t, s.Agents(), "")
	poll("is_first")
	Equal(t, s.Agents(), "a idle")
}
