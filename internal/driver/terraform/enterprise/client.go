package enterprise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-tfe"

	"cmpd/internal/driver"
	"cmpd/internal/platform/outbound"
)

// client makes the calls of one order.
type client struct {
	*tfe.Client
	http  *http.Client
	place driver.Place
	host  string
	poll  time.Duration
	log   func(line string)
	// order ends when the order is to stop. Calls may have a context of their own, since stopping takes calls too.
	order context.Context
	// hasAnswered is set once the service has. mayBeApplying is set while a run may be changing the stack, and to give
	// up would only lose sight of it.
	hasAnswered, mayBeApplying bool
	lastWarning                time.Time
}

func (s Service) newClient(order context.Context, place driver.Place, log func(string)) *client {
	return &client{order: order, place: place, log: log, poll: cmp.Or(s.Poll, 2*time.Second)}
}

func (c *client) connect(ctx context.Context, relay outbound.Relay) error {
	address, err := url.Parse(c.place.Address)
	if err != nil {
		return fmt.Errorf("reading the service's url: %w", err)
	}
	c.host = address.Host
	if c.http, err = relay.Client(outbound.Way{CA: c.place.Credential["ca_certificate"]}); err != nil {
		return err
	}
	c.http.Transport = transport{next: c.http.Transport, service: address, connecting: ctx}
	c.http.CheckRedirect = followReads
	// With no token, go-tfe would take that of its own environment.
	token := c.place.Credential["token"]
	if token == "" {
		return fmt.Errorf("the step has no token for %s", c.host)
	}
	return c.call(ctx, "connecting", func() (err error) {
		c.Client, err = tfe.NewClient(&tfe.Config{Address: c.place.Address, Token: token, HTTPClient: c.http})
		return err
	})
}

func (c *client) logf(format string, args ...any) { c.log(fmt.Sprintf(format, args...)) }

// call repeats something for as long as it fails for a passing reason. What changes anything must be safe to repeat
// after its answer was lost.
func (c *client) call(ctx context.Context, activity string, do func() error) error {
	for pause, failures := c.newPause(4*c.poll), 0; ; {
		err := do()
		if err == nil {
			c.hasAnswered = true
			return nil
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		passing, isPassing := errors.AsType[passingError](err)
		if !passing.isBusy || c.order.Err() != nil {
			failures++
		}
		if err = c.explain(activity, err); !isPassing || c.givesUpAfter(failures) {
			return err
		}
		if time.Since(c.lastWarning) > time.Minute {
			c.lastWarning = time.Now()
			c.logf("Warning: %s; trying again", err)
		}
		if err := pause.wait(ctx, passing.wait); err != nil {
			return err
		}
	}
}

// givesUpAfter is soon true of a service that has never answered, whose url is likely to be wrong.
func (c *client) givesUpAfter(failures int) bool {
	switch {
	case c.order.Err() != nil:
		return failures >= 6
	case c.mayBeApplying:
		return false
	case c.hasAnswered:
		return failures >= 20
	}
	return failures >= 5
}

func (c *client) explain(activity string, err error) error {
	// Whoever has a signed URL may read what is there.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if errors.Is(err, tfe.ErrUnauthorized) {
		return fmt.Errorf("%s refuses the token (%s)", c.host, activity)
	} else if errors.Is(err, tfe.ErrResourceNotFound) {
		return fmt.Errorf("%s at %s: %w, or the token lacks the permission", activity, c.host, err)
	}
	return fmt.Errorf("%s at %s: %w", activity, c.host, err)
}

// fetch is call for something that has a result.
func fetch[T any](ctx context.Context, c *client, activity string, do func() (T, error)) (result T, err error) {
	err = c.call(ctx, activity, func() error {
		result, err = do()
		return err
	})
	return result, err
}

// unlessMissing takes the error of something that is gone already for success.
func unlessMissing(err error) error {
	if errors.Is(err, tfe.ErrResourceNotFound) {
		return nil
	}
	return err
}

// pages goes through a list. After an error it gives nothing more.
func pages[T any](list func(tfe.ListOptions) ([]*T, *tfe.Pagination, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for page := 1; ; page++ {
			items, pagination, err := list(tfe.ListOptions{PageNumber: page, PageSize: 100})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if pagination == nil || pagination.NextPage <= page {
				return
			}
		}
	}
}

// pause is the wait between two calls. It starts short, for what is over at once, and doubles.
type pause struct{ next, longest time.Duration }

func (c *client) newPause(longest time.Duration) *pause {
	return &pause{next: c.poll / 16, longest: longest}
}

// wait gives the context's cause if that ends first. Its length is a little random, so that throttled orders don't all
// come back together.
func (p *pause) wait(ctx context.Context, atLeast time.Duration) error {
	timer := time.NewTimer(max(p.next, atLeast) + rand.N(p.next/4+1))
	defer timer.Stop()
	p.next = min(2*p.next, p.longest)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}
