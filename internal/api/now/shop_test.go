package now_test

import (
	"fmt"
	"testing"

	. "cmpd/internal/server/servertest"
)

const shop = "api/sn_sc/servicecatalog/"

func TestServiceNowServiceCatalog(t *testing.T) {
	s := Start(t)
	const password = "canary-91c2-password"
	s.Publish("web-app", FakeTemplate(t, webApp), "title: Small Site", "category: Web",
		"fields: {internal: {value: the-designers-own}}")
	s.Item("text")
	dana, eve := s.User("dana", "requester"), s.User("eve", "requester")

	catalog := dana.Get(shop + "catalogs").Text("result.0.sys_id")
	web := dana.Get(shop + "catalogs/" + catalog + "/categories").Text("result.1.sys_id")
	for query, want := range map[string]string{
		"sysparm_catalog=" + catalog: "text Small Site", "sysparm_catalog=other": "", "sysparm_text=SMALL": "Small Site",
		"sysparm_category=" + web: "Small Site", "sysparm_limit=1&sysparm_offset=1": "Small Site",
		"sysparm_type=Record+Producer": "",
	} {
		Equal(t, query+": "+dana.Expect(200, "GET "+shop+"items?"+query, nil).Names(), query+": "+want)
	}
	dana.Expect(400, "GET "+shop+"items?sysparm_query=name=text", nil, "widen")
	item := shop + "items/" + dana.Now(200, "GET /table/sc_cat_item?name=web-app", nil).Text("result.0.sys_id")
	var fields string
	for _, variable := range dana.Get(item).List("result.variables") {
		fields += fmt.Sprintf("%s %s %s,", variable.Text("name"), variable.Text("type"), variable.Text("mandatory"))
	}
	Contains(t, fields, "StackName 6 false,CloudAccount 5 false,", "name 6 true,", "zones 2 false,", "password 25")
	Lacks(t, "the variables", fields, "internal")

	order := func(stack, name string) Object {
		return Object{"sysparm_quantity": "1", "variables": Object{"StackName": stack, "name": name, "password": password}}
	}
	post := func(caller *Server, path string, body any, key string) Response {
		return caller.Send("POST "+path, body, "Idempotency-Key", key)
	}
	placed := post(dana, item+"/order_now", order("", "one"), "k1")
	Equal(t, placed.At("result.request_number"), "REQ0000001")
	Equal(t, post(dana, item+"/order_now", order("", "one"), "k1").Body, placed.Body)
	Equal(t, post(dana, item+"/order_now", order("", "two"), "k1").Status, "400")
	Contains(t, dana.Await(dana.Get("/orders/1"), "succeeded").Text("stack"), "web-app-")
	request := "GET /table/sc_request/" + placed.Text("result.sys_id")
	dana.Now(200, request, nil, `"request_state":"closed_complete"`, `"state":"3"`, `"active":"false"`)
	eve.Now(404, request, nil)
	dana.Expect(400, "POST "+item+"/order_now", Object{"sysparm_quantity": 2}, "sysparm_quantity")
	dana.Expect(400, "POST "+item+"/order_now", Object{"name": "x"}, "belong in variables")
	forEve := order("eves", "x")
	forEve["sysparm_requested_for"] = s.Now(200, "GET /table/sys_user?user_name=eve", nil).Text("result.0.sys_id")
	dana.Expect(403, "POST "+item+"/order_now", forEve)
	s.Expect(200, "POST "+item+"/order_now", forEve)
	Equal(t, s.Stack("eves").Text("owner"), "eve")

	// A cart is checked as it is filled, and ordered whole or not at all.
	dana.Expect(400, "POST "+item+"/add_to_cart", Object{"variables": Object{}}, "name")
	for _, stack := range []string{"a", "b", "a", "c"} {
		dana.Expect(200, "POST "+item+"/add_to_cart", order(stack, "x"))
	}
	cart := dana.Get(shop + "cart")
	Equal(t, len(cart.List("result.none.items")), "3")
	Lacks(t, "the cart", cart.String()+s.Column(`SELECT string_agg(encode(sealed_line, 'escape'), '') FROM cart_lines`),
		password)
	last := shop + "cart/" + cart.Text("result.items.2.cart_item_id")
	dana.Expect(200, "PUT "+last, order("eves2", "y"), `"StackName":"eves2"`)
	s.Order("text", "eves2", Object{"text": "x"}, "succeeded")
	dana.Expect(409, "POST "+shop+"cart/checkout", nil, "eves2")
	dana.Expect(404, "GET /stacks/a", nil)
	dana.Expect(204, "DELETE "+last, nil)
	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	placed = post(dana, shop+"cart/submit_order", nil, "k2")
	Equal(t, post(dana, shop+"cart/checkout", nil, "k2").Body, placed.Body)
	dana.Expect(400, "POST "+shop+"cart/checkout", nil, "empty")
	items := "GET /table/sc_req_item?sysparm_display_value=true&sysparm_exclude_reference_link=true" +
		"&sysparm_fields=u_stack,state,cat_item,request&request.number=" + placed.Text("result.number")
	for _, line := range dana.Now(200, "GET /table/sc_req_item?request="+placed.Text("result.sys_id"), nil).List("result") {
		dana.Await(dana.Get("/orders/"+line.Text("sys_id")), "awaiting_approval")
	}
	shown := `{"cat_item":"web-app","request":"` + placed.Text("result.number") + `","state":"Open","u_stack":"%s"}`
	Equal(t, dana.Now(200, items, nil).At("result"), fmt.Sprintf("["+shown+","+shown+"]", "b", "a"))
	Equal(t, eve.Now(200, items, nil).At("result"), "[]")
	dana.Now(200, "GET /table/sc_request?sysparm_query=active=true^opened_at>javascript:gs.hoursAgo(1)", nil,
		`"request_state":"requested"`, "CreateStack b, CreateStack a")
	Contains(t, s.AuditLines(), "|order CreateStack|stack b,")

	dana.Expect(200, "POST "+item+"/add_to_cart", order("d", "x"))
	s.Apply("{kind: Policy, name: ask, stage: order, action: deny, message: not today}")
	for _, path := range []string{item + "/order_now", item + "/add_to_cart", shop + "cart/checkout"} {
		dana.Expect(403, "POST "+path, order("e", "x"), "not today")
	}
	dana.Expect(204, "DELETE "+shop+"cart/"+cart.Text("result.cart_id")+"/empty", nil)
	Equal(t, dana.Get(shop+"cart").At("result.items"), "[]")
}
