package e2e

import (
	"testing"
)

func TestALogThatCannotBeReadIsNotTakenForWholeAndTheServerSaysWhy(t *testing.T) {
	s := start(t)
	s.publish("empty", write(t, "main.tf", `output "a" { value = 1 }`))
	order := s.order("empty", "a", nil, "succeeded")
	s.sql(`ALTER TABLE order_logs RENAME TO gone`)
	s.cliFails("logs", order.text("id"))
	contains(t, s.log(), "an order's log was cut short", "order_logs")
}
