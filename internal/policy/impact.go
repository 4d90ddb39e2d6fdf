package policy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cmpd/internal/impact"
)

// planImpact is the part of plan that says what is affected outside the stack. It has all of that, whoever orders.
type planImpact struct {
	Impact          []impact.Affected `json:"impact"`
	ImpactTruncated bool              `json:"impact_truncated"`
}

func impactOf(order Subject) planImpact {
	if order.Impact == nil {
		return planImpact{Impact: []impact.Affected{}}
	}
	return planImpact{append([]impact.Affected{}, order.Impact.Items...), order.Impact.Truncated}
}

var readsImpact = regexp.MustCompile(`\.impact\b|["']impact["']|[{,]\s*impact\s*[,}]`)

// overlooksTruncation reports whether a policy reads the impact, and never asks whether that is all of it.
func (p *Policy) overlooksTruncation() bool {
	source := strings.Join(append(slices.Collect(maps.Values(p.Rego)), p.When, p.Findings), "\n")
	return readsImpact.MatchString(source) && !strings.Contains(source, "impact_truncated")
}

// mindTruncation keeps such a policy from passing a plan because what it looks for is in the part that was cut off.
// Rego doesn't say what it would have done, so a person decides.
func (p *Policy) mindTruncation(order Subject, verdict Verdict) Verdict {
	action := p.Action
	if p.IsRego() {
		action = RequireApproval
	}
	if order.Impact == nil || !order.Impact.Truncated || gravity(verdict.Action) >= gravity(action) ||
		!p.overlooksTruncation() {
		return verdict
	}
	return VerdictOf(append(verdict.Findings, Finding{
		Source: p.Name, Kind: KindPolicy, Action: action,
		Message: fmt.Sprintf("More is affected than the %d things that cmpd lists, so the policy can't rule this out.",
			len(order.Impact.Items)),
	})...)
}
