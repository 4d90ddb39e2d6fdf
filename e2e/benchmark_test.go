package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

// BenchmarkStart times a start on a private PostgreSQL that exists already, and reads the idle memory. Run it without
// -race.
func BenchmarkStart(b *testing.B) {
	s := NewProcess(b)
	s.Launch()
	s.Seed()
	for b.Loop() {
		b.StopTimer()
		s.Stop()
		b.StartTimer()
		s.Launch()
	}
	b.ReportMetric(idleMegabytes(s), "MB-idle")
	s.Item("text")
	s.Order("text", "t", nil, "succeeded")
	b.ReportMetric(idleMegabytes(s), "MB-after-an-order")
}

func idleMegabytes(s *Server) float64 {
	time.Sleep(10 * time.Second)
	return memoryOf(s, "VmRSS")
}

// BenchmarkLargeForm times the form of a module with 250 variables, each with a rule, and the check of an order that
// gives them all.
func BenchmarkLargeForm(b *testing.B) {
	s := startOnline(b, "--offline")
	var module strings.Builder
	values := Object{}
	for i := range 250 {
		name := fmt.Sprint("v", i)
		kind, rule := "string", `contains(["a", "b", "c"], var.%s)`
		if values[name] = "b"; i%2 == 1 {
			kind = `list(object({ id = string, port = optional(number, 443), tls = optional(object({ on = optional(bool, true), names = optional(list(string), []) }), {}) }))`
			rule, values[name] = `alltrue([for r in var.%s : r.port > 0 && can(regex("^[a-z]+$", r.id))])`,
				[]Object{{"id": "a"}, {"id": "b", "port": 80}}
		}
		fmt.Fprintf(&module,
			"variable %q {\n  description = %q\n  type = %s\n  validation {\n    condition = %s\n    error_message = \"No.\"\n  }\n}\n",
			name, strings.Repeat("Words about it. ", 8), kind, fmt.Sprintf(rule, name))
	}
	s.Publish("large", Write(b, "variables.tf", module.String()))
	for name, request := range map[string]func(){
		"read": func() { s.Expect(200, "GET /catalog-items/large/form", nil) },
		"check": func() {
			s.Expect(200, "POST /orders?dry_run=true", Object{"item": "large", "stack": "s", "parameters": values})
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				request()
			}
		})
	}
	b.Run("read a second after a start", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			s.Stop()
			s.Launch()
			time.Sleep(time.Second)
			b.StartTimer()
			s.Expect(200, "GET /catalog-items/large/form", nil)
		}
	})
}
