package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

const (
	sendTimeout = 20 * time.Second
	// claimTime is how long a delivery is left to the server that took it, which may have died.
	claimTime = time.Minute
	// The pause doubles from a second to an hour, so the attempts span a day.
	maxAttempts = 36
	maxPause    = time.Hour
	keptFor     = 30 * 24 * time.Hour
)

// KeepSending sends what is due, until ctx ends.
// Each notifier has a goroutine of its own, so a slow one holds up no other.
func (s *Service) KeepSending(ctx context.Context, hub *postgres.Hub, log *slog.Logger) {
	wake, stop := hub.Watch(queuedTopic)
	defer stop()
	var lanes sync.WaitGroup
	defer lanes.Wait()
	var busy sync.Map
	for {
		// Should the database be away, the next round asks again.
		names, _ := notifiersWithDueDeliveries(ctx, s.pool)
		for _, name := range names {
			if _, taken := busy.LoadOrStore(name, true); !taken {
				lanes.Go(func() {
					defer busy.Delete(name)
					if err := s.sendDue(ctx, name, log); err != nil && ctx.Err() == nil {
						log.Error("sending notifications", "notifier", name, "error", err)
					}
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(time.Second):
		}
	}
}

// Prune forgets old deliveries.
func (s *Service) Prune(ctx context.Context) error {
	return deleteOldDeliveries(ctx, s.pool)
}

func (s *Service) sendDue(ctx context.Context, name string, log *slog.Logger) error {
	for {
		d, err := claimDelivery(ctx, s.pool, name)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		// It is read for each attempt, so that a corrected address or secret serves what is waiting.
		n, failure := s.Notifiers.Get(ctx, s.pool, name)
		if failure == nil {
			failure = s.send(ctx, n, d)
		}
		if err := s.recordAttempt(ctx, d, failure, log); err != nil {
			return err
		}
	}
}

// recordAttempt records an attempt. One that the server's stop cut short does not count.
func (s *Service) recordAttempt(ctx context.Context, d Delivery, failure error, log *slog.Logger) error {
	var pause *time.Duration
	d.Attempts++
	switch {
	case failure == nil:
		d.Status = Sent
	case ctx.Err() != nil:
		d.Attempts, pause = d.Attempts-1, new(time.Duration)
	case d.Attempts < maxAttempts:
		d.LastError, pause = failure.Error(), new(min(time.Second<<min(d.Attempts-1, 20), maxPause))
	default:
		d.LastError, d.Status = failure.Error(), Failed
		log.Warn("a notification is given up", "notifier", d.Notifier, "delivery", d.ID, "error", failure)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return updateDelivery(ctx, s.pool, d, pause)
}

// send makes one attempt. Its error holds none of the notifier's secrets, even if the receiver repeats them.
func (s *Service) send(ctx context.Context, n *Notifier, d Delivery) (err error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	switch link := s.link(d.Event); n.Type {
	case smtpType:
		err = n.mail(ctx, d, link)
	case slackType:
		err = n.post(ctx, d, slackMessage(d.Event, link))
	default:
		err = n.post(ctx, d, message{d.ID, d.Event, link, d.CreatedAt.UTC(), time.Now().UTC().Truncate(time.Second)})
	}
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return fmt.Errorf("there was no answer within %s", sendTimeout)
	}
	var secrets seal.Redactor
	secrets.Add([]any{n.address(), n.secret(), n.SMTP.password()})
	if u, err := url.Parse(n.address()); err == nil {
		for _, part := range strings.FieldsFunc(u.RequestURI(), func(r rune) bool {
			return strings.ContainsRune("/?&=", r)
		}) {
			secrets.Add(part)
		}
	}
	return errors.New(jsonval.Shorten(oneLine(secrets.Text(err.Error())), 300))
}

func (s *Service) link(event Event) string {
	switch {
	case s.publicURL == "" || cmp.Or(event.OrderID, event.StackID) == "":
		return ""
	case event.OrderID != "":
		return s.publicURL + "/orders/" + event.OrderID
	}
	return s.publicURL + "/stacks/" + event.StackID
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// facts gives the lines that follow the summary in a message for people.
func (e Event) facts() (lines []string) {
	for _, fact := range [][2]string{
		{"Environment", e.Environment}, {"Stack", e.Stack}, {"Item", e.Item}, {"Owner", e.Owner}, {"Group", e.Group},
		{"Requester", e.Requester}, {"Approvers", strings.Join(e.Approvers, ", ")},
	} {
		if fact[1] != "" {
			lines = append(lines, fact[0]+": "+oneLine(fact[1]))
		}
	}
	if e.Type == OrderAwaitingApproval {
		lines = append(lines, fmt.Sprintf("Answer with: cmpd approve %d, or cmpd reject %[1]d", e.OrderNumber))
	}
	return lines
}
