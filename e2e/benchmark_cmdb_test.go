package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"cmpd/internal/format/jsonval"
	. "cmpd/internal/server/servertest"
)

// largeState has so many resources: networks, each with nine subnets, and as many of a type with no mapping.
func largeState(count int, prefix string) Object {
	blocks := map[string][]Object{}
	for i := range count {
		kind, attributes := "aws_unmapped", Object{"id": fmt.Sprint(prefix, i), "region": "local",
			"tags": Object{"Name": fmt.Sprint("n", i), "team": "web"}}
		instance := Object{"index_key": i, "attributes": attributes}
		switch {
		case i%20 == 0:
			kind, attributes["cidr_block"] = "aws_vpc", "10.0.0.0/16"
		case i%20 < 10:
			kind, attributes["vpc_id"], instance["dependencies"] = "aws_subnet", fmt.Sprint(prefix, i/20*20),
				[]string{"aws_vpc.all"}
		default:
			attributes["subnet_id"], instance["dependencies"] = fmt.Sprint(prefix, i/20*20+1),
				[]string{"aws_subnet.all", "aws_vpc.all"}
		}
		for j := range 20 {
			attributes[fmt.Sprint("other_", j)] = "some value that no mapping reads"
		}
		blocks[kind] = append(blocks[kind], instance)
	}
	var resources []Object
	for kind, instances := range blocks {
		resources = append(resources, Object{"mode": "managed", "type": kind, "name": "all", "instances": instances})
	}
	return Object{"version": 4, "serial": 1, "resources": resources}
}

// BenchmarkStateToCIs times whole orders. A script stands in for the engine's apply: it only writes the state.
func BenchmarkStateToCIs(b *testing.B) {
	dir := Write(b, "state", "")
	Rewrite(b, dir, "terraform", fmt.Sprintf(`#!/bin/sh
case $1 in
  version) echo '{"terraform_version": "99.0.0"}' ;;
  apply) cp %s/state ../state/terraform.tfstate ;;
  *) exec terraform "$@" ;;
esac`, dir))
	if err := os.Chmod(dir+"/terraform", 0o755); err != nil {
		b.Fatal(err)
	}
	s := startOnline(b, "--offline", "--engine-dir", dir)
	s.Publish("large", Write(b, "main.tf", "# The state comes from elsewhere."))
	times, orders := map[int][]float64{}, 0
	for b.Loop() {
		for _, count := range []int{500, 5000} {
			orders++
			Rewrite(b, dir, "state", jsonval.Text(largeState(count, fmt.Sprint("s", orders, "-"))))
			start := time.Now()
			order := s.Order("large", fmt.Sprint("s", orders), nil, "succeeded")
			times[count] = append(times[count], time.Since(start).Seconds())
			Contains(b, s.OrderLog(order), fmt.Sprintf("CMDB: %d created", count))
		}
	}
	b.ReportMetric(percentile(times[500], 50), "s/500")
	b.ReportMetric(percentile(times[5000], 50), "s/5000")
	b.ReportMetric(percentile(times[5000], 50)/percentile(times[500], 50), "ratio")
}
