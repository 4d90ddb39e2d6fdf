package notify_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestNotificationsAreSignedNarrowedRetriedAndOutliveARestart(t *testing.T) {
	const canary = "canary-77c1b0-notify"
	s := Start(t, "--public-url", "http://127.0.0.1:8443")
	s.Item("text")
	s.Item("secret")
	dana, got := s.User("dana", "requester", "web"), &Inbox{}
	s.User("olga", "requester", "data")
	var mended atomic.Bool
	receiver := NewService(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/a-slow" && !mended.Load():
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		case r.URL.Path == "/"+canary && !mended.Load():
			http.Error(w, "no such hook: "+r.URL.Path, http.StatusNotFound)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/followed", http.StatusTemporaryRedirect)
		default:
			got.ServeHTTP(w, r)
		}
	}))
	s.Apply(strings.NewReplacer("URL", receiver.URL, "CANARY", canary).Replace(`
{kind: Notifier, name: a-slow, type: slack, url: "URL/a-slow", events: [order.cancelled]}
---
{kind: Notifier, name: signed, type: webhook, url: "URL/signed", secret: CANARY, events: ["order.*"], items: [text], groups: [web]}
---
{kind: Notifier, name: chat, type: slack, url: "URL/CANARY", events: [order.awaiting_approval]}
---
{kind: Notifier, name: other-item, type: slack, url: "URL/moved", items: [secret]}
---
{kind: Notifier, name: other-group, type: slack, url: "URL/moved", groups: [data]}
---
{kind: Policy, name: ask, stage: order, when: "true", action: require_approval, approvers: [web], message: "<!channel> @here <@U1>"}`))
	s.Apply(s.CLI("get", "notifiers", "-o", "yaml"))
	Equal(t, s.Get("/notifiers/signed").At("url").Any, `{"set":true}`)

	s.Expect(200, "POST /orders?dry_run=true",
		Object{"item": "text", "stack": "dry", "parameters": Object{"text": "x"}})
	order := dana.Order("text", "one", Object{"text": "x"}, "awaiting_approval")
	dana.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
	told := got.Await(t, "/signed", 2)
	Equal(t, []any{told[0].Text("type"), told[0].Text("stack"), told[0].Text("requester"),
		told[1].Header.Get("X-Cmpd-Event")},
		`["order.awaiting_approval","one","dana","order.cancelled"]`)
	Equal(t, told[0].Header.Get("X-Hub-Signature-256"), HubSignature(canary, told[0].Body))
	Equal(t, told[0].Header.Get("X-Cmpd-Delivery"), told[0].Text("id"))
	Contains(t, told[0].Body, `"sent_at":"2`, "http://127.0.0.1:8443/orders/"+order.Text("id"))
	Eventually(t, "it is tried again",
		func() bool { return s.Get("/deliveries?notifier=chat").Text("items.0.attempts") >= "2" })
	Contains(t, s.CLI("notifier", "deliveries", "chat", "--status", "pending"), "order.awaiting_approval",
		"answered 404: no such hook")
	Equal(t, s.Get("/deliveries?notifier=a-slow").Text("items.0.attempts"), "0")
	Equal(t, len(s.Get("/deliveries").List("items")), "4")
	Contains(t, s.CLIFails("notifier", "test", "other-item"), "307, and redirects are not followed")
	dana.Expect(403, "GET /deliveries", nil)
	dana.Expect(403, "POST /notifiers/signed/test", nil)

	s.Stop()
	mended.Store(true)
	s.Args = append(s.Args, "--workers", "0")
	s.Launch()
	Contains(t, got.Await(t, "/a-slow", 1)[0].Text("text"), "cancelled")
	Contains(t, got.Await(t, "/"+canary, 1)[0].Text("text"), "awaits approval", "cmpd approve 1",
		"&lt;!channel&gt; @\u200bhere &lt;@\u200bU1&gt;")
	Contains(t, s.CLI("notifier", "test", "signed"), "Sent to signed")
	Equal(t, got.Await(t, "/signed", 3)[2].Text("type"), "test")
	Equal(t, []bool{strings.Contains(receiver.Took(), "/followed"),
		strings.Contains(s.Replies.String()+s.Log(), canary)}, "[false,false]")
}

func TestABadNotifierIsRefusedWhenStored(t *testing.T) {
	s := Start(t)
	s.Refused(`{kind: Notifier, name: n, type: webhook, url: "ftp://x", to: [a@example.com], events: [order.faild], items: [nope]}`,
		"secret: this field is required", "starts with https://", "does not take this", "order.failed",
		`no CatalogItem "nope"`)
	s.Refused(`{kind: Notifier, name: n, type: slack, url: {set: true}}`, "there is none")
	s.Refused(`{kind: Notifier, name: n, type: webhook, url: "https://example.com", secret: "\n"}`,
		"secret: this field is required")
	s.Refused(`{kind: Notifier, name: n, type: smtp, smtp: {host: "h:25", security: none, username: u, password: p, from: "a@example.com\r\nBcc: b"}}`,
		"without a port", "in the clear", "nobody would be told", "smtp.from: one mail address")
}
