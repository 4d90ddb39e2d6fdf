package api_test

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"cmpd/internal/api"
	"cmpd/internal/defs"
	. "cmpd/internal/server/servertest"
)

func TestEveryRouteNeedsAToken(t *testing.T) {
	s := Start(t)
	paths := s.Get("openapi.json").At("paths").Any.(Object)
	paths["/openapi.json"] = Object{"get": nil}
	if len(paths) < 40 {
		t.Errorf("the OpenAPI document has only %d paths", len(paths))
	}
	for path, methods := range paths {
		for method := range methods.(Object) {
			for _, header := range []string{"", "Bearer wrong", "Basic " + Token} {
				reply := s.Send(strings.ToUpper(method)+" "+path[1:], nil, "Authorization", header)
				if reply.Status != 401 || reply.Header.Get("Content-Type") != "application/problem+json" {
					t.Errorf("%s %s with %q gave %d", method, path, header, reply.Status)
				}
			}
		}
	}
	for _, path := range []string{"healthz", "readyz"} {
		Equal(t, s.Send("GET "+path, nil, "Authorization", "").Status, "200")
	}
}

func TestWhatDoesNotExistIsNotFound(t *testing.T) {
	s := Start(t)
	for _, path := range []string{"/orders/9", "/orders/%00", "/orders/9/log", "/stacks/x", "/cis/x", "/cis?stack=x",
		"/scripts/%ff", "/nothing"} {
		s.Expect(404, "GET "+path, nil)
	}
}

// denial is what a route gives a requester who has nothing to do with what it is asked about.
type denial struct {
	// status is 403 or 404, 401 for a way to sign in, 422 for an order of a hidden item, 400 for the
	// checkout of an empty cart, or one of the three below.
	status int
	query  string
	body   any
	// isEmptyHere is for a route that has nothing for an admin either. Its own package denies it with something to see.
	isEmptyHere bool
}

const (
	// filtered is a 200 that lacks what an admin's reply has of others.
	filtered = -iota - 1
	// harmless is a success that holds nothing of anyone else's.
	harmless
	// public needs no token.
	public
)

var (
	hiddenOrder = Object{"item": "hush-item", "stack": "mine"}
	noItems     = Object{"items": []Object{}}
)

// denials has a row for each route, but for those that every kind of definition has. Paths are as send takes them.
var denials = map[string]denial{
	"GET healthz":          {status: public},
	"GET readyz":           {status: public},
	"GET openapi.json":     {status: harmless},
	"GET openapi.yaml":     {status: harmless},
	"GET openapi-3.0.json": {status: harmless},
	"GET openapi-3.0.yaml": {status: harmless},
	"GET metrics":          {status: 403},
	"GET /me":              {status: harmless},
	"GET /kinds":           {status: harmless},
	"GET /methods":         {status: 403},
	"POST /apply": {status: 403, query: "dry_run=true",
		body: Object{"definitions": []Object{{"kind": "Group", "name": "mine"}}}},
	"GET /catalog-items":                          {status: filtered},
	"GET /catalog-items/{name}/form":              {status: 404},
	"GET /catalog-items/{name}/template-versions": {status: 404},
	"GET /catalog-items/{name}/template-diff":     {status: 404},
	"GET /definitions":                            {status: 403},
	"POST /uploads":                               {status: 403, body: []byte("an archive")},
	"GET /templates":                              {status: 403},
	"PUT /config-providers/{name}/archive":        {status: 403, body: []byte("an archive")},
	"POST /config-providers/{name}/discover":      {status: 404},
	"GET /config-providers/{name}/discovery":      {status: 404},
	"POST /scripts/{name}/test":                   {status: 403, body: Object{"stack": "hush-stack"}},
	"POST /scripts/{name}/call":                   {status: 403, body: Object{"type": "step"}},
	"POST /stacks/{stack}/evaluate": {status: 403,
		body: Object{"expressions": []Object{{"value": "${parameter.StackName}"}}}},
	"GET /policies/{name}/verdicts": {status: 403},
	"GET /costs":                    {status: filtered},
	"GET /costs/history":            {status: filtered},
	"GET /stacks/{stack}/cost":      {status: 404},
	"GET /usage":                    {status: filtered},
	"POST /users/{name}/tokens":     {status: 403},
	"POST /users/{name}/hand-over":  {status: 403, body: Object{"to": "eve"}},
	"GET /hold":                     {status: 403},
	"POST /resume":                  {status: 403},
	"GET /audit":                    {status: 403},
	"GET /deliveries":               {status: 403},
	"POST /credentials/{name}/test": {status: 403},
	"POST /notifiers/{name}/test":   {status: 403},
	"POST /hooks/{name}":            {status: 401, body: Object{"action": "destroy", "stack": "hush-stack"}},
	"GET /workers":                  {status: 403},

	"GET /cmdb-syncs/{name}/status":   {status: 403},
	"GET /cmdb-syncs/{name}/refusals": {status: 403},
	"POST /cmdb-syncs/{name}/resend":  {status: 403},

	"GET /users/{name}/tokens":         {status: 403},
	"DELETE /users/{name}/tokens/{id}": {status: 403},
	"PUT /users/{name}/password":       {status: 403, body: Object{"password": "eve's choice"}},
	"POST /login":                      {status: 401, body: Object{"user": "hush-user", "password": "a guess"}},
	"GET auth/first":                   {status: 401, query: "code=guess"},
	"POST auth/first":                  {status: 401, query: "code=guess"},
	"GET auth/oidc/start":              {status: public, query: "provider=none"},
	"GET auth/oidc/callback":           {status: 401, query: "code=guess&state=guess"},
	"POST auth/logout":                 {status: public},

	"GET /orders":  {status: filtered},
	"POST /orders": {status: 422, body: hiddenOrder},
	"POST /imports": {status: 403,
		body: Object{"item": "text", "stack": "mine", "state": Object{"version": 4}}},
	"POST /adoptions":           {status: 403, body: Object{"cis": []string{"any"}, "stack": "mine"}},
	"GET /orders/{id}/template": {status: 404, isEmptyHere: true},
	"GET /orders/{id}":          {status: 404},
	"GET /orders/{id}/log":      {status: 404},
	"GET /orders/{id}/plan":     {status: 404},
	"GET /orders/{id}/state":    {status: 404},
	"POST /orders/{id}/retry":   {status: 404},
	"POST /orders/{id}/cancel":  {status: 404},
	"POST /orders/{id}/dismiss": {status: 404},
	"POST /orders/{id}/approve": {status: 404, body: Object{}},
	"POST /orders/{id}/reject":  {status: 404, body: Object{"comment": "no"}},

	"GET /stacks":                        {status: filtered},
	"GET /stacks/{stack}":                {status: 404},
	"PATCH /stacks/{stack}":              {status: 404, body: Object{"owner": "eve"}},
	"POST /stacks/{stack}/orders":        {status: 404, body: Object{"operation": "DeleteStack"}},
	"POST /stacks/{stack}/plans":         {status: 404, body: Object{"ref": "main"}},
	"GET /stacks/{stack}/origin":         {status: 404},
	"POST /stacks/{stack}/extend":        {status: 404, body: Object{"by": "1h"}},
	"POST /stacks/{stack}/proceed":       {status: 404, body: Object{}},
	"POST /stacks/{stack}/settle":        {status: 404, body: Object{"address": "a.b", "absent": true}},
	"GET /stacks/{stack}/outputs/{name}": {status: 404},
	"GET /stacks/{stack}/remote-state":   {status: 404},
	"GET /stacks/{stack}/state":          {status: 404},
	"GET /stacks/{stack}/export":         {status: 404},
	"GET /stacks/{stack}/revisions":      {status: 404},
	"GET /stacks/{stack}/impact":         {status: 404},
	"GET /stacks/{stack}/diff":           {status: 404},
	"GET /stacks/{stack}/form":           {status: 404},
	"GET /stacks/{stack}/operations":     {status: 404},

	"GET /pull-requests":               {status: filtered},
	"GET /pull-requests/{id}":          {status: 404},
	"POST /pull-requests/{id}/refresh": {status: 404},

	"POST /service-accounts/{name}/scan": {status: 403},
	"GET /scans":                         {status: 403},
	"GET /scans/{id}":                    {status: 403},

	"GET /rollouts":                {status: filtered},
	"POST /rollouts":               {status: 422, body: Object{"item": "hush-item"}},
	"GET /rollouts/{id}":           {status: 404},
	"POST /rollouts/{id}/pause":    {status: 404},
	"POST /rollouts/{id}/resume":   {status: 404},
	"POST /rollouts/{id}/cancel":   {status: 404},
	"GET /stacks/{stack}/schedule": {status: 404},
	"POST /stacks/{stack}/skip":    {status: 404},

	"GET /blueprints":                         {status: filtered},
	"GET /blueprints/{name}/form":             {status: 404},
	"GET /environments":                       {status: filtered},
	"POST /environments":                      {status: 422, body: Object{"blueprint": "hush-blueprint", "name": "mine"}},
	"GET /environments/{environment}":         {status: 404},
	"GET /environments/{environment}/form":    {status: 404},
	"PATCH /environments/{environment}":       {status: 404, body: Object{"owner": "eve"}},
	"POST /environments/{environment}/orders": {status: 404, body: Object{"operation": "DeleteStack"}},
	"POST /environments/{environment}/cancel": {status: 404},
	"POST /environments/{environment}/extend": {status: 404, body: Object{"by": "1h"}},

	"GET /shared-outputs":     {status: harmless},
	"GET /search":             {status: filtered, query: "q=stack"},
	"GET /cis":                {status: filtered},
	"GET /cis/{id}":           {status: 404},
	"GET /cis/{id}/impact":    {status: 404},
	"GET /cis/{id}/history":   {status: 404},
	"GET /cis/{id}/relations": {status: 404},

	"GET .well-known/openid-configuration": {status: public},
	"GET .well-known/jwks.json":            {status: public},
	"GET /signing-keys":                    {status: 403},
	"POST /signing-keys/rotate":            {status: 403},
	"POST /service-accounts/{name}/test":   {status: 403},

	"GET /agents":                            {status: 403},
	"GET /agent-pools/{name}/tokens":         {status: 403},
	"POST /agent-pools/{name}/tokens":        {status: 403},
	"DELETE /agent-pools/{name}/tokens/{id}": {status: 403},
	"POST api/agent/poll":                    {status: 401},
	"POST api/agent/runs/{id}/take":          {status: 401},
	"POST api/agent/runs/{id}/report":        {status: 401},
	"POST api/agent/calls/{id}/take":         {status: 401},
	"POST api/agent/calls/{id}/reply":        {status: 401},

	"GET api/now/table/{table}":            {status: filtered},
	"POST api/now/table/{table}":           {status: 403, body: Object{"name": "mine"}},
	"GET api/now/table/{table}/{id}":       {status: 404},
	"PUT api/now/table/{table}/{id}":       {status: 404, body: Object{"name": "mine"}},
	"PATCH api/now/table/{table}/{id}":     {status: 404, body: Object{"name": "mine"}},
	"DELETE api/now/table/{table}/{id}":    {status: 404},
	"POST api/now/identifyreconcile":       {status: 403, query: "sysparm_data_source=mine", body: noItems},
	"POST api/now/identifyreconcile/query": {status: 403, body: noItems},
	"GET api/now/cmp_catalog_api/stacks":   {status: filtered, query: "display_variables=true"},
	"POST api/now/cmp_catalog_api/submitrequest": {status: 404, query: "cat_id=hush-item",
		body: Object{"StackName": "mine"}},
	"GET api/now/cmp_catalog_api/status": {status: 404, query: "req_item=RITM0000001"},

	"GET api/now/cmdb/instance/{table}":                             {status: filtered},
	"POST api/now/cmdb/instance/{table}":                            {status: 403, body: Object{"source": "mine"}},
	"GET api/now/cmdb/instance/{table}/{id}":                        {status: 404},
	"PUT api/now/cmdb/instance/{table}/{id}":                        {status: 404},
	"PATCH api/now/cmdb/instance/{table}/{id}":                      {status: 404},
	"POST api/now/cmdb/instance/{table}/{id}/relation":              {status: 404},
	"DELETE api/now/cmdb/instance/{table}/{id}/relation/{relation}": {status: 404},

	"GET api/now/attachment": {status: harmless},
	"POST api/now/tinyurl":   {status: harmless, body: Object{"url": "/api/now/table/cmdb_ci?name=x"}},
	"POST api/now/batch":     {status: harmless, body: Object{"rest_requests": []Object{}}},

	"GET api/sn_sc/servicecatalog/catalogs":                      {status: harmless},
	"GET api/sn_sc/servicecatalog/catalogs/{catalog}":            {status: harmless},
	"GET api/sn_sc/servicecatalog/catalogs/{catalog}/categories": {status: harmless},
	"GET api/sn_sc/servicecatalog/categories/{category}":         {status: harmless},
	"GET api/sn_sc/servicecatalog/items":                         {status: filtered},
	"GET api/sn_sc/servicecatalog/items/{item}":                  {status: 404},
	"GET api/sn_sc/servicecatalog/items/{item}/variables":        {status: 404},
	"POST api/sn_sc/servicecatalog/items/{item}/order_now":       {status: 404, body: Object{}},
	"POST api/sn_sc/servicecatalog/items/{item}/add_to_cart":     {status: 404, body: Object{}},
	"GET api/sn_sc/servicecatalog/cart":                          {status: harmless},
	"PUT api/sn_sc/servicecatalog/cart/{line}":                   {status: 404, body: Object{}},
	"DELETE api/sn_sc/servicecatalog/cart/{line}":                {status: 404},
	"DELETE api/sn_sc/servicecatalog/cart/{cart}/empty":          {status: 404},
	"POST api/sn_sc/servicecatalog/cart/checkout":                {status: 400},
	"POST api/sn_sc/servicecatalog/cart/submit_order":            {status: 400},
}

// everyRoute lists those of the OpenAPI document, of the routers, and of the server itself.
func everyRoute(s *Server) []string {
	routes := map[string]bool{"GET healthz": true, "GET readyz": true}
	add := func(method, path string) {
		routes[strings.ToUpper(method)+" "+strings.TrimPrefix(path[1:], api.Prefix[1:])] = true
	}
	for path, methods := range s.Get("openapi.json").At("paths").Any.(Object) {
		for method := range methods.(Object) {
			add(method, path)
		}
	}
	for _, router := range api.New(api.Services{Defs: defs.NewStore(nil, nil)}).Routers {
		if err := chi.Walk(router,
			func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
				add(method, path)
				return nil
			}); err != nil {
			s.T.Fatal(err)
		}
	}
	return slices.Sorted(maps.Keys(routes))
}

func TestEveryRouteDeniesAStranger(t *testing.T) {
	s := Start(t, "--public-url", "http://127.0.0.1")
	owner, eve := s.User("hush-user", "requester", "hush-group"), s.User("eve", "requester", "outside")
	s.Apply(OthersDefinitions)
	s.Apply("{kind: Policy, name: so-that-orders-plan, stage: plan, action: warn, message: planned}")
	s.Item("text")
	order := owner.Await(owner.Expect(202, "POST /orders",
		Object{"item": "hush-item", "stack": "hush-stack", "account": "hush-account",
			"parameters": Object{"text": "hush"}}).Value, "succeeded").Text("id")
	owner.Expect(202, "POST /environments?wait=60s",
		Object{"blueprint": "hush-blueprint", "name": "hush-environment", "account": "hush-account"})
	// An admin's list of shared outputs has only those shared with the admin's groups.
	owner.CLI("amend", "hush-stack", "--share-outputs-with", "hush-group")
	Contains(t, owner.Get("/shared-outputs").String(), "hush-stack")
	// With a stack of her own, her lists are filtered, and not just empty.
	eve.Order("text", "eves", Object{"text": "x"}, "succeeded")
	ci := s.CIs("stack=hush-stack", "id")[0]
	secrets := []string{"hush", order, ci, s.Stack("hush-stack").Text("id")}

	const shop = "api/sn_sc/servicecatalog/"
	cart := owner.Expect(200, "POST "+shop+"items/hush-item/add_to_cart",
		Object{"variables": Object{"CloudAccount": "hush-account", "text": "hush"}})
	shelved := s.Get(shop + "items/text")

	rows := maps.Clone(denials)
	fills := []string{
		"servicecatalog/items/{item}", "servicecatalog/items/hush-item", "{relation}", "any",
		"{catalog}", shelved.Text("result.catalogs.0.sys_id"), "{category}", shelved.Text("result.category.sys_id"),
		"{line}", cart.Text("result.items.0.cart_item_id"), "{cart}", cart.Text("result.cart_id"),
		"/orders/{id}", "/orders/" + order, "/cis/{id}", "/cis/" + ci, "{stack}", "hush-stack", "outputs/{name}",
		"outputs/text", "{environment}", "hush-environment",
		"/pull-requests/{id}", "/pull-requests/" + s.Column(`
			INSERT INTO pull_requests (id, hook, origin, repository, number, run_as, default_branch, source, heard, due_at)
			VALUES (md5(''), 'hush-hook', 'hush-origin', 'hush-repository', 1, 'admin', '', '', '{}', NULL) RETURNING id`),
		"/rollouts/{id}", "/rollouts/" + owner.Expect(202, "POST /rollouts", Object{"item": "hush-item"}).Text("id"),
		"/scans/{id}", "/scans/" + s.Column(`
			INSERT INTO scans (id, account, requester, status, finished_at)
			VALUES (md5(''), 'hush-account', '', 'succeeded', now()) RETURNING id`),
		"/hooks/{name}", "/hooks/hush-hook", "{table}/{id}", "cmdb_ci/" + ci, "{table}", "cmdb_ci",
		"/agent-pools/{name}/tokens/{id}", "/agent-pools/hush-pool/tokens/" +
			s.Expect(201, "POST /agent-pools/hush-pool/tokens", nil).Text("id"),
		"/runs/{id}", "/runs/any", "/calls/{id}", "/calls/any",
		"/users/{name}/tokens/{id}", "/users/hush-user/tokens/" +
			owner.Get("/users/hush-user/tokens").Text("items.0.id"),
	}
	for _, kind := range s.Get("/kinds").List("items") {
		list := "/" + kind.Text("plural")
		all := s.Get(list).List("items")
		if len(all) == 0 {
			t.Fatalf("othersDefinitions needs a %s", kind.Text("name"))
		}
		one := all[max(0,
			slices.IndexFunc(all, func(def Value) bool { return strings.HasPrefix(def.Text("name"), "hush") }))]
		fills = append(fills, list+"/{name}", list+"/"+url.PathEscape(one.Text("name")))
		if _, own := rows["GET "+list]; !own {
			rows["GET "+list] = denial{status: 403}
		}
		rows["PUT "+list+"/{name}"] = denial{status: 403, body: Object{}}
		for _, spec := range []string{"GET %/{name}", "GET %/{name}/versions", "DELETE %/{name}"} {
			rows[strings.Replace(spec, "%", list, 1)] = denial{status: 404}
		}
	}

	version, unused := regexp.MustCompile(`(api/now|api/sn_sc)/v\d`), maps.Clone(rows)
	for _, route := range everyRoute(s) {
		plain := version.ReplaceAllString(route, "$1")
		row, ok := rows[plain]
		delete(unused, plain)
		spec := strings.NewReplacer(fills...).Replace(route) + "?" + row.query
		if !ok || strings.Contains(spec, "{") {
			t.Errorf("%s has no denial case, or nothing to fill its path", route)
			continue
		}
		if status := s.Send(spec, row.body, "Authorization", "").Status; (status == 401) == (row.status == public) {
			t.Errorf("%s gave %d with no token", route, status)
		}
		reply := eve.Send(spec, row.body)
		if row.status > 0 && reply.Status != row.status || row.status < 0 && row.status != public &&
			reply.Status >= 300 {
			t.Errorf("%s gave a stranger %d: %.300s", route, reply.Status, reply.Body)
		}
		// A reply may repeat what it was asked.
		asked := regexp.MustCompile(`hush-\w+|[0-9a-f]{32}`).FindAllString(spec+ValueOf(row.body).String(), -1)
		for _, word := range asked {
			reply.Body = strings.Replace(reply.Body, word, "", 1)
		}
		Lacks(t, route, reply.Body, secrets...)
		if strings.HasPrefix(route, "GET") && !strings.HasPrefix(route, "GET auth/") && !row.isEmptyHere {
			// The denial is one only if there is something to see.
			all := s.Send(spec, nil)
			if all.Status >= 300 || row.status == filtered &&
				!slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(all.Body, secret) }) {
				t.Errorf("%s gave an admin %d: %.300s", route, all.Status, all.Body)
			}
		}
	}
	for route := range unused {
		t.Errorf("there is no route %s", route)
	}
}
