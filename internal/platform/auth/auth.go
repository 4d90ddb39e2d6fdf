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

// Kind is a kind of principal.
type Kind int

// The kinds of principal.
const (
	// User is a person or a program with a user's token, password or session.
	User Kind = iota
	// Webhook acts as its user, on the stacks of its own Items alone.
	Webhook
	// Itself is cmpd: what it does unasked, and what an order's scripts read.
	Itself
)

// Caller is the principal behind a request. The zero value is a user who may do nothing.
type Caller struct {
	Kind          Kind
	Name          string
	Roles, Groups []string
	// Source is the address that the request came from.
	Source string
	// Items are those of a Webhook.
	Items []string
}

// Server is the caller of the kind Itself.
var Server = Caller{Kind: Itself, Name: "cmpd", Roles: []string{Admin}}

// Can reports whether one of the caller's roles has the right.
func (c Caller) Can(right Right) bool {
	return slices.ContainsFunc(c.Roles, func(role string) bool {
		return role == Admin || slices.Contains(holders[right], role)
	})
}

// Require is a Forbidden error unless the caller has the right.
func (c Caller) Require(right Right) error { return c.RequireTo(right, string(right)) }

// RequireTo is Require for a right that covers many deeds. The deed is in words that follow "you may not".
func (c Caller) RequireTo(right Right, deed string) error {
	if c.Can(right) {
		return nil
	}
	return fault.New(fault.Forbidden, "you may not %s: that needs the role %s",
		deed, strings.Join(append(slices.Clone(holders[right]), Admin), " or "))
}

// InAny reports whether the caller is in one of the groups.
func (c Caller) InAny(groups []string) bool {
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(c.Groups, group) })
}

// IsGranted reports whether the caller may order an item, or in an account, that is granted to these groups.
// None is all.
func (c Caller) IsGranted(groups []string) bool {
	return len(groups) == 0 || c.InAny(groups) || c.Can(OperateAll)
}

// Reaches reports whether an item is among the caller's, where those are limited.
func (c Caller) Reaches(item string) bool { return c.Kind != Webhook || slices.Contains(c.Items, item) }

// Holds reports whether a stack with this owner and group is the caller's own, or their group's.
func (c Caller) Holds(owner, group string) bool {
	return c.Name != "" && owner == c.Name || slices.Contains(c.Groups, group)
}

// SeesEveryStack reports whether Sees holds of each.
func (c Caller) SeesEveryStack() bool { return c.Can(SeeAll) && c.Kind != Webhook }

// Sees gives the SQL that holds of the row of stacks with that alias if the caller may see it, with its orders and CIs.
func (c Caller) Sees(filter *postgres.Filter, alias string) string {
	sql := "true"
	if !c.Can(SeeAll) {
		sql = "(" + alias + ".owner = " + filter.Arg(c.Name) + " OR " + alias + ".group_name = ANY(" +
			filter.Arg(c.Groups) + "::text[]))"
	}
	if c.Kind == Webhook {
		sql += " AND " + alias + ".item = ANY(" + filter.Arg(c.Items) + "::text[])"
	}
	return sql
}

// IsAsked gives the SQL that holds of the row of approvals with that alias if it asks the caller, who may then see its
// order. Ok is false for a caller who sees nothing more that way.
func (c Caller) IsAsked(filter *postgres.Filter, alias string) (sql string, ok bool) {
	if c.Kind != User || !c.Can(Approve) || c.Can(SeeAll) {
		return "", false
	}
	return "(" + alias + ".groups = '{}' OR " + alias + ".groups && " + filter.Arg(c.Groups) + "::text[])", true
}
