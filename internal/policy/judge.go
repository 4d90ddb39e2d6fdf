package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/impact"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/processors"
)

// Subject is what a policy's JavaScript reads as order.
type Subject struct {
	Operation string `json:"operation"`
	// Applies is set for a further operation with a Terraform step, which the policies on updates cover too.
	Applies bool   `json:"-"`
	Item    string `json:"item"`
	// FromItem is set where the order moves its stack from that item to Item.
	FromItem string `json:"from_item,omitempty"`
	Stack    string `json:"stack"`
	Account  string `json:"account"`
	Location string `json:"location"`
	// Accounts has those of further providers too.
	Accounts  []string `json:"accounts"`
	Owner     string   `json:"owner"`
	Group     string   `json:"group"`
	Requester string   `json:"requester"`
	Comment   string   `json:"comment"`
	Roles     []string `json:"roles"`
	Groups    []string `json:"groups"`
	// Parameters has every variable, with defaults filled in. Only those that are declared sensitive are masked:
	// were values masked wherever they stand, a requester could hide one by making it their password.
	Parameters map[string]any `json:"parameters"`
	// Impact is read as a part of plan.
	Impact *impact.Impact `json:"-"`
}

// planGlobal is what it reads as plan.
type planGlobal struct {
	Changes []driver.Change    `json:"changes"`
	Outputs []driver.Attribute `json:"outputs"`
	Cost    *driver.Cost       `json:"cost"`
	planImpact
}

func globalOf(order Subject, plan *driver.Plan) *planGlobal {
	return &planGlobal{
		Changes: plan.Judged.Resources, Outputs: plan.Judged.Outputs,
		Cost:       cmp.Or(plan.Cost, driver.CostWithoutPrices(plan.Shown.Resources)),
		planImpact: impactOf(order),
	}
}

// Judge runs policies in one child process. Close it when done.
type Judge struct {
	*processors.Session
	log func(line string)
}

// NewJudge makes a judge. What scripts print goes to log, which has to redact it, as does whoever shows a verdict.
func (s *Service) NewJudge(db postgres.DB, requester string, log func(line string)) Judge {
	return Judge{s.scripts.NewSession(processors.Scope{Requester: requester, DB: db, Log: log}), log}
}

// Ask gives a policy's verdict, whose secrets are not masked yet. The plan is nil at the stage order.
func (j Judge) Ask(ctx context.Context, p *Policy, order Subject, plan *driver.Plan) (Verdict, error) {
	if p.IsRego() {
		return j.askRego(ctx, p, order, plan)
	}
	globals := map[string]any{"order": jsonval.Of(order)}
	if plan != nil {
		globals["plan"] = jsonval.Of(globalOf(order, plan))
	}
	verdict, err := j.evaluate(ctx, p, globals)
	if processors.IsScriptError(err) || errors.Is(err, errNoFindings) {
		return p.Failure("it failed: " + err.Error()), nil
	}
	return p.mindTruncation(order, verdict), err
}

// Failure is the verdict of a policy that could not do its work. It denies, unless the policy only warns.
func (p *Policy) Failure(message string) Verdict {
	finding := Finding{Source: p.Name, Kind: KindPolicy, Action: Deny, Message: message}
	if p.Action == Warn {
		finding.Action = Warn
	}
	return VerdictOf(finding)
}

func (j Judge) evaluate(ctx context.Context, p *Policy, globals map[string]any) (Verdict, error) {
	if p.When != "" {
		if holds, err := j.IsTrue(ctx, p.Name, p.When, globals); err != nil || !holds {
			return Verdict{}, err
		}
	}
	general := Finding{Source: p.Name, Kind: KindPolicy, Action: p.Action, Message: cmp.Or(p.Message, p.Description)}
	switch {
	case p.Action == Set:
		values, err := j.compute(ctx, p, globals)
		return Verdict{Action: Set, Message: general.Message, Values: values}, err
	case p.Findings == "":
		return VerdictOf(general), nil
	}
	list, err := j.Evaluate(ctx, p.Name, p.Findings, globals)
	if err != nil {
		return Verdict{}, err
	}
	findings, err := readFindings(list, general)
	return VerdictOf(findings...), err
}

func (j Judge) compute(ctx context.Context, p *Policy, globals map[string]any) (map[string]any, error) {
	values := map[string]any{}
	maps.Copy(values, p.Set)
	for _, name := range defs.Keys(p.Compute) {
		value, err := j.Evaluate(ctx, p.Name, parenthesized(p.Compute[name]), globals)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		values[name] = jsonval.Overlay(values[name], value)
	}
	return values, nil
}

var errNoFindings = errors.New("findings must give a list of messages, or of objects with an address or a message")

// readFindings reads what a policy's findings gave. An item without a message has that of the general finding, so that
// a change of the plan will do as one.
func readFindings(list any, general Finding) ([]Finding, error) {
	items, isList := list.([]any)
	if !isList {
		return nil, fmt.Errorf("%w, and gave %s", errNoFindings, jsonval.Describe(list))
	}
	findings := make([]Finding, len(items))
	for i, item := range items {
		var message, address string
		switch item := item.(type) {
		case string:
			message = item
		case map[string]any:
			message, _ = item["message"].(string)
			address, _ = item["address"].(string)
		}
		if message == "" && address == "" {
			return nil, fmt.Errorf("%w, and its item %d is %s without either", errNoFindings, i, jsonval.Describe(item))
		}
		findings[i] = general
		findings[i].Message, findings[i].Address = cmp.Or(message, general.Message), address
	}
	return findings, nil
}
