// Package impact works out what would suffer, outside a stack, from the loss of the resources that a plan deletes or
// replaces.
package impact

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// Limit is how many affected things an impact lists.
const Limit = 500

// Via says how cmpd knows that one thing depends on another.
type Via string

// The ways, from the most telling.
const (
	// SameResource is for a resource that the state of another stack has too.
	SameResource Via = "same_resource"
	Relation     Via = "relation"
	Attribute    Via = "attribute"
	Output       Via = "output"
)

// Affected is one thing outside a stack that depends on something which the stack is to lose.
type Affected struct {
	Address string   `json:"address" doc:"The resource that the plan deletes or replaces; output.NAME if only an output is known to go."`
	Also    []string `json:"also,omitempty" doc:"Further such resources on which it depends directly."`
	Stack   string   `json:"stack" doc:"The name of the stack that is affected; empty for a resource that no stack has."`
	StackID string   `json:"stack_id"`
	Owner   string   `json:"owner"`
	Group   string   `json:"group"`

	CI        string `json:"ci" doc:"The id of the CI that is affected; empty where only its stack is known, which takes an output."`
	Class     string `json:"class"`
	Name      string `json:"name"`
	ObjectID  string `json:"object_id"`
	CIAddress string `json:"ci_address" doc:"That CI's address in its own stack."`

	Depth       int    `json:"depth" doc:"1 for what depends on the resource directly."`
	Via         Via    `json:"via,omitempty" enum:"relation,attribute,output,same_resource" doc:"Left out, with detail and through, if it depends on a CI that the caller may not see."`
	Detail      string `json:"detail,omitempty" doc:"The relation's type, the attribute that holds the id, or the output's name."`
	Through     string `json:"through,omitempty" doc:"From a depth of 2, the affected CI on which it depends."`
	ThroughName string `json:"through_name,omitempty"`
}

// key is the same for the same thing in two impacts.
func (a Affected) key() string {
	if a.CI != "" {
		return a.CI
	}
	return a.StackID
}

// Lost names what it would lose.
func (a Affected) Lost() string { return strings.Join(append([]string{a.Address}, a.Also...), ", ") }

// How says in words through what it depends on that.
func (a Affected) How() string {
	switch {
	case a.Via == SameResource:
		return "is the same resource"
	case a.Via == Output:
		return "takes the output " + a.Detail
	case a.Depth == 1 && a.Via == Attribute:
		return "has its id in " + a.Detail
	case a.Depth == 1:
		return "depends on it"
	case a.ThroughName == "":
		return "depends on it through something that you may not see"
	}
	return "depends on it through " + a.ThroughName
}

// Whose names its owner and group, as far as it has them.
func (a Affected) Whose() string {
	if a.Owner != "" && a.Group != "" {
		return a.Owner + ", group " + a.Group
	} else if a.Group != "" {
		return "group " + a.Group
	}
	return a.Owner
}

// String says what it is, whose it is, and how it depends on what goes.
func (a Affected) String() string {
	what := a.Name + " in the stack " + a.Stack
	switch {
	case a.CI == "":
		what = "the stack " + a.Stack
	case a.Stack == "":
		what = a.Name + ", which no stack has,"
	}
	if whose := a.Whose(); whose != "" {
		what = strings.TrimSuffix(what, ",") + " (" + whose + ")"
	}
	return what + " " + a.How()
}

// Impact is all that is affected, the nearest first, whoever may see it.
type Impact struct {
	Items []Affected `json:"items"`
	// Truncated is set if there is more. Items is then never empty.
	Truncated bool `json:"truncated"`
	// Growths counts the times that an order's approvals were asked for again, since more had come to be affected.
	Growths int `json:"growths,omitempty"`
}

// Add takes in the impact of a further plan.
func (i *Impact) Add(more Impact) {
	known := i.keys()
	for _, affected := range more.Items {
		if !known[affected.key()] {
			i.Items = append(i.Items, affected)
		}
	}
	i.Truncated, i.Growths = i.Truncated || more.Truncated, i.Growths+more.Growths
}

func (i *Impact) keys() map[string]bool {
	keys := map[string]bool{}
	for _, affected := range i.Items {
		keys[affected.key()] = true
	}
	return keys
}

// Covers reports whether somebody who has agreed to this impact has agreed to a later one too. One who has agreed to a
// list that was cut short has agreed to what it left out.
func (i *Impact) Covers(later Impact) bool {
	known := i.keys()
	return i.Truncated ||
		!later.Truncated && !slices.ContainsFunc(later.Items, func(a Affected) bool { return !known[a.key()] })
}

// Counted gives it as one sees it who may see none of it.
func (i *Impact) Counted() Seen {
	return Seen{ImpactHidden: len(i.Items), ImpactTruncated: i.Truncated}
}

// Seen is an impact as one caller may see it.
type Seen struct {
	Impact          []Affected `json:"impact,omitzero" db:"-" doc:"What depends, outside the stack, on something that is deleted or replaced. Left out of lists, and where cmpd has not looked."`
	ImpactHidden    int        `json:"impact_hidden,omitempty" db:"-" doc:"How many more are affected that the caller may not see."`
	ImpactTruncated bool       `json:"impact_truncated,omitempty" db:"-" doc:"Set if still more are affected than cmpd lists or counts."`
}

// ImpactCount is how many things are known to be affected.
func (s Seen) ImpactCount() int { return len(s.Impact) + s.ImpactHidden }

// ImpactSummary is a sentence that names nothing. It is empty if nothing is affected.
func (s Seen) ImpactSummary() string {
	const rest = " on what this deletes or replaces."
	switch count := s.ImpactCount(); {
	case count == 0:
		return ""
	case s.ImpactTruncated:
		return fmt.Sprintf("At least %d things outside the stack depend"+rest, count)
	case count == 1:
		return "1 thing outside the stack depends" + rest
	default:
		return fmt.Sprintf("%d things outside the stack depend"+rest, count)
	}
}

// SeenBy leaves out what is in a stack that the caller may not see today, and what is in none unless they see all.
func (i *Impact) SeenBy(ctx context.Context, db postgres.DB, caller auth.Caller) (Seen, error) {
	seen := Seen{Impact: []Affected{}, ImpactTruncated: i.Truncated}
	if caller.SeesEveryStack() || len(i.Items) == 0 {
		seen.Impact = append(seen.Impact, i.Items...)
		return seen, nil
	}
	var stackIDs []string
	for _, affected := range i.Items {
		stackIDs = append(stackIDs, affected.StackID)
	}
	visible, err := selectVisibleStacks(ctx, db, caller, stackIDs)
	if err != nil {
		return seen, err
	}
	listed := map[string]bool{}
	for _, affected := range i.Items {
		if !slices.Contains(visible, affected.StackID) {
			seen.ImpactHidden++
			continue
		}
		if affected.Through != "" && !listed[affected.Through] {
			affected.Via, affected.Detail, affected.Through, affected.ThroughName = "", "", "", ""
		}
		seen.Impact, listed[affected.CI] = append(seen.Impact, affected), true
	}
	return seen, nil
}
