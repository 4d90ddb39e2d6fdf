package comment

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"cmpd/internal/forge"
	"cmpd/internal/format/jsonval"
)

// mostInLine is in bytes.
const mostInLine = 4000

// line is one of a code block.
type line struct {
	text string
	// isDetail is set for those that are the first to go where room is short.
	isDetail bool
}

// newLine puts a sign of diff's before any text. It spells out the characters that would end or reorder the line.
func newLine(sign, text string) line {
	var shown strings.Builder
	for _, r := range jsonval.Shorten(text, mostInLine) {
		if unicode.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			fmt.Fprintf(&shown, `\u%04x`, r)
		}
	}
	return line{text: sign + " " + shown.String()}
}

// textLines gives each line of a text that is not blank.
func textLines(sign, text string) (lines []line) {
	for part := range strings.Lines(text) {
		if part = strings.TrimRightFunc(part, unicode.IsSpace); part != "" {
			lines = append(lines, newLine(sign, strings.ReplaceAll(part, "\t", "  ")))
		}
	}
	return lines
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// name leaves a stack's name as it is. It is for a code span.
func name(text string) string { return notInName.ReplaceAllString(fmt.Sprintf("%.63s", text), "-") }

// block puts lines between fences. None of them can be taken for a fence, since each starts with a sign.
func block(lines []line) string {
	var text strings.Builder
	text.WriteString("```diff\n")
	for _, l := range lines {
		text.WriteString(l.text + "\n")
	}
	return text.String() + "```\n\n"
}

// fittedBlock is block within some room. It leaves out the details and then the last lines, and says so.
// It is empty if there are no lines, or if there is no room even for that.
func fittedBlock(lines []line, limit forge.Limit, room int) string {
	if len(lines) == 0 {
		return ""
	} else if whole := block(lines); limit.Size(whole) <= room {
		return whole
	}
	leftOut := func(count int) line { return newLine("#", fmt.Sprintf("Lines left out for want of room: %d", count)) }
	if room -= limit.Size(block([]line{leftOut(len(lines))})); room < 0 {
		return ""
	}
	isKept := make([]bool, len(lines))
fill:
	for _, details := range []bool{false, true} {
		for i, l := range lines {
			if l.isDetail != details {
				continue
			} else if room -= limit.Size(l.text) + 1; room < 0 {
				break fill
			}
			isKept[i] = true
		}
	}
	var kept []line
	for i, l := range lines {
		if isKept[i] {
			kept = append(kept, l)
		}
	}
	return block(append(kept, leftOut(len(lines)-len(kept))))
}
