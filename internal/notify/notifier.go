package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/mail"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/users"
)

// The types of notifier.
const (
	webhookType = "webhook"
	slackType   = "slack"
	smtpType    = "smtp"
)

// selectors are what a notifier's events may name.
var selectors = []string{
	OrderAwaitingApproval, OrderSucceeded, OrderFailed, OrderCancelled, OrderRejected, OrderInterrupted,
	StackDrifted, LeaseExpiring, LeaseExpired, LeaseDestroyFailed, "order.*", "stack.*", "lease.*",
}

// Notifier says who is told of which events, and how.
type Notifier struct {
	defs.Header
	Type          string      `json:"type" enum:"webhook,slack,smtp"`
	URL           defs.Secret `json:"url,omitzero" doc:"For webhook and slack."`
	Secret        defs.Secret `json:"secret,omitzero" doc:"Signs what a webhook sends."`
	SMTP          Relay       `json:"smtp,omitzero"`
	To            []string    `json:"to,omitempty" doc:"Addresses that get every mail."`
	ToConcerned   bool        `json:"to_concerned,omitempty" doc:"Mails the owner and the requester or, where approval is awaited, those who may give it."`
	CACertificate string      `json:"ca_certificate,omitempty" doc:"In PEM; trusted in place of the system's authorities."`
	Events        []string    `json:"events,omitempty" doc:"Such as order.failed or lease.*. Left out, all."`
	Items         []string    `json:"items,omitempty" doc:"Only the stacks of these items."`
	Groups        []string    `json:"groups,omitempty" doc:"Only the stacks of these groups, and the approvals that are asked of them."`
}

// Relay is a mail server.
type Relay struct {
	Host     string      `json:"host"`
	Port     int         `json:"port,omitempty" doc:"The default is 587, 465 or 25, by the security."`
	Security string      `json:"security,omitempty" enum:"starttls,tls,none" doc:"The default is starttls."`
	Username string      `json:"username,omitempty"`
	Password defs.Secret `json:"password,omitzero"`
	From     string      `json:"from"`
}

// Service keeps notifiers, and sends what they are to tell.
type Service struct {
	Notifiers defs.Table[*Notifier]

	pool  *pgxpool.Pool
	users *users.Service
	items defs.Table[*catalog.Item]
	// publicURL starts each link. Without it there are none.
	publicURL string
}

// New registers the kind Notifier.
func New(
	pool *pgxpool.Pool, store *defs.Store, people *users.Service, items *catalog.Service, publicURL string,
) *Service {
	s := &Service{pool: pool, users: people, items: items.Items, publicURL: publicURL}
	s.Notifiers = defs.Register(store, defs.Kind[*Notifier]{
		Name: "Notifier", Plural: "notifiers", Prepare: keepSecrets, Check: s.check,
		Mask: maskSecrets, Deleted: failPendingDeliveries,
	})
	return s
}

func keepSecrets(c *defs.Checker, n, previous *Notifier) {
	previous = cmp.Or(previous, &Notifier{})
	n.URL.Keep(c, "url", previous.URL)
	n.Secret.Keep(c, "secret", previous.Secret)
	n.SMTP.Password.Keep(c, "smtp.password", previous.SMTP.Password)
}

func maskSecrets(_ context.Context, _ postgres.DB, n *Notifier) {
	n.URL.Mask()
	n.Secret.Mask()
	n.SMTP.Password.Mask()
}

func (s *Service) check(ctx context.Context, c *defs.Checker, n *Notifier) error {
	for i, event := range n.Events {
		c.OneOf(fmt.Sprintf("events[%d]", i), event, selectors...)
	}
	for i, item := range n.Items {
		s.items.Use(ctx, c, fmt.Sprintf("items[%d]", i), item)
	}
	s.users.UseGroups(ctx, c, "groups", n.Groups)
	if _, err := n.tlsConfig(); err != nil {
		c.Add("ca_certificate", "%s", err)
	}
	var takes []string
	switch n.Type {
	case webhookType:
		takes = []string{"url", "secret"}
		c.Require("secret", n.secret())
		n.checkURL(c)
	case slackType:
		takes = []string{"url"}
		n.checkURL(c)
	case smtpType:
		takes = []string{"smtp", "to", "to_concerned"}
		n.checkMail(c)
	default:
		c.OneOf("type", n.Type, webhookType, slackType, smtpType)
		return nil
	}
	given := map[string]bool{
		"url": n.URL.Reveal() != "", "secret": n.Secret.Reveal() != "", "smtp": n.SMTP != Relay{},
		"to": len(n.To) > 0, "to_concerned": n.ToConcerned,
	}
	for _, field := range defs.Keys(given) {
		if given[field] && !slices.Contains(takes, field) {
			c.Add(field, "a notifier of the type %s does not take this", n.Type)
		}
	}
	return nil
}

// address is without the line break that ends a file.
func (n *Notifier) address() string { return strings.TrimSpace(n.URL.Reveal()) }

// secret is trimmed as the address is.
func (n *Notifier) secret() string { return strings.TrimSpace(n.Secret.Reveal()) }

// password is without the line break that ends a file. A space may be part of it.
func (r Relay) password() string { return strings.TrimRight(r.Password.Reveal(), "\r\n") }

func (n *Notifier) checkURL(c *defs.Checker) {
	if u, err := url.Parse(n.address()); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		c.Add("url", "a URL that starts with https:// or http:// is required")
	}
}

func (n *Notifier) checkMail(c *defs.Checker) {
	relay := n.SMTP
	if relay.Host == "" || strings.ContainsAny(relay.Host, "/ ") || strings.Count(relay.Host, ":") == 1 {
		c.Add("smtp.host", "a host's name or address is required, without a port")
	}
	if relay.Port < 0 || relay.Port > 65535 {
		c.Add("smtp.port", "this must be from 1 to 65535")
	}
	c.OneOf("smtp.security", relay.security(), defs.Keys(usualPorts)...)
	if (relay.Username == "") != (relay.password() == "") {
		c.Add("smtp.username", "a username and a password go together")
	} else if relay.Username != "" && relay.Security == noTLS {
		c.Add("smtp.security", "a password is not sent in the clear: choose starttls or tls")
	}
	if len(n.To) == 0 && !n.ToConcerned {
		c.Add("to", "nobody would be told: give addresses, or set to_concerned")
	}
	addresses := map[string]string{"smtp.from": relay.From}
	for i, address := range n.To {
		addresses[fmt.Sprintf("to[%d]", i)] = address
	}
	for _, location := range defs.Keys(addresses) {
		if _, err := mail.ParseAddress(addresses[location]); err != nil {
			c.Add(location, "one mail address is required, such as ops@example.com")
		}
	}
}

func (n *Notifier) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{ServerName: n.SMTP.Host}
	if n.CACertificate != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(n.CACertificate)) {
			return nil, errors.New("this holds no certificate in PEM")
		}
	}
	return config, nil
}

func (n *Notifier) wants(event Event) bool {
	matches := func(allowed []string, values ...string) bool {
		return len(allowed) == 0 ||
			slices.ContainsFunc(values, func(value string) bool { return slices.Contains(allowed, value) })
	}
	family, _, _ := strings.Cut(event.Type, ".")
	groups := append([]string{event.Group}, event.Approvers...)
	return matches(n.Events, event.Type, family+".*") && matches(n.Items, event.Item) && matches(n.Groups, groups...)
}
