package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestGroupsTakeTurns(t *testing.T) {
	s := StartProcess(t, "--workers", "0")
	s.Item("text")
	var last Value
	for _, party := range []struct {
		as     *Server
		name   string
		orders int
	}{{s.User("ann", "requester", "a"), "a", 4}, {s.User("bob", "requester", "b"), "b", 2}, {s.User("cy", "requester"), "c", 1}} {
		for i := range party.orders {
			if order := party.as.Place("text", fmt.Sprint(party.name, i), nil); party.name == "a" {
				last = order
			}
		}
	}
	worker := s.AddWorker("--workers", "1")
	s.Await(last, "succeeded")
	var started []string
	for _, match := range regexp.MustCompile(`"order started".*"stack":"(\w+)"`).FindAllStringSubmatch(worker.Log(), -1) {
		started = append(started, match[1])
	}
	Equal(t, strings.Join(started, " "), "a0 b0 c0 a1 b1 a2 a3")
}
