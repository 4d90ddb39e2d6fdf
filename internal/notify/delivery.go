package notify

import (
	"cmp"
	"context"
	"errors"
	"net/mail"
	"slices"
	"strings"
	"time"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// The statuses of a delivery.
const (
	Pending = "pending"
	Sent    = "sent"
	Failed  = "failed"
)

const (
	// queued is the topic that is notified when there is something to send.
	queued    = "deliveries"
	testEvent = "test"
	maxDetail = 4000
)

// Delivery is one event on its way to one receiver.
type Delivery struct {
	ID        string     `json:"id"`
	Notifier  string     `json:"notifier"`
	Recipient string     `json:"recipient,omitempty" doc:"The address of a mail."`
	Event     Event      `json:"event"`
	Status    string     `json:"status" enum:"pending,sent,failed"`
	Attempts  int        `json:"attempts"`
	LastError string     `json:"last_error" doc:"Why the last attempt that failed did so."`
	CreatedAt time.Time  `json:"created_at"`
	DueAt     *time.Time `json:"due_at,omitempty" doc:"When it is tried next."`
}

const deliveryColumns = `id, notifier, recipient, event, status, attempts, last_error, created_at, due_at`

// Publish queues an event for each notifier that wants it.
func (s *Service) Publish(ctx context.Context, tx postgres.DB, event Event) error {
	notifiers, err := s.Notifiers.List(ctx, tx)
	if notifiers = slices.DeleteFunc(notifiers, func(n *Notifier) bool { return !n.wants(event) }); err != nil || len(notifiers) == 0 {
		return err
	}
	var concerned []string
	if slices.ContainsFunc(notifiers, func(n *Notifier) bool { return n.ToConcerned }) {
		if concerned, err = s.concerned(ctx, tx, event); err != nil {
			return err
		}
	}
	event.Summary, event.Detail = postgres.Text(event.Summary), postgres.Text(jsonval.Shorten(event.Detail, maxDetail))
	batch := &pgx.Batch{}
	for _, n := range notifiers {
		for _, recipient := range n.recipients(concerned) {
			batch.Queue(`INSERT INTO deliveries (id, notifier, recipient, event) VALUES ($1, $2, $3, $4)`, postgres.NewID(), n.Name, recipient, event)
		}
	}
	return errors.Join(tx.SendBatch(ctx, batch).Close(), postgres.Notify(ctx, tx, queued))
}

// recipients gives one for each delivery. Each address gets a mail of its own, so that one that is refused delays and doubles no other.
func (n *Notifier) recipients(concerned []string) (recipients []string) {
	if n.Type != smtpType {
		return []string{""}
	}
	if !n.ToConcerned {
		concerned = nil
	}
	for _, text := range slices.Concat(n.To, concerned) {
		address, err := mail.ParseAddress(text)
		if err == nil && !slices.ContainsFunc(recipients, func(other string) bool { return strings.EqualFold(other, address.Address) }) {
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
		if user, err := s.users.Users.Get(ctx, db, name); fault.CodeOf(err) == fault.NotFound {
			continue
		} else if err != nil {
			return nil, err
		} else if !user.Disabled {
			addresses = append(addresses, user.Email)
		}
	}
	return addresses, nil
}

func (s *Service) approvers(ctx context.Context, db postgres.DB, event Event) (addresses []string, err error) {
	people, errPeople := s.users.Users.List(ctx, db)
	groups, errGroups := s.users.Groups.List(ctx, db)
	var approving []string
	for _, group := range groups {
		if (auth.Caller{Roles: group.Roles}).Can(auth.Approve) {
			approving = append(approving, group.Name)
		}
	}
	for _, user := range people {
		person := auth.Caller{Roles: user.Roles, Groups: user.Groups}
		isAsked := len(event.Approvers) == 0 || person.InAny(event.Approvers)
		if isAsked && !user.Disabled && user.Name != event.Requester && (person.Can(auth.Approve) || person.InAny(approving)) {
			addresses = append(addresses, user.Email)
		}
	}
	return addresses, cmp.Or(errPeople, errGroups)
}

func dropPending(ctx context.Context, db postgres.DB, name string) error {
	_, err := db.Exec(ctx, `
		UPDATE deliveries SET status = $2, due_at = NULL, last_error = 'the notifier was deleted' WHERE notifier = $1 AND due_at IS NOT NULL`, name, Failed)
	return err
}

// Query narrows a list of deliveries. Empty fields don't.
type Query struct {
	Notifier string `query:"notifier"`
	Status   string `query:"status" enum:"pending,sent,failed"`
}

// Deliveries lists deliveries, newest first.
func (s *Service) Deliveries(ctx context.Context, caller auth.Caller, query Query, page postgres.Page) (list postgres.List[Delivery], err error) {
	var filter postgres.Filter
	filter.AddIf("notifier = ?", query.Notifier)
	filter.AddIf("status = ?", query.Status)
	clauses, err := filter.Paged(page, "id", true)
	if err = cmp.Or(caller.Require(auth.SeeAll), err); err != nil {
		return list, err
	}
	deliveries, err := postgres.Rows[Delivery](ctx, s.pool, `SELECT `+deliveryColumns+` FROM deliveries`+clauses, filter.Args...)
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
	recipients := n.recipients(concerned)
	if err == nil && len(recipients) == 0 {
		err = fault.New(fault.Conflict, "there is nobody to mail: %s has no fixed address, and the user %s has no email", n.Name, caller.Name)
	}
	if err != nil {
		return nil, err
	}
	if err := audit.Record(ctx, s.pool, caller, "test", s.Notifiers.Ref(n.Name).String()); err != nil {
		return nil, err
	}
	deliveries := make([]Delivery, len(recipients))
	for i, recipient := range recipients {
		d := Delivery{ID: postgres.NewID(), Notifier: n.Name, Recipient: recipient, Event: event, Status: Sent, Attempts: 1, CreatedAt: time.Now()}
		if err := s.send(ctx, n, d); err != nil {
			d.Status, d.LastError = Failed, err.Error()
		}
		deliveries[i] = d
	}
	return deliveries, nil
}
