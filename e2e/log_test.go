package e2e

import (
	"testing"

	. "cmpd/internal/server/servertest"
)

func TestALogThatCannotBeReadIsNotTakenForWholeAndTheServerSaysWhy(t *testing.T) {
	s := StartProcess(t)
	s.Publish("empty", Write(t, "main.tf", `output "a" { value = 1 }`))
	order := s.Order("empty", "a", nil, "succeeded")
	s.SQL(`ALTER TABLE order_logs RENAME TO gone`)
	s.CLIFails("logs", order.Text("id"))
	Contains(t, s.Log(), "an order's log was cut short", "order_logs")
}
