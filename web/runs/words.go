package runs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/stacks"
	"cmpd/web/ui"
)

var verbs = map[string]string{
	blocks.CreateStack: "Create", blocks.UpdateStack: "Update", blocks.DeleteStack: "Destroy", blocks.CheckDrift: "Check drift",
	blocks.ImportStack: "Import", blocks.AbandonStack: "Abandon",
}

func verb(operation string) string { return cmp.Or(verbs[operation], operation) }

func what(order *stacks.Order) string {
	if order.Preview {
		return verb(order.Operation) + " (preview)"
	}
	return verb(order.Operation)
}

func orderPath(order *stacks.Order) string { return ui.Path("orders", fmt.Sprint(order.Number)) }

// took gives how long something ran, or has run so far.
func took(start, end *time.Time) string {
	switch {
	case start == nil:
		return ""
	case end == nil:
		return ui.Span(time.Since(*start).Truncate(time.Second))
	}
	return ui.Span(end.Sub(*start))
}

// phase gives the status of a resource in an order, whose end also ends what was going on.
func phase(order *stacks.Order, resource stacks.Progress) string {
	switch {
	case resource.Phase == engine.Finished:
		return stacks.Succeeded
	case resource.Phase == engine.Failed:
		return stacks.Failed
	case resource.Phase == engine.Begun && order.InProgress():
		return stacks.Running
	case resource.Phase == engine.Begun:
		return stacks.Interrupted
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

func shortVersion(version string) string {
	_, digits, _ := strings.Cut(version, ":")
	return digits[:min(len(digits), 12)]
}

// operate gives the call that orders something on a stack, and then shows that order.
func operate(stackID, button string, request stacks.OperateRequest) ui.Action {
	return ui.Action{API: "POST " + ui.Path("stacks", stackID, "orders"), Body: jsonval.Text(request), Then: "/orders/{number}", Button: button}
}

func applyPreview(order *stacks.Order) ui.Action {
	action := operate(order.StackID, "Apply this plan", stacks.OperateRequest{FromPreview: order.ID})
	if order.Operation == blocks.CreateStack || order.Operation == blocks.ImportStack {
		action.API = "POST /orders"
	}
	action.Dangerous = order.Operation == blocks.DeleteStack
	return action
}
