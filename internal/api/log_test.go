package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

func TestALogThatCannotBeReadIsNotTakenForWholeAndTheServerSaysWhy(t *testing.T) {
	s := Start(t)
	s.Publish("empty", FakeTemplate(t, `---
outputs: {a: 1}`))
	order := s.Order("empty", "a", nil, "succeeded")
	s.SQL(`ALTER TABLE order_logs RENAME TO gone`)
	s.CLIFails("logs", order.Text("id"))
	Contains(t, s.Log(), "an order's log was cut short", "order_logs")
}

func TestALogCanBeFollowedAndResumed(t *testing.T) {
	s := Start(t)
	order := s.Hanging("s")
	Equal(t, s.Get("/orders/"+order.Text("id")+"?wait=10ms").At("status"), "running")
	Equal(t, s.Stack("s").At("status"), "processing")

	path, seen := "GET /orders/"+order.Text("id")+"/log", s.OrderLog(order)
	// The stream has the same lines whenever the run goes on. This only makes it likely that some of them come live.
	time.AfterFunc(100*time.Millisecond, func() { s.Cloud.Release() })
	events := s.Send(path, nil, "Accept", "text/event-stream", "Last-Event-ID", fmt.Sprint(len(seen)))
	Equal(t, events.Header.Get("Content-Type"), "text/event-stream")
	rest, ended := strings.CutSuffix(events.Body, "event: end\ndata: succeeded\n\n")
	for line := range strings.Lines(rest) {
		if text, ok := strings.CutPrefix(line, "data: "); ok {
			seen += text
		}
	}
	Equal(t, ended, "true")
	Equal(t, seen, s.OrderLog(order))
}
