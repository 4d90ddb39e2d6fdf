package runs

import (
	"context"

	"github.com/a-h/templ"

	"cmpd/internal/blocks"
	"cmpd/internal/environments"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/stacks"
	"cmpd/web/inventory"
	"cmpd/web/ui"
)

// environmentView is an environment as its page shows it.
type environmentView struct {
	*environments.Environment
	// mayOperate is set for a user who may change or cancel it, whatever its status.
	mayOperate bool
	// plans holds, by part, the orders of a preview that have succeeded.
	plans map[string]*orders.Order
}

func (p pages) environments(ctx context.Context, r *ui.Request) (templ.Component, error) {
	list, err := p.Environments.Environments(ctx, r.Caller, environments.Query{
		Blueprint: r.Query("blueprint"), Owner: r.Query("owner"), Group: r.Query("group"),
		Status: stacks.Status(r.Query("status")), Live: r.Query("status") == "", Label: labelsIn(r),
	}, r.Page(pageSize))
	return environmentsPage(list), err
}

func (p pages) readEnvironment(ctx context.Context, r *ui.Request) (e environmentView, err error) {
	if e.Environment, err = p.Environments.Environment(ctx, r.Caller, r.Param("environment"), 0); err != nil {
		return e, err
	}
	e.mayOperate, e.plans = e.CanBeOperatedBy(r.Caller), map[string]*orders.Order{}
	for _, part := range e.Parts {
		if e.Change.Preview && part.Step == environments.StepSucceeded {
			if e.plans[part.Name], err = p.Orders.Order(ctx, r.Caller, part.Order, 0); err != nil {
				return e, err
			}
		}
	}
	return e, nil
}

func (p pages) environment(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.readEnvironment(ctx, r)
	return environmentPage(e), err
}

// environmentPlan is the part that a form shows of its preview.
func (p pages) environmentPlan(ctx context.Context, r *ui.Request) (templ.Component, error) {
	e, err := p.readEnvironment(ctx, r)
	return changeOf(e), err
}

// isResting reports whether the user can order a change now.
func (e environmentView) isResting() bool {
	return e.mayOperate && e.EndedAt == nil && e.Status != stacks.Processing
}

func (e environmentView) route(below ...string) string {
	return ui.Path(append([]string{"environments", e.ID}, below...)...)
}

func (e environmentView) destroy(button string, isPreview bool) ui.Action {
	body := environments.OperateRequest{Operation: blocks.DeleteStack, Preview: isPreview}
	return ui.Action{API: "POST " + e.route("orders"), Body: jsonval.Text(body), Button: button, Dangerous: !isPreview}
}

func (e environmentView) changeTitle() string {
	if e.Change.Preview {
		return "Preview: " + ui.Verb(e.Change.Operation)
	}
	return "Newest change: " + ui.Verb(e.Change.Operation)
}

// progressOf gives the status of a part's order, or of its step where it has none.
func progressOf(part environments.PartStatus) string {
	if part.Order != "" {
		return string(part.OrderStatus)
	}
	return string(part.Step)
}

func (e environmentView) picture() templ.Component {
	parts := make([]inventory.Part, len(e.Parts))
	for i, part := range e.Parts {
		status := part.Status
		if !e.Change.Preview && part.Step != environments.StepSucceeded && part.Step != environments.StepUnchanged {
			status = progressOf(part)
		}
		parts[i] = inventory.Part{
			Name: part.Name, Caption: ui.Sentence(status) + " · " + part.Item, Tone: ui.ToneOf(status),
			Needs: part.Needs,
			URL:   "#part-" + part.Name,
		}
		if part.StackID != "" {
			parts[i].URL = ui.Path("stacks", part.StackID)
		}
	}
	return inventory.PartsPicture("The environment's parts", parts)
}
