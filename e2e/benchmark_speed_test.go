package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	. "cmpd/internal/server/servertest"
)

const (
	oneResource = `resource "terraform_data" "one" { input = "x" }`
	threeOnAWS  = `
provider "aws" {}
resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_subnet" "a" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}
resource "aws_security_group" "web" { vpc_id = aws_vpc.main.id }`
)

// race has cmpd, and Terraform by hand, deploy one template.
type race struct {
	*Server
	template, engine string
	resources        int
	env              []string
	figures
}

func newRace(b *testing.B, template string, resources int) *race {
	mirror := tool(b, "aws/plugins")
	config := Write(b, "cli.tfrc",
		fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror))
	r := &race{Server: startOnline(b, "--offline", "--provider-dir", mirror, "--engine-dir", tool(b, "tofu/bin")),
		template: template, engine: tool(b, "aws/bin/terraform"), resources: resources, env: []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + config, "TF_CLI_CONFIG_FILE=" + config + "/cli.tfrc",
			"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true",
		}}
	r.Publish("it", Write(b, "main.tf", template))
	return r
}

// byHand runs init and apply in a new folder.
func (r *race) byHand() {
	dir := Must(os.MkdirTemp(r.Dir, "by-hand"))
	Rewrite(r.T, dir, "main.tf", r.template)
	for _, args := range [][]string{{"init", "-input=false"}, {"apply", "-input=false", "-auto-approve"}} {
		cmd := exec.Command(r.engine, args...)
		cmd.Dir, cmd.Env = dir, r.env
		if out, err := cmd.CombinedOutput(); err != nil {
			r.T.Errorf("terraform %s: %v\n%s", args[0], err, out)
		}
	}
}

// ordered places an order, and reads its CIs.
func (r *race) ordered(stack string, more Object) Value {
	body := Object{"item": "it", "stack": stack}
	for name, value := range more {
		body[name] = value
	}
	order := r.Expect(202, "POST /orders?wait=5m", body).Value
	Equal(r.T, fmt.Sprint(order.Text("status"), order.Text("error"), len(r.CIs("stack="+stack, "id"))),
		fmt.Sprint("succeeded", r.resources))
	return order
}

var engineTime = regexp.MustCompile(`The engine ran for ([\d.]+) s`)

// interleave times both ways in turn, and then the first orders of new template versions.
func (r *race) interleave(b *testing.B, rounds int, place Object) {
	b.ReportMetric(milliseconds(func() { r.ordered("first", place) }), "ms/very-first-order")
	for i := range rounds {
		var order Value
		r.time("ms/by-hand", r.byHand)
		took := milliseconds(func() { order = r.ordered(fmt.Sprint("s", i), place) })
		r.add("ms/cmpd", took)
		r.add("ms/cmpd's-own-share",
			took-1000*Must(strconv.ParseFloat(engineTime.FindStringSubmatch(r.OrderLog(order))[1], 64)))
	}
	for i := range rounds / 3 {
		r.Publish("it", Write(b, "main.tf", fmt.Sprint(r.template, "\n# version ", i)))
		r.time("ms/first-of-a-version", func() { r.ordered(fmt.Sprint("v", i), place) })
	}
	r.add("ratio/first-of-a-version", r.median("ms/first-of-a-version")/r.median("ms/by-hand"))
	r.finish(b)
}

func (r *race) finish(b *testing.B) {
	r.add("ratio", r.median("ms/cmpd")/r.median("ms/by-hand"))
	r.report(b, 50)
}

// BenchmarkSpeed gives medians of an order, from its POST until its CIs are read, beside init and apply in a new
// folder.
func BenchmarkSpeed(b *testing.B) {
	b.Run("network", func(b *testing.B) {
		r, m := newRace(b, threeOnAWS, 3), startMoto(b)
		useMoto(r.Server, m)
		r.env = append(r.env, "AWS_ACCESS_KEY_ID=KEY", "AWS_SECRET_ACCESS_KEY=secret", "AWS_REGION=us-east-1",
			"AWS_ENDPOINT_URL="+m.url, "HTTP_PROXY="+m.url)
		r.interleave(b, 9, Object{"location": "us-east-1"})
	})
	b.Run("one", func(b *testing.B) { newRace(b, oneResource, 1).interleave(b, 45, nil) })
	b.Run("hundred", func(b *testing.B) {
		r := newRace(b, oneResource, 1)
		r.ordered("first", nil)
		for round := range 5 {
			r.time("ms/by-hand", func() { inParallel(100, 4, func(int) { r.byHand() }) })
			r.time("ms/cmpd",
				func() { inParallel(100, 4, func(i int) { r.ordered(fmt.Sprint("s", round, "-", i), nil) }) })
		}
		r.finish(b)
	})
}
