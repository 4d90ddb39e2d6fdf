package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

const (
	// maxFindings are kept for one order.
	maxFindings = 200
	// maxMessage and maxAddress are in bytes.
	maxMessage = 2000
	maxAddress = 1000
	// inSummary is how many findings a summary names.
	inSummary = 5
)

// Kind says what sort of definition judges an order.
type Kind string

// The kinds.
const (
	KindPolicy Kind = "policy"
	KindCheck  Kind = "check"
)

// Plural is the route of its definitions.
func (k Kind) Plural() string {
	if k == KindCheck {
		return "checks"
	}
	return "policies"
}

// Finding is one thing that a policy or a check says of an order.
type Finding struct {
	Source  string `json:"source" doc:"The name of the policy or the check."`
	Kind    Kind   `json:"kind" enum:"policy,check"`
	Action  Action `json:"action" enum:"deny,require_approval,warn"`
	Message string `json:"message"`
	Address string `json:"address" doc:"The resource that it is about; empty if it is about none."`
}

// Label says what its source does, as in "the policy tags warns".
func (f Finding) Label() string {
	verbs := map[Action]string{Deny: "denies", RequireApproval: "asks for approval", Warn: "warns"}
	return fmt.Sprintf("the %s %s %s", f.Kind, f.Source, verbs[f.Action])
}

// Text gives its message, after its address unless it has that in it.
func (f Finding) Text() string {
	if strings.Contains(f.Message, f.Address) {
		return f.Message
	}
	return strings.TrimSuffix(f.Address+": "+f.Message, ": ")
}

func (f Finding) String() string { return strings.TrimSuffix(f.Label()+": "+f.Text(), ": ") }

// Report holds the findings that are kept, the gravest first, with a count of the rest.
type Report struct {
	Findings []Finding `json:"findings,omitempty" db:"-" doc:"What its policies and checks say, the gravest first. Left out of lists."`
	LeftOut  int       `json:"findings_left_out,omitempty" db:"-" doc:"How many more there were."`
}

// Add takes in more. Where they are too many, the mildest are left out.
func (r *Report) Add(more Report) {
	all := slices.Concat(r.Findings, more.Findings)
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(gravity(b.Action), gravity(a.Action)) })
	kept := min(len(all), maxFindings)
	r.Findings, r.LeftOut = all[:kept], r.LeftOut+more.LeftOut+len(all)-kept
}

func gravity(action Action) int { return slices.Index([]Action{Warn, RequireApproval, Deny}, action) }

// Verdict is what one policy or check says of one order.
type Verdict struct {
	Action  Action         `json:"action" doc:"deny, set, require_approval or warn; empty where the policy does not hold."`
	Message string         `json:"message,omitempty"`
	Values  map[string]any `json:"values,omitempty"`
	Report
}

// VerdictOf gives the verdict that has the gravest action among some findings. With none, it has no action.
func VerdictOf(findings ...Finding) Verdict {
	verdict := Verdict{Report: Report{Findings: findings}}
	for _, finding := range findings {
		if gravity(finding.Action) > gravity(verdict.Action) {
			verdict.Action = finding.Action
		}
	}
	return verdict
}

// Shown gives a verdict as people may see it: with its secrets masked, and its findings capped in number and size.
// If it has no message, it gets a summary of the findings that give it its action.
func (v Verdict) Shown(redactor *seal.Redactor) Verdict {
	// Masking comes first, since what is left of a secret that has been cut is not recognized.
	show := func(text string, limit int) string {
		return jsonval.Shorten(printable(redactor.Text(printable(redactor.Text(text)))), limit)
	}
	var decisive int
	for _, finding := range v.Findings {
		if finding.Action == v.Action {
			decisive++
		}
	}
	shown := Verdict{Action: v.Action, Message: redactor.Text(v.Message), Values: v.Values}
	shown.Add(v.Report)
	var summary []string
	for i := range shown.Findings {
		finding := &shown.Findings[i]
		finding.Message, finding.Address = show(finding.Message, maxMessage), show(finding.Address, maxAddress)
		if i < min(decisive, inSummary) {
			summary = append(summary, finding.Text())
		}
	}
	if decisive > inSummary {
		summary = append(summary, fmt.Sprintf("and %d more", decisive-inSummary))
	}
	shown.Message = cmp.Or(shown.Message, strings.Join(summary, "; "))
	return shown
}

// printable drops the control characters with which a message could rewrite a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, postgres.Text(strings.TrimSpace(text)))
}

// AddressIn gives the address of the changed resource that a message names first; empty if it names none.
func AddressIn(message string, changes []driver.Change) string {
	found, foundAt := "", len(message)
	for _, change := range changes {
		at := indexOfAddress(message, change.Address)
		if at >= 0 && (at < foundAt || at == foundAt && len(change.Address) > len(found)) {
			found, foundAt = change.Address, at
		}
	}
	return found
}

// indexOfAddress passes over the places where the address is only a part of a longer one.
func indexOfAddress(text, address string) int {
	for from := 0; address != ""; {
		at := strings.Index(text[from:], address)
		if at < 0 {
			break
		}
		start, end := from+at, from+at+len(address)
		if (start == 0 || !isInName(text[start-1]) && text[start-1] != '.') &&
			(end == len(text) || !isInName(text[end]) && text[end] != '[') {
			return start
		}
		from = start + 1
	}
	return -1
}

func isInName(c byte) bool {
	return c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
