package tfwrite

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"
)

// A schema does not say which arguments conflict, or which values they take. Only the errors of a plan do, in the words
// of the two libraries that providers are built on.
var (
	conflict = regexp.MustCompile(`conflicts with|only one of|cannot be specified when|attributes specified when one|` +
		`cannot be configured together`)
	needsOne = regexp.MustCompile(`one of .* must be (specified|configured)|No attribute specified when one|` +
		`At least one attribute out of`)
	needsAll = regexp.MustCompile(`all of .* must be specified|must be specified when|must be configured together`)
	missing  = regexp.MustCompile(`argument "([\w.]+)" is required`)
	subject  = regexp.MustCompile(`^(?:Attribute )?"([\w.]+)"`)
	word     = regexp.MustCompile(`\w+(\.\w+)*`)
)

// MendErrors changes the draft by the errors of a plan of its Main, and reports whether it found anything to change.
func (d *Draft) MendErrors(errors []tfjson.Diagnostic) (isMended bool) {
	for _, e := range errors {
		if at := e.Range; at != nil && at.Filename == MainFile && at.Start.Line >= 1 && at.Start.Line <= len(d.lines) {
			l := d.lines[at.Start.Line-1]
			isMended = l.resource != nil && l.mend(e) || isMended
		}
	}
	return isMended
}

func (l line) mend(e tfjson.Diagnostic) bool {
	text, blamed := e.Detail+"\n"+e.Summary, l.field
	if match := subject.FindStringSubmatch(text); match != nil {
		blamed = cmp.Or(l.find(match[1]), blamed)
	}
	named := l.namedIn(e.Detail)
	switch lacking := missing.FindStringSubmatch(text); {
	case lacking != nil:
		f := l.find(lacking[1])
		return f != nil && (f.need() || l.resource.offerStandIn(f))
	case conflict.MatchString(text) && keepBest(blamed, named):
		return true
	case needsOne.MatchString(text):
		return !slices.ContainsFunc(named, (*field).isWritten) && l.giveOne(named)
	case conflict.MatchString(text):
		return false // the error of its rival has settled it
	case needsAll.MatchString(text) && slices.ContainsFunc(named, (*field).need):
		return true
	}
	return blamed != nil && blamed.leaveOut()
}

// find takes a name as an error has it, such as logs.0.bucket.
func (l line) find(name string) *field {
	return cmp.Or(lookUp(l.scope, name), lookUp(l.resource.fields, name))
}

func lookUp(fields []*field, name string) *field {
	first, rest, isDeeper := strings.Cut(name, ".")
	i := slices.IndexFunc(fields, func(f *field) bool { return f.name == first })
	if i < 0 {
		return nil
	} else if !isDeeper {
		return fields[i]
	}
	number, rest, _ := strings.Cut(rest, ".")
	if n, err := strconv.Atoi(number); err == nil && n < len(fields[i].items) {
		return lookUp(fields[i].items[n], rest)
	}
	return nil
}

// namedIn gives the fields that an error names.
func (l line) namedIn(text string) (named []*field) {
	// The subject comes first, and is named again in a list of choices.
	for _, name := range word.FindAllString(subject.ReplaceAllString(text, ""), -1) {
		if f := l.find(name); f != nil && !slices.Contains(named, f) {
			named = append(named, f)
		}
	}
	return named
}

// keepBest keeps one of some fields that conflict, and reports whether there was another.
func keepBest(blamed *field, named []*field) bool {
	if blamed != nil && !slices.Contains(named, blamed) {
		named = append(named, blamed)
	}
	rivals := slices.DeleteFunc(slices.Clone(named), func(f *field) bool { return !f.isWritten() })
	if len(rivals) < 2 {
		return false
	}
	// What the provider can compute is missed least. Then subnets reads better than subnet_mapping, and
	// availability_zone than availability_zone_id.
	rank := func(f *field) int {
		switch {
		case f.isBlock():
			return 2
		case f.isComputed():
			return 1
		}
		return 0
	}
	slices.SortFunc(rivals, func(a, b *field) int {
		return cmp.Or(rank(a)-rank(b), len(a.name)-len(b.name), cmp.Compare(a.name, b.name))
	})
	for _, f := range rivals[1:] {
		f.isLeftOut = true
	}
	return true
}

// giveOne writes one of some fields, of which the provider demands one.
func (l line) giveOne(choices []*field) bool {
	return slices.ContainsFunc(choices, func(f *field) bool { return !isEmpty(f.value) && f.need() }) ||
		slices.ContainsFunc(choices, func(f *field) bool {
			return !f.isBlock() && f.schema.AttributeType == cty.String && l.resource.offerStandIn(f)
		}) || slices.ContainsFunc(choices, (*field).need)
}

// need has a field written, and reports whether that is news.
func (f *field) need() bool {
	if f.isWritten() || f.isLeftOut || f.value == nil || f.isNeeded {
		return false
	}
	f.isNeeded = true
	return true
}

// leaveOut is the opposite.
func (f *field) leaveOut() bool {
	if !f.isWritten() || f.isRequired() {
		return false
	}
	f.isLeftOut, f.standIn = true, ""
	return true
}

// offerStandIn gives a field one, unless it has a value already, or the provider has refused it.
func (r *resource) offerStandIn(f *field) bool {
	if f.isBlock() || f.isWritten() || f.isLeftOut && r.ignored[f.path] != maybeSecret {
		return false
	}
	r.giveStandIn(f, cmp.Or(r.ignored[f.path], notRead))
	return true
}
