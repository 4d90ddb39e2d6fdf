package cli

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/catalog"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// asName makes of any text one that has only what the name of a stack may have.
func asName(text string) string { return strings.Trim(notInName.ReplaceAllString(text, "-"), "-.") }

// namesFor gives the usual name for a root module with some words after it, and then the one for when that is taken or
// not valid. That is the end of the usual one, with a digest that is the same in each run.
func (m *migration) namesFor(a *arrival, words ...string) []string {
	const roomForEnd = 56
	folder := a.Folder
	if folder == "." {
		folder = path.Base(path.Join(m.source.top, a.from.Root.Path))
	}
	words = slices.DeleteFunc(append([]string{folder}, words...), func(word string) bool { return word == "" })
	usual := asName(strings.Join(words, "-"))
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", m.source.name, a.from.Root.Path, words[1:]))
	end := usual[max(0, len(m.prefix)+len(usual)-roomForEnd):]
	other := fmt.Sprintf("%s%s-%.3x", m.prefix, cmp.Or(strings.TrimLeft(end, "-."), "root"), sum)
	if usual == "" || !orders.IsStackName(m.prefix+usual) {
		return []string{other}
	}
	return []string{m.prefix + usual, other}
}

// stackNames leaves out the environment of a backend file where the folder is named after that too.
func (m *migration) stackNames(a *arrival) []string {
	label := a.from.Label
	if label == a.from.Workspace || label == path.Base(a.Folder) {
		label = ""
	}
	return m.namesFor(a, label, a.from.Workspace)
}

// nameStacks gives each that has a state, and no stack yet, the first of its names that is free.
func (m *migration) nameStacks(arrivals []*arrival) {
	isTaken := func(name string) bool {
		return slices.ContainsFunc(arrivals, func(a *arrival) bool { return a.Stack == name }) ||
			slices.ContainsFunc(m.stacks, func(s *stacks.Stack) bool { return s.Name == name && s.EndedAt == nil })
	}
	for _, a := range arrivals {
		if a.Stack != "" || a.from.Snapshot == nil {
			continue
		}
		names := m.stackNames(a)
		if len(names) > 1 && isTaken(names[0]) {
			a.note("the name %s is taken", names[0])
			names = names[1:]
		}
		a.Stack = names[0]
	}
}

// findItem gives the one that offers a root module in its workspace, under whichever name; nil if there is none.
func (m *migration) findItem(a *arrival) *catalog.Item {
	for _, item := range m.items {
		if item.ConfigProvider == m.source.name && item.Template == a.from.Root.Path &&
			cmp.Or(item.Workspace, "default") == a.Workspace && item.Engine == a.from.Root.Engine {
			return item
		}
	}
	return nil
}

func (m *migration) freeItemName(a *arrival) string {
	isTaken := func(name string) bool {
		return slices.ContainsFunc(m.items, func(item *catalog.Item) bool { return item.Name == name })
	}
	names := m.namesFor(a, a.from.Workspace)
	for i := 2; ; i++ {
		if free := slices.DeleteFunc(slices.Clone(names), isTaken); len(free) > 0 {
			return free[0]
		}
		names = append(names, fmt.Sprintf("%s-%d", names[0], i))
	}
}
