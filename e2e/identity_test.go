package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	. "cmpd/internal/server/servertest"
)

const awaitsNewToken = `
variable "dir" {}
resource "terraform_data" "it" {
  provisioner "local-exec" {
    command = <<-END
      cp "$CMPD_IDENTITY_TOKEN_FILE" ${var.dir}/copy && mv ${var.dir}/copy ${var.dir}/first
      while [ "$(cat "$CMPD_IDENTITY_TOKEN_FILE")" = "$(cat ${var.dir}/first)" ]; do sleep 0.1; done
      cp "$CMPD_IDENTITY_TOKEN_FILE" ${var.dir}/second
      echo "tokens: $(cat ${var.dir}/first) $(cat ${var.dir}/second) in $CMPD_IDENTITY_TOKEN_FILE"
    END
  }
}`

func TestARunsTokenVerifiesAndIsRenewedOnAWorkerAnAgentAndAHost(t *testing.T) {
	s := StartProcess(t, "--workers", "0")
	link := s.BecomeIssuer()
	worker := s.Another()
	worker.IsWorker = true
	worker.Launch()
	s.AgentProcess(s.URL, s.UsePool("dc")).Launch()
	places := map[string]string{"near": "", "far": "agent_pool: dc", "hosted": ""}
	dirs := map[string]string{}
	for name := range places {
		dirs[name] = t.TempDir()
		s.Publish(name, Write(t, "main.tf", awaitsNewToken))
	}
	runOnHost(s, "hosted", startHost(t))

	var orders []Value
	token := func(account, which string) string {
		return string(Must(os.ReadFile(filepath.Join(dirs[account], which))))
	}
	for account, more := range places {
		s.Apply(fmt.Sprintf("{kind: ServiceAccount, name: %s, cloud: local, workload_identity: {audience: vault}, %s}", account, more))
		order := s.Expect(202, "POST /orders",
			Object{"item": account, "stack": account + "-1", "account": account, "parameters": Object{"dir": dirs[account]}}).Value
		Eventually(t, "the run has its token", func() bool { return Exists(filepath.Join(dirs[account], "first")) })
		claims := Must(link.Verify(s, token(account, "first"), "vault"))
		Equal(t, []string{claims.Text("sub"), claims.Text("order"), claims.Text("stack_id")}, fmt.Sprintf(
			`["account:%s:item:%[1]s:stack:%[1]s-1:access:write",%q,%q]`, account, order.Text("number"), order.Text("stack_id")))
		orders = append(orders, order)
	}
	s.CLI("signing-key", "rotate", "--immediately")
	for _, order := range orders {
		Contains(t, s.OrderLog(s.Await(order, "succeeded")), "tokens: (sensitive) (sensitive) in /")
	}
	for account := range dirs {
		Equal(t, Must(link.Verify(s, token(account, "second"), "vault")).At("account"), account)
		if _, err := link.Verify(s, token(account, "first"), "vault"); err == nil {
			t.Error("the token of a withdrawn key verifies")
		}
		s.Hidden(token(account, "first"), token(account, "second"))
	}
}

// signIns notes what a cloud of the test's was shown.
type signIns struct {
	mu   sync.Mutex
	seen []string
}

// add notes the subject of a token, or why it is no good.
func (n *signIns) add(s *Server, link *Link, token, audience, as string) {
	claims, err := link.Verify(s, token, audience)
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil {
		n.seen = append(n.seen, err.Error())
	} else {
		n.seen = append(n.seen, as+" "+claims.Text("sub"))
	}
}

func (n *signIns) take() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	seen := slices.Compact(slices.Sorted(slices.Values(n.seen)))
	n.seen = nil
	return strings.Join(seen, "\n")
}

// trustingAWS stores accounts that sign in to moto, which checks no token, through a front that does.
func trustingAWS(s *Server, m *moto, more string, accounts map[string]string) *signIns {
	link, seen, forward := s.BecomeIssuer(), &signIns{}, httputil.NewSingleHostReverseProxy(Must(url.Parse(m.url)))
	front := NewService(s.T, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := Must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		if form, _ := url.ParseQuery(string(body)); form.Get("Action") == "AssumeRoleWithWebIdentity" {
			seen.add(s, link, form.Get("WebIdentityToken"), "sts.amazonaws.com", filepath.Base(form.Get("RoleArn")))
		}
		forward.ServeHTTP(w, r)
	}))
	// The front is the proxy too, so that a call which misses the endpoint fails there.
	for name, id := range accounts {
		s.Apply(fmt.Sprintf(`{kind: ServiceAccount, name: %s, cloud: aws, account_id: %q, locations: [eu-west-1],
			workload_identity: {role: "arn:aws:iam::%[2]s:role/writer", read_role: "arn:aws:iam::%[2]s:role/reader"},
			env: {AWS_ENDPOINT_URL: %q, AWS_EC2_METADATA_DISABLED: "true", HTTPS_PROXY: %[3]q}, %s}`, name, id, front.URL, more))
	}
	return seen
}

// previewAndApply orders a stack from its preview. It gives who signed in for each, and the order.
func previewAndApply(s *Server, seen *signIns, request Object) (previewing, applying string, order Value) {
	request["preview"] = true
	preview := s.Await(s.Expect(202, "POST /orders", request).Value, "succeeded")
	previewing = seen.take()
	request = Object{"item": request["item"], "from_preview": preview.Text("id")}
	order = s.Await(s.Expect(202, "POST /orders", request).Value, "succeeded")
	Contains(s.T, s.OrderLog(order), "Taking the saved plan.")
	return previewing, seen.take(), order
}

func TestPeerTheAWSProviderSignsInWithNoKey(t *testing.T) {
	s, m := startForAWS(t), startMoto(t)
	seen := trustingAWS(s, m, "", map[string]string{"dev": "123456789012", "prod": "210987654321"})
	s.Publish("net", Write(t, "main.tf", `
variable "id" { default = "replace-me" }
variable "secret" {}
provider "aws" {
  access_key = var.id
  secret_key = var.secret
}
provider "aws" {
  alias      = "far"
  access_key = var.id
  secret_key = var.secret
}
resource "aws_vpc" "near" { cidr_block = "10.7.0.0/16" }
resource "aws_vpc" "far" {
  provider   = aws.far
  cidr_block = "10.8.0.0/16"
}`))
	previewing, applying, order := previewAndApply(s, seen,
		Object{"item": "net", "stack": "s", "account": "dev", "providers": Object{"aws.far": Object{"account": "prod"}}})
	Equal(t, previewing, "reader account:dev:item:net:stack:s:access:read\nreader account:prod:item:net:stack:s:access:read")
	Equal(t, applying, "writer account:dev:item:net:stack:s:access:write\nwriter account:prod:item:net:stack:s:access:write")
	Contains(t, s.OrderLog(order), "assumed-role/writer/cmpd-order-2")
	Contains(t, m.vpcsOf("123456789012", "eu-west-1"), "10.7.0.0/16")
	Contains(t, m.vpcsOf("210987654321", "eu-west-1"), "10.8.0.0/16")
	for _, signer := range m.takeSigners() {
		Contains(t, signer, "ASIA")
	}
}

func TestCloudFormationTradesItsTokenThroughTheAccountsPool(t *testing.T) {
	s := StartProcess(t)
	token := s.UsePool("dc")
	seen := trustingAWS(s, startMoto(t), "agent_pool: dc", map[string]string{"dev": "123456789012"})
	s.AgentProcess(s.URL, token).Launch()
	s.CLI("publish", filepath.Join(Write(t, "queue.yaml", "Resources: {Jobs: {Type: 'AWS::SQS::Queue'}}"), "queue.yaml"))
	previewing, applying, _ := previewAndApply(s, seen, Object{"item": "queue", "stack": "s", "account": "dev"})
	Equal(t, previewing, "reader account:dev:item:queue:stack:s:access:read")
	Equal(t, applying, "writer account:dev:item:queue:stack:s:access:write")
	Equal(t, s.CIs("stack=s", "address"), `["Jobs"]`)
}
