// Package policy holds the rules on what may be ordered: policies, which judge an order or its plan, checks, which
// are programs that judge a plan, and quotas.
package policy

import (
	"context"
	"slices"

	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/costs"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/policy/rego"
	"cmpd/internal/processors"
	"cmpd/internal/users"
)

// Stage is the moment at which a policy judges.
type Stage string

// The stages.
const (
	OrderStage Stage = "order"
	PlanStage  Stage = "plan"
)

// Action is what a policy does where it holds.
type Action string

// The actions.
const (
	Deny            Action = "deny"
	Set             Action = "set"
	RequireApproval Action = "require_approval"
	Warn            Action = "warn"
)

// Policy is one rule.
type Policy struct {
	defs.Header
	Disabled   bool              `json:"disabled,omitempty" doc:"It can be tried against past orders, and judges none."`
	Stage      Stage             `json:"stage" enum:"order,plan"`
	Items      []string          `json:"items,omitempty" doc:"Left out, any. So for accounts and operations."`
	Accounts   []string          `json:"accounts,omitempty"`
	Operations []string          `json:"operations,omitempty"`
	When       string            `json:"when,omitempty" doc:"JavaScript on order, and at the stage plan on plan. Left out, it always holds."`
	Findings   string            `json:"findings,omitempty" doc:"JavaScript that gives a list of {address, message}. The policy then holds only if that is not empty."`
	Action     Action            `json:"action" enum:"deny,set,require_approval,warn," doc:"Left out or empty only if it has rego."`
	Message    string            `json:"message,omitempty"`
	Approvers  []string          `json:"approvers,omitempty" doc:"The groups of which one member must approve. Left out, any approver may. With rego, what it would deny waits for them."`
	Set        map[string]any    `json:"set,omitempty" doc:"Plain values, by variable. A map is merged into the variable's."`
	Compute    map[string]string `json:"compute,omitempty" doc:"As set, with JavaScript for each value."`
	Rego       rego.Files        `json:"rego,omitempty" doc:"In place of when and action: Rego, as one text or as texts by file name. Its deny, violation and warn rules count."`
	Data       rego.Files        `json:"data,omitempty" doc:"What the Rego reads below data: JSON or YAML, as one text or as texts by file name."`
	Namespaces []string          `json:"namespaces,omitempty" doc:"The Rego packages to ask, with * for any text. Left out, main, or all if main has no such rule."`
}

// Service keeps policies, checks and quotas.
type Service struct {
	Policies defs.Table[*Policy]
	Checks   defs.Table[*Check]
	Quotas   defs.Table[*Quota]

	users   *users.Service
	creds   *creds.Service
	catalog *catalog.Service
	cmdb    *cmdb.Service
	scripts *processors.Service
	costs   *costs.Service
	// Operations lists the names that an order may have. Orders are above this package.
	Operations func(ctx context.Context, db postgres.DB) ([]string, error)
}

// New registers the kinds Policy, Check and Quota.
func New(
	store *defs.Store, people *users.Service, credentials *creds.Service, items *catalog.Service, cis *cmdb.Service,
	scripts *processors.Service, prices *costs.Service,
) *Service {
	s := &Service{users: people, creds: credentials, catalog: items, cmdb: cis, scripts: scripts, costs: prices}
	s.Policies = defs.Register(store, defs.Kind[*Policy]{Name: "Policy", Plural: "policies", Check: s.checkPolicy})
	s.Checks = defs.Register(store, defs.Kind[*Check]{Name: "Check", Plural: "checks", Check: s.validateCheck})
	s.Quotas = defs.Register(store, defs.Kind[*Quota]{
		Name: "Quota", Plural: "quotas", Prepare: prepareQuota, Check: s.checkQuota,
	})
	return s
}

func (s *Service) checkPolicy(ctx context.Context, c *defs.Checker, p *Policy) error {
	defs.CheckChoice(c, "stage", p.Stage, OrderStage, PlanStage)
	s.users.UseGroups(ctx, c, "approvers", p.Approvers)
	if err := s.validateScope(ctx, c, p.scope()); err != nil {
		return err
	}
	if p.IsRego() {
		checkRego(c, p)
		return nil
	}
	checkAction(c, p)
	return checkJavaScript(ctx, c, p)
}

func checkAction(c *defs.Checker, p *Policy) {
	defs.CheckChoice(c, "action", p.Action, Deny, Set, RequireApproval, Warn)
	switch sets := len(p.Set)+len(p.Compute) > 0; {
	case p.Action == Set && p.Stage == PlanStage:
		c.Add("action", "set is for the stage order: a plan has its values already")
	case p.Action == Set && !sets:
		c.Add("set", "give the values, under set or compute")
	case p.Action == Set && p.Findings != "":
		c.Add("findings", "this is for the actions deny, require_approval and warn")
	case p.Action != Set && sets:
		c.Add("set", "set and compute are for the action set")
	}
	checkApprovers(c, p.Action, p.Approvers)
}

func checkJavaScript(ctx context.Context, c *defs.Checker, p *Policy) error {
	if p.Data != nil {
		c.Add("data", "this is for a policy with rego")
	}
	if p.Namespaces != nil {
		c.Add("namespaces", "this is for a policy with rego")
	}
	if err := processors.CheckSyntax(ctx, c, "when", p.When); err != nil {
		return err
	}
	if err := processors.CheckSyntax(ctx, c, "findings", p.Findings); err != nil {
		return err
	}
	for _, name := range defs.Keys(p.Compute) {
		if err := processors.CheckSyntax(ctx, c, "compute."+name, parenthesized(p.Compute[name])); err != nil {
			return err
		}
	}
	return nil
}

// parenthesized has {a: 1} read as an object, and not as a block.
func parenthesized(expression string) string { return "(" + expression + "\n)" }

// Covers reports whether the policy is about an order, whatever its when says.
func (p *Policy) Covers(order Subject) bool {
	// The values of the item that a stack leaves are not for the new item's template.
	if p.Action == Set {
		order.FromItem = ""
	}
	return p.scope().covers(order)
}

func (p *Policy) scope() scope { return scope{p.Items, p.Accounts, p.Operations} }

// For lists, by name, the policies of a stage that are switched on and cover an order.
func (s *Service) For(ctx context.Context, db postgres.DB, stage Stage, order Subject) ([]*Policy, error) {
	all, err := s.Policies.List(ctx, db)
	return slices.DeleteFunc(all, func(p *Policy) bool {
		return p.Disabled || p.Stage != stage || !p.Covers(order)
	}), err
}
