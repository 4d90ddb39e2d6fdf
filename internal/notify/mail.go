package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"cmpd/internal/format/jsonval"
)

// How the connection to a mail server is secured.
const (
	startTLS    = "starttls"
	implicitTLS = "tls"
	noTLS       = "none"
)

var usualPorts = map[string]int{startTLS: 587, implicitTLS: 465, noTLS: 25}

func (r Relay) security() string { return cmp.Or(r.Security, startTLS) }

func (n *Notifier) mail(ctx context.Context, d Delivery, link string) error {
	relay := n.SMTP
	config, err := n.tlsConfig()
	if err != nil {
		return err
	}
	from, err := mail.ParseAddress(relay.From)
	if err != nil {
		return err
	}
	port := cmp.Or(relay.Port, usualPorts[relay.security()])
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(relay.Host, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var client *smtp.Client
	switch relay.security() {
	case noTLS:
		client = smtp.NewClient(conn)
	case implicitTLS:
		client = smtp.NewClient(tls.Client(conn, config))
	default:
		if client, err = smtp.NewClientStartTLS(conn, config); err != nil {
			return fmt.Errorf("starting TLS: %w", err)
		}
	}
	domain := from.Address[strings.LastIndexByte(from.Address, '@')+1:]
	if err := client.Hello(domain); err != nil {
		return fmt.Errorf("greeting the mail server: %w", err)
	}
	if err := relay.signIn(client); err != nil {
		return fmt.Errorf("signing in: %w", err)
	}
	if err := client.SendMail(from.Address, []string{d.Recipient}, letter(d, from, domain, link)); err != nil {
		return err
	}
	_ = client.Quit() // the mail has been taken
	return nil
}

func (r Relay) signIn(client *smtp.Client) error {
	switch {
	case r.Username == "":
		return nil
	case !client.SupportsAuth(sasl.Plain) && client.SupportsAuth(sasl.Login):
		return client.Auth(sasl.NewLoginClient(r.Username, r.password()))
	}
	return client.Auth(sasl.NewPlainClient("", r.Username, r.password()))
}

// letter is plain text. Its Message-ID is the same at each attempt, by which a mailbox drops a double.
func letter(d Delivery, from *mail.Address, domain, link string) io.Reader {
	subject := mime.QEncoding.Encode("utf-8", jsonval.Shorten(oneLine(d.Event.Summary), 250))
	var text bytes.Buffer
	for _, header := range [][2]string{
		{"From", from.String()},
		{"To", (&mail.Address{Address: d.Recipient}).String()},
		{"Subject", strings.ReplaceAll(subject, "?= =?", "?=\r\n =?")},
		{"Date", d.CreatedAt.Format(time.RFC1123Z)},
		{"Message-ID", "<" + d.ID + "@" + domain + ">"},
		{"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		text.WriteString(header[0] + ": " + header[1] + "\r\n")
	}
	body := quotedprintable.NewWriter(&text)
	for _, paragraph := range []string{d.Event.Summary, strings.Join(d.Event.facts(), "\n"), d.Event.Detail, link} {
		if paragraph != "" {
			fmt.Fprintf(body, "\n%s\n", paragraph) // the first line break ends the headers
		}
	}
	body.Close()
	return &text
}
