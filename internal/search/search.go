// Package search finds stacks, CIs and orders by one piece of text. Each of their own packages decides who sees what.
package search

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"cmpd/internal/cmdb"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/stacks"
)

// Service searches.
type Service struct {
	Stacks *stacks.Service
	CMDB   *cmdb.Service
	Orders *orders.Service
}

// Kind is a kind of thing that a search finds.
type Kind string

// The kinds.
const (
	Stack Kind = "stack"
	CI    Kind = "ci"
	Order Kind = "order"
)

// Kinds lists them in the order of the results.
var Kinds = []Kind{Stack, CI, Order}

// Hit is one thing that was found.
type Hit struct {
	Kind        Kind   `json:"kind" enum:"stack,ci,order"`
	ID          string `json:"id"`
	Name        string `json:"name" doc:"For an order, its number."`
	Type        string `json:"type" doc:"A stack's item, a CI's class, or an order's operation."`
	Status      string `json:"status" doc:"For a CI, live or retired."`
	Preview     bool   `json:"preview,omitempty" doc:"Set for an order that only makes a plan."`
	Speculative bool   `json:"speculative,omitempty" doc:"Set for such an order if its code is not published."`
	Stack       string `json:"stack" doc:"The name of its stack; empty for a CI of none."`
	StackID     string `json:"stack_id"`
	Field       string `json:"field" doc:"What value is: the field of a CI that holds the text, a stack's owner, or an order's requester."`
	Value       string `json:"value"`
	ObjectID    string `json:"object_id,omitempty" doc:"A CI's id in its cloud, which tells it from others of the same name."`
	Link        string `json:"link" doc:"The path of its page in the portal."`
}

// Results is what a search has found: stacks, then CIs, then orders.
type Results struct {
	Items     []Hit  `json:"items" nullable:"false"`
	Truncated []Kind `json:"truncated" nullable:"false" doc:"The kinds of which the limit left some out."`
}

const longestText = 1000

// Search gives up to limit of each kind, of what the caller may see.
func (s *Service) Search(ctx context.Context, caller auth.Caller, text string, limit int) (Results, error) {
	results := Results{Items: []Hit{}, Truncated: []Kind{}}
	if text = strings.TrimSpace(text); text == "" || utf8.RuneCountInString(text) > longestText {
		return results, fault.At("q", "give 1 to %d characters of a name, an id or an address", longestText)
	}
	finders := map[Kind]func(context.Context, auth.Caller, string, int) ([]Hit, error){
		Stack: s.findStacks, CI: s.findCIs, Order: s.findOrders,
	}
	found := make([][]Hit, len(Kinds))
	group, ctx := errgroup.WithContext(ctx)
	for i, kind := range Kinds {
		group.Go(func() (err error) {
			found[i], err = finders[kind](ctx, caller, text, limit+1)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return results, err
	}
	for i, hits := range found {
		if len(hits) > limit {
			hits, results.Truncated = hits[:limit], append(results.Truncated, Kinds[i])
		}
		results.Items = append(results.Items, hits...)
	}
	return results, nil
}

func (s *Service) findStacks(ctx context.Context, caller auth.Caller, text string, limit int) (hits []Hit, err error) {
	found, err := s.Stacks.Search(ctx, caller, text, limit)
	for _, stack := range found {
		hits = append(hits, Hit{
			Kind: Stack, ID: stack.ID, Name: stack.Name, Type: stack.Item, Status: string(stack.Status),
			Stack: stack.Name, StackID: stack.ID, Field: "owner", Value: stack.Owner, Link: "/stacks/" + stack.ID,
		})
	}
	return hits, err
}

func (s *Service) findCIs(ctx context.Context, caller auth.Caller, text string, limit int) (hits []Hit, err error) {
	found, err := s.CMDB.Find(ctx, caller, text, limit)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	stackNames, err := s.CMDB.StackNames(ctx, found)
	for _, ci := range found {
		hit := Hit{
			Kind: CI, ID: ci.ID, Name: ci.Name, Type: ci.Class, Status: "live",
			Stack: stackNames[ci.StackID], StackID: ci.StackID, ObjectID: ci.ObjectID, Link: "/cmdb/" + ci.ID,
		}
		hit.Field, hit.Value = ci.Match(text)
		if ci.Retired {
			hit.Status = "retired"
		}
		hits = append(hits, hit)
	}
	return hits, err
}

func (s *Service) findOrders(ctx context.Context, caller auth.Caller, text string, limit int) (hits []Hit, err error) {
	found, err := s.Orders.Search(ctx, caller, text, limit)
	for _, order := range found {
		number := fmt.Sprint(order.Number)
		hits = append(hits, Hit{
			Kind: Order, ID: order.ID, Name: number, Type: order.Operation, Status: string(order.Status),
			Stack: order.Stack, StackID: order.StackID, Field: "requester", Value: order.Requester,
			Preview: order.Preview, Speculative: order.Speculative, Link: "/orders/" + number,
		})
	}
	return hits, err
}
