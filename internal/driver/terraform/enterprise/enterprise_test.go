package enterprise_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-tfe"

	. "cmpd/internal/server/servertest"
)

func start(t *testing.T) (*standIn, *Server) {
	t.Parallel()
	hcp := newStandIn(t)
	return hcp, hcp.serve()
}

func TestTheServicesOwnPoliciesStopARun(t *testing.T) {
	hcp, s := start(t)
	s.Order("app", "app", nil, "succeeded")
	breakPolicy := func(how string) { hcp.change(func() { hcp.policy = how }) }

	breakPolicy("hard_failed")
	Contains(t, s.Update("app", Object{"text": "two"}, "failed").Text("error"), "the service has stopped the run", "tags/owner")
	s.Operate("app", Object{"operation": "CheckDrift"}, "succeeded")
	breakPolicy("task_failed")
	failure := s.Update("app", Object{"text": "two"}, "failed").Text("error")
	Contains(t, failure, "mandatory run task scanner has failed: an open port", "policy regions of company has failed: Only Europe.")
	Lacks(t, "the error", failure, "sizes")

	breakPolicy("soft_failed")
	Contains(t, s.OrderLog(s.Preview("app", Object{"text": "two"})), "tags/owner", "somebody has to override")
	awaitOverride := func(then string) Value {
		order := s.Expect(202, "POST /stacks/app/orders", Object{"operation": "UpdateStack", "parameters": Object{"text": "two"}}).Value
		awaitLog(s, order, "until somebody overrides or discards it")
		if then == "" {
			s.Expect(202, "POST /orders/"+order.Text("id")+"/cancel", nil)
		} else {
			hcp.change(func() { hcp.runs[len(hcp.runs)-1].status = then })
		}
		return order
	}
	s.Await(awaitOverride(""), "cancelled")
	Contains(t, s.Await(awaitOverride("discarded"), "failed").Text("error"), "was discarded in the service")
	once(t, s.OrderLog(s.Await(awaitOverride("policy_checked"), "succeeded")), "tags/owner")
	Equal(t, hcp.statuses(), `["applied","errored","errored","discarded","discarded","applied"]`)
}

func TestAThrottledOrFailingServiceIsWaitedFor(t *testing.T) {
	hcp, s := start(t)
	var calls atomic.Int32
	hcp.fail(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch n := calls.Add(1); {
		case n <= 8 || n%7 == 0:
			// At a value that is no number, go-tfe would end the process.
			w.Header().Set("X-RateLimit-Reset", []string{"0.001", "soon"}[n%2])
			w.WriteHeader(http.StatusTooManyRequests)
		case n%11 == 0:
			w.WriteHeader(http.StatusBadGateway)
		default:
			next.ServeHTTP(w, r)
		}
	})
	once(t, s.OrderLog(s.Order("app", "app", nil, "succeeded")), "limits the rate of calls; trying again")
	Equal(t, hcp.statuses(), `["applied"]`)
	s.Destroy("app")
}

func TestARunThatIsLostFromSightIsFoundByTheNextOrder(t *testing.T) {
	hcp, s := start(t)
	order := s.Place("app", "app", Object{"slow": "yes"})
	awaitLog(s, order, "slow: Creating...")
	hcp.fail(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusUnauthorized) })
	Contains(t, s.Await(order, "failed").Text("error"), "refuses the token", "may still be going on")

	// A workspace that the token can't see is not taken for one that is gone.
	hcp.fail(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/workspaces/") {
			w.WriteHeader(http.StatusNotFound)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	for _, operation := range []string{"UpdateStack", "DeleteStack"} {
		Contains(t, s.Operate("app", Object{"operation": operation}, "failed").Text("error"), "cmpd makes no other in its place")
	}

	hcp.fail(nil)
	destroy := s.Expect(202, "POST /stacks/app/orders", Object{"operation": "DeleteStack"}).Value
	awaitLog(s, destroy, "waits for its turn")
	hcp.finishSlow()
	hcp.change(func() { hcp.advance(hcp.runs[0]) })
	s.Await(destroy, "succeeded")
	hcp.change(func() { Equal(t, []any{len(hcp.all), hcp.runs[1].status}, `[0,"applied"]`) })
}

func TestAStrangersWorkspaceIsNotTakenOver(t *testing.T) {
	hcp, s := start(t)
	hcp.fail(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, name, ok := strings.Cut(r.URL.Path, "/acme/workspaces/"); ok {
			hcp.fail(nil)
			Must(hcp.api.Workspaces.Create(t.Context(), "acme", tfe.WorkspaceCreateOptions{Name: &name}))
		}
		next.ServeHTTP(w, r)
	})
	Contains(t, s.Order("app", "app", nil, "failed").Text("error"), "was not made for this stack")
	Equal(t, []int{len(hcp.variables()), len(hcp.statuses())}, "[0,0]")
}

func TestAnEngineThatHidesNoSecretsAppliesNothing(t *testing.T) {
	hcp, s := start(t)
	hcp.change(func() { hcp.engineVersion = "1.5.7" })
	Contains(t, s.Order("app", "app", nil, "failed").Text("error"), "terraform 1.5.7", "1.8 or later")
	Equal(t, hcp.statuses(), `["discarded"]`)
	s.Destroy("app")
	Equal(t, len(hcp.workspaces()), "0")
}

func TestOnlyTheTemplatesOwnFilesAndItsMappedCredentialsGoToTheService(t *testing.T) {
	hcp, s := start(t)
	s.Apply(hcp.provider(Write(t, "other/main.tf", "", "app/main.tf", template+`provider "aws" { access_key = var.text }`)) + `
---
{kind: Credential, name: key, type: key, fields: {password: key-of-the-cloud}}
---
{kind: CredentialMapping, name: cloud, provider: aws, block: Local Datacenter, arguments: {access_key: credential.password}, env: {KEY: credential.password}}
---
{kind: ServiceAccount, name: cloud, cloud: cloud, account_id: one, credential: key, locations: [here]}
---
{kind: CatalogItem, name: app, config_provider: hcp, template: app, accounts: [cloud], provider_versions: {aws: "~> 6.0"}}`)
	s.Order("app", "app", nil, "succeeded")
	Contains(t, fmt.Sprint(hcp.variables()), "KEY=*")
	Lacks(t, "the variables", fmt.Sprint(hcp.variables()), "key-of-the-cloud")
	files := hcp.uploadedTo(hcp.onlyWorkspace().Name)
	Contains(t, fmt.Sprint(files.Paths()), "app/main.tf", "app/cmpd_provider_versions/main.tf.json")
	for _, name := range files.Paths() {
		data, _, _ := files.File(name)
		Lacks(t, name, name+string(data), "other/", "key-of-the-cloud")
	}
}

func TestWhatTheServiceCannotDoIsRefusedWhenItIsOrdered(t *testing.T) {
	_, s := start(t)
	s.Order("app", "app", nil, "succeeded")
	Equal(t, s.Stack("app").At("features").Any, `["target","replace","skip_refresh","drift","import_by_name","export"]`)
	s.Expect(422, "POST /stacks/app/orders", Object{"operation": "ForgetResource", "address": "terraform_data.main"}, "can't forget a resource in https://")
	s.Expect(422, "POST /stacks/app/orders", Object{"operation": "MoveResource", "address": "terraform_data.main", "to": "terraform_data.b"}, "can't move")
	s.Expect(422, "POST /imports", Object{"item": "app", "stack": "b", "state": "{}"}, "name a workspace there instead")
	for setting, why := range map[string]string{
		"engine: tofu": "runs only terraform", "workspace: prod": "can't name one", "engine_version: 1.5.7": "1.8 or later",
	} {
		s.Apply("{kind: CatalogItem, name: odd, config_provider: hcp, template: app, " + setting + "}")
		s.Expect(422, "POST /orders", Object{"item": "odd", "stack": "b"}, why)
	}

	s.Restart("--public-url", "https://cmpd.example.com")
	s.Apply("{kind: ServiceAccount, name: keyless, cloud: local, workload_identity: {audience: vault}}")
	s.Expect(422, "POST /orders", Object{"item": "app", "stack": "b", "account": "keyless"}, "the workload_identity of keyless")

	read := s.PageReader("olga", "operator")
	_, page := read("/stacks/app")
	Contains(t, page, "Runs in", s.Stack("app").Text("service"))
	_, page = read("/stacks/app?tab=manage")
	Contains(t, page, "Replace")
	Lacks(t, "the page", page, "Move a resource", "Forget a resource")
	_, page = read("/imports/app")
	Contains(t, page, `id="existing"`, "Workspace")
}

func TestAStackStaysWhereItsStateIs(t *testing.T) {
	hcp, s := start(t)
	source := Write(t, "app/main.tf", template)
	preview := s.Await(s.Expect(202, "POST /orders", Object{"item": "app", "stack": "app", "preview": true}).Value, "succeeded")
	plain := fmt.Sprintf("{kind: ConfigProvider, name: hcp, source: %q}", source)
	s.Apply(plain)
	moved := s.Await(s.Expect(202, "POST /orders", Object{"from_preview": preview.Text("id")}).Value, "failed")
	Contains(t, moved.Text("error"), "the stack was ordered to run in "+hcp.front.URL)
	if s.Stack("app").Text("status") != "terminated" {
		s.Operate("app", Object{"operation": "AbandonStack"}, "succeeded")
	}

	s.Apply(hcp.provider(source))
	s.Order("app", "app", nil, "succeeded")
	s.Refused(plain, "type", "stack app")
	s.Refused(strings.Replace(hcp.provider(source), "acme", "other", 1), "organization", "stack app")
	s.Refused(strings.Replace(hcp.provider(source), "127.0.0.1", "localhost", 1), "url", "stack app")
	s.Apply(strings.Replace(hcp.provider(source), hcp.front.URL, hcp.front.URL+"/", 1))

	s.Item("text")
	s.Order("text", "here", nil, "succeeded")
	s.Refused(strings.Replace(hcp.provider(source), "name: hcp", "name: main", 1), "type", "stack here")
}

func TestAConfigProviderAndItsTokenAreChecked(t *testing.T) {
	hcp, s := start(t)
	s.Apply("{kind: Credential, name: git, type: git, fields: {token: another-token}}")
	for fields, problem := range map[string]string{
		"type: cloud":        "opensource or enterprise",
		"organization: acme": "of the type enterprise",
		"type: enterprise, credential: hcp-token":                                                     "organization",
		"type: enterprise, organization: acme":                                                        "credential",
		"type: enterprise, organization: a/b, credential: hcp-token":                                  "an organization's name",
		"type: enterprise, organization: acme, credential: git":                                       "of the type tfe",
		"type: enterprise, organization: acme, credential: missing":                                   "missing",
		"type: enterprise, organization: acme, credential: hcp-token, url: 'http://tfe.example'":      "https://",
		"type: enterprise, organization: acme, credential: hcp-token, url: 'https://a:b@tfe.example'": "https://",
	} {
		s.Refused("{kind: ConfigProvider, name: new, "+fields+"}", problem)
	}
	s.Refused("{kind: Credential, name: new, type: tfe, fields: {token: some-token, ca_certificate: none}}", "no certificate")

	Contains(t, s.CLI("credential", "test", "hcp-token"), "config provider hcp", "that of robot")
	s.Apply(strings.Replace(hcp.provider(""), "acme", "other", 1))
	s.Expect(200, "POST /credentials/hcp-token/test", nil, `"ok":false`, "has no organization other")
	s.Apply(fmt.Sprintf("{kind: Credential, name: hcp-token, type: tfe, fields: {token: a-wrong-token, ca_certificate: %q}}", hcp.certificate()))
	s.Expect(200, "POST /credentials/hcp-token/test", nil, `"ok":false`, "refuses the token")
}

func TestEitherCAPIProviderRunsInTheServiceThroughAnAccountsPool(t *testing.T) {
	hcp, s := start(t)
	block := s.CLI("get", "resource-blocks", "Local Datacenter")
	s.Apply(strings.ReplaceAll(block, "Terraform OpenSource", "Terraform Enterprise"))
	Contains(t, s.CLI("get", "resource-blocks", "Local Datacenter"), "Terraform Enterprise")
	s.AddAgent("inside", s.UsePool("private"))
	s.Order("app", "app", nil, "succeeded")
	Equal(t, hcp.statuses(), `["applied"]`)
	Contains(t, s.CLI("credential", "test", "hcp-token", "--account", "local"), "that of robot")
}

func TestARunInTheServiceWarnsOfAStateThatAStackHasTakenOver(t *testing.T) {
	hcp, s := start(t)
	s.Order("app", "app", nil, "succeeded")
	s.CLI("amend", "app", "--former-backend", "local", "--backend-config", "path=/nowhere/old.tfstate")
	s.Apply(hcp.provider(Write(t, "app/main.tf", template, "reader/main.tf", `
data "terraform_remote_state" "app" {
  backend = "local"
  config  = { path = "/nowhere/old.tfstate" }
}`)) + "\n---\n{kind: CatalogItem, name: reader, config_provider: hcp, template: reader}")
	s.AwaitLog(s.Place("reader", "reader", nil), "Warning: data.terraform_remote_state.app may read a stale copy")
}
