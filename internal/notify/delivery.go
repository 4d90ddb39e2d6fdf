package notify

import (
	"context"
	"net/mail"
	"slices"
	"strings"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// Status says how far a delivery has come.
type Status string

// The statuses of a delivery.
const (
	Pending Status = "pending"
	Sent    Status = "sent"
	Failed  Status = "failed"
)

const (
	// queuedTopic is the topic that is notified when there is something to send.
	queuedTopic = "deliveries"
	testEvent   = "test"
	maxDetail   = 4000
)

// Delivery is one event on its way to one receiver.
type Delivery struct {
	ID        string     `json:"id"`
	Notifier  string     `json:"notifier"`
	Recipient string     `json:"recipient,omitempty" doc:"The address of a mail."`
	Event     Event      `json:"event"`
	Status    Status     `json:"status" enum:"pending,sent,failed"`
	Attempts  int        `json:"attempts"`
	LastError string     `json:"last_error" doc:"Why the last attempt that failed did so."`
	CreatedAt time.Time  `json:"created_at"`
	DueAt     *time.Time `json:"due_at,omitempty" doc:"When it is tried next."`
}

// Publish queues an event for each notifier that wants it.
func (s *Service) Publish(ctx context.Context, tx postgres.DB, event Event) error {
	notifiers, err := s.Notifiers.List(ctx, tx)
	if err != nil {
		return err
	}
	notifiers = slices.DeleteFunc(notifiers, func(n *Notifier) bool { return !n.wants(event) })
	if len(notifiers) == 0 {
		return nil
	}
	var concerned []string
	if slices.ContainsFunc(notifiers, func(n *Notifier) bool { return n.ToConcerned }) {
		if concerned, err = s.concerned(ctx, tx, event); err != nil {
			return err
		}
	}
	event.Summary, event.Detail = postgres.Text(event.Summary), postgres.Text(jsonval.Shorten(event.Detail, maxDetail))
	var deliveries []Delivery
	for _, n := range notifiers {
		for _, recipient := range n.recipients(concerned) {
			deliveries = append(deliveries, Delivery{
				ID: postgres.NewID(), Notifier: n.Name, Recipient: recipient, Event: event,
			})
		}
	}
	return insertDeliveries(ctx, tx, deliveries)
}

// recipients gives one for each delivery.
// Each address gets a mail of its own, so that one that is refused delays and doubles no other.
func (n *Notifier) recipients(concerned []string) (recipients []string) {
	if n.Type != smtpType {
		return []string{""}
	}
	if !n.ToConcerned {
		concerned = nil
	}
	for _, text := range slices.Concat(n.To, concerned) {
		address, err := mail.ParseAddress(text)
		if err != nil {
			continue // a user need not have an address
		}
		if !slices.ContainsFunc(recipients, func(other string) bool {
			return strings.EqualFold(other, address.Address)
		}) {
			recipients = append(recipients, postgres.Text(address.Address))
		}
	}
	return recipients
}

// concerned gives the addresses of those who can act on an event.
func (s *Service) concerned(ctx context.Context, db postgres.DB, event Event) (addresses []string, err error) {
	if event.Type == OrderAwaitingApproval {
		return s.approvers(ctx, db, event)
	}
	for _, name := range []string{event.Owner, event.Requester} {
		if name == "" || name == auth.Server.Name {
			continue
		}
		user, err := s.users.Users.Get(ctx, db, name)
		switch {
		case fault.CodeOf(err) == fault.NotFound:
		case err != nil:
			return nil, err
		case !user.Disabled:
			addresses = append(addresses, user.Email)
		}
	}
	return addresses, nil
}

func (s *Service) approvers(ctx context.Context, db postgres.DB, event Event) (addresses []string, err error) {
	people, err := s.users.Users.List(ctx, db)
	if err != nil {
		return nil, err
	}
	groups, err := s.users.Groups.List(ctx, db)
	if err != nil {
		return nil, err
	}
	var approving []string
	for _, group := range groups {
		if (auth.Caller{Roles: group.Roles}).Can(auth.Approve) {
			approving = append(approving, group.Name)
		}
	}
	for _, user := range people {
		person := auth.Caller{Roles: user.Roles, Groups: user.Groups}
		isAsked := len(event.Approvers) == 0 || person.InAny(event.Approvers)
		mayApprove := person.Can(auth.Approve) || person.InAny(approving)
		if isAsked && mayApprove && !user.Disabled && user.Name != event.Requester {
			addresses = append(addresses, user.Email)
		}
	}
	return addresses, nil
}

// Query narrows a list of deliveries. Empty fields don't.
type Query struct {
	Notifier string `query:"notifier"`
	Status   Status `query:"status" enum:"pending,sent,failed"`
}

// Deliveries lists deliveries, newest first.
func (s *Service) Deliveries(
	ctx context.Context, caller auth.Caller, query Query, page postgres.Page,
) (list postgres.List[Delivery], err error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return list, err
	}
	deliveries, err := listDeliveries(ctx, s.pool, query, page)
	return postgres.Cut(page, deliveries, func(d Delivery) string { return d.ID }), err
}

// Test sends a message at once, without retries, and says how that went for each receiver. It concerns the caller.
func (s *Service) Test(ctx context.Context, caller auth.Caller, name string) ([]Delivery, error) {
	if err := caller.Require(auth.Administer); err != nil {
		return nil, err
	}
	n, err := s.Notifiers.Get(ctx, s.pool, name)
	if err != nil {
		return nil, err
	}
	event := Event{Type: testEvent, Summary: caller.Name + " is testing the notifier " + n.Name, Requester: caller.Name}
	concerned, err := s.concerned(ctx, s.pool, event)
	if err != nil {
		return nil, err
	}
	recipients := n.recipients(concerned)
	if len(recipients) == 0 {
		return nil, fault.New(fault.Conflict,
			"there is nobody to mail: %s has no fixed address, and the user %s has no email", n.Name, caller.Name)
	}
	if err := audit.Record(ctx, s.pool, caller, "test", s.Notifiers.Ref(n.Name).String()); err != nil {
		return nil, err
	}
	deliveries := make([]Delivery, len(recipients))
	for i, recipient := range recipients {
		d := Delivery{
			ID: postgres.NewID(), Notifier: n.Name, Recipient: recipient, Event: event,
			Status: Sent, Attempts: 1, CreatedAt: time.Now(),
		}
		if err := s.send(ctx, n, d); err != nil {
			d.Status, d.LastError = Failed, err.Error()
		}
		deliveries[i] = d
	}
	return deliveries, nil
}
