package e2e

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	. "cmpd/internal/server/servertest"
)

// fillStacks copies the stack named first, with its revision, and gives each copy five orders. One in fifty has
// failed, and as many have drifted.
const fillStacks = `
	INSERT INTO stacks (id, name, status, resting_status, item, owner, group_name, account, account_id, location, revision, lock_fence, outputs, drifted, drift_order)
	SELECT md5('s' || n), 'stack-' || n, CASE n % 50 WHEN 2 THEN 'error' ELSE 'active' END, 'active', item, 'user-' || n % 1000, 'team-' || n % 100,
	       account, account_id, location, 1, 1, outputs, n % 50 = 1, md5('o' || n || '-5') FROM stacks, generate_series(0, COUNT / 100 - 1) n;
	INSERT INTO orders (id, stack_id, operation, status, requester, sealed_request, had_effect, fence, started_at, finished_at)
	SELECT md5('o' || n || '-' || k), md5('s' || n), 'UpdateStack', CASE WHEN n % 50 = 2 AND k = 5 THEN 'failed' ELSE 'succeeded' END,
	       'user-' || n % 1000, '', true, k, now(), now() FROM generate_series(1, 5) k, generate_series(0, COUNT / 100 - 1) n ORDER BY k;
	INSERT INTO revisions (stack_id, number, order_id, template_version, providers, sealed_recipe)
	SELECT md5('s' || n), 1, md5('o' || n || '-1'), template_version, '{}', '' FROM revisions, generate_series(0, COUNT / 100 - 1) n`

// fillCMDB gives each of those 100 CIs: a network, nine subnets in it, ten instances in each of those but the last,
// and the rest on the first instance.
// Networks and some instances are hosted on one datacenter, which belongs to no stack.
const fillCMDB = `
	INSERT INTO cis (id, class, name, object_id, identity, stack_id, address, resource_type, resource_id, attributes, sources, retired)
	SELECT lpad(to_hex(n), 32, '0'),
	       'cmdb_ci_' || CASE WHEN n % 100 = 0 THEN 'network' WHEN n % 100 < 10 THEN 'cloud_subnet' WHEN n % 100 < 90 THEN 'vm_instance' ELSE 'storage_volume' END,
	       'name-' || n, 'id-' || md5(n::text), md5(n::text), md5('s' || n / 100), 'x.y[' || n || ']', 'x', 'id-' || md5(n::text),
	       jsonb_build_object('install_status', 1, 'operational_status', 1, 'state', (ARRAY['on', 'off'])[n % 2 + 1], 'cpus', n % 16 + 1,
	                          'ip_address', '10.0.0.0'::inet + n, 'tags', jsonb_build_object('team', 'team-' || n / 100 % 500)),
	       '{}', n / 100 % 10 = 9
	FROM generate_series(0, COUNT - 1) n;
	INSERT INTO ci_relations (parent, type, child)
	SELECT lpad(to_hex(parent), 32, '0'), type, lpad(to_hex(child), 32, '0') FROM generate_series(0, COUNT - 1) n, LATERAL (
		SELECT n / 100 * 100, 'Contains::Contained by', n WHERE n % 100 BETWEEN 1 AND 9
		UNION ALL SELECT n, 'Depends on::Used by', n / 100 * 100 + CASE WHEN n % 100 < 90 THEN n % 100 / 10 ELSE 10 END WHERE n % 100 >= 10
	) r (parent, type, child);
	INSERT INTO ci_relations (parent, type, child)
	SELECT lpad(to_hex(n), 32, '0'), 'Hosted on::Hosts', id FROM cis, generate_series(0, COUNT - 1, 10) n WHERE class LIKE '%datacenter'`

// routesOf gives requests about the stack of that number, each with the number of items that an admin must get, if
// that is fixed.
func routesOf(stack int) map[string][2]string {
	name, vm, vms := fmt.Sprint("stack-", stack), stack*100+50, "/cis?class=vm_instance&query="
	return map[string][2]string{
		"stacks":            {"/stacks", "100"},
		"stacks-drifted":    {"/stacks?drifted=true", ""},
		"stacks-behind":     {"/stacks?behind=true", "0"},
		"stacks-search":     {"/stacks?search=" + name, ""},
		"stack":             {"/stacks/" + name, ""},
		"revisions":         {"/stacks/" + name + "/revisions", "1"},
		"orders":            {"/orders", "100"},
		"orders-failed":     {"/orders?status=failed", ""},
		"orders-of-stack":   {"/orders?stack=" + name, "5"},
		"order":             {fmt.Sprintf("/orders/%x", md5.Sum(fmt.Append(nil, "o", stack, "-1"))), ""},
		"cis":               {"/cis", "100"},
		"cis-of-stack":      {"/cis?stack=" + name, "100"},
		"ci":                {fmt.Sprintf("/cis/%032x", vm), ""},
		"ci-by-object-id":   {fmt.Sprintf("/cis?query=object_id=id-%x", md5.Sum(fmt.Append(nil, vm))), "1"},
		"ci-by-attribute":   {fmt.Sprintf("%sip_address=10.%d.%d.%d", vms, vm>>16, vm>>8&255, vm&255), "1"},
		"cis-common":        {vms + url.QueryEscape("state=on^cpus>4"), "100"},
		"cis-by-tag":        {vms + fmt.Sprint("tags.team=team-", stack%500), "100"},
		"search-ip":         {fmt.Sprintf("/search?q=10.%d.%d.%d", vm>>16, vm>>8&255, vm&255), ""},
		"search-part-of-id": {fmt.Sprintf("/search?q=%.5x", md5.Sum(fmt.Append(nil, vm))), "1"},
		"search-common":     {"/search?q=name-", "20"},
		"search-stack":      {"/search?q=" + name, ""},
		"relations":         {fmt.Sprintf("/cis/%032x/relations", stack*100), "10"},
		"impact":            {fmt.Sprintf("/cis/%032x/impact?depth=3", stack*100), "99"},
	}
}

func pagesOf(stack int) map[string]string {
	return map[string]string{
		"catalog": "/catalog", "form": "/catalog/shop", "stacks": "/stacks",
		"stacks-search": fmt.Sprint("/stacks?search=k-", stack),
		"stack":         "/stacks/first", "update": "/stacks/first/update", "orders": "/orders", "order": "/orders/1",
		"attention": "/attention", "approvals": "/approvals",
		"cmdb": "/cmdb", "ci": fmt.Sprintf("/cmdb/%032x", stack*100+50),
	}
}

// benchmarkStore gives the p95 of routes and pages, for an admin and for a requester whose group has a hundredth of
// the stacks.
func benchmarkStore(b *testing.B, count int) {
	s := startOnline(b, "--offline")
	s.Publish("shop", Write(b, "main.tf", threeTiers))
	requester := s.User("first", "requester", "team-0")
	requester.Order("shop", "first", nil, "succeeded")
	for _, sql := range []string{fillStacks, fillCMDB, "VACUUM ANALYZE", "CHECKPOINT"} {
		Must(s.Database().Exec(b.Context(), strings.ReplaceAll(sql, "COUNT", fmt.Sprint(count))))
	}
	readers := map[*Server]func(string) (int, string){s: s.PageReader("boss", "admin"),
		requester: s.PageReader("ann", "requester", "team-0")}
	random, times := rand.New(rand.NewPCG(1, 1)), &figures{}
	for range 100 {
		stacks := map[*Server]int{s: random.IntN(count/1000)*10 + random.IntN(9),
			requester: random.IntN(count/10_000) * 100}
		for who, as := range map[string]*Server{"admin": s, "requester": requester} {
			for name, request := range routesOf(stacks[as]) {
				var reply Value
				times.time("ms/rest/"+name+"/"+who, func() { reply = as.Get(request[0]) })
				if as.Replies.Reset(); request[1] != "" && as == s {
					Equal(b, fmt.Sprint(name, " ", len(reply.List("items"))), name+" "+request[1])
				}
			}
			for name, path := range pagesOf(stacks[as]) {
				times.time("ms/page/"+name+"/"+who, func() {
					status, _ := readers[as](path)
					Equal(b, fmt.Sprint(path, " ", status), path+" 200")
				})
			}
		}
	}
	times.report(b, 95)
}
