package environments

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// step is what one change does with one part.
type step struct {
	Part, Item string
	Action     Action
	// Needs names the parts whose steps must succeed first.
	Needs  []string
	Status StepStatus
	Note   string
	// StackID and OrderID are empty until there is one.
	StackID, OrderID string

	// The rest is read from those two.
	StackStatus stacks.Status
	OrderNumber int64
	OrderStatus orders.Status
	OrderError  string
	OrderEnded  bool
}

// work is one change in hand. Its transaction holds the definitions, and the environment's row.
type work struct {
	*Service
	tx          pgx.Tx
	caller      auth.Caller
	environment *Environment
	change      *Change
	design      design
	// steps stand after those that they need.
	steps []*step
	built map[string]*builtPart
}

func (w *work) step(part string) *step {
	return w.steps[slices.IndexFunc(w.steps, func(s *step) bool { return s.Part == part })]
}

// draftWork gives a new change its steps: the parts that are wanted, and then the destroy of all others.
func (s *Service) draftWork(
	ctx context.Context, tx pgx.Tx, caller auth.Caller, environment *Environment, change *Change, d design,
) (w *work, err error) {
	change.ID, change.Requester, change.Status = postgres.NewID(), caller.Name, Running
	w = &work{Service: s, tx: tx, caller: caller, environment: environment, change: change, design: d}
	if w.built, err = builtParts(ctx, tx, environment.ID); err != nil {
		return nil, err
	}
	if caller.Kind == auth.Webhook {
		w.caller.Items = d.Blueprint.items()
		for _, part := range w.built {
			w.caller.Items = append(w.caller.Items, part.Stack.Item)
		}
		w.design.WebhookItems = w.caller.Items
	}
	var wanted []Part
	if change.Operation != blocks.DeleteStack {
		if wanted, err = s.wantedParts(ctx, tx, caller, d); err != nil {
			return nil, err
		}
	}
	kept := []string{}
	for _, part := range wanted {
		needs := slices.DeleteFunc(d.Blueprint.Needs(part),
			func(name string) bool { return !slices.Contains(kept, name) })
		next := &step{Part: part.Name, Item: part.Item, Action: Create, Needs: needs, Status: StepWaiting}
		if built := w.built[part.Name]; built != nil {
			next.Action, next.StackID = Update, built.StackID
		}
		w.steps, kept = append(w.steps, next), append(kept, part.Name)
	}
	for _, removal := range destroySteps(w.built, kept) {
		if change.Preview {
			removal.Needs = []string{} // it is shown, whatever becomes of the other plans
		}
		w.steps = append(w.steps, removal)
	}
	return w, w.checkRemovalsWereShown(ctx)
}

// destroySteps gives a step for each built part that is not kept. It waits for all that are kept, which may have to let
// go of its outputs, and for the others that use it.
func destroySteps(built map[string]*builtPart, kept []string) (steps []*step) {
	seen := slices.Clone(kept)
	var add func(name string)
	add = func(name string) {
		if slices.Contains(seen, name) {
			return
		}
		seen = append(seen, name)
		part, needs := built[name], slices.Clone(kept)
		for _, other := range defs.Keys(built) {
			if built[other].uses(part) {
				add(other)
			}
		}
		for _, earlier := range steps {
			if built[earlier.Part].uses(part) {
				needs = append(needs, earlier.Part)
			}
		}
		steps = append(steps, &step{
			Part: name, Item: part.Stack.Item, Action: Destroy, Needs: needs, Status: StepWaiting,
			StackID: part.StackID,
		})
	}
	for _, name := range defs.Keys(built) {
		add(name)
	}
	return steps
}

func (p *builtPart) uses(other *builtPart) bool {
	return slices.Contains(p.Needs, other.Name) ||
		slices.ContainsFunc(p.Stack.DependsOn, func(d stacks.Dependency) bool { return d.StackID == other.StackID })
}

// checkRemovalsWereShown keeps an edit of a blueprint from destroying a part of which its owner was never told. The
// change before has to be a preview, or a failed try, of this very update.
func (w *work) checkRemovalsWereShown(ctx context.Context) error {
	if w.change.Operation != blocks.UpdateStack || w.change.Preview {
		return nil
	}
	last, shown, err := newestChange(ctx, w.tx, w.environment.ID)
	if err != nil {
		return err
	}
	before, err := w.designOf(last)
	if err != nil {
		return err
	}
	isSame := last.Operation == blocks.UpdateStack &&
		jsonval.Text([]any{before.Blueprint, before.Values}) == jsonval.Text([]any{w.design.Blueprint, w.design.Values})
	var unseen []string
	for _, removal := range w.steps {
		wasShown := isSame && slices.ContainsFunc(shown, func(s *step) bool {
			return s.Action == Destroy && s.StackID == removal.StackID && (s.OrderID != "" || !last.Preview)
		})
		if removal.Action == Destroy && !wasShown {
			unseen = append(unseen, w.environment.stackName(removal.Part))
		}
	}
	if unseen == nil {
		return nil
	}
	return fault.New(fault.Conflict,
		"this update would destroy %s, for which there is no longer a part: preview the same update first",
		fault.Some(unseen, 10))
}
