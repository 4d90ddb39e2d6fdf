package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"cmpd/internal/platform/postgres/pgtest"
	. "cmpd/internal/server/servertest"
)

// stsFront stands before moto, which checks no session token, and notes what cmpd and the provider ask.
type stsFront struct {
	url string
	mu  sync.Mutex
	// asked holds the calls of STS that cmpd made.
	asked, tokens []string
	tokenless     int
	// life, if set, is how long the keys of a role last. moto's own last for ever.
	life   time.Duration
	expiry map[string]time.Time
}

func startSTSFront(t *testing.T, m *moto) *stsFront {
	f, forward := &stsFront{}, httputil.NewSingleHostReverseProxy(Must(url.Parse(m.url)))
	f.expiry, forward.ModifyResponse = map[string]time.Time{}, f.shortenLife
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := Must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		form, _ := url.ParseQuery(string(body))
		f.mu.Lock()
		if token := r.Header.Get("X-Amz-Security-Token"); token != "" {
			f.tokens = append(f.tokens, token)
		} else if strings.Contains(r.UserAgent(), "Terraform") {
			f.tokenless++
		} else {
			f.asked = append(f.asked, strings.TrimSpace(strings.Join(
				[]string{form.Get("Action"), form.Get("RoleSessionName"), form.Get("ExternalId"),
					form.Get("DurationSeconds")}, " ")))
		}
		expiry, expires := f.expiry[r.Header.Get("X-Amz-Security-Token")]
		f.mu.Unlock()
		if expires && time.Now().After(expiry) {
			http.Error(w, "<Response><Errors><Error><Code>AuthFailure</Code><Message>The keys have expired.</Message></Error></Errors></Response>", http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	f.url = front.URL
	return f
}

var (
	sessionToken = regexp.MustCompile(`<SessionToken>(.*?)<`)
	expiration   = regexp.MustCompile(`<Expiration>.*?<`)
)

func (f *stsFront) shortenLife(reply *http.Response) error {
	body, err := io.ReadAll(reply.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	if token := sessionToken.FindSubmatch(body); token != nil && f.life > 0 {
		f.expiry[string(token[1])] = time.Now().Add(f.life)
		body = expiration.ReplaceAll(body, []byte("<Expiration>"+time.Now().Add(f.life).UTC().Format(time.RFC3339)+"<"))
	}
	reply.Body = io.NopCloser(bytes.NewReader(body))
	reply.Header.Set("Content-Length", fmt.Sprint(len(body)))
	return err
}

func TestPeerARunOutlastsItsRolesKeys(t *testing.T) {
	s := startForAWS(t)
	front := startSTSFront(t, startMoto(t))
	// Keys are renewed at half their life. On a busy machine, moto can take many seconds to answer.
	front.life = 30 * time.Second
	s.Apply(`{kind: Credential, name: base, type: aws, fields: {access_key: BASEKEY, secret_key: canary-base-secret}}
---
{kind: ServiceAccount, name: prod, cloud: aws, account_id: "210987654321", locations: [eu-west-1], credential: base,
  role: {arn: "arn:aws:iam::210987654321:role/cmpd"}, env: {AWS_ENDPOINT_URL: "` + front.url + `"}}`)
	s.Publish("slow", Write(t, "main.tf", `
variable "id" {}
variable "secret" {}
provider "aws" {
  access_key = var.id
  secret_key = var.secret
}
resource "aws_vpc" "first" {
  cidr_block = "10.7.0.0/16"
  provisioner "local-exec" { command = "sleep 31" }
}
resource "aws_subnet" "later" {
  vpc_id     = aws_vpc.first.id
  cidr_block = "10.7.1.0/24"
}`), "accounts: [prod]")
	s.Order("slow", "s", nil, "succeeded")
	Equal(t, []any{len(s.CIs("stack=s", "class")), len(front.take()) > 1}, "[2,true]")
	s.Hidden("canary-", front.tokens[len(front.tokens)-1])
}

func (f *stsFront) take() (asked []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	asked, f.asked = append([]string{}, f.asked...), nil
	return asked
}

const keyedTemplate = `
variable "id" {}
variable "secret" {}
provider "aws" {
  access_key = var.id
  secret_key = var.secret
}
resource "aws_vpc" "it" {
  cidr_block = "10.7.0.0/16"
  provisioner "local-exec" { command = "echo keys=$AWS_ACCESS_KEY_ID,$AWS_SECRET_ACCESS_KEY,$AWS_SESSION_TOKEN" }
}
module "inner" {
  source = "./inner"
  id     = var.inner_id
  secret = var.inner_secret
}
variable "inner_id" {}
variable "inner_secret" {}
output "inner" { value = module.inner.account }`

const keyedModule = `
variable "id" {}
variable "secret" {}
provider "aws" {
  alias      = "inner"
  access_key = var.id
  secret_key = var.secret
}
data "aws_caller_identity" "me" { provider = aws.inner }
output "account" { value = data.aws_caller_identity.me.account_id }`

func TestPeerAWSRolesAndAnotherAccountsKey(t *testing.T) {
	t.Parallel()
	m, s := startMoto(t), NewProcess(t, "--offline", "--provider-dir", tool(t, "aws/plugins"))
	s.DatabaseURL = pgtest.URL(t)
	storeAWSProvider(s)
	s.Env = []string{"AWS_ACCESS_KEY_ID=WORKERKEY", "AWS_SECRET_ACCESS_KEY=canary-of-the-worker",
		"AWS_EC2_METADATA_DISABLED=true", "HOME=" + t.TempDir()}
	s.Launch()
	front := startSTSFront(t, m)
	account := func(name, id, rest string) {
		s.Apply(fmt.Sprintf("{kind: ServiceAccount, name: %s, cloud: aws, account_id: %q, locations: [eu-west-1], env: {AWS_ENDPOINT_URL: %q}, %s}", name, id, front.url, rest))
	}
	const (
		own, other = "123456789012", "210987654321"
		role       = "role: {arn: 'arn:aws:iam::210987654321:role/cmpd', external_id: acme-7, duration: 2h}"
		mismatch   = "its account_id is 210987654321, but the credential base signs in to the AWS account 123456789012"
	)
	s.Apply("{kind: Credential, name: base, type: aws, fields: {access_key: BASEKEY, secret_key: canary-base-secret}}")
	account("prod", other, "credential: base, "+role)
	s.Publish("net", Write(t, "main.tf", keyedTemplate, "inner/main.tf", keyedModule))
	Contains(t, s.OrderLog(s.Order("net", "net", nil, "succeeded")), "assumed-role/cmpd/cmpd-order-1",
		"keys=(sensitive),(sensitive),(sensitive)", "the AWS keys are not renewed in this run")
	Equal(t, front.take(), `["AssumeRole cmpd-order-1 acme-7 7200"]`)
	Equal(t, s.Stack("net").At("outputs.inner"), other)
	Contains(t, m.vpcsOf(other, "eu-west-1"), "10.7.0.0/16")
	Contains(t, s.CLI("credential", "test", "base"), "passed     account prod",
		"and becomes arn:aws:sts::210987654321:assumed-role/cmpd/cmpd-test")

	// Without its role, the key is another account's.
	account("prod", other, "credential: base")
	order := s.Operate("net", Object{"operation": "DeleteStack"}, "failed")
	Contains(t, order.Text("error"), "the account prod", mismatch)
	Equal(t, len(order.List("steps")), "0")
	Equal(t, s.CIs("stack=net", "class"), `["cmdb_ci_network"]`)
	account("dev", own, "credential: base")
	said, _, code := s.Run("", "credential", "test", "base")
	Contains(t, fmt.Sprint(code, " ", said), "1 ", "passed     account dev", "failed     account prod: "+mismatch)
	s.CLI("credential", "test", "base", "--account", "dev")

	// A further account is checked too, and a key that has passed is not asked about again.
	s.Publish("two", Write(t, "main.tf", "provider \"aws\" {}\nprovider \"aws\" { alias = \"far\" }"))
	front.take()
	for _, calls := range []string{"2", "1"} {
		request := Object{"item": "two", "stack": "two-" + calls, "account": "dev",
			"providers": Object{"aws.far": Object{"account": "prod"}}}
		Contains(t, s.Await(s.Expect(202, "POST /orders", request).Value, "failed").Text("error"), mismatch)
		Equal(t, len(front.take()), calls)
	}

	m.takeSigners()
	account("prod", other, "worker_identity: true, "+role)
	s.Destroy("net")
	Contains(t, strings.Join(m.takeSigners(), ","), "WORKERKEY in eu-west-1")
	if strings.Contains(m.vpcsOf(other, "eu-west-1"), "10.7.0.0/16") {
		t.Error("moto still has the VPC")
	}
	front.mu.Lock()
	defer front.mu.Unlock()
	Equal(t, front.tokenless, "0")
	s.Hidden("canary-", front.tokens[0], front.tokens[len(front.tokens)-1])
}
