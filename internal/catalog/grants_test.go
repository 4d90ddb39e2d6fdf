package catalog_test

import (
	"strings"
	"testing"
	"time"

	. "cmpd/internal/server/servertest"
)

const grantedAccounts = `
{kind: Credential, name: key, type: aws, fields: {access_key: made-up-id, secret_key: made-up-key}}
---
{kind: ServiceAccount, name: web-aws, cloud: aws, account_id: "1", credential: key, locations: [north], groups: [web]}
---
{kind: ServiceAccount, name: hush-aws, cloud: aws, account_id: "2", credential: key, locations: [north], groups: [hush]}
---
{kind: ServiceAccount, name: hush-local, cloud: local, groups: [hush]}`

// startWithGrants gives a server with items and accounts for the groups web and hush, and a requester of each.
func startWithGrants(t *testing.T) (s, ann, hal *Server) {
	s = Start(t)
	ann, hal = s.User("ann", "requester", "web"), s.User("hal", "requester", "hush")
	s.Apply(grantedAccounts)
	s.Item("text", "groups: [web, hush]", "accounts: [local, hush-local]",
		"fields: {text: {accounts: {hush-local: {default: x}}}}")
	s.Publish("hush-item", FakeTemplate(t, Says("ok")), "groups: [hush]")
	s.Publish("cloud", Write(t, "main.tf", `
provider "aws" {}
provider "aws" { alias = "west" }
resource "aws_vpc" "a" { provider = aws.west }`))
	return s, ann, hal
}

func TestItemsAndAccountsAreGrantedToGroups(t *testing.T) {
	s, ann, hal := startWithGrants(t)
	out, dee := s.User("out", "requester"), s.User("dee", "designer")
	Equal(t, ann.Get("/catalog-items").Column("items", "name"), "cloud text")
	Equal(t, hal.Get("/catalog-items").Column("items", "name"), "cloud hush-item text")
	Equal(t, ann.Get("/catalog-items/text").At("accounts"), `["local"]`)
	Equal(t, ann.Form("text").Column("x-accounts", "name"), "local")
	Equal(t, hal.Form("text").Column("x-accounts", "name"), "hush-local local")
	Equal(t, ann.Now(200, "GET /table/sn_cmp_bp_cat_item", nil).Names(), "cloud text")
	Equal(t, ann.Now(200, "GET /table/sys_user", nil).Names(), "ann")
	Equal(t, s.Now(200, "GET /table/sys_user", nil).Names(), "admin ann dee hal out")
	Contains(t, ann.CLI("get", "items"), "text")

	// The one account that is granted is the one choice, and a cloud that is hidden is still needed.
	Equal(t, ann.Check(Object{"item": "cloud"}), "[]")
	Equal(t, ann.Check(Object{"item": "cloud", "providers": Object{"aws.west": Object{"account": "web-aws"}}}), "[]")
	Equal(t, out.Check(Object{"item": "cloud"}), `["account: no account for this is granted to your groups"]`)
	Contains(t, out.Check(Object{"item": "cloud", "account": "local"})[0], "which the template doesn't use")
	dee.Expect(403, "POST /orders", Object{"item": "hush-item", "stack": "d"}, "none of your groups")
	Lacks(t, "a requester's replies", ann.Replies.String()+out.Replies.String(), "hush")
}

func TestWhatIsNotGrantedReadsAsWhatDoesNotExist(t *testing.T) {
	_, ann, _ := startWithGrants(t)
	for hidden, ask := range map[string][]func(name string) Response{
		"hush-item": {
			func(name string) Response { return ann.Send("GET /catalog-items/"+name, nil) },
			func(name string) Response { return ann.Send("GET /catalog-items/"+name+"/form", nil) },
			func(name string) Response { return ann.Send("POST /orders", Object{"item": name, "stack": "a"}) },
			func(name string) Response {
				return ann.Send("POST api/now/cmp_catalog_api/submitrequest?cat_id="+name, Object{"StackName": "a"})
			},
		},
		"hush-local": {func(name string) Response {
			return ann.Send("POST /orders",
				Object{"item": "text", "stack": "a", "account": name, "parameters": Object{"text": "x"}})
		}},
		"hush-aws": {
			func(name string) Response { return ann.Send("GET /catalog-items/cloud/form?account="+name, nil) },
			func(name string) Response {
				return ann.Send("POST /orders", Object{"item": "cloud", "stack": "a", "account": name})
			},
			func(name string) Response {
				return ann.Send("POST /orders",
					Object{"item": "cloud", "stack": "a", "providers": Object{"aws.west": Object{"account": name}}})
			},
		},
	} {
		for _, send := range ask {
			absent := "m" + hidden[1:]
			reply := send(hidden)
			if Equal(t, strings.ReplaceAll(reply.Body, hidden, absent), send(absent).Body); reply.Status < 400 {
				t.Errorf("%s gave %d", hidden, reply.Status)
			}
		}
	}
}

func TestAStackOutlastsItsGrant(t *testing.T) {
	s, ann, _ := startWithGrants(t)
	end := time.Now().UTC().Add(48 * time.Hour)
	submit := "POST /cmp_catalog_api/submitrequest?cat_id=text"
	ann.Now(400, submit, Object{"StackName": "a", "text": "x", "LeaseEndDate": "2001-01-01 00:00:00"},
		"LeaseEndDate: this time has passed")
	number := ann.Now(200, submit,
		Object{"StackName": "a", "text": "x", "LeaseEndDate": end.Format(time.DateTime)}).Text("sys_id")
	ann.Await(ValueOf(Object{"id": number}), "succeeded")
	if expires := Must(time.Parse(time.RFC3339,
		ann.Stack("a").Text("lease_expires_at"))); expires.Sub(end).Abs() > time.Hour {
		t.Errorf("the lease ends at %s, want about %s", expires, end)
	}

	s.Item("text", "groups: [hush]")
	ann.Update("a", Object{"text": "y"}, "succeeded")
}
