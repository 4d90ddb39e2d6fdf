package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"cmpd/internal/orders"
)

// screenLines is how many of a log's last lines are taken to be still in sight.
const screenLines = 24

// logScreen passes a log on to a terminal that will also show the command's error, so that none is read twice.
type logScreen struct {
	out    io.Writer
	number int64
	last   []string
}

// Write takes whole lines. It leaves out the one that says how the order has failed.
func (s *logScreen) Write(text []byte) (int, error) {
	var shown strings.Builder
	for line := range strings.Lines(string(text)) {
		if !s.isBadEnd(line) {
			shown.WriteString(line)
			s.last = append(s.last[max(0, len(s.last)+1-screenLines):], strings.TrimSpace(line))
		}
	}
	_, err := io.WriteString(s.out, shown.String())
	return len(text), err
}

func (s *logScreen) isBadEnd(line string) bool {
	return slices.ContainsFunc([]orders.Status{orders.Failed, orders.Rejected, orders.Cancelled, orders.Interrupted},
		func(status orders.Status) bool {
			return strings.HasPrefix(line, fmt.Sprintf("Order %d %s: ", s.number, status))
		})
}

// unseen cuts an order's error to its first line, if the rest is in sight already.
func (s *logScreen) unseen(failure string) string {
	first, rest, _ := strings.Cut(failure, "\n")
	for line := range strings.Lines(printable(rest)) {
		if line = strings.TrimSpace(line); line != "" && !slices.Contains(s.last, line) {
			return failure
		}
	}
	return first
}
