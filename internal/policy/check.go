package policy

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"cmpd/internal/defs"
	"cmpd/internal/platform/postgres"
)

// What stands for a path in a check's command.
const (
	PlanFile    = "{plan}"
	TemplateDir = "{dir}"
	OutputDir   = "{out}"
)

const (
	defaultTimeout = 5 * time.Minute
	longestTimeout = time.Hour
)

// Check is a program that judges a plan. The package checks runs it.
type Check struct {
	defs.Header
	Disabled      bool              `json:"disabled,omitempty" doc:"It judges nothing."`
	Items         []string          `json:"items,omitempty" doc:"Left out, any. So for accounts and operations."`
	Accounts      []string          `json:"accounts,omitempty"`
	Operations    []string          `json:"operations,omitempty"`
	Command       []string          `json:"command" doc:"A program on the worker, and its arguments. {plan} is the plan's JSON file, {dir} the template's folder, and {out} an empty folder for SARIF files."`
	Env           map[string]string `json:"env,omitempty" doc:"Variables for the program. They are not secret."`
	Timeout       defs.Duration     `json:"timeout,omitempty" doc:"Left out, 5m. At most 1h."`
	TrustTemplate bool              `json:"trust_template,omitempty" doc:"Lets the template's own dot files and skip comments count, in a command that has {dir}."`
	Action        Action            `json:"action" enum:"deny,require_approval,warn"`
	Approvers     []string          `json:"approvers,omitempty" doc:"The groups of which one member must approve. Left out, any approver may."`
}

// TimeLimit is how long its program may run.
func (c *Check) TimeLimit() time.Duration {
	if c.Timeout == "" {
		return defaultTimeout
	}
	return c.Timeout.Value()
}

// ReadsTemplate reports whether its program is given the template's files.
func (c *Check) ReadsTemplate() bool {
	return slices.ContainsFunc(c.Command, func(word string) bool { return strings.Contains(word, TemplateDir) })
}

func (c *Check) scope() scope { return scope{c.Items, c.Accounts, c.Operations} }

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (s *Service) validateCheck(ctx context.Context, c *defs.Checker, check *Check) error {
	defs.CheckChoice(c, "action", check.Action, Deny, RequireApproval, Warn)
	validateCommand(c, check.Command)
	for _, name := range defs.Keys(check.Env) {
		if !variableName.MatchString(name) || strings.HasPrefix(name, "CMPD_") {
			c.Add("env", "%q can't be set: a name has letters, digits and _, and does not start with CMPD_", name)
		} else if strings.ContainsRune(check.Env[name], 0) {
			c.Add("env."+name, "this may not have a zero byte")
		}
	}
	if limit := check.TimeLimit(); limit <= 0 || limit > longestTimeout {
		c.Add("timeout", "give a time of up to 1h, such as 90s or 10m")
	}
	if check.TrustTemplate && !check.ReadsTemplate() {
		c.Add("trust_template", "this is for a command that has %s", TemplateDir)
	}
	checkApprovers(c, check.Action, check.Approvers)
	s.users.UseGroups(ctx, c, "approvers", check.Approvers)
	return s.validateScope(ctx, c, check.scope())
}

func validateCommand(c *defs.Checker, command []string) {
	if len(command) == 0 || command[0] == "" {
		c.Add("command", "give a program and its arguments, as a list")
		return
	}
	switch program := command[0]; {
	case path.IsAbs(program) || strings.HasPrefix(program, TemplateDir+"/"):
	case strings.ContainsAny(program, " \t\n"):
		c.Add("command[0]", "give each argument as an item of its own: no shell splits them")
	case strings.Contains(program, "/"):
		c.Add("command[0]", "give the name of a program on the worker's PATH, or its whole path")
	}
	for i, word := range command {
		if strings.ContainsRune(word, 0) {
			c.Add(fmt.Sprintf("command[%d]", i), "this may not have a zero byte")
		}
	}
}

// ChecksFor lists, by name, the checks that are switched on and cover an order.
func (s *Service) ChecksFor(ctx context.Context, db postgres.DB, order Subject) ([]*Check, error) {
	all, err := s.Checks.List(ctx, db)
	return slices.DeleteFunc(all, func(c *Check) bool { return c.Disabled || !c.scope().covers(order) }), err
}
