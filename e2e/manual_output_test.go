package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

const (
	// leftOut stands for any lines where it is a line of its own, and for any text within a line.
	leftOut = "…"
	// exitStatusLine starts the line that follows the output of a command that did not exit with 0.
	exitStatusLine = "(exit status "
)

// differsByRun matches the parts of a line that are not the same in two runs.
var differsByRun = regexp.MustCompile(strings.Join([]string{
	`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`, // a UUID
	`\b[0-9a-f]{8,}\b`,  // a digest, a commit or an id of AWS
	`\bcmpd_[\w-]{20,}`, // a token
	`\b\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[+-]\d\d:\d\d)?)?`, // a date
	`\b\d\d:\d\d:\d\d\b`,                // a time
	`\b(\d+m)?\d+(\.\d+)? ?(µs|ms|s)\b`, // a duration
	`\b127\.0\.0\.1:\d+`,                // a port
	` v?1\.\d+\.\d+\b`,                  // the version of the machine's engine
}, "|"))

// parallelLine matches an engine's word on one resource, of which it works on several at once.
var parallelLine = regexp.MustCompile(
	`^\S+: (Creat|Modif|Destr|Read|Refresh|Import|Provisioning|Drift|Plan to|\(local-exec\))`)

func steadyPart(line string) string {
	return strings.Join(strings.Fields(differsByRun.ReplaceAllString(line, "*")), " ")
}

func lineMatches(shown, printed string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(steadyPart(shown)), leftOut, ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(steadyPart(printed))
}

// outputMatches reports whether a page may show these lines for what a command printed.
func outputMatches(shown, printed []string, anyOrder bool) bool {
	if exitStatusOf(shown) != exitStatusOf(printed) {
		return false
	}
	isParallel := func(line string) bool { return line != leftOut && (anyOrder || parallelLine.MatchString(line)) }
	// Lines that have no order are paired off first, and the rest has to come in order.
	rest := slices.Clone(printed)
	for _, line := range shown {
		if isParallel(line) {
			at := slices.IndexFunc(rest, func(other string) bool { return lineMatches(line, other) })
			if at < 0 {
				return false
			}
			rest = slices.Delete(rest, at, at+1)
		}
	}
	if slices.Contains(shown, leftOut) {
		rest = slices.DeleteFunc(rest, isParallel)
	}
	return linesMatch(slices.DeleteFunc(slices.Clone(shown), isParallel), rest)
}

func exitStatusOf(lines []string) string {
	if len(lines) > 0 && strings.HasPrefix(lines[len(lines)-1], exitStatusLine) {
		return lines[len(lines)-1]
	}
	return ""
}

func linesMatch(shown, printed []string) bool {
	switch {
	case len(shown) == 0:
		return len(printed) == 0
	case shown[0] == leftOut:
		return linesMatch(shown[1:], printed) || len(printed) > 0 && linesMatch(shown, printed[1:])
	}
	return len(printed) > 0 && lineMatches(shown[0], printed[0]) && linesMatch(shown[1:], printed[1:])
}

// rewriteOutput gives what a page should show instead. The lines that are still printed stay. Between two of them, what
// was all left out stays left out, and anything else gives way to what was printed there.
func rewriteOutput(shown, printed []string) (lines []string) {
	if status := exitStatusOf(printed); status != "" {
		shown = slices.DeleteFunc(slices.Clone(shown), func(s string) bool { return strings.HasPrefix(s, exitStatusLine) })
		return append(rewriteOutput(shown, printed[:len(printed)-1]), status)
	}
	var unmatched []string
	fill := func(gap []string) {
		if slices.Equal(unmatched, []string{leftOut}) && len(gap) > 0 {
			gap = unmatched
		}
		lines, unmatched = append(lines, gap...), nil
	}
	for _, line := range shown {
		at := slices.IndexFunc(printed, func(other string) bool { return line != leftOut && lineMatches(line, other) })
		if at < 0 {
			unmatched = append(unmatched, line)
			continue
		}
		fill(printed[:at])
		if !strings.Contains(line, leftOut) {
			line = printed[at] // so that a table's columns still line up
		}
		lines, printed = append(lines, line), printed[at+1:]
	}
	fill(printed)
	return lines
}

func TestTheReplayAllowsOnlyForWhatDiffersBetweenRuns(t *testing.T) {
	for _, c := range []struct{ shown, printed, rewritten string }{
		{"took  1s at 2026-01-02 10:00:00", "took 1m2s at 2027-03-04 11:12:13", ""},
		{"a: Creating...|b: Creating...|done", "b: Creating...|a: Creating...|done", ""},
		{"first|…|on host …", "first|2|3|on host any", ""},
		{"3 added", "2 added", "2 added"},
		{"one|two", "two|one", "two|one"},
		{"a: Creating...", "a: Creating...|b: Creating...", "a: Creating...|b: Creating..."},
		{"…|a: Creating...", "b: Creating...", "b: Creating..."},
		{"…", "refused|(exit status 1)", "…|(exit status 1)"},
		{"no|(exit status 1)", "no", "no"},
		{"took 1s|…|end|old", "took 2s|2|3|end|new", "took 2s|…|end|new"},
	} {
		shown, printed, rewritten := strings.Split(c.shown, "|"), strings.Split(c.printed, "|"), ""
		if !outputMatches(shown, printed, false) {
			rewritten = strings.Join(rewriteOutput(shown, printed), "|")
		}
		Equal(t, c.shown+" becomes "+rewritten, c.shown+" becomes "+c.rewritten)
	}
}
