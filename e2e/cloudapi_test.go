package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
)

const desk = `
kind: Credential
name: desk
type: desk
fields: {token: desk-token-canary, username: robot, password: desk-password-canary}
---
kind: CloudAPI
name: Desk
base_url: URL/v1
auth: {type: header, header: X-Key, credential: desk}
headers: {X-Team: cloud}
max_reply_bytes: 2000
methods:
  - interface: Tickets
    method: Open
    version: "1"
    http_method: POST
    path: /queues/{queue}/tickets
    timeout: 2s
    parameters:
      - {name: queue, in: path}
      - {name: q, in: query}
      - {name: X-Note, in: header}
      - {name: title, in: body}
      - {name: size, in: body, type: number}
`

const deskTemplate = `
variable "queue" { default = "ops" }
variable "q" { default = "" }
variable "note" { default = "" }
variable "size" { default = "1" }
variable "title" {
  type    = any
  default = "hello"
}
variable "hush" {
  default   = "a/b c&hush-canary"
  sensitive = true
}`

func tooManyRequests(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "30")
	w.WriteHeader(http.StatusTooManyRequests)
}

func redirect(status int, to string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to, status) }
}

// useDesk makes CreateStack one call of a ticket desk, and gives a function that orders it.
func (s *server) useDesk(url string, query string) func(parameters object, status string) value {
	s.apply(strings.Replace(desk, "URL", url, 1))
	s.publish("ticket", write(s.t, "main.tf", deskTemplate))
	s.operation("CreateStack", object{
		"name": "open", "provider": "Desk", "interface": "Tickets", "method": "Open", "version": "1", "parameters": object{
			"queue": "${parameter.queue}", "q": query, "X-Note": "${parameter.note}", "title": "${parameter.title}", "size": "${parameter.size}",
		},
	})
	count := 0
	return func(parameters object, status string) value {
		s.t.Helper()
		count++
		return s.order("ticket", fmt.Sprint("t", count), parameters, status)
	}
}

func TestAValueCannotChangeTheShapeOfARequest(t *testing.T) {
	s := start(t)
	remote := newService(t, http.HandlerFunc(echo))
	order := s.useDesk(remote.URL, "${parameter.q}")
	const title = `", "admin": true, "x": "${parameter.hush}`
	got := order(object{"queue": "@a?b#c%2f;d", "q": "a&admin=1#", "note": "a: b", "title": title, "size": "7"}, "succeeded").at("steps.0.response")
	equal(t, remote.took(), "POST /v1/queues/@a%3Fb%23c%252f%3Bd/tickets?q=a%26admin%3D1%23")
	equal(t, got.at("body"), jsonval.Text(object{"title": title, "size": 7}))
	equal(t, got.text("headers.X-Note")+got.text("headers.X-Team"), `["a: b"]["cloud"]`)

	for _, c := range []struct {
		parameters object
		cause      string
	}{
		{object{"queue": ".."}, "can't make . or .."},
		{object{"queue": "..;x"}, "can't make . or .."},
		{object{"queue": "../../admin"}, "hold a slash"},
		{object{"queue": `a\b`}, "hold a slash"},
		{object{"queue": ""}, "can't be empty"},
		{object{"note": "a\r\nX-Admin: 1"}, "control character"},
		{object{"title": object{"admin": true}}, "must be of type string, and is an object"},
		{object{"size": `1, "admin": true`}, "must be of type number"},
	} {
		failed := order(c.parameters, "failed")
		contains(t, failed.text("error"), c.cause)
		equal(t, s.stack(failed.text("stack")).at("status"), "terminated")
	}
	equal(t, remote.took(), "")
}

func TestARequestIsBoundedAndSentAgainOnlyIfSafe(t *testing.T) {
	s := start(t)
	remote, other := newService(t, http.HandlerFunc(echo)), newService(t, http.HandlerFunc(echo))
	order := s.useDesk(remote.URL, "")
	const open = "POST /v1/queues/ops/tickets?q="
	for cause, handler := range map[string]http.HandlerFunc{
		"the status is 503: busy":    answer(503, "busy"),
		"larger than 2000 bytes":     answer(200, strings.Repeat("x", 2001)),
		"no whole reply within 2s":   held(make(chan struct{}), nil, nil),
		"another host":               redirect(307, other.URL),
		"turn the POST into a GET":   redirect(302, "/elsewhere"),
		"nested more than 100 deep":  answer(200, strings.Repeat("[", 101)+strings.Repeat("]", 101)),
		"of Desk: the status is 429": tooManyRequests,
	} {
		remote.next("POST", handler)
		contains(t, order(nil, "failed").text("error"), cause)
		equal(t, remote.took(), open)
	}
	equal(t, other.took(), "")
	remote.next(open, redirect(307, "/moved"))
	equal(t, order(nil, "succeeded").at("steps.0.response.body.title"), "hello")
	equal(t, remote.took(), open+"; POST /moved")

	s.apply(strings.Replace(desk, "URL", remote.URL, 1) + "    safe: true\n    retries: 1\n")
	remote.next("POST", answer(503, ""), answer(503, ""), answer(400, ""), answer(503, ""))
	order(nil, "failed")
	equal(t, remote.took(), open+"; "+open)
	order(nil, "failed")
	equal(t, remote.took(), open)
	contains(t, s.orderLog(order(nil, "succeeded")), "Trying again")
}

func TestSecretsReachTheServiceAndNothingElse(t *testing.T) {
	s := start(t)
	remote := newService(t, http.HandlerFunc(echo))
	order := s.useDesk(remote.URL, "${parameter.hush}")
	basic := base64.StdEncoding.EncodeToString([]byte("robot:desk-password-canary"))
	for auth, want := range map[string][2]string{
		"header, header: X-Key": {"X-Key", "desk-token-canary"},
		"bearer":                {"Authorization", "Bearer desk-token-canary"},
		"basic":                 {"Authorization", "Basic " + basic},
	} {
		s.apply(strings.NewReplacer("URL", remote.URL, "header, header: X-Key", auth).Replace(desk))
		remote.next("POST", func(w http.ResponseWriter, r *http.Request) {
			equal(t, r.Header.Get(want[0]), want[1])
			w.WriteHeader(http.StatusBadRequest)
			echo(w, r)
		})
		failed := order(nil, "failed")
		contains(t, failed.text("error")+s.orderLog(failed), "400", "(sensitive)")
		equal(t, order(nil, "succeeded").at("steps.0.response.headers."+want[0]), `["(sensitive)"]`)
		contains(t, remote.took(), "?q="+url.QueryEscape("a/b c&hush-canary"))
	}

	secure := httptest.NewTLSServer(http.HandlerFunc(echo))
	defer secure.Close()
	s.apply(strings.Replace(desk, "URL", secure.URL, 1))
	failed := order(nil, "failed")
	contains(t, failed.text("error")+s.orderLog(failed), "certificate")
	equal(t, s.stack(failed.text("stack")).at("status"), "terminated")
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
	s.apply(strings.Replace(desk, "URL", secure.URL, 1) + "ca_certificate: " + jsonval.Quote(string(authority)))
	order(nil, "succeeded")

	s.script("Gate", "step", "function execute(p) { return p; }")
	s.operation("CreateStack", object{"name": "leak", "script": "Gate", "parameters": object{"x": "${parameter.hush}"}})
	contains(t, order(nil, "failed").text("error"), "a secret can't be given to a script")
	for _, secret := range []string{"canary", basic} {
		if strings.Contains(s.replies.String()+s.log(), secret) {
			t.Errorf("%s was shown", secret)
		}
	}
}

func TestABadCloudAPIIsRefusedWhenStored(t *testing.T) {
	s := start(t)
	good := strings.Replace(desk, "URL", "https://desk.example.com", 1)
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
		{"timeout: 2s", "timeout: 2", "methods[0].timeout"},
		{"timeout: 2s", "retries: 1", "marked safe"},
		{"timeout: 2s", "accept: [500]", "from 400 to 499"},
		{"POST", "GET", "a GET has no body"},
		{"/queues/", "queues/", "starts with /"},
		{"/tickets", "/../tickets", "methods[0].path"},
		{"/tickets", "/tickets?a=b", "has no query"},
		{"{queue}", "{line}", "{line} needs a parameter", "the path has no {queue}"},
		{"in: query", "in: query, type: object", "only the body"},
		{"interface: Tickets", "interface: parameter", "no expression could read"},
	} {
		s.refused(strings.Replace(good, c[0], c[1], 1), c[2:]...)
	}
}
