package e2e

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"cmpd/internal/jsonval"
)

// largeState has so many resources: networks, each with nine subnets, and as many of a type with no mapping.
func largeState(count int, prefix string) object {
	blocks := map[string][]object{}
	for i := range count {
		kind, attributes := "aws_route", object{"id": fmt.Sprint(prefix, i), "region": "local", "tags": object{"Name": fmt.Sprint("n", i), "team": "web"}}
		instance := object{"index_key": i, "attributes": attributes}
		switch {
		case i%20 == 0:
			kind, attributes["cidr_block"] = "aws_vpc", "10.0.0.0/16"
		case i%20 < 10:
			kind, attributes["vpc_id"], instance["dependencies"] = "aws_subnet", fmt.Sprint(prefix, i/20*20), []string{"aws_vpc.all"}
		default:
			attributes["subnet_id"], instance["dependencies"] = fmt.Sprint(prefix, i/20*20+1), []string{"aws_subnet.all", "aws_vpc.all"}
		}
		for j := range 20 {
			attributes[fmt.Sprint("other_", j)] = "some value that no mapping reads"
		}
		blocks[kind] = append(blocks[kind], instance)
	}
	var resources []object
	for kind, instances := range blocks {
		resources = append(resources, object{"mode": "managed", "type": kind, "name": "all", "instances": instances})
	}
	return object{"version": 4, "serial": 1, "resources": resources}
}

// BenchmarkStateToCIs times whole orders. A script stands in for the engine's apply: it only writes the state.
func BenchmarkStateToCIs(b *testing.B) {
	dir := write(b, "state", "")
	rewrite(b, dir, "terraform", fmt.Sprintf(`#!/bin/sh
case $1 in
  version) echo '{"terraform_version": "99.0.0"}' ;;
  apply) cp %s/state ../state/terraform.tfstate ;;
  *) exec terraform "$@" ;;
esac`, dir))
	if err := os.Chmod(dir+"/terraform", 0o755); err != nil {
		b.Fatal(err)
	}
	s := startOnline(b, "--offline", "--engine-dir", dir)
	s.publish("large", write(b, "main.tf", "# The state comes from elsewhere."))
	times, orders := map[int][]float64{}, 0
	for b.Loop() {
		for _, count := range []int{500, 5000} {
			orders++
			rewrite(b, dir, "state", jsonval.Text(largeState(count, fmt.Sprint("s", orders, "-"))))
			start := time.Now()
			order := s.order("large", fmt.Sprint("s", orders), nil, "succeeded")
			times[count] = append(times[count], time.Since(start).Seconds())
			contains(b, s.orderLog(order), fmt.Sprintf("CMDB: %d created", count))
		}
	}
	b.ReportMetric(percentile(times[500], 50), "s/500")
	b.ReportMetric(percentile(times[5000], 50), "s/5000")
	b.ReportMetric(percentile(times[5000], 50)/percentile(times[500], 50), "ratio")
}

func percentile(values []float64, p int) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*p/100]
}

// fillCMDB makes stacks of 100 CIs: a network, nine subnets in it, ten instances in each of those but the last, and the rest on the first instance.
const fillCMDB = `
	INSERT INTO stacks (id, name, status, item, owner, group_name, account, account_id, location)
	SELECT md5('s' || n), 's' || n, 'active', '', 'admin', 'team-' || n % 100, '', '', '' FROM generate_series(0, COUNT / 100) n;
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
	) r (parent, type, child)`

// BenchmarkLargeCMDB gives the p95 of requests over REST, with a million CIs and with a tenth of that. A requester's group has a hundredth of them.
func BenchmarkLargeCMDB(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s := startOnline(b, "--offline")
			for _, sql := range []string{strings.ReplaceAll(fillCMDB, "COUNT", fmt.Sprint(count)), "VACUUM ANALYZE", "CHECKPOINT"} {
				if _, err := s.database().Exec(b.Context(), sql); err != nil {
					b.Fatal(err)
				}
			}
			requester := s.user("ann", "requester", "team-0")
			random, times := rand.New(rand.NewPCG(1, 1)), map[string][]float64{}
			for b.Loop() {
				network := random.IntN(count/1000)*1000 + random.IntN(9)*100
				vm, vms := network+50, "/cis?class=vm_instance&query="
				for name, request := range map[string][2]string{
					"by-id":        {fmt.Sprintf("/cis/%032x", vm), ""},
					"by-object-id": {fmt.Sprintf("/cis?query=object_id=id-%x", md5.Sum(fmt.Append(nil, vm))), "1"},
					"by-attribute": {fmt.Sprintf("%sip_address=10.%d.%d.%d", vms, vm>>16, vm>>8&255, vm&255), "1"},
					"page-common":  {vms + url.QueryEscape("state=on^cpus>4"), "100"},
					"page-by-tag":  {vms + fmt.Sprint("tags.team=team-", network/100%500), "100"},
					"impact":       {fmt.Sprintf("/cis/%032x/impact?depth=3", network), "99"},
				} {
					start := time.Now()
					reply := s.get(request[0])
					times[name] = append(times[name], time.Since(start).Seconds()*1000)
					if s.replies.Reset(); request[1] != "" {
						equal(b, len(reply.list("items")), request[1])
					}
				}
				own := random.IntN(count/10_000) * 10_000
				for name, path := range map[string]string{
					"by-id": fmt.Sprintf("/cis/%032x", own+50), "page": vms + "state=on", "impact": fmt.Sprintf("/cis/%032x/impact?depth=3", own),
					"dot-walk": vms + "cloud_subnet.name=x",
				} {
					start := time.Now()
					requester.get(path)
					times["requester-"+name] = append(times["requester-"+name], time.Since(start).Seconds()*1000)
					requester.replies.Reset()
				}
			}
			for name, all := range times {
				b.ReportMetric(percentile(all, 95), "ms-p95/"+name)
			}
		})
	}
}
