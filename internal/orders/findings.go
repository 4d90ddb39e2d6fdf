package orders

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cmpd/internal/driver"
	"cmpd/internal/policy"
	"cmpd/internal/policy/checks"
)

// inNotification is how many findings one lists.
const inNotification = 10

// checks lists those that cover the order.
func (r *Review) checks(ctx context.Context) ([]*policy.Check, error) {
	if !isJudged(r.task.Operation) {
		return nil, nil
	}
	return r.policies.ChecksFor(ctx, r.db, r.heading())
}

// RunChecks runs the order's checks on a plan, one after the other, and adds their verdicts to a judgement.
func (r *Review) RunChecks(ctx context.Context, runner checks.Runner, input checks.Input, judgement *Judgement) error {
	all, err := r.checks(ctx)
	if err != nil {
		return err
	}
	for _, check := range all {
		r.Log(fmt.Sprintf("Running the check %s.", check.Name))
		verdict, err := runner.Run(ctx, check, input)
		if err != nil {
			return err
		}
		if verdict.Action == "" {
			r.Log(fmt.Sprintf("The check %s has passed.", check.Name))
		}
		r.note(judgement, verdict, Approval{Kind: policy.KindCheck, Policy: check.Name, Groups: check.Approvers})
	}
	return nil
}

// FindingsAt gives the findings about one resource.
func (o *Order) FindingsAt(address string) (found []policy.Finding) {
	for _, finding := range o.Findings {
		if finding.Address == address {
			found = append(found, finding)
		}
	}
	return found
}

// FindingsBesides gives those that are about none of some changes, which are shown with their own. It leaves out one
// that says only what the order's error or one of its approvals does.
func (o *Order) FindingsBesides(changes []driver.Change) []policy.Finding {
	return slices.DeleteFunc(slices.Clone(o.Findings), func(finding policy.Finding) bool {
		if finding.Address == "" {
			return o.repeats(finding)
		}
		return slices.ContainsFunc(changes, func(c driver.Change) bool { return c.Address == finding.Address })
	})
}

func (o *Order) repeats(finding policy.Finding) bool {
	switch finding.Action {
	case policy.Deny:
		return strings.Contains(o.Error+"\n", denial(finding.Kind, finding.Source, finding.Message)+"\n")
	case policy.RequireApproval:
		return slices.ContainsFunc(o.Approvals, func(a Approval) bool {
			return a.Kind == finding.Kind && a.Policy == finding.Source && a.Message == finding.Message
		})
	}
	return false
}

func denial(kind policy.Kind, name, message string) string {
	return strings.TrimSuffix(fmt.Sprintf("the %s %s denies this: %s", kind, name, message), ": ")
}

// listFindings gives a line for each of the gravest, for a notification; nothing if there are none.
func (o *Order) listFindings() string {
	findings := o.FindingsBesides(nil)
	if len(findings) == 0 {
		return ""
	}
	listed, text := min(len(findings), inNotification), "Findings:\n"
	for _, finding := range findings[:listed] {
		text += "- " + finding.String() + "\n"
	}
	if more := len(findings) - listed + o.LeftOut; more > 0 {
		text += fmt.Sprintf("- and %d more\n", more)
	}
	return text
}
