package scans_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"cmpd/internal/scans/listing"
	. "cmpd/internal/server/servertest"
)

// tally gives the counts of a scan that aren't 0.
func tally(scan Value) string {
	counts := []string{scan.Text("status")}
	for _, name := range []string{"found", "unowned", "new", "deferred", "retired", "gone"} {
		if scan.Text(name) != "0" {
			counts = append(counts, name+" "+scan.Text(name))
		}
	}
	return strings.Join(counts, ", ")
}

// ci gives the one live CI of a resource.
func ci(s *Server, objectID string) Value {
	s.T.Helper()
	found := s.Get("/cis?query=object_id=" + objectID).List("items")
	if len(found) != 1 {
		s.T.Fatalf("%s has %d live CIs", objectID, len(found))
	}
	return s.Get("/cis/" + found[0].Text("id"))
}

func history(s *Server, of Value) (events []string) {
	for _, event := range s.Get("/cis/" + of.Text("id") + "/history").List("items") {
		events = append(events, event.Text("action")+" by "+event.Text("actor"))
	}
	return events
}

func putNetwork(s *Server) {
	s.Estate.Put("local", "aws_vpc", "vpc-1", Object{"cidr_block": "10.0.0.0/16", "tags": Object{"Name": "main"}})
	s.Estate.Put("local", "aws_subnet", "subnet-1", Object{"vpc_id": "vpc-1"})
	s.Estate.Put("local", "aws_instance", "i-1",
		Object{"subnet_id": "subnet-1", "ami": "ami-1", "instance_type": "t3.large", "instance_state": "running"})
}

func TestAScanEntersWhatNoStackHasAndASecondChangesNothing(t *testing.T) {
	s := Start(t)
	s.Apply("kind: ServiceAccount\nname: local\ncloud: local\nlocations: [local, north]")
	putNetwork(s)
	s.Estate.Put(Global, "aws_s3_bucket", "logs", Object{"bucket": "logs", "arn": "arn:aws:s3:::logs", "region": "north"})
	s.Estate.Put("local", "gadget", "g", nil)
	s.Estate.Put("north", "gadget", "g", nil)
	scan := s.Scan("local")
	Equal(t, tally(scan), "succeeded, found 6, unowned 6, new 6")
	Equal(t, scan.At("failures"), "[]")
	Equal(t, s.CIs("unowned=true", "name"), `["g","g","i-1","logs","main","subnet-1"]`)
	vpc := ci(s, "vpc-1")
	Equal(t, []any{vpc.Text("attributes.cidr"), vpc.Text("sources.cidr"), vpc.Text("resource_type")},
		`["10.0.0.0/16","scan","aws_vpc"]`)
	Equal(t, s.Relations(ci(s, "subnet-1")), `["cloud_subnet Hosted on::Hosts logical_datacenter",`+
		`"network Contains::Contained by cloud_subnet","vm_instance Depends on::Used by cloud_subnet"]`)
	Equal(t, s.CIs("class=vm_instance&query=cloud_subnet.network.name=main", "name"), `["i-1"]`)
	Equal(t, ci(s, "ami-1").Text("unowned"), "false")

	// A row that is written again gets a new xmin.
	const written = `SELECT concat((SELECT count(*) FROM ci_history), (SELECT array_agg(xmin::text ORDER BY id) FROM cis),
		(SELECT array_agg(xmin::text ORDER BY parent, type, child) FROM ci_relations))`
	before := s.Column(written)
	Equal(t, tally(s.Scan("local")), "succeeded, found 6, unowned 6")
	Equal(t, s.Column(written), before)
	if seen := ci(s, "vpc-1").Text("last_seen"); seen == "" || seen == vpc.Text("last_seen") {
		t.Errorf("last_seen was %q, and is %q", vpc.Text("last_seen"), seen)
	}

	s.Now(200, "PATCH /table/cmdb_ci_network/"+vpc.Text("id"),
		Object{"name": "Ours", "tags": `{"Name": "main", "team": "web", "tier": "gold"}`})
	s.Now(409, "PATCH /table/cmdb_ci_network/"+vpc.Text("id"), Object{"install_status": "7"}, "when a scan finds it gone")
	s.Estate.Put("local", "aws_vpc", "vpc-1",
		Object{"cidr_block": "10.1.0.0/16", "tags": Object{"Name": "other", "team": "data"}})
	s.Scan("local")
	s.Scan("local")
	vpc = ci(s, "vpc-1")
	Equal(t, []any{vpc.Text("name"), vpc.Text("attributes.cidr"), vpc.At("attributes.tags").Any},
		`["Ours","10.1.0.0/16",{"Name":"other","team":"web","tier":"gold"}]`)
	Equal(t, history(s, vpc)[:2], `["updated by scan of local","updated by admin"]`)
	Contains(t, s.Send("GET /audit?action=scan", nil).Body, "ServiceAccount local, scan "+scan.Text("id"))
}

func TestOnlyACompleteListingRetires(t *testing.T) {
	s := Start(t)
	s.Apply("kind: ServiceAccount\nname: local\ncloud: local\nlocations: [local, north]")
	putNetwork(s)
	s.Estate.Put("north", "aws_vpc", "vpc-2", nil)
	s.Scan("local")
	vpc := ci(s, "vpc-1")
	s.Estate.Remove("local", "aws_vpc", "vpc-1")
	s.Estate.Remove("north", "aws_vpc", "vpc-2")
	s.Estate.Put("local", "aws_vpc", "vpc-3", nil)
	spoil := func(how func(*listing.Result) error) Value {
		s.Estate.AfterListing(func(request listing.Request, result *listing.Result) error {
			if request.Type.Name != "aws_vpc" || request.Access.Location != "local" {
				return nil
			}
			return how(result)
		})
		scan := s.Scan("local")
		Equal(t, s.CIs("class=network", "object_id"), `["vpc-1","vpc-3"]`)
		return scan
	}
	cut := spoil(func(*listing.Result) error { return errors.New("throttled\x00") })
	Equal(t, tally(cut), "succeeded, found 3, unowned 3, new 1, retired 1")
	Equal(t, []string{cut.Text("failures.0.location"), cut.Text("failures.0.type")}, `["local","aws_vpc"]`)
	Contains(t, cut.Text("failures.0.error"), "throttled")
	s.Measures(`scan_failures{account="local"} 1`, `scan_failed{account="local"} 0`, `scan_unowned{account="local"} 3`)
	out, _, code := s.Run("", "scan", "local")
	Contains(t, fmt.Sprint(out, code), "Resources: 3 found, 3 unowned", "Failed: aws_vpc in local: throttled", "\n1")
	Contains(t, s.CLI("get", "scans", "--account", "local", "-o", "table"), "failures: 1")
	Contains(t, s.CLI("get", "cis", "--unowned", "--account-id", "local", "-o", "table"), "vpc-3", "unowned")
	Equal(t, spoil(func(result *listing.Result) error { result.Complete = false; return nil }).At("failures"), "[]")
	Contains(t, spoil(func(result *listing.Result) error { result.Resources[0].ID = ""; return nil }).
		Text("failures.0.error"), "refused 1 of its resources")

	s.Estate.AfterListing(func(_ listing.Request, result *listing.Result) error {
		*result = listing.Result{}
		return errors.New("denied")
	})
	denied := s.Scan("local")
	Equal(t, []any{tally(denied), denied.Text("error"), len(denied.List("failures"))},
		`["failed","nothing could be listed: denied",6]`)

	s.Estate.AfterListing(nil)
	Equal(t, tally(s.Scan("local")), "succeeded, found 3, unowned 3, retired 1")
	Equal(t, s.CIs("class=network&retired=true", "object_id"), `["vpc-1","vpc-2"]`)
	putNetwork(s)
	s.Scan("local")
	Equal(t, ci(s, "vpc-1").Text("id"), vpc.Text("id"))
	Equal(t, history(s, vpc)[:2], `["updated by scan of local","retired by scan of local"]`)
}

func TestRequestersSeeNoUnownedCIUnlessItIsOffered(t *testing.T) {
	s := Start(t)
	s.Apply(`{kind: ResourceMapping, name: thing, class: vm_instance, references: [{class: network, object_id: input}]}`)
	s.Publish("vm", FakeTemplate(t, "variables: [{name: vpc, type: string}]\n---\n"+
		"resources: [{name: vm, input: {{json .vpc}}}]"), "fields: {vpc: {pool: NetworkPool}}")
	rita, otto := s.User("rita", "requester", "web"), s.User("otto", "auditor")
	offered := func() Value { return rita.Form("vm").At("properties.vpc.enum") }
	s.Script("Count", "response_processor", Processor(`
var networks = new GlideRecord("cmdb_ci_network");
networks.query();
gs.info("It finds " + networks.getRowCount() + " networks.");
return "[]";`))

	// Before any scan, an order in another location has referred to a network.
	s.Apply("kind: ServiceAccount\nname: local\ncloud: local\nlocations: [local, north]")
	order := func(stack, location, vpc string) Value {
		return rita.Await(rita.Expect(202, "POST /orders", Object{
			"item": "vm", "stack": stack, "location": location, "group": "web", "parameters": Object{"vpc": vpc},
		}).Value, "succeeded")
	}
	order("first", "north", "vpc-known")
	s.Estate.Put("north", "aws_vpc", "vpc-known", nil)
	putNetwork(s)
	s.Estate.Put("local", "aws_instance", "i-2", nil)
	s.Scan("local")
	Equal(t, otto.CIs("unowned=true&class=network", "object_id"), `["vpc-1","vpc-known"]`)
	Equal(t, offered(), `["vpc-known"]`)
	rita.Get("/cis/" + ci(s, "vpc-known").Text("id"))

	// The pool of the other location still takes free text, and naming a network doesn't reveal it.
	order("second", "local", "vpc-1")
	Equal(t, offered(), `["vpc-known"]`)
	hidden, mine := ci(s, "vpc-1").Text("id"), ci(s, "thing-0002")
	s.SQL(`INSERT INTO ci_relations VALUES ($1, 'Depends on::Used by', $2)`, ci(s, "i-2").Text("id"), mine.Text("id"))
	rita.Replies.Reset()
	for _, path := range []string{
		"/cis", "/cis?unowned=true", "/cis?search=main", "/search?q=main", "/search?q=i-2", "/cis/" + mine.Text("id"),
		"/cis/" + mine.Text("id") + "/relations", "/cis/" + mine.Text("id") + "/impact",
		"/cis/" + mine.Text("id") + "/history", "/cis/" + ci(s, "local^sys_class_name!=cmdb_ci_cloud_service_account").
			Text("id") + "/impact",
	} {
		Lacks(t, path, rita.Expect(200, "GET "+path, nil).Body, hidden, "10.0.0.0", `"i-1"`, `"i-2"`)
	}
	rita.Expect(404, "GET /cis/"+hidden, nil)
	rita.Now(404, "GET /table/cmdb_ci_network/"+hidden, nil)
	Lacks(t, "the table", rita.Now(200, "GET /table/cmdb_ci", nil).Body, hidden, `"i-1"`)
	Equal(t, rita.CIs("query=network.cidr=10.0.0.0/16", "name"), "[]")
	Equal(t, otto.CIs("owner=rita&group=web", "object_id"), `["thing-0001","thing-0002"]`)
	Equal(t, otto.CIs("group=data", "object_id"), "[]")
	Equal(t, mine.Text("owner")+" "+mine.Text("group"), "rita web")
	rita.Expect(403, "GET /scans", nil)
	otto.Expect(403, "POST /service-accounts/local/scan", nil)

	s.Operation("CreateStack", Step("deploy", nil, Object{"response_processors": []string{"Count"}}))
	finds := func(stack string, count int) {
		t.Helper()
		rita.AwaitLog(order(stack, "north", "vpc-known"), fmt.Sprintf("It finds %d networks.", count))
	}
	finds("third", 1)
	const account = "kind: ServiceAccount\nname: local\ncloud: local\nlocations: [local, north]\n"
	s.Refused(account+"offer_unowned: [netwerk]", "offer_unowned[0]")
	s.Apply(account + "offer_unowned: [network]")
	Equal(t, offered(), `["vpc-1","vpc-known"]`)
	finds("fourth", 2)
	rita.Get("/cis/" + hidden)
	Equal(t, rita.Get("/cis/"+mine.Text("id")+"/impact").At("items"), "[]")
	s.Apply(account)
	Equal(t, offered(), `["vpc-known"]`)
}
