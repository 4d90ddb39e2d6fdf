package notify_test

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
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	. "cmpd/internal/server/servertest"
)

const mailPassword = "canary-0be4f7-mail"

type mailSession struct {
	got       *Inbox
	signedIn  bool
	recipient string
}

func (*mailSession) Reset() {}

func (*mailSession) Logout() error { return nil }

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
		m.got.Put(m.recipient, http.Header(letter.Header), quotedprintable.NewReader(letter.Body))
	}
	return err
}

// serveMail gives the port of a mail server.
func serveMail(t *testing.T, got *Inbox, security string, config *tls.Config) int {
	relay := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		if conn.Hostname() != "example.com" { // as Google's relay refuses localhost, also before STARTTLS
			return nil, &smtp.SMTPError{Code: 421, Message: "try again later"}
		}
		return &mailSession{got: got}, nil
	}))
	relay.TLSConfig, relay.ErrorLog = config, log.New(io.Discard, "", 0)
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	if security == "tls" {
		listener = tls.NewListener(listener, config)
	}
	go relay.Serve(listener) //nolint:errcheck // it ends only when it is closed
	t.Cleanup(func() { relay.Close() })
	return listener.Addr().(*net.TCPAddr).Port
}

func TestMailReachesThoseConcernedOverTLS(t *testing.T) {
	s := Start(t)
	s.Item("text")
	authority, got := TLSServer(t, http.NotFoundHandler()), &Inbox{}
	config := &tls.Config{Certificates: authority.TLS.Certificates}
	notifier := func(name, security string, port int, password, more string) {
		s.Apply(fmt.Sprintf(`{kind: Notifier, name: %s, type: smtp, %s,
  smtp: {host: 127.0.0.1, port: %d, security: %s, username: cmpd, password: %s, from: "Cloud <cmpd@example.com>"}}`,
			name, more, port, security, password))
	}
	trusted, port := fmt.Sprintf("ca_certificate: %q, ", Certificate(authority)), serveMail(t, got, "starttls", config)
	notifier("people", "starttls", port, "{file: "+Write(t, "password", mailPassword+"\n")+"/password}", trusted+
		"to_concerned: true")
	notifier("fixed", "tls", serveMail(t, got, "tls", config), mailPassword, trusted+
		"to: [gone@example.com, ops@example.com], events: [order.cancelled]")
	dana := s.User("dana", "requester", "web")
	s.Apply(`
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

	order := dana.Order("text", "one", Object{"text": "x"}, "awaiting_approval")
	dana.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
	asked := got.Await(t, "al@example.com", 1)[0]
	Contains(t, asked.Body, "Größe", "Bcc: x@example.com", "Requester: dana", "cmpd approve 1")
	Contains(t, asked.Header.Get("Subject"), "awaits approval")
	Equal(t, asked.Header.Get("Bcc"), "")
	Contains(t, got.Await(t, "dana@example.com", 1)[0].Header.Get("Subject"), "cancelled")
	got.Await(t, "ops@example.com", 1)
	Equal(t, len(s.Get("/deliveries?notifier=people").List("items")), "2")
	Contains(t, s.CLI("notifier", "deliveries", "fixed"), "no such mailbox")

	const only = "to: [test@example.com], events: [lease.expired]"
	for cause, apply := range map[string]func(){
		"Authentication failed": func() { notifier("größe", "starttls", port, "wrong", trusted+only) },
		"unknown authority":     func() { notifier("größe", "starttls", port, mailPassword, only) },
		"STARTTLS": func() {
			notifier("größe", "starttls", serveMail(t, got, "none", nil), mailPassword,
				only)
		},
	} {
		apply()
		Contains(t, s.CLIFails("notifier", "test", "größe"), cause)
	}
	notifier("größe", "starttls", port, mailPassword, trusted+only)
	Contains(t, s.CLI("notifier", "test", "größe"), "Sent to test@example.com")
	Equal(t, Must(new(mime.WordDecoder).DecodeHeader(got.Await(t, "test@example.com", 1)[0].Header.Get("Subject"))),
		"admin is testing the notifier größe")
	Contains(t, s.CLIFails("notifier", "test", "people"), "admin has no email")
	s.CLI("delete", "notifier", "fixed")
	Equal(t, s.Get("/deliveries?status=failed").Text("items.0.last_error"), "the notifier was deleted")
	Equal(t, strings.Contains(s.CLI("get", "notifiers", "-o", "yaml"), mailPassword), "false")
}
