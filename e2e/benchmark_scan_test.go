package e2e

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"

	. "cmpd/internal/server/servertest"
)

// BenchmarkScaleOfAScan scans an account through a lister that answers at once, so all of the time is cmpd's own.
func BenchmarkScaleOfAScan(b *testing.B) {
	count := Must(strconv.Atoi(cmp.Or(os.Getenv("CMPD_BENCH_RESOURCES"), "10000")))
	s := NewServer(b, "--offline").StartSeeded()
	// Of each 100 resources, one is a network, and 9 are subnets. The rest are instances, each with an image of 20.
	put := func(team string) {
		for i := range count {
			attributes := Object{"tags": Object{"Name": fmt.Sprint("name-", i), "team": team}}
			switch first := i / 100 * 100; {
			case i == first:
				s.Estate.Put("local", "aws_vpc", fmt.Sprint("vpc-", i), attributes)
			case i-first < 10:
				attributes["vpc_id"] = fmt.Sprint("vpc-", first)
				s.Estate.Put("local", "aws_subnet", fmt.Sprint("subnet-", i), attributes)
			default:
				attributes["subnet_id"], attributes["ami"] = fmt.Sprint("subnet-", first+1+i%9), fmt.Sprint("ami-", i%20)
				attributes["instance_type"], attributes["instance_state"] = "t3.large", "running"
				attributes["private_ip"] = fmt.Sprintf("10.0.%d.%d", i/250, i%250)
				attributes["arn"] = fmt.Sprint("arn:aws:ec2:local:123456789012:instance/i-", i)
				s.Estate.Put("local", "aws_instance", fmt.Sprint("i-", i), attributes)
			}
		}
	}
	var f figures
	scan := func(name string) (history int) {
		f.time("ms/"+name, func() { Equal(b, s.Scan("local").At("unowned"), fmt.Sprint(count)) })
		return Must(strconv.Atoi(s.Column(`SELECT count(*)::text FROM ci_history`)))
	}
	put("web")
	first := scan("first")
	f.add("history-of-unchanged", float64(scan("unchanged")-first))
	put("data")
	scan("all-changed")
	f.report(b, 50)
}
