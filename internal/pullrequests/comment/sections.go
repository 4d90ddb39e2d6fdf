package comment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
)

// sections make up an order's folded block, in this order. Stacks are grouped where all of it is the same,
// so a section has nothing that tells one order from another, such as its number.
var sections = []func(*orders.Order) []line{
	errorLines, approvalLines, impactLines, looseFindings, costLines, changeLines, outputLines,
}

// mostInValue is in bytes.
const mostInValue = 1500

// signs has all the actions. Those that destroy are red in a diff.
var signs = map[driver.Action]string{
	driver.Create: "+", driver.Import: "+", driver.Delete: "-", driver.Replace: "-",
	driver.Update: "!", driver.Move: "!", driver.Forget: "!", driver.Invoke: "!",
}

// Counts says how many resources an order changes in each way, as in "1 to create, 2 to update".
func Counts(order *orders.Order) string {
	var counts []string
	for _, count := range driver.CountByAction(order.Changes) {
		if signs[count.Action] == "" {
			count.Action = "change"
		}
		counts = append(counts, count.String())
	}
	return strings.Join(counts, ", ")
}

// overview is what the summary says of an order, so that nobody has to unfold it to learn of a finding.
func overview(order *orders.Order) string {
	text := Counts(order)
	switch {
	case text != "" || order.Status != orders.Succeeded || order.PlanRemovedAt != nil:
	case len(order.OutputChanges) > 0:
		text = "only outputs"
	default:
		text = "none"
	}
	text += costOverview(order) + impactOverview(order)
	if findings := len(order.Findings) + order.LeftOut; findings > 0 {
		text += fmt.Sprintf("; **findings: %d**", findings)
	}
	return strings.TrimPrefix(text, "; ")
}

func errorLines(order *orders.Order) []line {
	if order.PlanRemovedAt != nil {
		return textLines("!", order.Error+"\nThe plan was removed for its age.")
	}
	return textLines("!", order.Error)
}

func approvalLines(order *orders.Order) (lines []line) {
	for _, approval := range order.Approvals {
		if approval.IsPending() && order.Status == orders.AwaitingApproval {
			lines = append(lines, textLines("#", approval.String())...)
		}
	}
	return lines
}

// looseFindings are those that are about no resource of the plan.
func looseFindings(order *orders.Order) (lines []line) {
	for _, finding := range order.Findings {
		if !slices.ContainsFunc(order.Changes, func(change driver.Change) bool { return isAbout(finding, change) }) {
			lines = append(lines, textLines("#", finding.String())...)
		}
	}
	if order.LeftOut > 0 {
		lines = append(lines, newLine("#", fmt.Sprintf("Further findings: %d", order.LeftOut)))
	}
	return lines
}

func isAbout(finding policy.Finding, change driver.Change) bool {
	return finding.Address != "" && finding.Address == change.Address
}

// changeLines puts the resources with findings first, so that those are the last to be left out.
func changeLines(order *orders.Order) []line {
	var found, others []line
	for _, change := range order.Changes {
		sign, heading := cmp.Or(signs[change.Action], "!"), string(change.Action)+" "+change.Address
		if change.PreviousAddress != "" && change.PreviousAddress != change.Address {
			heading += " (was " + change.PreviousAddress + ")"
		}
		lines := []line{newLine(sign, heading)}
		for _, finding := range order.Findings {
			if isAbout(finding, change) {
				lines = append(
					lines,
					textLines("#  ", strings.TrimSuffix(finding.Label()+": "+finding.Message, ": "))...)
			}
		}
		into := &others
		if len(lines) > 1 {
			into = &found
		}
		*into = append(append(*into, lines...), attributeLines(change)...)
	}
	return append(found, others...)
}

// attributeLines leaves out what tells a reviewer nothing: all of a resource that goes, and the values that a new one
// only gets once it is made.
func attributeLines(change driver.Change) (lines []line) {
	isNew := change.Action == driver.Create || change.Action == driver.Replace
	for _, attribute := range change.Attributes {
		isOpen := isNew && attribute.After == driver.KnownAfterApply && !attribute.ForcesReplacement
		if !isOpen && change.Action != driver.Delete && change.Action != driver.Forget {
			lines = append(lines, difference(attribute)...)
		}
	}
	return lines
}

func outputLines(order *orders.Order) (lines []line) {
	if len(order.OutputChanges) > 0 {
		lines = append(lines, newLine("!", "outputs"))
	}
	for _, output := range order.OutputChanges {
		lines = append(lines, difference(output)...)
	}
	return lines
}

func difference(attribute driver.Attribute) (lines []line) {
	before, after := fromDifference(valueText(attribute.Before), valueText(attribute.After))
	remark := ""
	if attribute.ForcesReplacement {
		remark = " # forces replacement"
	}
	add := func(sign, value string) {
		l := newLine(sign, "    "+attribute.Path+" = "+jsonval.Shorten(value, mostInValue)+remark)
		l.isDetail = true
		lines = append(lines, l)
	}
	if attribute.Before != nil {
		add("-", before)
	}
	if attribute.After != nil {
		add("+", after)
	}
	return lines
}

func valueText(value any) string {
	if text, isText := value.(string); isText && text != driver.KnownAfterApply && text != seal.Mask {
		return jsonval.Quote(text)
	}
	return jsonval.Text(value)
}

// fromDifference starts two long values shortly before they differ, so that they still do once they are shortened.
func fromDifference(a, b string) (string, string) {
	const context = 100
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < mostInValue-context {
		return a, b
	}
	from := same - context
	for from > 0 && !utf8.RuneStart(a[from]) {
		from--
	}
	return "…" + a[from:], "…" + b[from:]
}
