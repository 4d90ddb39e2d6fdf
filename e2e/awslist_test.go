package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cmpd/internal/creds"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/scans/awslist"
	"cmpd/internal/scans/listing"
	. "cmpd/internal/server/servertest"
)

// python runs a script whose boto3 calls moto's eu-west-1.
func (m *moto) python(t *testing.T, args ...string) {
	cmd := exec.CommandContext(t.Context(), tool(t, "aws/bin/python"), args...)
	cmd.Env = []string{
		"HOME=" + t.TempDir(), "AWS_ENDPOINT_URL=" + m.direct, "AWS_DEFAULT_REGION=eu-west-1",
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// interference answers a call in moto's place if it returns true. The call is its target, path and body as one text.
type interference func(w http.ResponseWriter, r *http.Request, call string) bool

// listThrough lists a type in eu-west-1 through a proxy.
func listThrough(t *testing.T, m *moto, resourceType string, interfere interference) (listing.Result, error) {
	forward := httputil.NewSingleHostReverseProxy(Must(url.Parse(m.direct)))
	var turns sync.Mutex
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turns.Lock()
		defer turns.Unlock()
		body := string(Must(io.ReadAll(r.Body)))
		setBody(r, body)
		if interfere == nil || !interfere(w, r, r.Header.Get("X-Amz-Target")+" "+r.RequestURI+" "+body) {
			forward.ServeHTTP(w, r)
		}
	}))
	defer proxy.Close()
	account := &creds.Account{AccountID: "123456789012", Env: map[string]string{
		"AWS_ENDPOINT_URL": proxy.URL, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
	}}
	return awslist.Lister{FirstPause: time.Millisecond}.List(t.Context(), listing.Request{
		Type:   listing.Type{Name: resourceType},
		Access: creds.Access{Account: account, Mapping: &creds.Mapping{}, Location: "eu-west-1"},
	})
}

func setBody(r *http.Request, body string) {
	r.Body, r.ContentLength = io.NopCloser(bytes.NewBufferString(body)), int64(len(body))
}

func idsOf(result listing.Result) (ids []string) {
	for _, resource := range result.Resources {
		ids = append(ids, resource.ID[strings.LastIndexAny(resource.ID, ":/")+1:])
	}
	slices.Sort(ids)
	return ids
}

// refusing answers the calls that match with an error, in the protocol of each.
func refusing(pattern string, status int, code string) interference {
	return func(w http.ResponseWriter, r *http.Request, call string) bool {
		if !regexp.MustCompile(pattern).MatchString(call) {
			return false
		}
		w.WriteHeader(status)
		switch {
		case r.Header.Get("X-Amz-Target") != "" || strings.HasPrefix(r.URL.Path, "/20"):
			fmt.Fprintf(w, `{"__type": "com.amazonaws#%s", "message": "No."}`, code)
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, "<Error><Code>%s</Code><Message>No.</Message></Error>", code)
		default:
			fmt.Fprintf(w, "<R><Error><Code>%s</Code><Message>No.</Message></Error></R>", code)
		}
		return true
	}
}

func TestAWSListsEachTypeAndIsCompleteOnlyIfItReadAll(t *testing.T) {
	m := startMoto(t)
	m.python(t, "testdata/estate.py")
	t.Run("attributes", func(t *testing.T) { checkListedAttributes(t, m) })
	t.Run("pages", func(t *testing.T) { checkListedPages(t, m) })
	t.Run("failures", func(t *testing.T) { checkFailedListings(t, m) })
}

func checkListedAttributes(t *testing.T, m *moto) {
	// What the one resource of each type that has the tag must have, as patterns.
	want := map[string]map[string]string{
		"aws_vpc":              {"cidr_block": "10.9.0.0/16", "arn": "arn:aws:ec2:eu-west-1:123456789012:vpc/vpc-.+"},
		"aws_subnet":           {"vpc_id": "vpc-.+", "availability_zone": "eu-west-1a", "region": "eu-west-1"},
		"aws_security_group":   {"vpc_id": "vpc-.+", "name": "web", "description": "Web"},
		"aws_internet_gateway": {"vpc_id": "vpc-.+"},
		"aws_nat_gateway":      {"subnet_id": "subnet-.+", "allocation_id": "eipalloc-.+"},
		"aws_instance": {
			"instance_state": "running", "instance_type": "t3.micro", "subnet_id": "subnet-.+",
			"vpc_security_group_ids.0": "sg-.+", "root_block_device.0.volume_id": "vol-.+",
		},
		"aws_ebs_volume":      {"size": "20", "type": "gp3", "encrypted": "false"},
		"aws_eip":             {"id": "eipalloc-.+", "public_ip": "[0-9.]+"},
		"aws_lb":              {"name": "first", "subnets.1": "subnet-.+", "load_balancer_type": "application"},
		"aws_s3_bucket":       {"arn": "arn:aws:s3:::first", "region": "eu-west-1"},
		"aws_db_instance":     {"id": "db-.+", "multi_az": "true", "allocated_storage": "30", "port": "5432"},
		"aws_rds_cluster":     {"engine": "aurora-postgresql", "arn": ".+:cluster:first"},
		"aws_dynamodb_table":  {"arn": ".+:table/first"},
		"aws_sqs_queue":       {"name": "first", "arn": "arn:aws:sqs:eu-west-1:123456789012:first"},
		"aws_sns_topic":       {"name": "first"},
		"aws_lambda_function": {"role": ".+:role/second", "memory_size": "128", "vpc_config.0.subnet_ids.0": "subnet-.+"},
		"aws_iam_role":        {"arn": "arn:aws:iam::123456789012:role/first", "region": ""},
	}
	all := map[string][]string{
		"aws_s3_bucket": {"first", "second"}, "aws_rds_cluster": {"first", "second"},
		"aws_db_instance": {"first", "member", "second"},
	}
	lister := awslist.Lister{MappingOf: func(_ context.Context, cloud string) (*creds.Mapping, error) {
		return &creds.Mapping{Provider: []string{cloud}}, nil
	}}
	Equal(t, len(Must(lister.Types(t.Context(), &creds.Account{Cloud: "google"}))), "0")
	types := Must(lister.Types(t.Context(), &creds.Account{Cloud: "aws"}))
	Equal(t, len(types), fmt.Sprint(len(want)))
	for _, listed := range types {
		result, err := listThrough(t, m, listed.Name, nil)
		text := fmt.Sprint(result.Resources)
		if err != nil || !result.Complete || strings.Contains(text, "canary") {
			t.Errorf("%s: %v, complete: %v, %s", listed.Name, err, result.Complete, text)
		}
		if ids, ok := all[listed.Name]; ok {
			Equal(t, idsOf(result), jsonval.Text(ids))
		}
		checkWholes(t, listed.Name, result)
		tagged := slices.DeleteFunc(result.Resources, func(r driver.Resource) bool {
			return jsonval.At(r.Attributes, "tags_all.team") != "a & b"
		})
		if len(tagged) != 1 {
			t.Errorf("%d of %s have the tag: %s", len(tagged), listed.Name, text)
			continue
		}
		for path, pattern := range want[listed.Name] {
			got := jsonval.Text(cmp.Or(jsonval.At(tagged[0].Attributes, path), ""))
			if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
				t.Errorf("%s has the %s %q, want %s", listed.Name, path, got, pattern)
			}
		}
	}
}

// checkWholes expects one of each default security group. Moto says of every volume that it is kept on termination.
func checkWholes(t *testing.T, listed string, result listing.Result) {
	prefix := map[string]string{"aws_security_group": "vpc-"}[listed]
	if (prefix == "") != (len(result.Wholes) == 0) {
		t.Errorf("%s has the wholes %v", listed, result.Wholes)
	}
	for _, r := range result.Resources {
		whole, isPart := result.Wholes[r.ID]
		if isPart && (!strings.HasPrefix(whole, prefix) || jsonval.At(r.Attributes, "tags_all.team") != nil) {
			t.Errorf("%s comes with %s", r.ID, whole)
		}
	}
}

// checkListedPages has moto give one resource to a page, in the services where it can.
func checkListedPages(t *testing.T, m *moto) {
	for _, c := range []struct{ resourceType, action, old, paged string }{
		{"aws_lb", "DescribeLoadBalancers", "Action=", "PageSize=1&Action="},
		{"aws_db_instance", "DescribeDBInstances", "Action=", "MaxRecords=1&Action="},
		{"aws_iam_role", "ListRoles", "Action=", "MaxItems=1&Action="},
		{"aws_dynamodb_table", "ListTables", "}", `,"Limit":1}`},
	} {
		whole, pages, failAt := Must(listThrough(t, m, c.resourceType, nil)), 0, 0
		oneToAPage := func(w http.ResponseWriter, r *http.Request, call string) bool {
			if !strings.Contains(call, c.action) {
				return false
			}
			body := strings.Replace(string(Must(io.ReadAll(r.Body))), c.old, c.paged, 1)
			setBody(r, strings.Replace(body, "{,", "{", 1))
			pages++
			return pages == failAt && refusing("", 400, "InvalidClientTokenId")(w, r, call)
		}
		paged, err := listThrough(t, m, c.resourceType, oneToAPage)
		if err != nil || !paged.Complete || pages < 2 || !slices.Equal(idsOf(paged), idsOf(whole)) {
			t.Errorf("%s in %d pages is %v, complete: %v, %v", c.resourceType, pages, idsOf(paged), paged.Complete, err)
		}
		pages, failAt = 0, 2
		if cut, err := listThrough(t, m, c.resourceType, oneToAPage); err == nil || cut.Complete || len(cut.Resources) != 1 {
			t.Errorf("%s without its second page is %v, complete: %v, %v", c.resourceType, idsOf(cut), cut.Complete, err)
		}
	}
}

func checkFailedListings(t *testing.T, m *moto) {
	twice := func(interfere interference) interference {
		calls := 0
		return func(w http.ResponseWriter, r *http.Request, call string) bool {
			calls++
			return calls <= 2 && interfere(w, r, call)
		}
	}
	answering := func(body string, missing int) interference {
		return func(w http.ResponseWriter, _ *http.Request, _ string) bool {
			w.Header().Set("Content-Length", fmt.Sprint(len(body)+missing))
			fmt.Fprint(w, body)
			return true
		}
	}
	const both = `["first","second"]`
	for _, c := range []struct {
		resourceType string
		interfere    interference
		ids, failure string
	}{
		{"aws_sns_topic", twice(refusing("", 400, "Throttled")), both, ""},
		{"aws_sqs_queue", twice(refusing("", 400, "RequestThrottled")), both, ""},
		{"aws_s3_bucket", twice(refusing("", 503, "SlowDown")), both, ""},
		{"aws_rds_cluster", twice(refusing("", 502, "")), both, ""},
		{"aws_rds_cluster", twice(answering("<DescribeDB", 9)), both, ""},
		{"aws_vpc", refusing("", 503, "RequestLimitExceeded"), "null",
			"AWS answered ec2:DescribeVpcs with RequestLimitExceeded: No. (tried 7 times)"},
		{"aws_vpc", refusing("", 403, "UnauthorizedOperation"), "null", "with UnauthorizedOperation: No."},
		{"aws_lambda_function", refusing("", 403, "AccessDeniedException"), "null", "lambda:ListFunctions with AccessDenied"},
		{"aws_lambda_function", refusing("/tags/", 429, "TooManyRequestsException"), "null", "tried 7 times"},
		{"aws_s3_bucket", refusing(`/first\?tagging`, 403, "AccessDenied"), both, "first: AWS answered s3:GetBucketTagging"},
		{"aws_iam_role", refusing("ListRoleTags", 403, "AccessDenied"), both, "2 of 2 were denied"},
		{"aws_dynamodb_table", refusing("DescribeTable.*first", 400, "AccessDeniedException"), `["second"]`, "first: "},

		{"aws_s3_bucket", refusing("/first", 404, "NoSuchBucket"), `["second"]`, ""},
		{"aws_iam_role", refusing("RoleName=first", 404, "NoSuchEntity"), `["second"]`, ""},
		{"aws_sqs_queue", refusing("/first", 400, "QueueDoesNotExist"), `["second"]`, ""},
		{"aws_dynamodb_table", refusing("DescribeTable.*first", 400, "ResourceNotFoundException"), `["second"]`, ""},
		{"aws_dynamodb_table", refusing("ListTags", 400, "ResourceNotFoundException"), both, ""},

		{"aws_vpc", answering("<html>Sign in</html>", 0), "null", "not AWS's answer"},
		{"aws_s3_bucket", answering("<html>Sign in</html>", 0), "null", "not AWS's answer"},
		{"aws_sqs_queue", answering("<html>Sign in</html>", 0), "null", "reading the answer"},
		{"aws_vpc", answering("<DescribeVpcsResponse><vpcSet>", 0), "null", "reading the answer"},
		{"aws_vpc", answering("<DescribeVpcsResponse><nextToken>a</nextToken><vpcSet><item><vpcId>v</vpcId></item>"+
			"</vpcSet></DescribeVpcsResponse>", 0), `["v"]`, "go round in a circle"},
	} {
		result, err := listThrough(t, m, c.resourceType, c.interfere)
		if jsonval.Text(idsOf(result)) != c.ids || result.Complete != (c.failure == "") ||
			(err == nil) != (c.failure == "") || !strings.Contains(fmt.Sprint(err), c.failure) {
			t.Errorf("%s is %v, complete: %v, %v; want %s, %s", c.resourceType, idsOf(result), result.Complete, err, c.ids, c.failure)
		}
	}
}
