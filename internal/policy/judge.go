package policy

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/processors"
)

// Subject is what a policy's JavaScript reads as order.
type Subject struct {
	Operation string `json:"operation"`
	// Applies is set for a further operation with a Terraform step, which the policies on updates cover too.
	Applies  bool   `json:"-"`
	Item     string `json:"item"`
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
}

// planGlobal is what it reads as plan.
type planGlobal struct {
	Changes []driver.Change    `json:"changes"`
	Outputs []driver.Attribute `json:"outputs"`
}

// Verdict is what one policy says of one order.
type Verdict struct {
	Action  Action         `json:"action" doc:"deny, set or require_approval; empty where the policy does not hold."`
	Message string         `json:"message,omitempty"`
	Values  map[string]any `json:"values,omitempty"`
}

// Judge runs policies in one child process. Close it when done.
type Judge struct{ *processors.Session }

// NewJudge makes a judge. What scripts print goes to log, which has to redact it, as does whoever shows a verdict.
func (s *Service) NewJudge(db postgres.DB, requester string, log func(line string)) Judge {
	return Judge{s.scripts.NewSession(processors.Scope{Requester: requester, DB: db, Log: log})}
}

// Ask gives a policy's verdict. Review is nil at the stage order. A policy that throws denies.
func (j Judge) Ask(ctx context.Context, p *Policy, order Subject, review *driver.Changes) (Verdict, error) {
	globals := map[string]any{"order": jsonval.Of(order)}
	if review != nil {
		globals["plan"] = jsonval.Of(planGlobal{review.Resources, review.Outputs})
	}
	verdict, err := j.evaluate(ctx, p, globals)
	if processors.IsScriptError(err) {
		return Verdict{Action: Deny, Message: "it failed: " + err.Error()}, nil
	}
	return verdict, err
}

func (j Judge) evaluate(ctx context.Context, p *Policy, globals map[string]any) (Verdict, error) {
	if p.When != "" {
		if holds, err := j.IsTrue(ctx, p.Name, p.When, globals); err != nil || !holds {
			return Verdict{}, err
		}
	}
	verdict := Verdict{Action: p.Action, Message: cmp.Or(p.Message, p.Description), Values: map[string]any{}}
	maps.Copy(verdict.Values, p.Set)
	for _, name := range defs.Keys(p.Compute) {
		value, err := j.Evaluate(ctx, p.Name, parenthesized(p.Compute[name]), globals)
		if err != nil {
			return Verdict{}, fmt.Errorf("%s: %w", name, err)
		}
		verdict.Values[name] = jsonval.Overlay(verdict.Values[name], value)
	}
	return verdict, nil
}
