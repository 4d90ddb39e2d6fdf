package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"cmpd/internal/format/jsonval"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// inbox keeps what has been received, by its path or its recipient.
type inbox struct {
	mu   sync.Mutex
	kept map[string][]response
}

func (b *inbox) put(key string, header http.Header, content io.Reader) {
	body := must(io.ReadAll(content))
	decoded, _ := jsonval.Decode(body)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.kept == nil {
		b.kept = map[string][]response{}
	}
	b.kept[key] = append(b.kept[key], response{value: value{decoded}, header: header, body: string(body)})
}

func (b *inbox) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	b.put(r.URL.Path, r.Header, r.Body)
}

func (b *inbox) await(t *testing.T, key string, count int) (got []response) {
	t.Helper()
	eventually(t, key+" is told", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		got = slices.Clone(b.kept[key])
		return len(got) >= count
	})
	return got
}

func TestNotificationsAreSignedNarrowedRetriedAndOutliveARestart(t *testing.T) {
	const canary = "canary-77c1b0-notify"
	s := start(t, "--public-url", "http://127.0.0.1:8443")
	s.item("text")
	s.item("secret")
	dana, got := s.user("dana", "requester", "web"), &inbox{}
	s.user("olga", "requester", "data")
	var mended atomic.Bool
	receiver := newService(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
	s.apply(strings.NewReplacer("URL", receiver.URL, "CANARY", canary).Replace(`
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
	s.apply(s.cli("get", "notifiers", "-o", "yaml"))
	equal(t, s.get("/notifiers/signed").at("url").any, `{"set":true}`)

	s.expect(200, "POST /orders?dry_run=true", object{"item": "text", "stack": "dry", "parameters": object{"text": "x"}})
	order := dana.order("text", "one", object{"text": "x"}, "awaiting_approval")
	dana.expect(202, "POST /orders/"+order.text("id")+"/cancel", nil)
	told := got.await(t, "/signed", 2)
	equal(t, []any{told[0].text("type"), told[0].text("stack"), told[0].text("requester"), told[1].header.Get("X-Cmpd-Event")},
		`["order.awaiting_approval","one","dana","order.cancelled"]`)
	equal(t, told[0].header.Get("X-Hub-Signature-256"), hubSignature(canary, told[0].body))
	equal(t, told[0].header.Get("X-Cmpd-Delivery"), told[0].text("id"))
	contains(t, told[0].body, `"sent_at":"2`, "http://127.0.0.1:8443/orders/"+order.text("id"))
	eventually(t, "it is tried again", func() bool { return s.get("/deliveries?notifier=chat").text("items.0.attempts") >= "2" })
	contains(t, s.cli("notifier", "deliveries", "chat", "--status", "pending"), "order.awaiting_approval", "answered 404: no such hook")
	equal(t, s.get("/deliveries?notifier=a-slow").text("items.0.attempts"), "0")
	equal(t, len(s.get("/deliveries").list("items")), "4")
	contains(t, s.cliFails("notifier", "test", "other-item"), "307, and redirects are not followed")
	dana.expect(403, "GET /deliveries", nil)
	dana.expect(403, "POST /notifiers/signed/test", nil)

	s.stop()
	mended.Store(true)
	s.args = append(s.args, "--workers", "0")
	s.launch()
	contains(t, got.await(t, "/a-slow", 1)[0].text("text"), "cancelled")
	contains(t, got.await(t, "/"+canary, 1)[0].text("text"), "awaits approval", "cmpd approve 1", "&lt;!channel&gt; @\u200bhere &lt;@\u200bU1&gt;")
	contains(t, s.cli("notifier", "test", "signed"), "Sent to signed")
	equal(t, got.await(t, "/signed", 3)[2].text("type"), "test")
	equal(t, []bool{strings.Contains(receiver.took(), "/followed"), strings.Contains(s.replies.String()+s.log(), canary)}, "[false,false]")

	s.refused(`{kind: Notifier, name: n, type: webhook, url: "ftp://x", to: [a@example.com], events: [order.faild], items: [nope]}`,
		"secret: this field is required", "starts with https://", "does not take this", "order.failed", `no CatalogItem "nope"`)
	s.refused(`{kind: Notifier, name: n, type: slack, url: {set: true}}`, "there is none")
	s.refused(`{kind: Notifier, name: n, type: webhook, url: "https://example.com", secret: "\n"}`, "secret: this field is required")
	s.refused(`{kind: Notifier, name: n, type: smtp, smtp: {host: "h:25", security: none, username: u, password: p, from: "a@example.com\r\nBcc: b"}}`,
		"without a port", "in the clear", "nobody would be told", "smtp.from: one mail address")
}

const mailPassword = "canary-0be4f7-mail"

type mailSession struct {
	got       *inbox
	signedIn  bool
	recipient string
}

func (*mailSession) Reset()                   {}
func (*mailSession) Logout() error            { return nil }
func (*mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (m *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		if m.signedIn = username == "cmpd" && password == mailPassword; !m.signedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (m *mailSession) Mail(string, *smtp.MailOptions) error {
	if !m.signedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (m *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if m.recipient = to; to == "gone@example.com" {
		return &smtp.SMTPError{Code: 550, Message: "no such mailbox"}
	}
	return nil
}

func (m *mailSession) Data(r io.Reader) error {
	letter, err := mail.ReadMessage(r)
	if err == nil {
		m.got.put(m.recipient, http.Header(letter.Header), quotedprintable.NewReader(letter.Body))
	}
	return err
}

// serveMail gives the port of a mail server.
func serveMail(t *testing.T, got *inbox, security string, config *tls.Config) int {
	relay := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{got: got}, nil }))
	relay.TLSConfig, relay.ErrorLog = config, log.New(io.Discard, "", 0)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	if security == "tls" {
		listener = tls.NewListener(listener, config)
	}
	go relay.Serve(listener) //nolint:errcheck // it ends only when it is closed
	t.Cleanup(func() { relay.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

func TestMailReachesThoseConcernedOverTLS(t *testing.T) {
	s := start(t)
	s.item("text")
	authority, got := tlsServer(t, http.NotFoundHandler()), &inbox{}
	config := &tls.Config{Certificates: authority.TLS.Certificates}
	notifier := func(name, security string, port int, password, more string) {
		s.apply(fmt.Sprintf(`{kind: Notifier, name: %s, type: smtp, %s,
  smtp: {host: 127.0.0.1, port: %d, security: %s, username: cmpd, password: %s, from: "Cloud <cmpd@example.com>"}}`, name, more, port, security, password))
	}
	trusted, port := fmt.Sprintf("ca_certificate: %q, ", certificate(authority)), serveMail(t, got, "starttls", config)
	notifier("people", "starttls", port, "{file: "+write(t, "password", mailPassword+"\n")+"/password}", trusted+"to_concerned: true")
	notifier("fixed", "tls", serveMail(t, got, "tls", config), mailPassword, trusted+"to: [gone@example.com, ops@example.com], events: [order.cancelled]")
	dana := s.user("dana", "requester", "web")
	s.apply(`
{kind: Group, name: leads, roles: [approver]}
---
{kind: User, name: dana, email: dana@example.com, roles: [requester, approver], groups: [web]}
---
{kind: User, name: al, email: al@example.com, groups: [web, leads]}
---
{kind: User, name: elsewhere, email: elsewhere@example.com, roles: [approver]}
---
{kind: User, name: member, email: member@example.com, roles: [requester], groups: [web]}
---
{kind: User, name: left, email: left@example.com, roles: [approver], groups: [web], disabled: true}
---
{kind: Policy, name: ask, stage: order, when: "true", action: require_approval, approvers: [web], message: "Größe\r\n.\r\nBcc: x@example.com"}`)

	order := dana.order("text", "one", object{"text": "x"}, "awaiting_approval")
	dana.expect(202, "POST /orders/"+order.text("id")+"/cancel", nil)
	asked := got.await(t, "al@example.com", 1)[0]
	contains(t, asked.body, "Größe", "Bcc: x@example.com", "Requester: dana", "cmpd approve 1")
	contains(t, asked.header.Get("Subject"), "awaits approval")
	equal(t, asked.header.Get("Bcc"), "")
	contains(t, got.await(t, "dana@example.com", 1)[0].header.Get("Subject"), "cancelled")
	got.await(t, "ops@example.com", 1)
	equal(t, len(s.get("/deliveries?notifier=people").list("items")), "2")
	contains(t, s.cli("notifier", "deliveries", "fixed"), "no such mailbox")

	const only = "to: [test@example.com], events: [lease.expired]"
	for cause, apply := range map[string]func(){
		"Authentication failed": func() { notifier("größe", "starttls", port, "wrong", trusted+only) },
		"unknown authority":     func() { notifier("größe", "starttls", port, mailPassword, only) },
		"STARTTLS":              func() { notifier("größe", "starttls", serveMail(t, got, "none", nil), mailPassword, only) },
	} {
		apply()
		contains(t, s.cliFails("notifier", "test", "größe"), cause)
	}
	notifier("größe", "starttls", port, mailPassword, trusted+only)
	contains(t, s.cli("notifier", "test", "größe"), "Sent to test@example.com")
	equal(t, must(new(mime.WordDecoder).DecodeHeader(got.await(t, "test@example.com", 1)[0].header.Get("Subject"))), "admin is testing the notifier größe")
	contains(t, s.cliFails("notifier", "test", "people"), "admin has no email")
	s.cli("delete", "notifier", "fixed")
	equal(t, s.get("/deliveries?status=failed").text("items.0.last_error"), "the notifier was deleted")
	equal(t, strings.Contains(s.cli("get", "notifiers", "-o", "yaml"), mailPassword), "false")
}
