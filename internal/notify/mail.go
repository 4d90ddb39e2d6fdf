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
	"net/smtp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-sasl"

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
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(relay.Host, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	defer plain.Close()
	defer context.AfterFunc(ctx, func() { plain.Close() })()
	conn := plain
	if relay.security() == implicitTLS {
		conn = tls.Client(conn, config)
	}
	domain := from.Address[strings.LastIndexByte(from.Address, '@')+1:]
	client, err := smtp.NewClient(conn, relay.Host)
	if err != nil {
		return fmt.Errorf("waiting for the mail server's greeting: %w", err)
	}
	if err := client.Hello(domain); err != nil {
		return fmt.Errorf("greeting the mail server: %w", err)
	}
	if relay.security() == startTLS {
		if err := client.StartTLS(config); err != nil {
			return fmt.Errorf("asking for STARTTLS: %w", err)
		}
	}
	if relay.Username != "" {
		if err := client.Auth(&signIn{relay: relay}); err != nil {
			return fmt.Errorf("signing in: %w", err)
		}
	}
	return submit(client, from.Address, d.Recipient, letter(d, from, domain, link))
}

func submit(client *smtp.Client, from, to string, letter io.Reader) error {
	if err := client.Mail(from); err != nil {
		return err
	}
	if err := client.Rcpt(to); err != nil {
		return err
	}
	data, err := client.Data()
	if err != nil {
		return err
	}
	if _, err := io.Copy(data, letter); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = client.Quit() // the mail has been taken
	return nil
}

// signIn uses PLAIN, or LOGIN where a server has only that.
type signIn struct {
	sasl.Client
	relay Relay
}

func (s *signIn) Start(server *smtp.ServerInfo) (string, []byte, error) {
	s.Client = sasl.NewPlainClient("", s.relay.Username, s.relay.password())
	if !slices.Contains(server.Auth, sasl.Plain) && slices.Contains(server.Auth, sasl.Login) {
		s.Client = sasl.NewLoginClient(s.relay.Username, s.relay.password())
	}
	return s.Client.Start()
}

func (s *signIn) Next(challenge []byte, more bool) ([]byte, error) {
	if !more {
		return nil, nil
	}
	return s.Client.Next(challenge)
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
