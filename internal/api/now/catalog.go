package now

import (
	"context"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"time"

	"cmpd/internal/catalog"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// listedItem is a catalog item. ServiceNow has a blueprint behind each, which here is the item itself.
type listedItem struct {
	ID               string           `json:"id"`
	CatalogName      string           `json:"catalog_name"`
	CatalogType      string           `json:"catalog_type"`
	BlueprintName    string           `json:"blueprint_name"`
	OperationName    string           `json:"operation_name"`
	ShortDescription string           `json:"shortDescription"`
	Active           bool             `json:"active"`
	Variables        []listedVariable `json:"variables,omitzero"`
}

type listedVariable struct {
	Name         string `json:"name"`
	QuestionText string `json:"question_text"`
	DefaultValue string `json:"default_value"`
}

func (r *routes) listItems(ctx context.Context, w http.ResponseWriter, c *call) error {
	part, withVariables := strings.ToLower(c.params.text("blueprint_name")), c.params.flag("display_variables")
	if err := c.params.done(); err != nil {
		return err
	}
	items, err := r.Catalog.Visible(ctx, r.DB, c.caller)
	if err != nil {
		return err
	}
	list := []listedItem{}
	for _, item := range items {
		if !strings.Contains(strings.ToLower(item.Name), part) {
			continue
		}
		listed := listedItem{
			ID: sysID(itemTable, item.Name), CatalogName: item.Name,
			BlueprintName: item.Name, ShortDescription: item.Description,
			CatalogType: "1", OperationName: "Provision", Active: true,
		}
		if withVariables {
			// One item whose template is broken must not hide the others.
			listed.Variables, err = r.variables(ctx, c.caller, item)
			if err != nil && fault.CodeOf(err) == fault.Internal {
				return err
			}
		}
		list = append(list, listed)
	}
	return writeJSON(w, http.StatusOK, list)
}

func (r *routes) variables(ctx context.Context, caller auth.Caller, item *catalog.Item) ([]listedVariable, error) {
	form, err := r.Catalog.Form(ctx, r.DB, catalog.FormRequest{Caller: caller, Item: item.Name})
	if err != nil {
		return nil, err
	}
	variables := make([]listedVariable, len(form.Properties))
	for i, property := range form.Properties {
		variables[i] = listedVariable{property.Name, property.Schema.Title, jsonval.Text(defaultOf(property.Schema))}
		if property.Schema.Title == "" {
			variables[i].QuestionText = property.Name
		}
	}
	return variables, nil
}

// findItem takes a sys_id or a name.
func (r *routes) findItem(ctx context.Context, caller auth.Caller, id string) (*catalog.Item, error) {
	items, err := r.Catalog.Visible(ctx, r.DB, caller)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		if sysID(itemTable, item.Name) == id {
			return item, nil
		}
	}
	return r.Catalog.Find(ctx, r.DB, caller, id)
}

func (r *routes) submitRequest(ctx context.Context, w http.ResponseWriter, c *call) error {
	id, key := c.params.required("cat_id"), c.idempotencyKey()
	if err := c.params.done(); err != nil {
		return err
	}
	body, err := c.object()
	if err != nil {
		return err
	}
	item, err := r.findItem(ctx, c.caller, id)
	if err != nil {
		return err
	}
	sent := item.Name + jsonval.Text(body)
	request, err := r.readSubmission(ctx, c.caller, item, body)
	if err != nil {
		return inSubmittedNames(err)
	}
	order, err := r.Orders.Create(ctx, orders.Submission{Caller: c.caller, IdempotencyKey: key, AsSent: sent}, request)
	if err != nil {
		return inSubmittedNames(err)
	}
	return r.writeRequestItem(ctx, w, order)
}

var requestNumber = regexp.MustCompile(`^RITM(\d{1,18})$`)

func (r *routes) requestStatus(ctx context.Context, w http.ResponseWriter, c *call) error {
	number := c.params.required("req_item")
	if err := c.params.done(); err != nil {
		return err
	}
	order, err := r.Orders.Order(ctx, c.caller, requestNumber.ReplaceAllString(number, "$1"), 0)
	if err != nil {
		return err
	}
	return r.writeRequestItem(ctx, w, order)
}

// requestItem is an order.
type requestItem struct {
	Number   string `json:"number"`
	SysID    string `json:"sys_id"`
	CatItem  string `json:"catItem"`
	Stage    string `json:"stage"`
	State    string `json:"state"`
	OpenedAt string `json:"openedAt"`
	OpenedBy string `json:"openedBy"`
	// SubmissionData is JSON text.
	SubmissionData string `json:"submissionData"`
}

// progress gives the stage and state for each status of an order.
var progress = map[orders.Status]struct{ stage, state string }{
	orders.AwaitingApproval: {"Waiting for Approval", "Open"},
	orders.Rejected:         {"Request Rejected", "Closed Incomplete"},
	orders.Queued:           {"Deploying Stack", "Open"},
	orders.Running:          {"Deploying Stack", "Work in Progress"},
	orders.Succeeded:        {"Deployment Successful", "Closed Complete"},
	orders.Failed:           {"Deployment Failed", "Closed Incomplete"},
	orders.Interrupted:      {"Deployment Failed", "Closed Incomplete"},
	orders.Cancelled:        {"Deployment Cancelled", "Closed Incomplete"},
}

func (r *routes) writeRequestItem(ctx context.Context, w http.ResponseWriter, order *orders.Order) error {
	stack, values, err := r.Orders.Submitted(ctx, order)
	if err != nil {
		return err
	}
	submitted := map[string]any{}
	maps.Copy(submitted, values)
	maps.Copy(submitted, map[string]any{
		stackField: stack.Name, accountField: stack.Account, locationField: stack.Location, groupField: stack.Group,
	})
	return writeJSON(w, http.StatusOK, requestItem{
		Number: order.RequestNumber(), SysID: order.ID, CatItem: sysID(itemTable, order.Item),
		Stage: progress[order.Status].stage, State: progress[order.Status].state,
		OpenedAt: order.CreatedAt.UTC().Format(time.DateTime), OpenedBy: sysID(userTable, order.Requester),
		SubmissionData: jsonval.Text(submitted),
	})
}
