package cmdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const maxItems = 1000

// Item is a CI as another tool reports it.
type Item struct {
	Class  string
	Values Record
}

// ItemRelation joins two items, by their index.
type ItemRelation struct {
	Parent, Child int
	Type          string
}

// Payload is what another tool reports at once.
type Payload struct {
	// Source names the tool.
	Source    string
	Items     []Item
	Relations []ItemRelation
	DryRun    bool
}

// Operation is what Identify does with an item or a relation.
type Operation string

// The operations, as ServiceNow spells them.
const (
	Insert   Operation = "INSERT"
	Update   Operation = "UPDATE"
	NoChange Operation = "NO_CHANGE"
)

// Outcome is what became of one item or relation. ID is empty for a relation, and for a CI that was not made.
type Outcome struct {
	Class, ID string
	Operation Operation
	Errors    []string
}

// Outcomes are in the payload's order. If any has an error, nothing was changed.
type Outcomes struct {
	Items, Relations []Outcome
}

var errRollBack = errors.New("the payload is a dry run, or has errors")

// Identify finds or makes a CI for each item, all or none. An item is known by its sys_id, else its object_id, else its
// name. One that the payload hosts on a datacenter and an account is known within those, as an order's is.
func (s *Service) Identify(ctx context.Context, caller auth.Caller, payload Payload) (out Outcomes, err error) {
	if err := caller.RequireTo(auth.OperateAll, "create or change a CI"); err != nil {
		return out, err
	}
	if len(payload.Items) > maxItems || len(payload.Relations) > 10*maxItems {
		return out, fault.New(fault.TooLarge, "a payload may have %d items and %d relations", maxItems, 10*maxItems)
	}
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
		in := &intake{Payload: payload, tx: tx, known: map[string]*node{}}
		if in.schema, err = s.Schema(ctx, tx); err != nil {
			return err
		}
		if out, err = in.run(ctx); err != nil {
			return err
		}
		failed := func(o Outcome) bool { return o.Errors != nil }
		if payload.DryRun || slices.ContainsFunc(slices.Concat(out.Items, out.Relations), failed) {
			for i := range out.Items {
				if out.Items[i].Operation == Insert {
					out.Items[i].ID = ""
				}
			}
			return errRollBack
		}
		changes, err := in.write(ctx, tx, cause{actor: caller.Name})
		if err != nil {
			return err
		}
		if err := auditRelations(ctx, tx, caller, payload, out); err != nil || len(changes) == 0 {
			return err
		}
		return audit.Record(ctx, tx, caller, "identify",
			fmt.Sprintf("%d CIs, the first %s", len(changes), changes[0].CI.ID))
	})
	if errors.Is(err, errRollBack) {
		err = nil
	}
	return out, err
}

type intake struct {
	changeSet
	Payload
	tx pgx.Tx
	// known holds each node by its id, and a new one by what identified it too.
	known map[string]*node
}

func (in *intake) run(ctx context.Context) (out Outcomes, err error) {
	chains := make([][]string, len(in.Items))
	locks := []string{"items"}
	for i := range in.Items {
		if chains[i] = in.hostChain(i); chains[i] != nil {
			locks = append(locks, chains[i][0])
		}
	}
	if err := lockKeys(ctx, in.tx, locks); err != nil {
		return out, err
	}
	nodes := make([]*node, len(in.Items))
	for i, item := range in.Items {
		outcome := Outcome{Class: item.Class, Operation: NoChange}
		nodes[i], err = in.addItem(ctx, item, chains[i])
		switch {
		case err != nil && fault.CodeOf(err) == fault.Internal:
			return out, err
		case err != nil:
			outcome.Errors = []string{err.Error()}
		default:
			outcome.Class, outcome.ID = nodes[i].Class, nodes[i].ID
			if nodes[i].before == nil {
				outcome.Operation = Insert
			} else if nodes[i].changed() {
				outcome.Operation = Update
			}
		}
		out.Items = append(out.Items, outcome)
	}
	for _, relation := range in.Relations {
		outcome, err := in.relation(ctx, relation, nodes)
		if err != nil {
			return out, err
		}
		out.Relations = append(out.Relations, outcome)
	}
	return out, nil
}

// addItem gives the item's CI even if its values are refused, so that its relations can still be reported on.
func (in *intake) addItem(ctx context.Context, item Item, chain []string) (*node, error) {
	n, err := in.find(ctx, item, chain)
	if err != nil {
		return nil, err
	}
	return n, in.applyEdit(ctx, in.tx, n, item.Values, "source "+postgres.Text(in.Source))
}

// hostChain gives the identities from an item's account down to the item, if the payload has them all.
func (in *intake) hostChain(i int) []string {
	var chain []Link
	for range maxReferenceDepth {
		class, id := FullName(in.Items[i].Class), postgres.Text(jsonval.Text(in.Items[i].Values["object_id"]))
		chain = slices.Insert(chain, 0, byObjectID(class, id))
		if id == "" {
			return nil
		}
		if in.schema.IsA(class, AccountClass) {
			return in.schema.identities(chain)
		}
		host := slices.IndexFunc(in.Relations, func(r ItemRelation) bool {
			return r.Parent == i && r.Type == HostedOn && r.Child >= 0 && r.Child < len(in.Items)
		})
		if host < 0 {
			return nil
		}
		i = in.Relations[host].Child
	}
	return nil
}

func (in *intake) find(ctx context.Context, item Item, chain []string) (*node, error) {
	class, err := in.schema.Class(item.Class)
	if err != nil {
		return nil, err
	}
	text := func(name string) string { return postgres.Text(jsonval.Text(item.Values[name])) }
	var by matchBy
	var value, identity string
	switch {
	case text("sys_id") != "":
		by, value = matchID, text("sys_id")
	case chain != nil:
		identity = chain[len(chain)-1]
		by, value = matchIdentity, identity
	case text("object_id") != "":
		by, value = matchObjectID, text("object_id")
	case text("name") != "":
		by, value = matchName, text("name")
	default:
		return nil, fault.New(fault.Invalid, "nothing identifies it: give a sys_id, an object_id or a name")
	}
	family := in.schema.family(class)
	cis, err := lockMatches(ctx, in.tx, in.schema.withDescendants(family), by, value)
	key := family + string(by) + value
	switch {
	case err != nil:
		return nil, err
	case len(cis) > 1:
		return nil, fault.New(fault.Invalid,
			"several CIs match it: give a sys_id, or host it on its datacenter and account")
	case len(cis) == 1:
		key = cis[0].ID
	case text("sys_id") != "":
		return nil, fault.New(fault.Invalid, "there is no %s with that sys_id", class)
	}
	if in.known[key] == nil {
		if len(cis) == 1 {
			in.known[key] = existingNode(cis[0])
		} else {
			in.known[key] = newNode(class, text("object_id"), identity)
		}
		in.nodes = append(in.nodes, in.known[key])
	}
	return in.known[key], nil
}

func (in *intake) relation(ctx context.Context, r ItemRelation, nodes []*node) (Outcome, error) {
	outcome := Outcome{Operation: NoChange}
	switch {
	case min(r.Parent, r.Child) < 0 || max(r.Parent, r.Child) >= len(nodes) || r.Parent == r.Child:
		outcome.Errors = []string{"its parent and child must be the indexes of two items"}
	case !strings.Contains(r.Type, "::") || len(r.Type) > 200 || postgres.Text(r.Type) != r.Type:
		outcome.Errors = []string{fmt.Sprintf("its type must be read both ways, such as %q", DependsOn)}
	case nodes[r.Parent] != nil && nodes[r.Child] != nil:
		parent, child := nodes[r.Parent], nodes[r.Child]
		in.edges = append(in.edges, edge{parent: parent, relationType: r.Type, child: child})
		known, err := relationExists(ctx, in.tx, Relation{Type: r.Type, Parent: parent.ID, Child: child.ID})
		if err != nil {
			return outcome, err
		}
		if !known {
			outcome.Operation = Insert
		}
	}
	return outcome, nil
}
