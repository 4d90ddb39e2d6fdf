package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"
)

// BenchmarkStart times a start on a private PostgreSQL that exists already, and reads the idle memory. Run it without -race.
func BenchmarkStart(b *testing.B) {
	s := newServer(b)
	s.launch()
	s.seed()
	for b.Loop() {
		b.StopTimer()
		s.stop()
		b.StartTimer()
		s.launch()
	}
	b.ReportMetric(s.idleMegabytes(), "MB-idle")
	s.item("text")
	s.order("text", "t", nil, "succeeded")
	b.ReportMetric(s.idleMegabytes(), "MB-after-an-order")
}

func (s *server) idleMegabytes() float64 {
	time.Sleep(10 * time.Second)
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid)))
	return must(strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
}
