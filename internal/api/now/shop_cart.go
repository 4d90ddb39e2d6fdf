package now

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/carts"
	"cmpd/internal/catalog"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/seal"
)

// cart has its items twice: ServiceNow lists them after a change, and groups them by how often they are paid for when
// the cart is read. A cart here has no prices.
type cart struct {
	ID          string     `json:"cart_id"`
	Items       []cartItem `json:"items"`
	NoFrequency struct {
		Items []cartItem `json:"items"`
	} `json:"none"`
}

type cartItem struct {
	ID            string            `json:"cart_item_id"`
	SysID         string            `json:"sys_id"`
	CatalogItemID string            `json:"catalog_item_id"`
	ItemID        string            `json:"item_id"`
	ItemName      string            `json:"item_name"`
	Quantity      string            `json:"quantity"`
	ShowPrice     bool              `json:"show_price"`
	Variables     map[string]string `json:"variables"`
}

func cartID(caller auth.Caller) string { return sysID("sc_cart", caller.Name) }

func (r *routes) getCart(ctx context.Context, w http.ResponseWriter, c *call) error {
	if err := c.params.done(); err != nil {
		return err
	}
	lines, err := r.Carts.Lines(ctx, r.DB, c.caller)
	if err != nil {
		return err
	}
	shown := cart{ID: cartID(c.caller), Items: []cartItem{}}
	for _, line := range lines {
		item := sysID(itemTable, line.Request.Item)
		shown.Items = append(shown.Items, cartItem{
			ID: line.ID, SysID: line.ID, CatalogItemID: item, ItemID: item, ItemName: line.Request.Item,
			Quantity: "1", Variables: line.Shown,
		})
	}
	shown.NoFrequency.Items = shown.Items
	return writeJSON(w, http.StatusOK, result[cart]{shown})
}

func (r *routes) addToCart(ctx context.Context, w http.ResponseWriter, c *call) error {
	return r.putInCart(ctx, w, c, chi.URLParam(c.Request, "item"), carts.Line{})
}

// updateCartItem gives a line new values in place of all its old ones.
func (r *routes) updateCartItem(ctx context.Context, w http.ResponseWriter, c *call) error {
	id := chi.URLParam(c.Request, "line")
	lines, err := r.Carts.Lines(ctx, r.DB, c.caller)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(lines, func(line carts.Line) bool { return line.ID == id })
	if i < 0 {
		return carts.NoLine(id)
	}
	return r.putInCart(ctx, w, c, lines[i].Request.Item, lines[i])
}

func (r *routes) putInCart(ctx context.Context, w http.ResponseWriter, c *call, itemID string, old carts.Line) error {
	o, err := r.openShopOrder(ctx, c, itemID)
	if err != nil {
		return err
	}
	if old.ID != "" && o.body["variables"] == nil {
		return fault.At("variables", "this is required, since it takes the place of all that the item had")
	}
	request, err := r.readShopOrder(ctx, c.caller, o, cmp.Or(old.Request.Stack, newStackName(o.item)))
	if err != nil {
		return err
	}
	request.OnBehalfOf = cmp.Or(request.OnBehalfOf, old.Request.OnBehalfOf)
	form, err := r.Catalog.Form(ctx, r.DB, catalog.FormRequest{
		Caller: c.caller, Item: o.item.Name, Account: request.Account, Location: request.Location,
	})
	if err != nil {
		return err
	}
	line := carts.Line{ID: old.ID, Request: request, Shown: map[string]string{
		stackField: request.Stack, accountField: request.Account,
		locationField: request.Location, groupField: request.Group,
	}}
	for _, property := range form.Properties {
		if value, given := request.Parameters[property.Name]; given && property.Schema.WriteOnly {
			line.Shown[property.Name] = seal.Mask
		} else if given {
			line.Shown[property.Name] = jsonval.Text(value)
		}
	}
	if request.Lease != "" {
		line.LeaseEnd = time.Now().Add(request.Lease.Value())
	}
	if err := r.Carts.Put(ctx, c.caller, line); err != nil {
		return inSubmittedNames(err)
	}
	return r.getCart(ctx, w, c)
}

func (r *routes) deleteCartItem(ctx context.Context, w http.ResponseWriter, c *call) error {
	if err := c.params.done(); err != nil {
		return err
	}
	if err := r.Carts.Remove(ctx, c.caller, chi.URLParam(c.Request, "line")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (r *routes) emptyCart(ctx context.Context, w http.ResponseWriter, c *call) error {
	if err := c.params.done(); err != nil {
		return err
	}
	if id := chi.URLParam(c.Request, "cart"); id != cartID(c.caller) {
		return fault.New(fault.NotFound, "you have no cart %q", id)
	}
	if err := r.Carts.Empty(ctx, c.caller); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// checkOut serves both checkout and submit_order, as an instance does whose checkout has one step.
func (r *routes) checkOut(ctx context.Context, w http.ResponseWriter, c *call) error {
	key := c.idempotencyKey()
	if err := c.params.done(); err != nil {
		return err
	}
	first, err := r.Carts.CheckOut(ctx, c.caller, key)
	if err != nil {
		return err
	}
	return writePlaced(w, first)
}
