package cmdb

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	Key    SourceKey
	// MayUpgrade lets its CI take a class below the one it has, and MaySwitch one of another family.
	MayUpgrade, MaySwitch bool
}

// ItemRelation joins two items, by their index.
type ItemRelation struct {
	Parent, Child int
	Type          string
}

// Payload is what another tool reports at once.
type Payload struct {
	// Source names the tool.
	Source     string
	Items      []Item
	Relations  []ItemRelation
	References []ItemReference
	DryRun     bool
}

// Operation is what Identify does with an item or a relation.
type Operation string

// The operations, as ServiceNow spells them.
const (
	Insert   Operation = "INSERT"
	Update   Operation = "UPDATE"
	NoChange Operation = "NO_CHANGE"
	Upgrade  Operation = "UPDATE_WITH_UPGRADE"
	Switch   Operation = "UPDATE_WITH_SWITCH"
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

// Identify finds or makes a CI for each item, all or none. An item is known by its sys_id, else its key, else its
// object_id, else its name. One that the payload hosts on a datacenter and an account is known within those, as an
// order's is.
func (s *Service) Identify(ctx context.Context, caller auth.Caller, payload Payload) (out Outcomes, err error) {
	if err := caller.RequireTo(auth.OperateAll, "create or change a CI"); err != nil {
		return out, err
	}
	if len(payload.Items) > maxItems || max(len(payload.Relations), len(payload.References)) > 10*maxItems {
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
		if err := storeKeys(ctx, tx, payload.Items, out.Items); err != nil {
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
	// All are found before any is filled, since one may refer to a later one.
	nodes, failures := make([]*node, len(in.Items)), make([]error, len(in.Items))
	for i, item := range in.Items {
		nodes[i], failures[i] = in.find(ctx, item, chains[i])
		if failures[i] != nil && fault.CodeOf(failures[i]) == fault.Internal {
			return out, failures[i]
		}
	}
	for i, item := range in.Items {
		if err = failures[i]; err == nil {
			err = in.fill(ctx, i, nodes)
		}
		outcome := Outcome{Class: item.Class, Operation: NoChange}
		switch {
		case err == nil:
			outcome = Outcome{Class: nodes[i].Class, ID: nodes[i].ID, Operation: in.operation(nodes[i])}
		case fault.CodeOf(err) == fault.Internal:
			return out, err
		default:
			outcome.Errors = []string{err.Error()}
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

// fill gives an item's CI its class, its values and its references to other items.
func (in *intake) fill(ctx context.Context, i int, nodes []*node) error {
	item, n, values := in.Items[i], nodes[i], Record{}
	if class := FullName(item.Class); item.MayUpgrade && !n.isMadeHere() && in.schema.IsA(class, n.Class) {
		n.Class = class
	}
	maps.Copy(values, item.Values)
	for _, r := range in.References {
		if r.From == i && nodes[r.To] != nil {
			values[r.Attribute] = nodes[r.To].ID
		}
	}
	return in.applyEdit(ctx, in.tx, n, values, FromTool+postgres.Text(in.Source))
}

func (in *intake) operation(n *node) Operation {
	switch {
	case n.before == nil:
		return Insert
	case !n.changed():
		return NoChange
	case n.Class == n.before.Class:
		return Update
	case in.schema.IsA(n.Class, n.before.Class):
		return Upgrade
	}
	return Switch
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
	if n, err := in.findByKey(ctx, item, class, chain); n != nil || err != nil {
		return n, err
	}
	text := func(name string) string { return postgres.Text(jsonval.Text(item.Values[name])) }
	var by matchBy
	var value, identity string
	switch {
	case text("sys_id") != "":
		by, value = matchID, text("sys_id")
	case class == ResourceClass && item.Key.NativeKey != "":
		// Resources of different types may have the same id, so only the key tells these apart. It has found none.
		by, value = matchID, postgres.Text(item.Key.Source+" "+item.Key.NativeKey)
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
		return nil, fault.New(fault.Invalid, "there is no %s with the sys_id %.64q", class, value)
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
