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
	var ids []string
	for _, ci := range s.Get("/cis?unowned=true&limit=200").List("items") {
		isIt := func(name string) bool {
			return strings.HasSuffix(ci.Text("object_id"), name) || ci.Text("name") == name
		}
		if slices.ContainsFunc(strings.Fields(string(Must(os.ReadFile(made)))), isIt) {
			ids = append(ids, ci.Text("id"))
		}
	}

	// The order's own plan, after the template's last, is the stack's first.
	dir := filepath.Join(t.TempDir(), "shop")
	log := s.CLI(append([]string{"adopt", "--stack", "shop", "--write", dir}, ids...)...)
	Contains(t, log, "Plan: no resource changes")
	slices.Sort(ids)
	Equal(t, s.CIs("stack=shop", "id"), ValueOf(ids).String())
	Equal(t, strings.Join(slices.Compact(s.CIs("stack=shop", "resource_type")), " "),
		"aws_db_instance aws_dynamodb_table aws_ebs_volume aws_eip aws_iam_role aws_instance aws_internet_gateway "+
			"aws_lambda_function aws_lb aws_nat_gateway aws_s3_bucket aws_security_group aws_sns_topic aws_sqs_queue "+
			"aws_subnet aws_vpc")

	main := string(Must(os.ReadFile(filepath.Join(dir, "main.tf"))))
	Contains(t, main, `resource "aws_vpc" "shop_vpc"`, `resource "aws_subnet" "front_2"`, `"Lets $${them} in"`,
		"= aws_vpc.shop_vpc.id", "= [aws_security_group.web.id]", "= aws_iam_role.resize.arn")
	Lacks(t, "the template", main, "canary", "null", "tags_all", `"vpc-`, `"subnet-`, `"sg-`, "availability_zone_id")
	Lacks(t, "the log", log, "canary")

	unowned := s.CIs("unowned=true", "id")
	s.Scan("dev")
	Equal(t, s.CIs("unowned=true", "id"), ValueOf(unowned).String())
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
	b.fill("Stack name", "app")
	b.click("Adopt")
	b.click("Read the template")
	b.see("<b>by hand</b>")
	b.inspect("adopted-template")
	Equal(t, s.CIs("stack=app", "address"), `["thing.disk","thing.net"]`)
}
