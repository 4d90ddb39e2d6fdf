package policy

import (
	"context"
	"slices"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/policy/rego"
)

// IsRego reports whether a policy's rules are in Rego, and not JavaScript.
func (p *Policy) IsRego() bool { return p.Rego != nil }

func (p *Policy) program() rego.Program {
	return rego.Program{
		Name: p.Name, Rego: p.Rego, Data: p.Data, Namespaces: p.Namespaces, WithoutInput: p.Stage == OrderStage,
		OrderFields: orderFields(p.Stage),
	}
}

func checkRego(c *defs.Checker, p *Policy) {
	others := map[string]bool{
		"when": p.When != "", "findings": p.Findings != "", "action": p.Action != "", "message": p.Message != "",
		"set": p.Set != nil, "compute": p.Compute != nil,
	}
	for _, field := range defs.Keys(others) {
		if others[field] {
			c.Add(field, "a policy with rego has no %s: its deny, violation and warn rules say what it does", field)
		}
	}
	diagnosis, _ := defs.Outside(c, "rego", func(ctx context.Context) (rego.Diagnosis, error) {
		return rego.Check(ctx, p.program())
	})
	c.Problems, c.Warnings = append(c.Problems, diagnosis.Problems...), append(c.Warnings, diagnosis.Warnings...)
}

// regoOrder is what Rego reads as data.cmpd. At the stage order, it has only the subject.
type regoOrder struct {
	Subject
	Engine string      `json:"engine,omitempty"`
	Plan   *planGlobal `json:"plan,omitempty"`
}

// orderFields names what a regoOrder can have at a stage.
func orderFields(stage Stage) []string {
	// The fields that are left out when they are empty get a value.
	fullest := regoOrder{Subject: Subject{FromItem: "any"}}
	if stage == PlanStage {
		fullest.Engine, fullest.Plan = "any", &planGlobal{}
	}
	fields, _ := jsonval.Of(fullest).(map[string]any)
	return defs.Keys(fields)
}

func (j Judge) askRego(ctx context.Context, p *Policy, subject Subject, plan *driver.Plan) (Verdict, error) {
	order := regoOrder{Subject: subject}
	var input []byte
	var changes []driver.Change
	if plan != nil {
		if len(plan.JSON) == 0 {
			return p.Failure("it failed: the engine gave no plan as JSON"), nil
		}
		input, changes = plan.JSON, plan.Judged.Resources
		order.Engine, order.Plan = plan.Deployment.Engine, globalOf(subject, plan)
	}
	outcome, err := rego.Run(ctx, p.program(), input, order)
	if err != nil {
		return Verdict{}, err
	}
	for _, line := range outcome.Printed {
		j.log("The policy " + p.Name + ": " + line)
	}
	if outcome.Failure != "" {
		return p.Failure("it failed: " + outcome.Failure), nil
	}
	findings, counts := make([]Finding, len(outcome.Results)), map[Action]int{}
	for i, result := range outcome.Results {
		action := p.actionOf(result)
		findings[i] = Finding{Source: p.Name, Kind: KindPolicy, Action: action, Message: result.Message}
		// The search is slow in a large plan, and those beyond this are left out anyway.
		if counts[action]++; counts[action] <= maxFindings {
			findings[i].Address = addressOf(result, changes)
		}
	}
	return p.mindTruncation(subject, VerdictOf(findings...)), nil
}

func (p *Policy) actionOf(result rego.Result) Action {
	switch {
	case result.IsWarning:
		return Warn
	case len(p.Approvers) > 0:
		return RequireApproval
	}
	return Deny
}

// addressOf gives the changed resource that a result's metadata names, or else the one that its message does.
func addressOf(result rego.Result, changes []driver.Change) string {
	for _, address := range result.Addresses {
		if slices.ContainsFunc(changes, func(change driver.Change) bool { return change.Address == address }) {
			return address
		}
	}
	// A resource that stays as it is can be at fault too.
	if address := AddressIn(result.Message, changes); address != "" || len(result.Addresses) == 0 {
		return address
	}
	return result.Addresses[0]
}
