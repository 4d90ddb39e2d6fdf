package hooks

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"strings"
	"sync"
	"time"

	"cmpd/internal/notify"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// secret is without the line break that ends a file.
func (h *Webhook) secret() string { return strings.TrimSpace(h.Secret.Reveal()) }

// equalSecrets takes a time that depends on neither text's content nor length.
func equalSecrets(a, b string) bool {
	left, right := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(left[:], right[:]) == 1
}

func (h *Webhook) accepts(d Delivery) bool {
	if d.Signature != "" {
		signs := func(body []byte) bool {
			return equalSecrets(strings.ToLower(d.Signature), notify.Sign(h.secret(), body))
		}
		// Of a form, GitHub signs the whole, and Gitea only the JSON in it.
		return signs(d.Body) || d.IsEvent() && signs(d.payload())
	}
	return d.Token != "" && equalSecrets(d.Token, h.secret())
}

// call is a webhook at work.
type call struct {
	*Service
	hook   *Webhook
	caller auth.Caller
}

// begin takes the user as they are now, narrowed to the webhook's items.
func (s *Service) begin(ctx context.Context, hook *Webhook, source string) (call, error) {
	caller, err := s.Users.Caller(ctx, s.Pool, hook.RunAs)
	caller.Kind, caller.Items = auth.Webhook, hook.Items
	caller.Source = source + " via webhook " + hook.Name
	return call{s, hook, caller}, err
}

// A stranger can't tell a wrong secret from a wrong name.
var errUnverified = fault.New(fault.Unauthenticated,
	"no webhook of this name has that secret: sign the body as X-Hub-Signature-256: "+
		"sha256=HEX, or send the secret as X-Gitlab-Token")

func (s *Service) verify(ctx context.Context, d Delivery) (call, error) {
	hook, err := s.Webhooks.Get(ctx, s.Pool, d.Hook)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		return call{}, s.refuse(ctx, d.Source, "a webhook that does not exist", errUnverified)
	case err != nil:
		return call{}, err
	case !hook.accepts(d):
		return call{}, s.refuse(ctx, d.Source, "Webhook "+hook.Name+": the signature or token is wrong", errUnverified)
	}
	c, err := s.begin(ctx, hook, d.Source)
	if fault.CodeOf(err) == fault.Unauthenticated {
		err = s.refuse(ctx, d.Source, "Webhook "+hook.Name+": "+err.Error(), err)
	}
	return c, err
}

const refusalPause = time.Minute

// refusals counts those that were not written to the audit log, by their cause.
// No stranger's text is in a cause, so there are few.
type refusals struct {
	mu      sync.Mutex
	written map[string]time.Time
	skipped map[string]int
}

// note reports whether a refusal is to be written, and how many like it were not.
func (r *refusals) note(cause string) (write bool, skipped int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.written == nil {
		r.written, r.skipped = map[string]time.Time{}, map[string]int{}
	}
	if time.Since(r.written[cause]) < refusalPause {
		r.skipped[cause]++
		return false, 0
	}
	skipped = r.skipped[cause]
	r.written[cause], r.skipped[cause] = time.Now(), 0
	return true, skipped
}

// refuse audits a refusal and gives it back.
// It writes at most one entry a minute for each cause, since anybody can call.
func (s *Service) refuse(ctx context.Context, source, cause string, refusal error) error {
	write, skipped := s.refusals.note(cause)
	if !write {
		return refusal
	}
	if skipped > 0 {
		cause += fmt.Sprintf(", and %d more times since the last such entry", skipped)
	}
	err := audit.Record(context.WithoutCancel(ctx), s.Pool, auth.Caller{Source: source}, "refuse webhook", cause)
	if err != nil {
		return err
	}
	return refusal
}
