package runs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/stacks/state"
	"cmpd/web/ui"
)

// placedBy names an order's requester, and the user for whom they have placed it.
func placedBy(order *orders.Order) string {
	if order.OnBehalfOf != "" {
		return order.Requester + " for " + order.OnBehalfOf
	}
	return order.Requester
}

func orderPath(order *orders.Order) string { return ui.Path("orders", fmt.Sprint(order.Number)) }

// elapsed gives how long something ran, or has run so far.
func elapsed(start, end *time.Time) string {
	switch {
	case start == nil:
		return ""
	case end == nil:
		return ui.Span(time.Since(*start).Truncate(time.Second))
	}
	return ui.Span(end.Sub(*start))
}

// phase gives the status of a resource in an order, whose end also ends what was going on.
func phase(order *orders.Order, resource state.Progress) orders.Status {
	switch {
	case resource.Phase == driver.Finished:
		return orders.Succeeded
	case resource.Phase == driver.Failed:
		return orders.Failed
	case resource.Phase == driver.Begun && order.InProgress():
		return orders.Running
	case resource.Phase == driver.Begun:
		return orders.Interrupted
	case order.FinishedAt == nil:
		return "pending"
	}
	return "not_started"
}

// indented spreads a long list or object over lines.
func indented(value any) string {
	text := jsonval.Text(value)
	var out bytes.Buffer
	if _, isText := value.(string); isText || len(text) < 60 || json.Indent(&out, []byte(text), "", "  ") != nil {
		return text
	}
	return out.String()
}

// operate gives the call that orders something on a stack, and then shows that order.
func operate(stackID, button string, request orders.OperateRequest) ui.Action {
	return ui.Action{
		API: "POST " + ui.Path("stacks", stackID, "orders"), Body: jsonval.Text(request),
		Then: "/orders/{number}", Button: button,
	}
}

func applyPreview(order *orders.Order) ui.Action {
	action := operate(order.StackID, "Apply this plan", orders.OperateRequest{FromPreview: order.ID})
	if orders.TraitsOf(order.Operation).First {
		action.API = "POST /orders"
	}
	if order.Operation == blocks.ImportStack {
		action.Button = "Import this stack"
	}
	return action
}

func retry(order *orders.Order) ui.Action {
	return ui.Action{API: "POST " + ui.Path("orders", order.ID, "retry"), Then: "/orders/{number}", Button: "Retry"}
}

func dangerous(action ui.Action) ui.Action {
	action.Dangerous = true
	return action
}
