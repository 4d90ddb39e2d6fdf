package shop_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

const app = `variables:
  - {name: password, type: string, sensitive: true}
  - {name: url, type: string, default: ""}
  - {name: note, type: string, default: ""}
  - {name: fixed, type: string, default: ""}
---
resources: [{name: web, input: {{json .note}}{{if eq .note "break"}}, fails: it broke{{end}}}]
outputs: {note: {{json .note}}}
secret_outputs: {password: {{json .password}}}`

var formData = regexp.MustCompile(`(?s)id="form-data"[^>]*>(.*?)</script>`)

func draftOn(t *testing.T, page string) string {
	t.Helper()
	match := formData.FindStringSubmatch(page)
	if match == nil {
		t.Fatalf("there is no form on:\n%s", page)
	}
	return ValueOf(Must(jsonval.Decode([]byte(match[1])))).Text("draft")
}

// signedIn gives a browser that follows no redirect, and the same user for REST.
func signedIn(s *Server, name, roles string, groups ...string) (Browser, *Server) {
	s.PageReader(name, roles, groups...)
	browser := NewBrowser()
	browser.Do("POST", s.URL+"/sign-in", "name="+name+"&password="+url.QueryEscape(Password),
		"Content-Type", "application/x-www-form-urlencoded")
	return browser, s.With(s.Login(name, Password).Text("token"))
}

func TestOnlyWhoMayOrderIsOfferedAForm(t *testing.T) {
	s := Start(t)
	s.Apply("{kind: Group, name: web}")
	s.Item("text", "groups: [web]")
	s.Order("text", "a", nil, "succeeded")
	for role, why := range map[string]string{"auditor": "needs the role requester", "designer": "none of your groups"} {
		read := s.PageReader("the-"+role, role)
		_, page := read("/catalog/text")
		Contains(t, page, why, "serial")
		Lacks(t, role+"'s page", page, `id="order"`, "order-form.js")
		_, page = read("/catalog")
		Contains(t, page, "To read only")
	}
	read := s.PageReader("eve", "auditor")
	for _, path := range []string{"/stacks/a/update", "/stacks/a/run/Scale", "/orders/1/edit"} {
		status, _ := read(path)
		Equal(t, fmt.Sprint(path, " ", status), path+" 403")
	}
	_, page := s.PageReader("dana", "requester", "web")("/catalog/text")
	Contains(t, page, `name="comment"`, `name="lease"`)
	Lacks(t, "a requester's form", page, "on_behalf_of")
	_, page = s.PageReader("ops", "operator")("/catalog/text")
	Contains(t, page, `name="on_behalf_of"`)
}

func TestAFormStartsFromTheValuesOfAnOrderWithoutItsSecrets(t *testing.T) {
	const secret = "canary-that-was-tried"
	s := Start(t)
	s.Publish("app", FakeTemplate(t, app), "fields: {fixed: {value: the-designers-own}}")
	s.Apply(`{kind: Policy, name: p, stage: plan, action: deny, when: "order.comment == 'deny'"}`)
	browser, dana := signedIn(s, "dana", "requester")
	edit := func(number, wantPath string) string {
		t.Helper()
		reply := browser.Do("GET", s.URL+"/orders/"+number+"/edit", "")
		Equal(t, reply.Header.Get("Location"), wantPath+"?from="+number)
		page := browser.Do("GET", s.URL+reply.Header.Get("Location"), "").Body
		Lacks(t, "the form", page, secret, "the-designers-own")
		return page
	}
	values := Object{"password": secret, "url": "db://" + secret, "note": "break"}
	first := Object{"item": "app", "stack": "a", "lease": "36h", "comment": "deny", "parameters": values}
	Equal(t, dana.Expect(202, "POST /orders?wait=30s", first).At("status"), "rejected")
	page := edit("1", "/catalog/app")
	Equal(t, draftOn(t, page), `{"account":"local","comment":"deny","item":"app","lease":"36h","location":"local",`+
		`"parameters":{"note":"break"},"stack":"a"}`)
	Contains(t, page, "give them again: password, url")

	// One that fails half-way has given the stack its values.
	update := "/stacks/" + dana.Order("app", "a", values, "failed").Text("stack_id") + "/update"
	page = edit("2", update)
	Equal(t, draftOn(t, page), `{"operation":"UpdateStack"}`)
	Contains(t, page, `"x-value":"break"`)
	Lacks(t, "the form", page, "give them again")

	dana.Operate("a", Object{"operation": "UpdateStack", "comment": "deny", "unset": []string{"url"},
		"parameters": Object{"password": secret + "-2", "note": "second"}}, "rejected")
	page = edit("3", update)
	Equal(t, draftOn(t, page), `{"comment":"deny","operation":"UpdateStack","parameters":{"note":"second"},"unset":["url"]}`)
	Contains(t, page, "give them again: password")

	dana.Operate("a", Object{"operation": "CheckDrift"}, "succeeded")
	stranger, _ := signedIn(s, "kim", "requester")
	Equal(t, []int{
		browser.Do("GET", s.URL+"/orders/4/edit", "").Status, browser.Do("GET", s.URL+"/catalog/app?from=3", "").Status,
		stranger.Do("GET", s.URL+"/orders/1/edit", "").Status, stranger.Do("GET", s.URL+"/catalog/app?from=1", "").Status,
	}, "[404,404,404,404]")
}

func TestAnOperationsFormStartsFromItsOrderAndOffersAPreviewOnlyOfAPlan(t *testing.T) {
	s := Start(t)
	s.Item("partial")
	s.Apply(strings.Replace(Desk, "URL", NewService(t, Answer(200, "{}")).URL, 1))
	s.Apply(`kind: ResourceBlock
name: Local Datacenter
interfaces:
  - name: Trying
    operations:
      - name: Exit
        parameters: [{name: with, type: number, sets: exit_code}, {name: token, sensitive: true}]
        steps: [{name: apply, block: Local Datacenter, operation: CreateStack}]
      - name: Ticket
        steps:
          - {name: open, provider: Desk, interface: Tickets, method: Open, version: "1", parameters: {queue: q, title: t}}`)
	browser, dana := signedIn(s, "dana", "requester")
	run := "/stacks/" + dana.Order("partial", "a", Object{"exit_code": 0}, "succeeded").Text("stack_id") + "/run/"
	dana.Operate("a", Object{"operation": "Exit", "parameters": Object{"with": 3, "token": "canary-of-an-operation"}}, "failed")
	Equal(t, browser.Do("GET", s.URL+"/orders/2/edit", "").Header.Get("Location"), run+"Exit?from=2")
	page := browser.Do("GET", s.URL+run+"Exit?from=2", "").Body
	Equal(t, draftOn(t, page), `{"operation":"Exit","parameters":{"with":3}}`)
	Contains(t, page, "give them again: token", `id="plan"`)
	Lacks(t, "the form", page, "canary")
	page = browser.Do("GET", s.URL+run+"Ticket", "").Body
	Equal(t, draftOn(t, page), `{"operation":"Ticket"}`)
	Lacks(t, "the form", page, `id="plan"`)
}

func TestThePickerListsOnlyOutputsThatItsUserMayTake(t *testing.T) {
	s := Start(t)
	s.Publish("app", FakeTemplate(t, app))
	values := Object{"password": "canary-of-an-output", "note": "hello"}
	s.Order("app", "others", values, "succeeded")
	listed := func(browser Browser, body string) (all []string) {
		reply := browser.Do(http.MethodPost, s.URL+"/catalog/outputs", body, "Content-Type", "application/json")
		Lacks(t, "the list", reply.Body, "canary")
		for _, stack := range reply.List("stacks") {
			all = append(all, stack.Text("name")+" "+stack.Column("outputs", "shown"))
		}
		return all
	}
	browser, dana := signedIn(s, "dana", "requester")
	own := dana.Order("app", "own", values, "succeeded").Text("stack_id")
	Equal(t, fmt.Sprint(listed(browser, "{}")), "[own hello (sensitive)]")
	Equal(t, len(listed(browser, `{"except":"`+own+`"}`)), "0")
	onlooker, _ := signedIn(s, "eve", "requester, auditor")
	Equal(t, fmt.Sprint(listed(onlooker, `{"search":"OTH"}`)), "[others hello]")
}
