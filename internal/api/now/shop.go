package now

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/platform/fault"
)

// This file has what the Service Catalog API shows of the catalog, of which cmpd has one.

const shopItemTable = "sc_cat_item"

// titled is a catalog or a category.
type titled struct {
	SysID string `json:"sys_id"`
	Title string `json:"title"`
}

var theCatalog = titled{sysID("sc_catalog", "cmpd"), "Service Catalog"}

type shopCatalog struct {
	titled
	Description   string `json:"description"`
	HasCategories bool   `json:"has_categories"`
	HasItems      bool   `json:"has_items"`
}

type shopCategory struct {
	titled
	Description     string   `json:"description"`
	FullDescription string   `json:"full_description"`
	Subcategories   []titled `json:"subcategories"`
	Count           int      `json:"count"`
}

type shopItem struct {
	SysID            string         `json:"sys_id"`
	Class            string         `json:"sys_class_name"`
	Type             string         `json:"type"`
	Name             string         `json:"name"`
	ShortDescription string         `json:"short_description"`
	Description      string         `json:"description"`
	Catalogs         []titled       `json:"catalogs"`
	Category         titled         `json:"category"`
	Categories       []titled       `json:"categories"`
	ShowPrice        bool           `json:"show_price"`
	ShowQuantity     bool           `json:"show_quantity"`
	Variables        []shopVariable `json:"variables,omitzero"`
}

func categoryOf(item *catalog.Item) titled {
	title := cmp.Or(item.Category, "Other")
	return titled{sysID("sc_category", title), title}
}

func describeItem(item *catalog.Item) shopItem {
	return shopItem{
		SysID: sysID(itemTable, item.Name), Class: shopItemTable, Type: "catalog_item",
		Name: cmp.Or(item.Title, item.Name), ShortDescription: item.Description, Description: item.Description,
		Catalogs: []titled{theCatalog}, Category: categoryOf(item), Categories: []titled{categoryOf(item)},
	}
}

// window is the part of a short list that a request asks for.
type window struct{ limit, offset int }

func readWindow(p *params) window {
	return window{p.number("sysparm_limit", 1, maxPage), p.number("sysparm_offset", 0, 0)}
}

func writeWindow[T any](w http.ResponseWriter, part window, all []T) error {
	w.Header().Set("X-Total-Count", strconv.Itoa(len(all)))
	rest := all[min(part.offset, len(all)):]
	return writeJSON(w, http.StatusOK, result[[]T]{append([]T{}, rest[:min(part.limit, len(rest))]...)})
}

// shelves gives the items that the caller may see. It is called once a route has taken its own parameters.
func (r *routes) shelves(ctx context.Context, c *call) ([]*catalog.Item, error) {
	if err := c.params.done(); err != nil {
		return nil, err
	}
	if id := chi.URLParam(c.Request, "catalog"); id != "" && id != theCatalog.SysID {
		return nil, fault.New(fault.NotFound, "there is no catalog %q", id)
	}
	return r.Catalog.Visible(ctx, r.DB, c.caller)
}

func mentions(part string, texts ...string) bool {
	return strings.Contains(strings.ToLower(strings.Join(texts, "\n")), strings.ToLower(part))
}

func describeCatalog(items []*catalog.Item) shopCatalog {
	return shopCatalog{theCatalog, "What can be ordered from cmpd.", len(items) > 0, len(items) > 0}
}

func (r *routes) listCatalogs(ctx context.Context, w http.ResponseWriter, c *call) error {
	part, text := readWindow(&c.params), c.params.text("sysparm_text")
	items, err := r.shelves(ctx, c)
	if err != nil {
		return err
	}
	var found []shopCatalog
	if one := describeCatalog(items); mentions(text, one.Title, one.Description) {
		found = append(found, one)
	}
	return writeWindow(w, part, found)
}

func (r *routes) getCatalog(ctx context.Context, w http.ResponseWriter, c *call) error {
	items, err := r.shelves(ctx, c)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, result[shopCatalog]{describeCatalog(items)})
}

func categoriesOf(items []*catalog.Item) (all []shopCategory) {
	counts := map[titled]int{}
	for _, item := range items {
		counts[categoryOf(item)]++
	}
	for category, count := range counts {
		all = append(all, shopCategory{titled: category, Subcategories: []titled{}, Count: count})
	}
	slices.SortFunc(all, func(a, b shopCategory) int { return strings.Compare(a.Title, b.Title) })
	return all
}

func (r *routes) listCategories(ctx context.Context, w http.ResponseWriter, c *call) error {
	part := readWindow(&c.params)
	items, err := r.shelves(ctx, c)
	if err != nil {
		return err
	}
	return writeWindow(w, part, categoriesOf(items))
}

func (r *routes) getCategory(ctx context.Context, w http.ResponseWriter, c *call) error {
	items, err := r.shelves(ctx, c)
	if err != nil {
		return err
	}
	id := chi.URLParam(c.Request, "category")
	for _, category := range categoriesOf(items) {
		if category.SysID == id {
			return writeJSON(w, http.StatusOK, result[shopCategory]{category})
		}
	}
	return fault.New(fault.NotFound, "there is no category %q", id)
}

func (r *routes) listShopItems(ctx context.Context, w http.ResponseWriter, c *call) error {
	p := &c.params
	part, text, kind := readWindow(p), p.text("sysparm_text"), strings.ToLower(p.text("sysparm_type"))
	inCatalog, inCategory := p.text("sysparm_catalog"), p.text("sysparm_category")
	items, err := r.shelves(ctx, c)
	if err != nil {
		return err
	}
	var found []shopItem
	for _, item := range items {
		one := describeItem(item)
		if mentions(text, item.Name, item.Title, item.Description) &&
			slices.Contains([]string{"", one.Type, one.Class, "catalog item"}, kind) &&
			(inCatalog == "" || inCatalog == theCatalog.SysID) &&
			(inCategory == "" || inCategory == one.Category.SysID) {
			found = append(found, one)
		}
	}
	return writeWindow(w, part, found)
}

// wholeItem gives the item in the route, with its variables.
func (r *routes) wholeItem(ctx context.Context, c *call) (whole shopItem, err error) {
	if err := c.params.done(); err != nil {
		return whole, err
	}
	item, err := r.findItem(ctx, c.caller, chi.URLParam(c.Request, "item"))
	if err != nil {
		return whole, err
	}
	form, err := r.Catalog.Form(ctx, r.DB, catalog.FormRequest{Caller: c.caller, Item: item.Name})
	if err != nil {
		return whole, err
	}
	whole = describeItem(item)
	whole.Variables = variablesOf(item, form)
	return whole, nil
}

func (r *routes) getShopItem(ctx context.Context, w http.ResponseWriter, c *call) error {
	item, err := r.wholeItem(ctx, c)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, result[shopItem]{item})
}

func (r *routes) listShopVariables(ctx context.Context, w http.ResponseWriter, c *call) error {
	item, err := r.wholeItem(ctx, c)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, result[[]shopVariable]{item.Variables})
}
