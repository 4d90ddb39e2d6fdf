// Package audit records who did what.
package audit

import (
	"net/url"
	"regexp"
	"strconv"
	"time"

	"cmpd/internal/format/csvcell"
)

// Entry is one thing that was done or refused. The fields from Outcome on are worked out when it is read.
type Entry struct {
	ID          string    `json:"id"`
	At          time.Time `json:"at"`
	Actor       string    `json:"actor"`
	Source      string    `json:"source" doc:"The client's address; empty for what cmpd does unasked."`
	Action      string    `json:"action"`
	Target      string    `json:"target"`
	Outcome     string    `json:"outcome" doc:"done, denied or failed. For the placing of an order, that order's present status, or previewed for a preview that succeeded."`
	OrderID     string    `json:"order_id,omitempty"`
	OrderNumber int64     `json:"order_number,omitempty"`
	Stack       string    `json:"stack,omitempty" doc:"The name of the stack that it is about."`
	StackID     string    `json:"stack_id,omitempty"`
	Link        string    `json:"link,omitempty" db:"-" doc:"The path of the portal's page about its target."`
}

// Outcomes lists what an entry's Outcome may be.
var Outcomes = []string{
	"done", "denied", "failed", "succeeded", "previewed", "cancelled", "rejected", "interrupted",
	"queued", "running", "awaiting_approval",
}

// Columns head a CSV file of entries.
var Columns = []string{"id", "at", "actor", "source", "action", "target", "outcome", "order_number", "stack", "link"}

// Row gives the entry's cells under Columns.
func (e Entry) Row() []string {
	number := ""
	if e.OrderNumber != 0 {
		number = strconv.FormatInt(e.OrderNumber, 10)
	}
	return []string{
		e.ID, e.At.UTC().Format(time.RFC3339Nano), csvcell.Of(e.Actor), csvcell.Of(e.Source),
		csvcell.Of(e.Action), csvcell.Of(e.Target), e.Outcome, number, csvcell.Of(e.Stack), e.Link,
	}
}

// Plurals gives, for each kind of definition, the word that stands for it in a path.
type Plurals map[string]string

// The targets that name something with a page, besides orders and stacks.
var (
	ciTarget         = regexp.MustCompile(`(?s)^CI .* ([0-9a-f]{32})$`)
	definitionTarget = regexp.MustCompile(`^(\w+) (.+?)(?:, version \d+.*)?$`)
	scanTarget       = regexp.MustCompile(`, scan ([0-9a-f]{32})$`)
	tokenTarget      = regexp.MustCompile(`^(.+?), token [0-9a-f]{32} `)
)

// link gives the path of the portal's page about the entry's target; empty if there is none.
func (e Entry) link(plurals Plurals) string {
	switch {
	case e.OrderNumber != 0:
		return "/orders/" + strconv.FormatInt(e.OrderNumber, 10)
	case e.StackID != "":
		return "/stacks/" + e.StackID
	}
	switch e.Action {
	case "store", "delete", "test":
		if ci := ciTarget.FindStringSubmatch(e.Target); ci != nil && e.Action == "store" {
			return "/cmdb/" + ci[1]
		}
		if named := definitionTarget.FindStringSubmatch(e.Target); named != nil && plurals[named[1]] != "" {
			return "/definitions/" + plurals[named[1]] + "/" + url.PathEscape(named[2]) + "/versions"
		}
	case "scan":
		if scan := scanTarget.FindStringSubmatch(e.Target); scan != nil {
			return "/scans/" + scan[1]
		}
	case "issue token", "revoke token":
		if token := tokenTarget.FindStringSubmatch(e.Target); token != nil {
			return "/users/" + url.PathEscape(token[1])
		}
	}
	return ""
}
