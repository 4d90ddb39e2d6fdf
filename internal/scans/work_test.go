package scans_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"cmpd/internal/scans/listing"
	. "cmpd/internal/server/servertest"
)

// hold makes listings wait until release is called, and counts those that have begun.
func hold(s *Server) (begun *atomic.Int32, release func()) {
	begun = &atomic.Int32{}
	released := make(chan struct{})
	s.Estate.AfterListing(func(listing.Request, *listing.Result) error {
		begun.Add(1)
		select {
		case <-released:
		case <-s.T.Context().Done():
		}
		return nil
	})
	return begun, func() { close(released) }
}

func TestAnAccountHasOneScanAtATime(t *testing.T) {
	s := Start(t)
	const start = "POST /service-accounts/local/scan"
	s.Expect(409, start, nil, "no ResourceListing is for its cloud, local")
	s.Expect(404, "POST /service-accounts/locl/scan", nil, "local")
	s.Estate.Put("local", "gadget", "g", nil)
	s.Apply("{kind: ServiceAccount, name: other, cloud: local}")
	s.Expect(200, start+"?dry_run=true", nil)
	Equal(t, s.Get("/scans").At("items"), "[]")

	other := s.AddWorker()
	begun, release := hold(s)
	first := s.Send(start, nil, "Idempotency-Key", "k")
	Eventually(t, "the first lists", func() bool { return begun.Load() == 1 })
	Equal(t, other.Send(start, nil, "Idempotency-Key", "k").Text("id"), first.Text("id"))
	Equal(t, s.Send("POST /service-accounts/other/scan", nil, "Idempotency-Key", "k").Status, "422")
	second := s.Expect(202, start, nil)
	third := other.Expect(202, start+"?wait=100ms", nil)
	Equal(t, third.Text("id")+" "+third.Text("status"), second.Text("id")+" queued")
	release()
	Equal(t, tally(s.Get("/scans/"+second.Text("id")+"?wait=30s")), "succeeded, found 1, unowned 1")
	Equal(t, len(s.Get("/scans?account=local&status=succeeded").List("items")), "2")

	// Both servers look for what is due.
	s.Apply("{kind: ServiceAccount, name: other, cloud: local, scan_interval: 1h}")
	done := func(count string) {
		t.Helper()
		Eventually(t, "the interval has started a scan", func() bool {
			return s.Column(`SELECT count(finished_at) || ' of ' || count(*) FROM scans WHERE account = 'other'`) == count
		})
	}
	done("1 of 1")
	s.SQL(`UPDATE scans SET created_at = created_at - interval '61 minutes'`)
	done("2 of 2")
}

func TestAScanOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	s := NewServer(t, "--offline")
	s.ScanPace.Silence = time.Second
	s.StartSeeded()
	s.Estate.Put("local", "gadget", "g", nil)
	begun, release := hold(s)
	id := s.Expect(202, "POST /service-accounts/local/scan", nil).Text("id")
	Eventually(t, "it lists", func() bool { return begun.Load() == 1 })
	s.Kill()
	s.Launch()
	Eventually(t, "it lists again", func() bool { return begun.Load() >= 2 })
	release()
	Equal(t, tally(s.Get("/scans/"+id+"?wait=30s")), "succeeded, found 1, unowned 1, new 1")

	s.SQL(`UPDATE scans SET status = 'running', finished_at = NULL, attempt = 3, released = 0`)
	Equal(t, s.Get("/scans/"+id+"?wait=30s").Text("status"), "interrupted")
}

func TestAScanMasksItsCredential(t *testing.T) {
	s := Start(t)
	s.UseRotatingKey()("the-accounts-secret")
	s.Estate.Put("here", "aws_vpc", "vpc-1", Object{"tags": Object{"oops": "the-accounts-secret"}})
	s.Estate.AfterListing(func(listing.Request, *listing.Result) error {
		return errors.New("the-accounts-secret was refused")
	})
	Contains(t, s.Scan("local").Text("failures.0.error"), "was refused")
	ci(s, "vpc-1")
	s.Hidden("the-accounts-secret")
}
