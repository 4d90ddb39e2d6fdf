package definitions

import (
	"context"
	"fmt"
	"strings"

	"github.com/a-h/templ"
	"github.com/rogpeppe/go-internal/diff"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/web/ui"
)

// line is one of a diff. Its sign is +, - or a space, or @ where lines are skipped.
// A number is 0 on the side that lacks it.
type line struct {
	sign          byte
	before, after int
	text          string
}

// comparison is what changed from one version to another.
type comparison struct {
	from, to defs.Version
	lines    []line
}

func compare(from, to defs.Version) (comparison, error) {
	c := comparison{from: from, to: to}
	before, err := asYAML(from.Definition)
	if err != nil {
		return c, err
	}
	after, err := asYAML(to.Definition)
	c.lines = differences(before, after)
	return c, err
}

func differences(before, after string) (lines []line) {
	_, hunks, _ := strings.Cut(string(diff.Diff("a", []byte(before), "b", []byte(after))), "+++ b\n")
	var left, right, size int
	for text := range strings.Lines(hunks) {
		l := line{sign: text[0], text: strings.TrimSuffix(text[1:], "\n")}
		if l.sign == '@' {
			_, _ = fmt.Sscanf(text, "@@ -%d,%d +%d", &left, &size, &right)
			if len(lines) > 0 {
				lines = append(lines, line{sign: '@'})
			}
			continue
		}
		if l.sign != '+' {
			l.before = left
			left++
		}
		if l.sign != '-' {
			l.after = right
			right++
		}
		lines = append(lines, l)
	}
	return lines
}

func versionName(number int) string {
	if number == 0 {
		return "As shipped"
	}
	return fmt.Sprint("Version ", number)
}

// history is a part of a definition's versions, with two of them compared if it has two.
type history struct {
	postgres.List[defs.Version]
	first, last int
	comparison
}

func (p pages) versions(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.entry(ctx, r, r.Param("plural"))
	if err != nil {
		return nil, err
	}
	ref, h := e.ref(e.name()), history{first: 1}
	if e.shipped {
		h.first = 0
	}
	// The last entry is a deletion, and so not the one in effect, where the shipped definition is back.
	top, err := p.Defs.Versions(ctx, r.Caller, ref, postgres.Page{Limit: 1})
	if err != nil {
		return nil, err
	}
	h.last = append(top.Items, e.newest)[0].Version
	if h.List, err = p.Defs.Versions(ctx, r.Caller, ref, r.Page(20)); err != nil {
		return nil, err
	}
	if e.shipped && h.Next == "" {
		h.Items = append(h.Items, defs.Version{Definition: e.def})
	}
	to, err := p.version(ctx, r, ref, "to", h.last)
	if err != nil {
		return nil, err
	}
	from, err := p.version(ctx, r, ref, "from", max(h.first, to.Version-1))
	if err != nil {
		return nil, err
	}
	h.comparison, err = compare(from, to)
	return versionsPage(e, h), err
}

// since is the part of the editor's page that says what another has done since the version that it began with.
func (p pages) since(ctx context.Context, r *ui.Request) (templ.Component, error) {
	k, err := p.kind(r.Param("plural"))
	if err != nil {
		return nil, err
	}
	ref := k.ref(r.Param("name"))
	from, err := p.version(ctx, r, ref, "version", 0)
	if err != nil {
		return nil, err
	}
	top, err := p.Defs.Versions(ctx, r.Caller, ref, postgres.Page{Limit: 1})
	if err != nil {
		return nil, err
	}
	last := append(top.Items, from)[0]
	if last.Version == from.Version {
		return nil, fault.New(fault.Conflict, "%s has not changed since then", ref)
	}
	now := last
	if last.Reverted {
		if now, err = p.Defs.Version(ctx, r.Caller, ref, 0); err != nil {
			return nil, err
		}
	}
	changes, err := compare(from, now)
	return conflict(last, changes), err
}
