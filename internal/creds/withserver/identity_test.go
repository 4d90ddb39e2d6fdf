package withserver

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cmpd/internal/issuer"
	"cmpd/internal/platform/postgres/pgtest"
	"cmpd/internal/platform/seal"
	"cmpd/internal/scans/listing"
	. "cmpd/internal/server/servertest"
)

const (
	publicURL = "https://cmpd.example.com"
	aGUID     = "11111111-2222-3333-4444-555555555555"
	aPool     = "projects/1/locations/global/workloadIdentityPools/p/providers/cmpd"
	awsRoles  = "role: 'arn:aws:iam::123456789012:role/write', read_role: 'arn:aws:iam::123456789012:role/read'"
	forVault  = "{kind: ServiceAccount, name: local, cloud: local, workload_identity: {audience: vault}}"
)

func accountWith(name, cloud, identity string, more ...string) string {
	return fmt.Sprintf("{kind: ServiceAccount, name: %q, cloud: %s, account_id: '123456789012', locations: [north], "+
		"workload_identity: {%s}, %s}", name, cloud, identity, strings.Join(more, ", "))
}

func TestAWorkloadIdentityNeedsAnIssuerAndFieldsThatFit(t *testing.T) {
	s := Start(t)
	s.Refused(forVault, "start cmpd serve with --public-url")
	s.Expect(404, "GET .well-known/openid-configuration", nil, "--public-url")
	s.Expect(404, "GET .well-known/jwks.json", nil, "--public-url")

	s.Restart("--public-url", publicURL)
	s.Apply("{kind: Credential, name: key, type: aws, fields: {access_key: a, secret_key: b}}")
	for yaml, want := range map[string]string{
		accountWith("x", "aws", ""):                                                    "or an audience",
		accountWith("x", "aws", "role: r"):                                             "a role's ARN",
		accountWith("x", "aws", "read_role: 'arn:aws:iam::123456789012:role/r'"):       "workload_identity.role",
		accountWith("x", "aws", "role: 'arn:aws:iam::210987654321:role/r'"):            "in the AWS account 210987654321",
		accountWith("x", "aws", awsRoles, "credential: key"):                           "leave out credential",
		accountWith("x", "aws", awsRoles, "worker_identity: true"):                     "leave out credential",
		accountWith("x", "aws", awsRoles+", duration: 1m"):                             "from 5m to 12h",
		accountWith("x", "aws", awsRoles+", subject: order"):                           "workload_identity.subject",
		accountWith("x", "aws", "audience: a", "role: {arn: r}"):                       "workload_identity.role",
		accountWith("x", "azure", awsRoles):                                            "which the cloud azure does not serve",
		accountWith("x", "azure", "client_id: "+aGUID):                                 "workload_identity.tenant_id",
		accountWith("x", "google", "provider: cmpd"):                                   "workloadIdentityPools/POOL",
		accountWith("x", "google", "provider: "+aPool+", service_account: a@b.com/.."): "a service account's address",
		accountWith("x", "local", "audience: a b"):                                     "no space",
		accountWith("x", "local", "audience: a, cloud_audience: b"):                    "any other takes audience",
		accountWith("x", "local", "audience: a", "env: {CMPD_IDENTITY_TOKEN_FILE: /}"): "can't be set",
	} {
		s.Refused(yaml, want)
	}
	s.Apply(accountWith("both", "aws", "audience: vault", "credential: key"))

	// Another server goes by the stored address, unless it is given one.
	s.AddWorker().Apply(forVault)
	s.AddWorker("--public-url", "https://moved.example.com")
	Equal(t, s.Get(".well-known/openid-configuration").At("issuer"), "https://moved.example.com")
	Contains(t, s.AuditLines(), "move issuer|from "+publicURL+" to https://moved.example.com")
}

func TestOnlyAStartThatMayApplyGetsWriteAccess(t *testing.T) {
	s := Start(t, "--public-url", publicURL)
	s.Apply(forVault)
	s.Item("text")
	accesses := func(order Value) (found []string) {
		for line := range strings.Lines(s.OrderLog(order)) {
			if _, access, ok := strings.Cut(line, "tokens for account:local:item:text:stack:s:access:"); ok {
				found = append(found, strings.TrimRight(access, ".\n"))
			}
		}
		return found
	}
	Equal(t, accesses(s.Order("text", "s", nil, "succeeded")), `["write"]`)
	Equal(t, accesses(s.Operate("s", Object{"operation": "CheckDrift"}, "succeeded")), `["read"]`)
	Equal(t, accesses(s.Preview("s", Object{"text": "new"})), `["read"]`)

	s.Apply("{kind: Policy, name: ask, stage: order, action: require_approval}")
	order := s.Update("s", Object{"text": "newer"}, "awaiting_approval")
	Equal(t, accesses(order), `["read"]`)
	s.User("ann", "approver").Decide(order, "approve", "succeeded")
	Equal(t, accesses(order), `["read","write"]`)
	Contains(t, s.OrderLog(order), "Taking the saved plan.")
}

// stubSTS trusts the tokens of an issuer, for each role whose name is the token's access.
func stubSTS(s *Server, link *Link) string {
	return NewService(s.T, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		claims, err := link.Verify(s, r.FormValue("WebIdentityToken"), "sts.amazonaws.com")
		if err != nil || !strings.HasSuffix(r.FormValue("RoleArn"), "/"+claims.Text("access")) {
			Answer(403, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>Not for "+
				r.FormValue("WebIdentityToken")+"</Message></Error></ErrorResponse>")(w, r)
			return
		}
		fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult>
			<Credentials><AccessKeyId>a</AccessKeyId></Credentials>
			<AssumedRoleUser><Arn>arn:aws:sts::123456789012:assumed-role/%s/%s</Arn></AssumedRoleUser>
			</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`,
			claims.Text("access"), r.FormValue("RoleSessionName"))
	})).URL
}

func TestAnAccountsRolesAreTriedByItsTestAndBeforeARun(t *testing.T) {
	s := Start(t)
	env := "env: {AWS_ENDPOINT_URL: '" + stubSTS(s, s.BecomeIssuer()) + "'}"
	s.Apply(accountWith("dev", "aws", awsRoles, env))
	Contains(t, s.CLI("account", "test", "dev"),
		"passed     write access: a token for account:dev:item:cmpd-test:stack:cmpd-test:access:write becomes",
		"assumed-role/read/cmpd-test")
	Contains(t, s.CLI("account", "test", "local"), "not tried  sign-in: the account has no credential")
	Contains(t, s.User("dee", "designer, operator").CLIFails("account", "test", "dev"), "needs the role admin")
	Contains(t, s.AuditLines(), "test|ServiceAccount dev")

	s.Apply(accountWith("dev", "aws", "role: 'arn:aws:iam::123456789012:role/read'", env))
	said, _, code := s.Run("", "account", "test", "dev")
	Contains(t, fmt.Sprint(code, " ", said), "1 failed     write access", "Not for (sensitive)", "passed     read access")
	s.Publish("a:b", Write(t, "main.tf", `provider "aws" {}`))
	Contains(t, s.Order("a:b", "s", nil, "failed").Text("error"), "the account dev: assuming the role",
		"with a token for account:dev:item:a%3Ab:stack:s:access:write: STS answered AccessDenied: Not for (sensitive)")

	// With a pool, STS is asked from there.
	token := s.UsePool("dc")
	s.Apply(accountWith("dev", "aws", awsRoles, env, "agent_pool: dc"))
	var isRelayed atomic.Bool
	s.AddAgent("one", token).Link.LoseAnswers(func(r *http.Request) bool {
		isRelayed.CompareAndSwap(false, strings.Contains(r.URL.Path, "/calls/"))
		return false
	})
	s.CLI("account", "test", "dev")
	Equal(t, isRelayed.Load(), "true")
}

func TestAFurtherAccountsKeyDoesNotTakeThePlaceOfTheToken(t *testing.T) {
	s := Start(t)
	endpoint := stubSTS(s, s.BecomeIssuer())
	s.Apply(accountWith("dev", "aws", awsRoles, "env: {AWS_ENDPOINT_URL: '"+endpoint+"'}") + `
---
{kind: CredentialMapping, name: cc, provider: awscc, block: AWS Datacenter, env: {AWS_ACCESS_KEY_ID: credential.id}}
---
{kind: Credential, name: key, type: own, fields: {id: another-accounts}}
---
{kind: ServiceAccount, name: other, cloud: cc, account_id: "1", credential: key, locations: [north]}`)
	s.Publish("two", Write(t, "main.tf", "provider \"aws\" {}\nprovider \"awscc\" {}"))
	// No Terraform runs here, so the order fails. By then it shows what the engine would be given.
	order := s.Await(s.Expect(202, "POST /orders", Object{"item": "two", "stack": "s", "account": "dev"}).Value, "failed")
	env := order.At("steps.0.parameters.ProviderParameters.env")
	Equal(t, []string{env.Text("AWS_ACCESS_KEY_ID"), env.Text("AWS_ROLE_ARN"), env.Text("AWS_ENDPOINT_URL_STS")},
		`["","arn:aws:iam::123456789012:role/write","`+endpoint+`"]`)
	Contains(t, order.Text("steps.0.parameters.ProviderParameters.providers"), "awscc")
}

func TestASpeculativePlanGetsTheReadRole(t *testing.T) {
	s := Start(t)
	s.Apply(accountWith("dev", "aws", awsRoles, "env: {AWS_ENDPOINT_URL: '"+stubSTS(s, s.BecomeIssuer())+"'}"))
	s.Publish("app", FakeTemplate(t, Says("old")), "accounts: [dev]")
	s.Order("app", "s", nil, "succeeded")
	plan := s.Await(s.Speculate("s", FakeTemplate(t, Says("new"))), "succeeded")
	Equal(t, plan.Text("steps.0.parameters.ProviderParameters.env.AWS_ROLE_ARN"), "arn:aws:iam::123456789012:role/read")
}

func TestAScanGetsTheReadRole(t *testing.T) {
	s := Start(t)
	s.Apply(accountWith("dev", "aws", awsRoles, "env: {AWS_ENDPOINT_URL: '"+stubSTS(s, s.BecomeIssuer())+"'}"))
	s.Estate.Lists("north", "gadget")
	s.Estate.AfterListing(func(request listing.Request, _ *listing.Result) error {
		return fmt.Errorf("%v", request.Access.Supply(listing.AnyTemplate{}).Env["AWS_ROLE_ARN"])
	})
	Equal(t, s.Scan("dev").Text("failures.0.error"), "arn:aws:iam::123456789012:role/read")
}

func TestAnAliasThatCantBeGivenItsTokenIsRefused(t *testing.T) {
	s := Start(t, "--public-url", publicURL)
	s.Apply(accountWith("main", "google", "provider: "+aPool) + "\n---\n" + accountWith("bare", "google", "audience: a"))
	s.Publish("two", Write(t, "main.tf", "provider \"google\" {}\nprovider \"google\" { alias = \"far\" }"))
	order := s.Expect(202, "POST /orders", Object{
		"item": "two", "stack": "s", "account": "main", "providers": Object{"google.far": Object{"account": "bare"}},
	})
	Contains(t, s.Await(order.Value, "failed").Text("error"), "google.far is in the account bare")
}

func TestSigningKeysRotateWithAnOverlapAndComeBackFromABackup(t *testing.T) {
	s := Start(t)
	link := s.BecomeIssuer()
	tokens := &issuer.Service{DB: s.Pool(), Key: Must(seal.ParseKey(s.Key()))}
	sign := func() string {
		token, _, err := Must(tokens.Signer(t.Context(), nil)).Sign(issuer.Request{Audience: "a", Life: time.Hour})
		NoErrors(t, err)
		return token
	}
	header := func(token string) string { return strings.Split(token, ".")[0] }
	isGood := func(token string) bool {
		_, err := link.Verify(s, token, "a")
		return err == nil
	}
	after := func(time string) string {
		s.SQL(`UPDATE signing_keys SET signs_from = signs_from - $1::text::interval`, time)
		NoErrors(t, tokens.RotateIfDue(t.Context()))
		return s.Get("/signing-keys").Column("items", "status")
	}
	Equal(t, after("0"), "")
	var clouds sync.WaitGroup
	for range 3 {
		clouds.Go(func() { Equal(t, len(s.With("").Get(".well-known/jwks.json").List("keys")), "1") })
	}
	clouds.Wait()
	Lacks(t, "the published keys", s.Get(".well-known/jwks.json").String(), `"d"`, `"p"`)
	first := sign()

	Contains(t, s.CLI("signing-key", "rotate"), "next", "signing")
	Contains(t, s.CLIFails("signing-key", "rotate"), "a rotation is under way")
	Equal(t, []any{len(s.Get(".well-known/jwks.json").List("keys")), header(sign()) == header(first)}, "[2,true]")
	Equal(t, after("25 hours"), "signing retired")
	second := sign()
	Equal(t, []bool{header(second) == header(first), isGood(first), isGood(second)}, "[false,true,true]")
	Equal(t, []any{after("24 hours"), isGood(first)}, `["signing",false]`)
	Equal(t, after("88 days"), "signing")
	Equal(t, after("1 day"), "next signing")

	s.CLI("signing-key", "rotate", "--immediately")
	third := sign()
	Equal(t, []any{after("0"), isGood(second), isGood(third)}, `["signing",false,true]`)
	Equal(t, s.Column(`SELECT string_agg(actor || ' ' || split_part(action, ' ', 1), ', ' ORDER BY id) FROM audit
		WHERE action LIKE '% signing key'`),
		"cmpd make, admin rotate, cmpd withdraw, cmpd rotate, admin withdraw, admin withdraw, admin rotate")
	Contains(t, s.User("eve", "auditor").CLI("signing-key", "list"), "signing")
	Contains(t, s.User("otto", "operator").CLIFails("signing-key", "rotate"), "needs the role admin")

	s.CLI(s.OnMachine("key", "rotate")...)
	restored := NewServer(t, "--offline")
	restored.DatabaseURL = pgtest.Empty(t)
	restored.UseKey(s.Key())
	restored.CLI(restored.OnMachine("restore", s.Backup())...)
	tokens = &issuer.Service{DB: restored.Pool(), Key: Must(seal.ParseKey(s.Key()))}
	Equal(t, isGood(sign()), "true")
}
