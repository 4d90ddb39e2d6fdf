package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestGroupsTakeTurns(t *testing.T) {
	s := start(t, "--workers", "0")
	s.item("text")
	var last value
	for _, party := range []struct {
		as     *server
		name   string
		orders int
	}{{s.user("ann", "requester", "a"), "a", 4}, {s.user("bob", "requester", "b"), "b", 2}, {s.user("cy", "requester"), "c", 1}} {
		for i := range party.orders {
			if order := party.as.place("text", fmt.Sprint(party.name, i), nil); party.name == "a" {
				last = order
			}
		}
	}
	worker := s.addWorker("--workers", "1")
	s.await(last, "succeeded")
	var started []string
	for _, match := range regexp.MustCompile(`"order started".*"stack":"(\w+)"`).FindAllStringSubmatch(worker.log(), -1) {
		started = append(started, match[1])
	}
	equal(t, strings.Join(started, " "), "a0 b0 c0 a1 b1 a2 a3")
}
