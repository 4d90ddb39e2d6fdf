package now

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/defs"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// placedRequest is the reply to an order or a checkout.
type placedRequest struct {
	SysID         string `json:"sys_id"`
	Number        string `json:"number"`
	RequestID     string `json:"request_id"`
	RequestNumber string `json:"request_number"`
	Table         string `json:"table"`
}

func writePlaced(w http.ResponseWriter, first *orders.Order) error {
	number := fmt.Sprintf("REQ%07d", first.Number)
	return writeJSON(w, http.StatusOK, result[placedRequest]{placedRequest{
		first.ID, number, first.ID, number, requestTable,
	}})
}

// shopOrder is an item with what a client has sent to order it.
type shopOrder struct {
	item *catalog.Item
	body map[string]any
}

// openShopOrder is called once a route has taken its own parameters.
func (r *routes) openShopOrder(ctx context.Context, c *call, itemID string) (o shopOrder, err error) {
	if err := c.params.done(); err != nil {
		return o, err
	}
	if o.item, err = r.findItem(ctx, c.caller, itemID); err != nil {
		return o, err
	}
	o.body, err = c.object()
	return o, err
}

// readShopOrder makes an order of it. The stack has the given name unless the client has chosen one.
func (r *routes) readShopOrder(
	ctx context.Context, caller auth.Caller, o shopOrder, stack string,
) (request orders.CreateRequest, err error) {
	var problems fault.Problems
	var requestedFor string
	variables := map[string]any{}
	for _, name := range defs.Keys(o.body) {
		switch text := jsonval.Text(o.body[name]); {
		case name == "variables":
			given, isObject := o.body[name].(map[string]any)
			if !isObject && text != "" {
				problems.Add(name, "this must be an object")
			}
			maps.Copy(variables, given)
		case name == "sysparm_requested_for":
			requestedFor = text
		case name == "sysparm_quantity" && text != "1", name == "sysparm_also_request_for" && text != "":
			problems.Add(name, "an order makes one stack, for one user: order again for each further one")
		case !strings.HasPrefix(name, "sysparm_") && name != "get_portal_messages" && name != "engagement_channel":
			problems.Add(name, "an item's values belong in variables")
		}
	}
	if err := problems.Err("the order is not valid"); err != nil {
		return request, err
	}
	if jsonval.Text(variables[stackField]) == "" {
		variables[stackField] = stack
	}
	if request, err = r.readSubmission(ctx, caller, o.item, variables); err != nil {
		return request, inSubmittedNames(err)
	}
	request.OnBehalfOf, err = r.userNamed(ctx, caller, requestedFor)
	return request, err
}

// userNamed gives the name of the user with a sys_id. Any other text is taken as a name, for the order to judge.
func (r *routes) userNamed(ctx context.Context, caller auth.Caller, id string) (string, error) {
	if id == "" {
		return "", nil
	}
	found, err := r.CMDB.Search(ctx, r.DB, cmdb.Search{
		Table: userTable, AllOf: where("sys_id", "=", id), Limit: 1, Caller: caller,
	})
	if len(found) == 0 {
		return id, err
	}
	return jsonval.Text(found[0]["user_name"]), nil
}

// newStackName makes up a name, since an order in ServiceNow's catalog needs none.
func newStackName(item *catalog.Item) string {
	return fmt.Sprintf("%.50s-%.8s", notInStackName.ReplaceAllString(item.Name, "-"), strings.ToLower(rand.Text()))
}

func (r *routes) orderNow(ctx context.Context, w http.ResponseWriter, c *call) error {
	key := c.idempotencyKey()
	o, err := r.openShopOrder(ctx, c, chi.URLParam(c.Request, "item"))
	if err != nil {
		return err
	}
	by := orders.Submission{Caller: c.caller, IdempotencyKey: key, AsSent: []any{"order_now", o.item.Name, o.body}}
	request, err := r.readShopOrder(ctx, c.caller, o, newStackName(o.item))
	if err != nil {
		return err
	}
	order, err := r.Orders.Create(ctx, by, request)
	if err != nil {
		return inSubmittedNames(err)
	}
	return writePlaced(w, order)
}
