package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

// figures collects measurements by name.
type figures struct {
	mu     sync.Mutex
	values map[string][]float64
}

func (f *figures) add(name string, value float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.values == nil {
		f.values = map[string][]float64{}
	}
	f.values[name] = append(f.values[name], value)
}

func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*p/100]
}

func milliseconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds() * 1000
}

func (f *figures) time(name string, work func()) { f.add(name, milliseconds(work)) }

func (f *figures) median(name string) float64 { return percentile(f.values[name], 50) }

func (f *figures) report(b *testing.B, p int) {
	b.ReportMetric(0, "ns/op")
	for name, all := range f.values {
		b.ReportMetric(percentile(all, p), name)
	}
}

// inParallel does work count times, so many at a time.
func inParallel(count, parallel int, work func(i int)) {
	next := make(chan int, count)
	for i := range count {
		next <- i
	}
	close(next)
	var all sync.WaitGroup
	for range parallel {
		all.Go(func() {
			for i := range next {
				work(i)
			}
		})
	}
	all.Wait()
}

// memoryOf gives a measure of the server's memory: VmRSS for now, or VmHWM for its peak.
func memoryOf(s *Server, measure string) float64 {
	status := Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Cmd.Process.Pid)))
	return Must(strconv.ParseFloat(string(regexp.MustCompile(measure + `:\s*(\d+)`).FindSubmatch(status)[1]),
		64)) / 1024
}
