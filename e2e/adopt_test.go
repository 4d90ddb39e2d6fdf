package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/scans/awslist"
	. "cmpd/internal/server/servertest"
)

var (
	awsAction  = regexp.MustCompile(`(?:^\w+\.|[ &]Action=)(\w+)`)
	readAction = regexp.MustCompile(`^(Describe|List|Get)`)
)

// readOnlyMoto stands before moto, and fails the test on a call that would change something.
func readOnlyMoto(t *testing.T, m *moto) string {
	forward := httputil.NewSingleHostReverseProxy(Must(url.Parse(m.direct)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(Must(io.ReadAll(r.Body)))
		setBody(r, body)
		target := r.Header.Get("X-Amz-Target")
		action := awsAction.FindStringSubmatch(target + " " + body)
		if r.Method != http.MethodGet && r.Method != http.MethodHead && (action == nil || !readAction.MatchString(action[1])) {
			t.Errorf("this call is no read: %s %s %s %s", r.Method, r.RequestURI, target, body)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		if !strings.HasSuffix(target, ".ListQueues") {
			forward.ServeHTTP(w, r)
			return
		}
		// The provider imports only a URL that has AWS's form. It is never called, since the endpoint is this proxy.
		reply := httptest.NewRecorder()
		forward.ServeHTTP(reply, r)
		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		_, _ = io.WriteString(w,
			strings.ReplaceAll(reply.Body.String(), "http://"+r.Host, "https://sqs.eu-west-1.amazonaws.com"))
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// portrait gives a CI's class, object id, attributes and relations, one to a line.
func portrait(s *Server, id string) string {
	ci := s.Get("/cis/" + id)
	lines := []string{ci.Text("class") + " " + ci.Text("object_id")}
	for name, value := range ci.At("attributes").Any.(Object) {
		lines = append(lines, name+": "+jsonval.Text(value))
	}
	for _, relation := range s.Get("/cis/" + id + "/relations").List("items") {
		lines = append(lines, relation.Text("parent")+" "+relation.Text("type")+" "+relation.Text("child"))
	}
	slices.Sort(lines[1:])
	return strings.Join(lines, "\n")
}

// The adoption's order reports each CI anew, from what the provider has imported. So this also shows that a scan and
// Terraform make the same CI of a resource, and that each can be imported by the id which the scan has for it.
func TestPeerEachScannedAWSTypeIsAdoptedWithNoChange(t *testing.T) {
	s, m := startForAWS(t), startMoto(t)
	made := filepath.Join(t.TempDir(), "made")
	m.python(t, "testdata/byhand.py", made)
	s.Apply(fmt.Sprintf(`
{kind: Credential, name: key, type: aws, fields: {access_key: MAPPEDKEY, secret_key: %s}}
---
{kind: ServiceAccount, name: dev, cloud: aws, account_id: "123456789012", credential: key, locations: [eu-west-1],
  env: {AWS_ENDPOINT_URL: %[2]q, HTTP_PROXY: %[2]q, HTTPS_PROXY: %[2]q, AWS_EC2_METADATA_DISABLED: "true"}}`,
		awsCanary, readOnlyMoto(t, m)))
	Equal(t, s.Scan("dev").At("failures"), "[]")
	s.Hidden("canary-in-user-data", "canary-of-the-database", "canary-of-the-function", awsCanary)
	var ids []string
	scanned := map[string]string{}
	for _, ci := range s.Get("/cis?unowned=true&limit=200").List("items") {
		isIt := func(name string) bool {
			return strings.HasSuffix(ci.Text("object_id"), name) || ci.Text("name") == name
		}
		if slices.ContainsFunc(strings.Fields(string(Must(os.ReadFile(made)))), isIt) {
			ids = append(ids, ci.Text("id"))
			scanned[ci.Text("id")] = portrait(s, ci.Text("id"))
		}
	}

	// The order's own plan, after the template's last, is the stack's first.
	dir := filepath.Join(t.TempDir(), "shop")
	log := s.CLI(append([]string{"adopt", "--stack", "shop", "--write", dir}, ids...)...)
	Contains(t, log, "Plan: no resource changes")
	slices.Sort(ids)
	Equal(t, s.CIs("stack=shop", "id"), ValueOf(ids).String())
	Equal(t, slices.Compact(s.CIs("stack=shop", "resource_type")),
		ValueOf(slices.Sorted(slices.Values(awslist.Names()))).String())
	// On moto, the provider reads neither the subnet nor the addresses of a NAT gateway that it imports.
	nat := s.Get("/cis?stack=shop&class=cmdb_ci_nat_gateway").Text("items.0.id")
	needsOfNAT := regexp.MustCompile(`\n` + nat + ` Depends on.*`)
	for id, ofScan := range scanned {
		ofScan, ofStack := needsOfNAT.ReplaceAllString(ofScan, ""), needsOfNAT.ReplaceAllString(portrait(s, id), "")
		if id == nat {
			Contains(t, ofScan, strings.Split(ofStack, "\n")...)
		} else if ofStack != ofScan {
			t.Errorf("a scan has\n%s\n\nand a stack has\n%s", ofScan, ofStack)
		}
	}

	main := string(Must(os.ReadFile(filepath.Join(dir, "main.tf"))))
	Contains(t, main, `resource "aws_vpc" "shop_vpc"`, `resource "aws_subnet" "front_2"`, `"Lets $${them} in"`,
		"= aws_vpc.shop_vpc.id", "= [aws_security_group.web.id]", "= aws_iam_role.resize.arn")
	Lacks(t, "the template", main, "canary", "null", "tags_all", `"vpc-`, `"subnet-`, `"sg-`, "availability_zone_id")
	Lacks(t, "the log", log, "canary")

	// The stack now implies its VPC's default security group.
	const stillUnowned = "unowned=true&query=name!=default"
	unowned := s.CIs(stillUnowned, "id")
	scan := s.Scan("dev")
	Equal(t, []any{scan.At("failures").Any, scan.At("gone").Any}, "[[],0]")
	Equal(t, s.CIs(stillUnowned, "id"), ValueOf(unowned).String())
	Equal(t, s.Stack("shop").At("drifted"), "false")
}

func TestBrowserAdoptsTheResourcesThatAreTicked(t *testing.T) {
	s := Start(t)
	s.Apply(`{kind: ServiceAccount, name: wide, cloud: local, locations: [east, west]}`)
	for name, location := range map[string]string{"disk": "east", "net": "east", "far": "west"} {
		s.Cloud.MakeByHand(name, "<b>by hand</b>")
		s.Estate.Put(location, "thing", name, nil)
	}
	s.Scan("wide")
	b := newTab(s)
	b.signIn("olga", "operator")
	b.open("/cmdb/" + s.Get("/cis?search=disk").Text("items.0.id"))
	b.click("Adopt")
	b.see("wide, east", "wide, west")
	b.click("far")
	b.fill("Name or id", "net")
	b.click("Filter")
	b.until(`location.search.includes("search=net")`)
	b.click("net")
	b.fill("Stack name", "app")
	b.click("Adopt")
	b.see("stack is in one location")
	b.inspect("adopt")
	b.click("far")
	b.click("Preview the template")
	b.see("Adopt (preview) app", "Read the template")
	b.click("Adopt these CIs")
	b.click("Adopt")
	b.click("Read the template")
	b.see("<b>by hand</b>")
	b.inspect("adopted-template")
	Equal(t, s.CIs("stack=app", "address"), `["thing.disk","thing.net"]`)
}
