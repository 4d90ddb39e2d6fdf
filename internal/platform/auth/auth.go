// Package auth says who is calling, and what each role may do.
package auth

import (
	"slices"
	"strings"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// The roles. A user has what any of theirs gives.
const (
	Admin     = "admin"
	Designer  = "designer"
	Operator  = "operator"
	Approver  = "approver"
	Requester = "requester"
	Auditor   = "auditor"
)

// Roles lists them.
var Roles = []string{Admin, Designer, Operator, Approver, Requester, Auditor}

// FirstUser is the name of the user that the first start makes.
const FirstUser = "admin"

// Right is something that only some roles may do, in words that follow "you may not".
type Right string

// The rights.
const (
	PlaceOrders     Right = "order"
	SeeAll          Right = "see what is others'"
	OperateAll      Right = "do an operator's work"
	Approve         Right = "approve"
	Design          Right = "design the catalog"
	ReadDefinitions Right = "read definitions"
	ReadAudit       Right = "read the audit log"
	Administer      Right = "administer cmpd"
)

// holders gives the roles that have each right, besides admin.
var holders = map[Right][]string{
	PlaceOrders:     {Requester, Designer, Operator},
	SeeAll:          {Operator, Auditor},
	OperateAll:      {Operator},
	Approve:         {Approver},
	Design:          {Designer},
	ReadDefinitions: {Designer, Operator, Auditor},
	ReadAudit:       {Auditor},
}

// Caller is the user behind a request. The zero value may do nothing.
type Caller struct {
	Name          string
	Roles, Groups []string
	// Source is the address that the request came from.
	Source string
	// Items, unless it is nil, holds the only items whose stacks the caller may reach. It is set for a webhook.
	Items []string
}

// Server is the caller of what cmpd does unasked, and of what an order's scripts read.
var Server = Caller{Name: "cmpd", Roles: []string{Admin}}

// Can reports whether one of the caller's roles has the right.
func (c Caller) Can(right Right) bool {
	return slices.ContainsFunc(c.Roles, func(role string) bool { return role == Admin || slices.Contains(holders[right], role) })
}

// Require is a Forbidden error unless the caller has the right.
func (c Caller) Require(right Right) error {
	if c.Can(right) {
		return nil
	}
	return fault.New(fault.Forbidden, "you may not %s: that needs the role %s", right, strings.Join(append(slices.Clone(holders[right]), Admin), " or "))
}

// InAny reports whether the caller is in one of the groups.
func (c Caller) InAny(groups []string) bool {
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(c.Groups, group) })
}

// IsGranted reports whether the caller may order an item, or in an account, that is granted to these groups. None is all.
func (c Caller) IsGranted(groups []string) bool {
	return len(groups) == 0 || c.InAny(groups) || c.Can(OperateAll)
}

// Reaches reports whether an item is among the caller's, where those are limited.
func (c Caller) Reaches(item string) bool { return c.Items == nil || slices.Contains(c.Items, item) }

// Holds reports whether a stack with this owner and group is the caller's own, or their group's.
func (c Caller) Holds(owner, group string) bool {
	return c.Name != "" && owner == c.Name || slices.Contains(c.Groups, group)
}

// Sees gives the SQL that holds of the row of stacks with that alias if the caller may see it, with its orders and CIs.
func (c Caller) Sees(filter *postgres.Filter, alias string) string {
	sql := "true"
	if !c.Can(SeeAll) {
		sql = "(" + alias + ".owner = " + filter.Arg(c.Name) + " OR " + alias + ".group_name = ANY(" + filter.Arg(c.Groups) + "::text[]))"
	}
	if c.Items != nil {
		sql += " AND " + alias + ".item = ANY(" + filter.Arg(c.Items) + ")"
	}
	return sql
}
