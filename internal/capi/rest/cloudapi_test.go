package rest_test

import (
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

func TestABadCloudAPIIsRefusedWhenStored(t *testing.T) {
	s := Start(t)
	good := strings.Replace(Desk, "URL", "https://desk.example.com", 1)
	for _, c := range [][]string{
		{"desk.example.com", "${parameter.host}", "base_url", "can choose the host"},
		{"https://", "https://me:pw@", "a credential goes in auth"},
		{"https://", "ftp://", "starts with https://"},
		{"name: Desk", "name: Desk\nprovider: Terraform OpenSource", "already a provider"},
		{"name: Desk", "name: Desk\nca_certificate: x", "no certificate"},
		{"token: ", "key: ", "needs the field token"},
		{"type: header", "type: bearer", "only the type header"},
		{"X-Team", "Authorization", "belongs to auth"},
		{"X-Note", "host", "sets the header Host itself"},
		{"X-Note", "x-key", "set elsewhere"},
		{"2000", "0", "max_reply_bytes"},
		{"timeout: 1m", "timeout: 2", "methods[0].timeout"},
		{"timeout: 1m", "retries: 1", "marked safe"},
		{"timeout: 1m", "accept: [500]", "from 400 to 499"},
		{"POST", "GET", "a GET has no body"},
		{"/queues/", "queues/", "starts with /"},
		{"/tickets", "/../tickets", "methods[0].path"},
		{"/tickets", "/tickets?a=b", "has no query"},
		{"{queue}", "{line}", "{line} needs a parameter", "the path has no {queue}"},
		{"in: query", "in: query, type: object", "only the body"},
		{"interface: Tickets", "interface: parameter", "no expression could read"},
	} {
		s.Refused(strings.Replace(good, c[0], c[1], 1), c[2:]...)
	}
}

func redirect(status int, to string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to, status) }
}

func TestAValueCannotChangeTheShapeOfARequest(t *testing.T) {
	s := Start(t)
	remote := NewService(t, http.HandlerFunc(Echo))
	order := s.UseDesk(remote.URL, "${parameter.q}")
	const title = `", "admin": true, "x": "${parameter.hush}`
	got := order(Object{"queue": "@a?b#c%2f;d", "q": "a&admin=1#", "note": "a: b", "title": title, "size": "7"},
		"succeeded").At("steps.0.response")
	Equal(t, remote.Took(), "POST /v1/queues/@a%3Fb%23c%252f%3Bd/tickets?q=a%26admin%3D1%23")
	Equal(t, got.At("body"), jsonval.Text(Object{"title": title, "size": 7}))
	Equal(t, got.Text("headers.X-Note")+got.Text("headers.X-Team"), `["a: b"]["cloud"]`)

	for _, c := range []struct {
		parameters Object
		cause      string
	}{
		{Object{"queue": ".."}, "can't make . or .."},
		{Object{"queue": "..;x"}, "can't make . or .."},
		{Object{"queue": "../../admin"}, "hold a slash"},
		{Object{"queue": `a\b`}, "hold a slash"},
		{Object{"queue": ""}, "can't be empty"},
		{Object{"note": "a\r\nX-Admin: 1"}, "control character"},
		{Object{"title": Object{"admin": true}}, "must be of type string, and is an object"},
		{Object{"size": `1, "admin": true`}, "must be of type number"},
	} {
		failed := order(c.parameters, "failed")
		Contains(t, failed.Text("error"), c.cause)
		Equal(t, s.Stack(failed.Text("stack")).At("status"), "terminated")
	}
	Equal(t, remote.Took(), "")
}

func TestARequestIsBoundedAndSentAgainOnlyIfSafe(t *testing.T) {
	s := Start(t)
	remote, other := NewService(t, http.HandlerFunc(Echo)), NewService(t, http.HandlerFunc(Echo))
	order := s.UseDesk(remote.URL, "")
	const open = "POST /v1/queues/ops/tickets?q="
	for cause, handler := range map[string]http.HandlerFunc{
		"the status is 503: busy":    Answer(503, "busy"),
		"larger than 2000 bytes":     Answer(200, strings.Repeat("x", 2001)),
		"another host":               redirect(307, other.URL),
		"turn the POST into a GET":   redirect(302, "/elsewhere"),
		"nested more than 100 deep":  Answer(200, strings.Repeat("[", 101)+strings.Repeat("]", 101)),
		"of Desk: the status is 429": TooManyRequests,
	} {
		remote.Next("POST", handler)
		Contains(t, order(nil, "failed").Text("error"), cause)
		Equal(t, remote.Took(), open)
	}
	Equal(t, other.Took(), "")
	remote.Next(open, redirect(307, "/moved"))
	Equal(t, order(nil, "succeeded").At("steps.0.response.body.title"), "hello")
	Equal(t, remote.Took(), open+"; POST /moved")

	s.Apply(strings.NewReplacer("URL", remote.URL, "timeout: 1m", "timeout: 2s").Replace(Desk))
	remote.Next("POST", Held(make(chan struct{}), nil, nil))
	Contains(t, order(nil, "failed").Text("error"), "no whole reply within 2s")
	Equal(t, remote.Took(), open)

	s.Apply(strings.Replace(Desk, "URL", remote.URL, 1) + "    safe: true\n    retries: 1\n")
	remote.Next("POST", Answer(503, ""), Answer(503, ""), Answer(400, ""), Answer(503, ""))
	order(nil, "failed")
	Equal(t, remote.Took(), open+"; "+open)
	order(nil, "failed")
	Equal(t, remote.Took(), open)
	Contains(t, s.OrderLog(order(nil, "succeeded")), "Trying again")
}

func TestSecretsReachTheServiceAndNothingElse(t *testing.T) {
	s := Start(t)
	remote := NewService(t, http.HandlerFunc(Echo))
	order := s.UseDesk(remote.URL, "${parameter.hush}")
	basic := base64.StdEncoding.EncodeToString([]byte("robot:desk-password-canary"))
	for auth, want := range map[string][2]string{
		"header, header: X-Key": {"X-Key", "desk-token-canary"},
		"bearer":                {"Authorization", "Bearer desk-token-canary"},
		"basic":                 {"Authorization", "Basic " + basic},
	} {
		s.Apply(strings.NewReplacer("URL", remote.URL, "header, header: X-Key", auth).Replace(Desk))
		remote.Next("POST", func(w http.ResponseWriter, r *http.Request) {
			Equal(t, r.Header.Get(want[0]), want[1])
			w.WriteHeader(http.StatusBadRequest)
			Echo(w, r)
		})
		failed := order(nil, "failed")
		Contains(t, failed.Text("error")+s.OrderLog(failed), "400", "(sensitive)")
		Equal(t, order(nil, "succeeded").At("steps.0.response.headers."+want[0]), `["(sensitive)"]`)
		Contains(t, remote.Took(), "?q="+url.QueryEscape("a/b c&hush-canary"))
	}

	secure := httptest.NewTLSServer(http.HandlerFunc(Echo))
	defer secure.Close()
	s.Apply(strings.Replace(Desk, "URL", secure.URL, 1))
	failed := order(nil, "failed")
	Contains(t, failed.Text("error")+s.OrderLog(failed), "certificate")
	Equal(t, s.Stack(failed.Text("stack")).At("status"), "terminated")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	s.Apply(strings.Replace(Desk, "URL", secure.URL, 1) + "ca_certificate: " + jsonval.Quote(string(authority)))
	order(nil, "succeeded")

	s.Script("Gate", "step", "function execute(p) { return p; }")
	s.Operation("CreateStack", Object{"name": "leak", "script": "Gate", "parameters": Object{"x": "${parameter.hush}"}})
	Contains(t, order(nil, "failed").Text("error"), "a secret can't be given to a script")
	for _, secret := range []string{"canary", basic} {
		if strings.Contains(s.Replies.String()+s.Log(), secret) {
			t.Errorf("%s was shown", secret)
		}
	}
}
