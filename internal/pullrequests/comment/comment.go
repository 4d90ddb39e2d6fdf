// Package comment writes the Markdown that a pull request gets.
//
// Text that is not cmpd's own stands in it in two ways only: as a name, which is reduced to harmless characters, and
// as a line of a code block, which starts with a sign of cmpd's. So it can't end its block, mention anybody, or be
// taken for one of GitLab's quick actions.
package comment

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/forge"
	"cmpd/internal/orders"
)

const (
	// mostGroups are listed, and mostNames of each group's stacks.
	mostGroups = 100
	mostNames  = 12
)

// Comment collects what is to be said of one pull request. All its fields but Error are cmpd's own words.
type Comment struct {
	// Mark is its first line, by which it is found again.
	Mark     string
	Headline string
	// Notes are paragraphs below the headline.
	Notes []string
	// Error is why the work can't go on, if it can't.
	Error string
	// URL is that of the request's page in the portal. It may be empty.
	URL string

	groups []*group
	byKey  map[[sha256.Size]byte]*group
}

// Stack is how one stack stands. Result and Note are cmpd's own words.
type Stack struct {
	Name, Result, Note string
	// NeedsLook puts it before the others.
	NeedsLook bool
	// Refusal is why it has no order.
	Refusal string
	// Order, with its details, and that order's URL may be missing.
	Order *orders.Order
	URL   string
}

// group is the stacks of which the same is said.
type group struct {
	members         []member
	result, changes string
	needsLook       bool
	lines           []line
}

// member is a stack's name, and its order's URL if there is one.
type member struct{ name, url string }

func (m member) inMarkdown() string {
	if m.url == "" {
		return "`" + m.name + "`"
	}
	return "[`" + m.name + "`](" + m.url + ")"
}

func (m member) inHTML() string { return "<code>" + m.name + "</code>" }

// Add takes in a stack. It keeps only one copy of equal plans.
func (c *Comment) Add(stack Stack) {
	g := &group{
		result: strings.TrimSpace(stack.Result + " " + stack.Note), needsLook: stack.NeedsLook,
		lines: textLines("!", stack.Refusal),
	}
	if stack.Order != nil {
		g.changes = overview(stack.Order)
		for _, section := range sections {
			g.lines = append(g.lines, section(stack.Order)...)
		}
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %v", g.result, g.changes, g.lines))
	if c.byKey == nil {
		c.byKey = map[[sha256.Size]byte]*group{}
	}
	if c.byKey[key] == nil {
		c.byKey[key], c.groups = g, append(c.groups, g)
	}
	c.byKey[key].members = append(c.byKey[key].members, member{name(stack.Name), stack.URL})
}

// Text gives the Markdown. The summary takes half of the limit at most, and the folded diffs share the rest.
func (c *Comment) Text(limit forge.Limit) string {
	groups := slices.Clone(c.groups)
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.rank(), a.rank()) })
	start, end := c.start(limit), ""
	if c.URL != "" {
		end = "[See all of it in cmpd](" + c.URL + ")\n"
	}
	table, listed := summary(groups, limit, limit.Most/2-limit.Size(start+end))
	return start + table + folds(groups[:listed], limit, limit.Most-limit.Size(start+table+end)) + end
}

func (g *group) rank() int {
	switch {
	case g.needsLook:
		return 2
	case len(g.lines) > 0:
		return 1
	}
	return 0
}

func (c *Comment) start(limit forge.Limit) string {
	text := c.Mark + "\n\n### " + c.Headline + "\n\n"
	for _, note := range c.Notes {
		text += note + "\n\n"
	}
	return text + fittedBlock(textLines("!", c.Error), limit, limit.Most/8)
}

// summary gives a table of as many groups as there is room for, and their number.
func summary(groups []*group, limit forge.Limit, room int) (table string, listed int) {
	if len(groups) == 0 {
		return "", 0
	}
	const rest = "Stacks that there is no room for here: %d.\n\n"
	table = "| Stacks | Result | Changes |\n|---|---|---|\n"
	room -= limit.Size(table+rest) + 10
	unlisted := 0
	for _, g := range groups {
		row := fmt.Sprintf("| %s | %s | %s |\n", g.title(member.inMarkdown, mostNames), g.result, g.changes)
		if room -= limit.Size(row); room < 0 || listed == mostGroups {
			unlisted += len(g.members)
			continue
		}
		table, listed = table+row, listed+1
	}
	if table += "\n"; unlisted > 0 {
		table += fmt.Sprintf(rest, unlisted)
	}
	return table, listed
}

// title names the first few of its stacks.
func (g *group) title(write func(member) string, most int) string {
	var shown []string
	for _, m := range g.members[:min(most, len(g.members))] {
		shown = append(shown, write(m))
	}
	title := strings.Join(shown, ", ")
	if more := len(g.members) - len(shown); more > 0 {
		title += fmt.Sprintf(" and %d more", more)
	}
	return title
}

// folds gives each group's diff an equal share of the room. What a short one leaves goes to the longer ones.
func folds(groups []*group, limit forge.Limit, room int) string {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return len(g.lines) == 0 })
	sizes := map[*group]int{}
	for _, g := range groups {
		sizes[g] = limit.Size(block(g.lines))
	}
	bySize := slices.Clone(groups)
	slices.SortStableFunc(bySize, func(a, b *group) int { return sizes[a] - sizes[b] })
	folded := map[*group]string{}
	for i, g := range bySize {
		opening, closing := "<details><summary>"+g.title(member.inHTML, 3)+"</summary>\n\n", "</details>\n\n"
		if code := fittedBlock(g.lines, limit, room/(len(bySize)-i)-limit.Size(opening+closing)); code != "" {
			folded[g] = opening + code + closing
			room -= limit.Size(folded[g])
		}
	}
	var text strings.Builder
	for _, g := range groups {
		text.WriteString(folded[g])
	}
	return text.String()
}
